// The overlay designer: a form for the options, a preview, and the URL and command that apply them.

import { OptionField } from "dashboard/designer_field.js";
import { MIN_CONTRAST_RATIO, getContrastRatio, resolveColors } from "shared/colors.js";
import { getElement } from "shared/dom.js";
import { formatCount } from "shared/format.js";
import { parseOptions, serializeOptions } from "shared/options.js";

const CANVAS_SIZES = { landscape: [1920, 1080], portrait: [1080, 1920] };

export class Designer {
  #baseUrl = null; // the overlay's URL, with the viewer token
  #options;

  constructor(section) {
    this.preview = section.querySelector("iframe");
    this.copyStatus = section.querySelector("output");
    const storedOptions = parseOptions(new URLSearchParams(localStorage.overlayOptions));
    this.fields = Object.fromEntries(
      Object.entries(storedOptions).map(([name, value]) => [name, new OptionField(name, value)]),
    );
    const form = section.querySelector("form");
    form.append(...Object.values(this.fields).map((field) => field.element));
    form.addEventListener("input", () => this.#render());
    getElement("orientation").value = localStorage.overlayOrientation ?? "landscape";
    getElement("orientation").addEventListener("input", () => this.#render());
    getElement("copy").addEventListener("click", () => this.#copyUrl());
    this.preview.addEventListener("load", () => this.#checkLineCapacity());
    new ResizeObserver(() => this.#scalePreview()).observe(this.preview.parentElement);
  }

  setBaseUrl(url) {
    this.#baseUrl = url;
    this.#render();
  }

  #render() {
    const fieldTexts = Object.values(this.fields).map((field) => [field.name, field.getText()]);
    this.#options = parseOptions(new URLSearchParams(fieldTexts));
    this.#renderMessages();
    const query = serializeOptions(this.#options).toString();
    const orientation = getElement("orientation").value;
    Object.assign(localStorage, { overlayOptions: query, overlayOrientation: orientation });
    [this.preview.width, this.preview.height] = CANVAS_SIZES[orientation];
    this.preview.parentElement.dataset.orientation = orientation;
    this.#scalePreview();
    this.copyStatus.value = "";
    getElement("save-command").textContent =
      `moodprint overlay --save captions.html --force ${query.replaceAll("&", " ")}`.trim();
    if (!this.#baseUrl) return;
    const url = query ? `${this.#baseUrl}&${query}` : this.#baseUrl;
    getElement("address").value = url;
    this.preview.contentWindow.location.replace(`${url}&sample=on`); // unlike `src`, adds no history entry
  }

  #renderMessages() {
    for (const [name, field] of Object.entries(this.fields)) field.showMessage(this.#options[name]);
    const { color, background } = resolveColors(this.#options);
    this.fields.color.showDefaultColor(color);
    this.fields.background.showDefaultColor(background);
    if (getContrastRatio(color, background) < MIN_CONTRAST_RATIO) {
      this.fields.color.showMessage(color, "This colour is hard to read on the panel.");
    }
  }

  #checkLineCapacity() {
    const capacity = Number(this.preview.contentDocument?.body.dataset.lineCapacity);
    if (!(capacity < this.#options?.lines)) return;
    this.fields.lines.showMessage(
      this.#options.lines,
      `At this size the canvas holds ${formatCount(capacity, "line")}.`,
    );
  }

  /** The preview has the canvas's full size and is scaled down, so that it is laid out as in the stream. */
  #scalePreview() {
    this.preview.style.scale = this.preview.parentElement.clientWidth / this.preview.width;
  }

  async #copyUrl() {
    getElement("address").select();
    try {
      await navigator.clipboard.writeText(getElement("address").value);
      this.copyStatus.value = "Copied.";
    } catch {
      this.copyStatus.value = "The address is selected. Press Ctrl+C or ⌘C to copy it.";
    }
  }
}
