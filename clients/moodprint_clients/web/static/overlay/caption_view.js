// Converts events to the overlay's rows.

import { computeMaskFlags, maskText } from "overlay/mask.js";
import { RollupWindow } from "overlay/rollup_window.js";
import { Caption } from "shared/caption.js";
import { WITHHELD, computeMarkFlags, renderAnnotations, renderText } from "shared/caption_text.js";
import { createElement } from "shared/dom.js";
import { PhraseMatcher } from "shared/phrase_matcher.js";
import { SpeakerRegistry } from "shared/speaker_registry.js";

const CONTEXT_TURN_COUNT = 8; // per channel: kept off screen, to match a phrase that begins in them
// The end of a turn that could begin a masked phrase is withheld until the channel's next turn, or until it
// has been silent for this long. A partial does not release it, since a partial's words often change.
const CONTINUATION_TIMEOUT_MS = 4000;

function createRow() {
  const body = createElement("div", { class: "body" }, createElement("p", { class: "content" }));
  return createElement("div", { dir: "auto" }, createElement("div", { class: "speaker" }), body);
}

export class CaptionView {
  #rows = new Map(); // Caption -> its row, which is detached once it has rolled away or faded
  #partials = new Map(); // channel -> Caption
  #continuationTimers = new Map(); // channel -> timer, while its last turn may continue
  #masker = new PhraseMatcher();
  #highlighter = new PhraseMatcher();
  #registry;

  constructor(element, options) {
    this.element = element;
    this.options = { ...options, maskName: (name) => maskText(this.#masker, name) };
    this.window = new RollupWindow(element, options);
    this.#registry = new SpeakerRegistry({}, this.options);
  }

  /** Sets the PhraseMatchers, and applies them to the rows on screen too. */
  setMatchers(masker, highlighter) {
    this.#masker = masker;
    this.#highlighter = highlighter;
    for (const { registry } of [{ registry: this.#registry }, ...this.#rows.keys()])
      registry.invalidateNames();
    this.#render();
  }

  handleEvent(event) {
    switch (event.type) {
      case "session.start":
        if (event.session !== this.#registry.session)
          this.#registry = new SpeakerRegistry(event, this.options);
        return;
      case "speaker":
        this.#registry.applyEvent(event);
        break;
      case "partial":
      case "turn":
        this.#addSpeech(new Caption(event, this.#registry));
        break;
      case "burst":
        if (this.options.bursts) this.#addCaption(new Caption(event, this.#registry));
        break;
      case "revision": {
        const isTarget = ({ type, session, seq }) =>
          type !== "partial" && session === event.session && seq === event.target;
        const caption = [...this.#rows.keys()].find(isTarget);
        if (!caption) return;
        caption.applyRevision(event);
        break;
      }
      case "status":
        if (event.state === "paused") this.window.clear();
        return;
      default:
        return;
    }
    this.#render();
  }

  discardPartials() {
    for (const channel of [...this.#partials.keys()])
      this.handleEvent({ type: "partial", channel, text: "" });
  }

  /** Adds a partial or a turn. It takes over the row of the channel's previous partial. */
  #addSpeech(caption) {
    const { type, channel, text } = caption;
    const partial = this.#partials.get(channel);
    const row = this.#rows.get(partial);
    this.#rows.delete(partial);
    this.#partials.delete(channel);
    this.#updateContinuationTimer(caption);
    if (type === "partial" && !text) return row?.remove();
    if (type === "partial") this.#partials.set(channel, caption);
    // A much shorter turn is the first of several that share the partial's words, and so its lines.
    else if (text.length < 0.8 * partial?.text.length) this.window.releaseLines(row);
    this.#addCaption(caption, row?.isConnected ? row : undefined);
  }

  #addCaption(caption, row = createRow()) {
    this.#rows.set(caption, row);
    if (!row.isConnected && (caption.type !== "partial" || this.options.partials)) this.element.append(row);
  }

  #updateContinuationTimer({ type, channel, text }) {
    if (!this.#masker.hasPhrases || (type === "partial" && !this.#continuationTimers.has(channel))) return;
    clearTimeout(this.#continuationTimers.get(channel));
    if (type === "partial" && text) return;
    const handleTimeout = () => {
      this.#continuationTimers.delete(channel);
      this.#render();
    };
    this.#continuationTimers.set(channel, setTimeout(handleTimeout, CONTINUATION_TIMEOUT_MS));
  }

  /** Returns a Map from each channel to its turns and partial. A burst is a group of its own. */
  #groupCaptions() {
    const groups = new Map();
    for (const caption of this.#rows.keys()) {
      const key = caption.type === "burst" ? caption : caption.channel;
      groups.set(key, [...(groups.get(key) ?? []), caption]);
    }
    return groups;
  }

  /** Discards the `captions` of a group that are off screen and no longer needed as context. */
  #pruneGroup(captions) {
    const contextCount = captions[0].type === "burst" ? 0 : CONTEXT_TURN_COUNT;
    const firstShownIndex = captions.findIndex((caption) => this.#rows.get(caption).isConnected);
    const staleCount = (firstShownIndex < 0 ? captions.length : firstShownIndex) - contextCount;
    for (const caption of captions.slice(0, Math.max(staleCount, 0))) this.#rows.delete(caption);
  }

  #render() {
    let isWithholding = false;
    for (const [key, captions] of this.#groupCaptions()) {
      const maskFlags = computeMaskFlags(this.#masker, captions, this.#continuationTimers.has(key));
      for (const [index, caption] of captions.entries()) {
        const row = this.#rows.get(caption);
        if (!row.isConnected) continue;
        const isIncomplete = caption.type === "turn" && maskFlags[index].includes(WITHHELD);
        this.#renderRow(row, caption, maskFlags[index], isIncomplete);
        isWithholding ||= isIncomplete;
      }
      this.#pruneGroup(captions);
    }
    this.window.isFadeSuspended = isWithholding;
    this.window.names = this.options.names
      ? this.#registry.listIds().map((id) => this.#registry.getName(id))
      : [];
    this.window.update();
  }

  #renderRow(row, caption, maskFlags, isIncomplete) {
    const markFlags = computeMarkFlags(caption, this.options, this.#highlighter);
    const flags = markFlags.map((flag, index) => maskFlags[index] || flag);
    const text = createElement(
      "span",
      { class: "text" },
      ...renderText(caption.text, flags),
      isIncomplete && "…",
    );
    const annotations = renderAnnotations(caption, this.options);
    if (caption.isRemoved || !(text.textContent.trim() || annotations.length)) return row.remove();
    const hasName = this.options.names && caption.speaker != null;
    row.className = `row ${caption.type}`;
    row.dataset.emotion = (this.options.emotion !== "off" && caption.label) || "";
    row
      .querySelector(".speaker")
      .replaceChildren(hasName ? caption.registry.createLabel(caption.speaker) : "");
    row.querySelector(".content").replaceChildren(text, ...annotations);
  }
}
