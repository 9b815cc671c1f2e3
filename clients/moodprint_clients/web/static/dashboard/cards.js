// A card for each speaker: the footprint, its intensity and its history, with forms to name and to merge.

import { createFootprintPlot, formatLabelSequence } from "dashboard/footprint_plot.js";
import { createMeter } from "dashboard/meter.js";
import { createElement } from "shared/dom.js";
import { createBadge } from "shared/emotion.js";
import { formatCount, formatDuration } from "shared/format.js";

const MAX_NAME_LENGTH = 80;

function createForm(label, field, buttonLabel, onSubmit) {
  const submit = (event) => {
    event.preventDefault();
    onSubmit(field.value);
  };
  const children = [createElement("label", {}, label, field), createElement("button", {}, buttonLabel)];
  return createElement("form", { submit }, ...children);
}

class SpeakerCard {
  constructor(id, conversation, editor) {
    this.id = id;
    this.conversation = conversation;
    this.label = conversation.registry.createLabel(id);
    this.talkTime = createElement("span", { class: "talk-time" });
    this.footprint = createElement("div", { class: "footprint" });
    this.nameInput = createElement("input", {
      required: true,
      maxlength: MAX_NAME_LENGTH,
      dir: "auto",
      autocomplete: "off",
    });
    this.mergeSelect = createElement("select", { required: true });
    this.mergeForm = createForm("Is the same person as", this.mergeSelect, "Merge", (other) =>
      editor.mergeSpeakers(id, other),
    );
    const nameForm = createForm("Name", this.nameInput, "Save", async (name) => {
      if (await editor.nameSpeaker(id, name.trim())) this.#closeForms();
    });
    this.details = createElement(
      "details",
      {},
      createElement("summary", {}, "Name or merge"),
      nameForm,
      this.mergeForm,
    );
    const title = createElement(
      "div",
      { class: "title" },
      createElement("h3", {}, this.label),
      this.talkTime,
    );
    this.element = createElement("article", { class: "card" }, title, this.footprint, this.details);
  }

  /** `summaries` is the result of `Conversation.summarizeSpeakers`. */
  render(summaries) {
    const { turnCount, talkSeconds, footprints, influence } = summaries.get(this.id);
    const { label, intensity } = footprints.at(-1) ?? { label: "neutral", intensity: 0 };
    const quotedText = label !== "neutral" && this.conversation.getCaption(influence[0])?.text;
    this.conversation.registry.updateLabel(this.label, this.id);
    this.nameInput.placeholder = this.label.textContent;
    this.element.dataset.emotion = label;
    this.talkTime.textContent = `${formatCount(turnCount, "turn")} · ${formatDuration(talkSeconds)}`;
    const quotation = quotedText && createElement("q", { dir: "auto" }, quotedText);
    const summary = createElement(
      "div",
      { class: "footprint-summary" },
      createBadge(label),
      createElement("p", {}, `Intensity ${Math.round(100 * intensity)} %`),
      createMeter("Intensity", intensity),
      createElement("p", {}, formatLabelSequence(footprints)),
      Boolean(quotation) &&
        createElement("p", { class: "influence", title: quotedText }, "Weighs most: ", quotation),
    );
    this.footprint.replaceChildren(summary, createFootprintPlot(footprints));
    this.#renderMergeChoices([...summaries.keys()].filter((id) => id !== this.id));
  }

  /** Replaces the options only if they differ, since that closes an open drop-down list. */
  #renderMergeChoices(otherIds) {
    const choices = [["", "Choose…"], ...otherIds.map((id) => [id, this.conversation.registry.getName(id)])];
    const currentChoices = [...this.mergeSelect.options].map(({ value, textContent }) => [
      value,
      textContent,
    ]);
    if (JSON.stringify(choices) === JSON.stringify(currentChoices)) return;
    const selectedId = this.mergeSelect.value;
    this.mergeSelect.replaceChildren(
      ...choices.map(([value, name]) =>
        createElement("option", { value, selected: value === selectedId }, name),
      ),
    );
    if (!otherIds.length && this.mergeForm.contains(document.activeElement)) this.nameInput.focus();
    this.mergeForm.hidden = !otherIds.length;
  }

  #closeForms() {
    this.nameInput.value = "";
    this.details.open = false;
    this.details.firstChild.focus();
  }
}

export class SpeakerCards {
  #cards = new Map(); // speaker id -> card; reused between renders, so that form input and focus are kept
  #session = null;

  constructor(element, conversation, editor) {
    this.element = element;
    this.conversation = conversation;
    this.editor = editor;
  }

  render() {
    const summaries = this.conversation.summarizeSpeakers();
    for (const [id, card] of this.#cards) {
      if (this.conversation.session === this.#session && summaries.has(id)) continue;
      if (card.element.contains(document.activeElement)) this.element.focus();
      card.element.remove();
      this.#cards.delete(id);
    }
    this.#session = this.conversation.session;
    for (const [index, id] of [...summaries.keys()].entries()) {
      if (!this.#cards.has(id)) {
        this.#cards.set(id, new SpeakerCard(id, this.conversation, this.editor));
        this.element.insertBefore(this.#cards.get(id).element, this.element.children[index] ?? null);
      }
      this.#cards.get(id).render(summaries);
    }
  }
}
