// The speakers of one session: merges, and a distinct display name and colour for each.

import { SPEAKER_COLOURS } from "shared/constants.js";
import { createElement, setText } from "shared/dom.js";

const MICROPHONE_CHANNEL = 0;

export const isDefaultName = (name) => /^Speaker \d+$/.test(name);
export const foldName = (name) => name.normalize("NFKC").toLowerCase().trim().replace(/\s+/g, " ");

export class SpeakerRegistry {
  #speakers = new Map(); // id -> { name, mergedInto, colorIndex, isOnMicrophone }
  #displayNames = null; // cache: id -> name

  /**
   * `sessionStart` is the `session.start` event. `options.you` and `options.maskName(name)` control the
   * display names; call `invalidateNames` after changing them.
   */
  constructor({ session, call }, options) {
    this.session = session;
    this.isCall = call;
    this.options = options;
  }

  /** Applies a `speaker` event. One without `merged_into` reverts an earlier merge. */
  applyEvent({ speaker: id, name, merged_into: mergedInto }) {
    if (mergedInto && this.resolveId(mergedInto) === id) return; // would form a cycle
    const speaker = this.#speakers.get(id) ?? {};
    const activeColors = this.listIds().map((other) => this.getColorIndex(other));
    const isColorInUse = speaker.mergedInto && !mergedInto && activeColors.includes(speaker.colorIndex);
    if (speaker.colorIndex == null || isColorInUse) speaker.colorIndex = this.#selectColor(activeColors);
    this.#speakers.set(id, Object.assign(speaker, { name, mergedInto }));
    this.invalidateNames();
  }

  /** Records that the speaker `id` was heard on `channel`. */
  registerChannel(id, channel) {
    const speaker = this.#speakers.get(id);
    if (!this.isCall || channel !== MICROPHONE_CHANNEL || !speaker || speaker.isOnMicrophone) return;
    speaker.isOnMicrophone = true;
    this.invalidateNames();
  }

  invalidateNames() {
    this.#displayNames = null;
  }

  /** Returns the ids that are not merged into another, in order of first appearance. */
  listIds() {
    return [...this.#speakers].filter(([, { mergedInto }]) => !mergedInto).map(([id]) => id);
  }

  /** Returns the id that the speaker has after all merges. */
  resolveId(id) {
    while (this.#speakers.get(id)?.mergedInto) id = this.#speakers.get(id).mergedInto;
    return id;
  }

  /** Returns the name as the daemon sent it. */
  getRawName(id) {
    return this.#speakers.get(this.resolveId(id))?.name ?? id;
  }

  /** Returns a display name that no other speaker has, or "" if `id` is null. */
  getName(id) {
    this.#displayNames ??= this.#buildDisplayNames();
    return this.#displayNames.get(this.resolveId(id)) ?? id ?? "";
  }

  getColorIndex(id) {
    return this.#speakers.get(this.resolveId(id))?.colorIndex ?? "";
  }

  /** Creates an element with the speaker's name and colour. */
  createLabel(id) {
    const label = createElement("bdi", { class: "name", "data-session": this.session });
    this.updateLabel(label, id);
    return label;
  }

  updateLabel(label, id) {
    const colorIndex = String(this.getColorIndex(id));
    setText(label, this.getName(id));
    if (label.dataset.color !== colorIndex) label.dataset.color = colorIndex;
  }

  /** Returns the colour with the fewest current speakers, searching from one that no speaker has had. */
  #selectColor(activeColors) {
    const countUses = (colorIndex) => activeColors.filter((other) => other === colorIndex).length;
    const candidates = SPEAKER_COLOURS.map(
      (_, offset) => (this.#speakers.size + offset) % SPEAKER_COLOURS.length,
    );
    return candidates.sort((a, b) => countUses(a) - countUses(b))[0];
  }

  #buildDisplayNames() {
    const displayNames = new Map();
    const usedNames = new Set();
    for (const id of this.listIds()) {
      const { name, isOnMicrophone } = this.#speakers.get(id);
      const isUser = this.options.you && isOnMicrophone && isDefaultName(name);
      const baseName = isUser ? "You" : (this.options.maskName?.(name) ?? name);
      let displayName = baseName;
      for (let number = 2; usedNames.has(foldName(displayName)); number++)
        displayName = `${baseName} (${number})`;
      usedNames.add(foldName(displayName));
      displayNames.set(id, displayName);
    }
    return displayNames;
  }
}
