// The page's copy of a session. A position is {seq, wordIndex}; an entry without words has one at index 0.

import { MIN_WORD_CONFIDENCE, HIGH_LOUDNESS_THRESHOLD_DB } from "shared/constants.js";

const HIGH_AROUSAL_LABELS = ["angry", "disgusted"];
const MAX_OVERLAPPING_ENTRIES = 16;

export const getWordCount = (entry) => entry.words?.length || 1;
export const hasLowConfidence = (entry, wordIndex) =>
  entry.wordConfidences?.[wordIndex] < MIN_WORD_CONFIDENCE;
export const isLaugh = (entry, wordIndex) => wordIndex === 0 && entry.kind === "laugh";
export const isHighArousal = (entry, wordIndex) =>
  wordIndex === 0 &&
  (HIGH_AROUSAL_LABELS.includes(entry.label) || entry.loudnessDb >= HIGH_LOUDNESS_THRESHOLD_DB);

/** Words without logged times are spaced evenly over their turn. */
export function getWordStart(entry, wordIndex) {
  return (
    entry.wordStarts?.[wordIndex] ??
    entry.start + ((entry.end - entry.start) * wordIndex) / getWordCount(entry)
  );
}

export class SessionModel {
  entries = []; // in order of start time
  speakers = [];
  #indexBySeq = new Map();

  /** Replaces everything with the response of `/state`. */
  loadState(state) {
    Object.assign(this, state, { entries: [] });
    this.applyChanges(state);
  }

  /** Applies a response whose `entries` are only those that changed. */
  applyChanges({ version, undoAction, speakers, entries, removedSeqs }) {
    Object.assign(this, { version, undoAction, speakers });
    const entriesBySeq = new Map([...this.entries, ...entries].map((entry) => [entry.seq, entry]));
    for (const seq of removedSeqs) entriesBySeq.delete(seq);
    this.entries = [...entriesBySeq.values()].sort((first, second) => first.start - second.start);
    this.#indexBySeq = new Map(this.entries.map((entry, index) => [entry.seq, index]));
  }

  getEntry(seq, offset = 0) {
    return this.entries[this.#indexBySeq.get(seq) + offset];
  }

  countMatches(predicate) {
    let matchCount = 0;
    for (const entry of this.entries) {
      for (let wordIndex = getWordCount(entry); wordIndex--;) matchCount += predicate(entry, wordIndex);
    }
    return matchCount;
  }

  /** Returns the nearest position in `direction` (1 or -1) that `predicate` accepts. It wraps at the ends. */
  findPosition(origin, direction, predicate) {
    const { entries } = this;
    const originIndex = this.#indexBySeq.get(origin.seq);
    for (let step = 0; step <= entries.length; step++) {
      const entry = entries.at((originIndex + direction * step) % entries.length);
      const wordCount = getWordCount(entry);
      let wordIndex = step === 0 ? origin.wordIndex + direction : direction > 0 ? 0 : wordCount - 1;
      for (; wordIndex >= 0 && wordIndex < wordCount; wordIndex += direction) {
        if (predicate(entry, wordIndex)) return { seq: entry.seq, wordIndex };
      }
    }
    return null;
  }

  /** Returns the word that is spoken at `seconds`, or null in a pause. Of overlapping entries, the latest. */
  findPositionAt(seconds) {
    const endIndex = this.entries.findLastIndex((entry) => entry.start <= seconds) + 1;
    const candidates = this.entries.slice(Math.max(0, endIndex - MAX_OVERLAPPING_ENTRIES), endIndex);
    const entry = candidates.findLast(({ end }) => end > seconds);
    if (!entry) return null;
    let wordIndex = getWordCount(entry) - 1;
    while (wordIndex > 0 && getWordStart(entry, wordIndex) > seconds) wordIndex--;
    return { seq: entry.seq, wordIndex };
  }
}
