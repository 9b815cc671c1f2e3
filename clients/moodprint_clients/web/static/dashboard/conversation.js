// The dashboard's model: the transcript entries, and the statistics of the current session's speakers.

import { Caption } from "shared/caption.js";
import { SpeakerRegistry } from "shared/speaker_registry.js";

const MAX_ENTRY_COUNT = 20_000; // about a day of continuous conversation
const MAX_FOOTPRINT_COUNT = 12;

/**
 * An entry is a Caption, or a marker: `{ type: "marker", kind, time, endTime, droppedSeconds, version }`.
 * Its `index` counts all entries since the page was loaded.
 */
export class Conversation {
  session = null;
  entries = [];
  #captionsBySeq = new Map(); // of the current session
  #statistics = new Map(); // unresolved speaker id -> { turnCount, talkSeconds, footprints, influence }
  #openInterruption = null; // the marker of a pause or a device loss that has not ended
  #lastEvent = null;

  /** `options` are the display options for each session's SpeakerRegistry. */
  constructor(options) {
    this.options = options;
    this.registry = new SpeakerRegistry({}, options);
  }

  applyEvent(event) {
    switch (event.type) {
      case "session.start":
        if (event.session !== this.session) this.#beginSession(event);
        break;
      case "speaker":
        this.registry.applyEvent(event);
        break;
      case "turn":
      case "burst":
        this.#addCaption(new Caption(event, this.registry));
        break;
      case "revision":
        this.#applyRevision(event);
        break;
      case "footprint":
        this.#addFootprint(event);
        break;
      case "status":
        this.#applyStatus(event);
        break;
    }
    this.#lastEvent = event;
  }

  /** The `index` that the next entry will have. */
  get endIndex() {
    return (this.entries.at(-1)?.index ?? -1) + 1;
  }

  /** Returns the retained entries with `startIndex <= index < endIndex`. */
  getEntries(startIndex, endIndex) {
    const firstIndex = this.entries[0]?.index ?? 0;
    return this.entries.slice(Math.max(startIndex - firstIndex, 0), Math.max(endIndex - firstIndex, 0));
  }

  getCaption(seq) {
    return this.#captionsBySeq.get(seq);
  }

  /** Returns a Map from each speaker who has a turn to their statistics, with merges applied. */
  summarizeSpeakers() {
    const summaries = new Map(this.registry.listIds().map((id) => [id, { ...this.#getStatistics(id) }]));
    for (const [id, statistics] of this.#statistics) {
      const summary = summaries.get(this.registry.resolveId(id));
      if (!summary || summaries.has(id)) continue;
      summary.turnCount += statistics.turnCount;
      summary.talkSeconds += statistics.talkSeconds;
      if (!summary.footprints.length) summary.footprints = statistics.footprints;
    }
    return new Map([...summaries].filter(([, { turnCount }]) => turnCount > 0));
  }

  #beginSession(event) {
    const previous = this.#lastEvent;
    // After a long silence one session follows another directly. Otherwise the daemon was not running.
    if (previous && previous.reason !== "silence") {
      this.#endInterruption(previous.time);
      this.#addMarker("stopped", previous.time, { endTime: event.time });
    }
    this.session = event.session;
    this.registry = new SpeakerRegistry(event, this.options);
    this.#captionsBySeq = new Map();
    this.#statistics = new Map();
    this.#addMarker("session", event.time);
  }

  #addEntry(entry) {
    entry.index = this.endIndex;
    if (this.entries.push(entry) > MAX_ENTRY_COUNT) {
      const evicted = this.entries.shift();
      if (evicted.session === this.session) this.#captionsBySeq.delete(evicted.seq);
    }
    return entry;
  }

  #addMarker(kind, time, fields) {
    return this.#addEntry({ type: "marker", kind, time, version: 0, ...fields });
  }

  #addCaption(caption) {
    this.#captionsBySeq.set(caption.seq, this.#addEntry(caption));
    this.#countTurn(caption, 1);
  }

  #applyRevision(revision) {
    const caption = this.getCaption(revision.target);
    if (!caption) return;
    this.#countTurn(caption, -1);
    caption.applyRevision(revision);
    this.#countTurn(caption, 1);
  }

  /** Adds the turn to its speaker's statistics if `sign` is 1, and subtracts it if -1. */
  #countTurn({ type, speaker, start, end, isRemoved }, sign) {
    if (type !== "turn" || isRemoved) return;
    const statistics = this.#getStatistics(speaker);
    statistics.turnCount += sign;
    statistics.talkSeconds += sign * (end - start);
  }

  /** A recomputed footprint has a `target`, and replaces the speaker's footprints from that point on. */
  #addFootprint({ speaker, emotion, influence, seq, target }) {
    const statistics = this.#getStatistics(this.registry.resolveId(speaker));
    const footprint = { ...emotion, seq: target ?? seq };
    const earlierFootprints = statistics.footprints.filter((other) => other.seq < footprint.seq);
    statistics.footprints = [...earlierFootprints, footprint].slice(-MAX_FOOTPRINT_COUNT);
    statistics.influence = influence;
  }

  #getStatistics(id) {
    if (!this.#statistics.has(id)) {
      this.#statistics.set(id, { turnCount: 0, talkSeconds: 0, footprints: [], influence: [] });
    }
    return this.#statistics.get(id);
  }

  #applyStatus({ state, time, dropped, heartbeat }) {
    const wasDeviceLost = this.#openInterruption?.kind === "device_lost";
    if (state !== this.#openInterruption?.kind) this.#endInterruption(time);
    if (dropped && !heartbeat && !wasDeviceLost) this.#addDroppedAudio(time, dropped);
    if (state !== "listening") this.#openInterruption ??= this.#addMarker(state, time);
  }

  #endInterruption(time) {
    if (!this.#openInterruption) return;
    this.#openInterruption.endTime = time;
    this.#openInterruption.version += 1;
    this.#openInterruption = null;
  }

  /** Consecutive losses share one marker. */
  #addDroppedAudio(time, seconds) {
    const lastEntry = this.entries.at(-1);
    const marker =
      lastEntry?.kind === "dropped" ? lastEntry : this.#addMarker("dropped", time, { droppedSeconds: 0 });
    marker.droppedSeconds += seconds;
    marker.version += 1;
  }
}
