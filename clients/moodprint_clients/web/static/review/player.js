// Plays the recording, and highlights the word that is being spoken.

import { getWordStart } from "review/session_model.js";
import { getElement } from "shared/dom.js";

const FOLLOW_PAUSE_MS = 4000; // after manual scrolling, the transcript does not follow playback for this long
const HIGHLIGHT_INTERVAL_MS = 50;
const TIME_TOLERANCE_SECONDS = 0.005; // `currentTime` is rounded, and may fall just before a word's start

export class Player {
  #audio = getElement("audio");
  #model;
  #view;
  #highlightedElement = null;
  #highlightTimer = 0;
  #lastManualScrollMs = -Infinity;

  constructor(model, view, onError) {
    this.#model = model;
    this.#view = view;
    const audio = this.#audio;
    audio.addEventListener("play", () => {
      clearInterval(this.#highlightTimer);
      this.#highlightTimer = setInterval(() => this.#highlightWord(), HIGHLIGHT_INTERVAL_MS);
    });
    for (const type of ["pause", "emptied"])
      audio.addEventListener(type, () => clearInterval(this.#highlightTimer));
    audio.addEventListener("seeking", () => this.#highlightWord());
    audio.addEventListener("error", () => {
      this.setSource(null);
      onError(
        "The browser cannot play this recording. `moodprint review --recording FILE` plays any format.",
      );
    });
    for (const type of ["wheel", "touchmove", "pointerdown", "keydown"]) {
      getElement("transcript").addEventListener(type, () => (this.#lastManualScrollMs = performance.now()), {
        passive: true,
      });
    }
    const fileInput = getElement("recording-file");
    getElement("choose-recording").addEventListener("click", () => fileInput.click());
    fileInput.addEventListener(
      "change",
      () => fileInput.files[0] && this.setSource(URL.createObjectURL(fileInput.files[0])),
    );
  }

  get isPlaying() {
    return !this.#audio.paused;
  }

  /** `url` is null if there is no recording. A file that the user chooses stays in the browser. */
  setSource(url) {
    if (url) this.#audio.src = url;
    this.#audio.hidden = !url;
    getElement("no-recording").hidden = Boolean(url);
    getElement("choose-recording").hidden = Boolean(url) && !String(url).startsWith("blob:");
  }

  getCurrentPosition() {
    return this.#model.findPositionAt(this.#audio.currentTime + TIME_TOLERANCE_SECONDS);
  }

  playFrom({ seq, wordIndex }) {
    if (this.#audio.hidden) return;
    this.#audio.currentTime = getWordStart(this.#model.getEntry(seq), wordIndex);
    this.#audio.play().catch(() => {}); // a pause rejects the promise, and real failures raise `error`
  }

  pausePlayback() {
    this.#audio.pause();
  }

  #highlightWord() {
    const position = this.getCurrentPosition();
    const element = position && this.#view.getWordElement(position);
    if (element === this.#highlightedElement) return;
    this.#highlightedElement?.classList.remove("playing");
    this.#highlightedElement = element;
    element?.classList.add("playing");
    const isFollowing = performance.now() - this.#lastManualScrollMs > FOLLOW_PAUSE_MS;
    if (isFollowing && !document.querySelector(".text-editor")) element?.scrollIntoView({ block: "nearest" });
  }
}
