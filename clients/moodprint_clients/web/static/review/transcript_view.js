// The transcript. It is divided into chunks by time, and a chunk is rendered when it nears the viewport.

import { hasLowConfidence } from "review/session_model.js";
import { BURST_CAPTIONS, SPEAKER_COLOURS } from "shared/constants.js";
import { createElement } from "shared/dom.js";
import { createBadge } from "shared/emotion.js";
import { formatDuration } from "shared/format.js";

const CHUNK_SECONDS = 180;
const ESTIMATED_ROW_HEIGHT_REM = 2.5;

const getChunkKey = (entry) => Math.floor(entry.start / CHUNK_SECONDS);

function createWords(entry) {
  const placeholder = entry.type === "burst" ? `[${BURST_CAPTIONS[entry.kind] ?? entry.kind}]` : "[speaks]";
  const words = entry.words?.length ? entry.words : [placeholder];
  return words.flatMap((word, wordIndex) => [
    createElement(
      "span",
      { "data-word-index": wordIndex, class: hasLowConfidence(entry, wordIndex) && "doubtful" },
      word,
    ),
    " ",
  ]);
}

export class TranscriptView {
  #container;
  #model;
  #chunks = new Map(); // by key: {element, entries, isRendered}
  #speakerSignature = "";
  #observer;

  /** `onWordClick(position)` is also called, with word 0, for a click elsewhere in a row. */
  constructor(container, model, onWordClick) {
    this.#container = container;
    this.#model = model;
    const onIntersection = (records) => {
      for (const { isIntersecting, target } of records) {
        if (isIntersecting) this.#renderChunk(this.#chunks.get(Number(target.dataset.key)));
      }
    };
    this.#observer = new IntersectionObserver(onIntersection, { root: container, rootMargin: "800px" });
    container.addEventListener("click", ({ target }) => {
      const row = target.closest(".entry");
      if (!row || target.closest(".text-editor") || !getSelection().isCollapsed) return;
      onWordClick({ seq: Number(row.dataset.seq), wordIndex: Number(target.dataset.wordIndex ?? 0) });
    });
  }

  /** Invalidates the chunks whose entries or speaker names changed. */
  updateChunks() {
    const signature = JSON.stringify(this.#model.speakers.map(({ id, name }) => [id, name]));
    const entriesByKey = Map.groupBy(this.#model.entries, getChunkKey);
    for (const [key, { element }] of this.#chunks) {
      if (entriesByKey.has(key)) continue;
      this.#observer.unobserve(element);
      element.remove();
      this.#chunks.delete(key);
    }
    let previousElement = null;
    for (const [key, entries] of entriesByKey) {
      let chunk = this.#chunks.get(key);
      if (!chunk) {
        chunk = { element: createElement("div", { class: "chunk", "data-key": key }), entries: [] };
        chunk.element.style.minHeight = `${entries.length * ESTIMATED_ROW_HEIGHT_REM}rem`;
        this.#chunks.set(key, chunk);
        if (previousElement) previousElement.after(chunk.element);
        else this.#container.prepend(chunk.element);
      }
      previousElement = chunk.element;
      const isUnchanged =
        entries.length === chunk.entries.length &&
        entries.every((entry, index) => entry === chunk.entries[index]);
      if (isUnchanged && signature === this.#speakerSignature) continue;
      Object.assign(chunk, { entries, isRendered: false });
      this.#observer.unobserve(chunk.element);
      this.#observer.observe(chunk.element); // reports the current intersection again
    }
    this.#speakerSignature = signature;
  }

  /** Returns the element of the word at `position`, and renders its chunk if necessary. */
  getWordElement({ seq, wordIndex }) {
    const chunk = this.#chunks.get(getChunkKey(this.#model.getEntry(seq)));
    this.#renderChunk(chunk);
    return chunk.element.querySelector(`[data-seq="${seq}"] [data-word-index="${wordIndex}"]`);
  }

  #renderChunk(chunk) {
    if (!chunk || chunk.isRendered) return;
    chunk.isRendered = true;
    chunk.element.style.minHeight = "";
    chunk.element.replaceChildren(...chunk.entries.map((entry) => this.#createRow(entry)));
  }

  #createRow(entry) {
    const { speakers } = this.#model;
    const speakerIndex = speakers.findIndex(({ id }) => id === entry.speaker);
    const colorIndex = speakerIndex >= 0 && speakerIndex % SPEAKER_COLOURS.length;
    return createElement(
      "div",
      { class: `entry ${entry.type}`, "data-seq": entry.seq, "data-color": colorIndex },
      createElement("time", {}, formatDuration(entry.start)),
      createElement("bdi", { class: "speaker-name" }, speakers[speakerIndex]?.name ?? entry.speaker ?? ""),
      createElement("p", { class: "words", dir: "auto" }, ...createWords(entry)),
      entry.label !== "neutral" && createBadge(entry.label),
    );
  }
}
