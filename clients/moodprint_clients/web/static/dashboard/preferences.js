// The reader's display options, which the dashboard and its pop-out window share. The browser stores them.

import { OPTIONS } from "shared/constants.js";
import { createElement } from "shared/dom.js";
import { PhraseMatcher } from "shared/phrase_matcher.js";

const SWITCH_NAMES = ["doubt", "tone", "you", "highlights"];
const STORAGE_KEY = "displayOptions";

export class Preferences {
  version = 0; // incremented by each change
  options = {};
  highlighter = new PhraseMatcher();
  #daemonHighlights = [];

  /** Adds the controls to `form`, and calls `onChange()` after each change. */
  constructor(form, onChange) {
    this.form = form;
    this.onChange = onChange;
    const stored = JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? {};
    const createSwitch = (name) =>
      createElement(
        "label",
        { class: "checkbox" },
        createElement("input", { name, type: "checkbox", checked: stored[name] ?? OPTIONS[name].default }),
        OPTIONS[name].title,
      );
    const wordsInput = createElement("input", { name: "words", value: stored.words, dir: "auto" });
    form.append(
      ...SWITCH_NAMES.map(createSwitch),
      createElement("label", {}, "Words to highlight, separated by commas", wordsInput),
    );
    form.addEventListener("submit", (event) => event.preventDefault());
    form.addEventListener("input", () => this.#applyChange());
    this.#readForm();
  }

  /** Sets the daemon's `highlight` setting, which adds to the reader's own words. */
  setDaemonHighlights(words) {
    if (String(words) === String(this.#daemonHighlights)) return;
    this.#daemonHighlights = words;
    this.#applyChange();
  }

  #readForm() {
    const { elements } = this.form;
    for (const name of SWITCH_NAMES) this.options[name] = elements[name].checked;
    this.options.words = elements.words.value;
    this.highlighter = new PhraseMatcher([
      ...this.#daemonHighlights,
      ...this.options.words.split(/[,،、，]/),
    ]);
  }

  #applyChange() {
    this.#readForm();
    localStorage.setItem(STORAGE_KEY, JSON.stringify(this.options));
    this.version += 1;
    this.onChange();
  }
}
