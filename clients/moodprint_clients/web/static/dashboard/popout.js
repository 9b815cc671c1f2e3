// The transcript in a separate window, which stays above a video call where the browser supports that.

import { createMeter, setMeterValue } from "dashboard/meter.js";
import { createElement, setText } from "shared/dom.js";

const WINDOW_SIZE = { width: 640, height: 280 };
const [MIN_FONT_PIXELS, DEFAULT_FONT_PIXELS, MAX_FONT_PIXELS] = [14, 20, 64];
const FONT_SCALE_STEP = 1.15;

function openWindow() {
  if (window.documentPictureInPicture) return documentPictureInPicture.requestWindow(WINDOW_SIZE);
  return open("", "", `popup,width=${WINDOW_SIZE.width},height=${WINDOW_SIZE.height}`);
}

export class Popout {
  #window = null;

  /** `transcript` is a Transcript for this window alone. */
  constructor(transcript) {
    this.transcript = transcript;
    this.state = createElement("p", { class: "state", role: "status" });
    this.levelMeter = createMeter("Input level");
    const createSizeButton = (label, description, factor) =>
      createElement(
        "button",
        { "aria-label": `${label} ${description}`, click: () => this.#scaleFont(factor) },
        label,
      );
    this.header = createElement(
      "header",
      {},
      createElement("h1", { class: "visually-hidden" }, "Captions"),
      this.state,
      this.levelMeter,
      createSizeButton("A−", "Smaller text", 1 / FONT_SCALE_STEP),
      createSizeButton("A+", "Larger text", FONT_SCALE_STEP),
    );
    addEventListener("pagehide", () => this.#window?.close()); // a window without updates would look like silence
  }

  get isOpen() {
    return this.#window?.closed === false;
  }

  async open() {
    if (this.isOpen) return this.#window.focus();
    this.#window = await openWindow();
    if (!this.#window) throw new Error("the browser blocked the window");
    const { document: popoutDocument } = this.#window;
    popoutDocument.title = "moodprint captions";
    popoutDocument.documentElement.lang = "en";
    popoutDocument.head.append(document.querySelector("style").cloneNode(true));
    popoutDocument.body.className = "popout";
    popoutDocument.body.append(this.header, createElement("main", {}, this.transcript.element));
    this.#window.addEventListener("resize", () => this.transcript.updateScroll());
    this.#window.addEventListener("pagehide", () => (this.#window = null));
    this.#scaleFont(1);
    this.transcript.reset();
  }

  showCondition({ kind, title, hint, level }) {
    this.header.dataset.condition = kind;
    setText(this.state, hint ? `${title}. ${hint}` : title);
    setMeterValue(this.levelMeter, level);
  }

  #scaleFont(factor) {
    const scaledPixels = (Number(localStorage.captionSize) || DEFAULT_FONT_PIXELS) * factor;
    localStorage.captionSize = Math.min(Math.max(scaledPixels, MIN_FONT_PIXELS), MAX_FONT_PIXELS);
    this.transcript.element.style.fontSize = `${localStorage.captionSize}px`;
    this.transcript.updateScroll();
  }
}
