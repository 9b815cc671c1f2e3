// The display model of a partial, a turn or a burst, and the application of `revision` events to it.

import {
  LOW_LOUDNESS_THRESHOLD_DB,
  MIN_WORD_CONFIDENCE,
  HIGH_LOUDNESS_THRESHOLD_DB,
} from "shared/constants.js";
import { formatCaption, getEvidentLabel } from "shared/emotion.js";

const splitWords = (text) => text.match(/\S+/g) ?? [];

/** Returns the indices of doubtful words. Adjacent groups of digits are one number, and are marked together. */
function findLowConfidenceWords(text, confidences) {
  const words = splitWords(text);
  if (words.length !== confidences.length) return [];
  const isNumeric = words.map((word) => /\p{Nd}/u.test(word));
  const groups = [];
  for (const index of words.keys()) {
    if (isNumeric[index] && isNumeric[index - 1]) groups.at(-1).push(index);
    else groups.push([index]);
  }
  return groups.filter((group) => group.some((index) => confidences[index] < MIN_WORD_CONFIDENCE)).flat();
}

function getVoiceLevel(prosody) {
  if (prosody?.loudness_db >= HIGH_LOUDNESS_THRESHOLD_DB) return "raised voice";
  return prosody?.loudness_db <= LOW_LOUDNESS_THRESHOLD_DB ? "hushed" : null;
}

export class Caption {
  version = 0; // incremented by each revision
  speaker = null;
  text = "";
  label = null; // the evident emotion
  lowConfidenceIndices = [];
  emphasisIndices = [];
  voiceLevel = null;
  isRemoved = false;
  #userFields = [];

  /** `registry` is the SpeakerRegistry of the event's session. */
  constructor(event, registry) {
    const { type, session, seq, channel, language } = event;
    Object.assign(this, { type, session, seq, channel, language, registry });
    this.#setFields(event);
  }

  /** Applies the fields of a `revision` event. One from the model skips the fields that a user has set. */
  applyRevision(revision) {
    const fields = { ...revision };
    if (revision.source === "user") this.#userFields.push(...Object.keys(fields));
    else for (const name of this.#userFields) delete fields[name];
    if (revision.source !== "user" && this.#userFields.includes("text")) delete fields.word_confidences;
    this.#setFields(fields);
    this.version += 1;
  }

  #setFields(fields) {
    for (const name of ["speaker", "start", "end"]) if (name in fields) this[name] = fields[name];
    if ("removed" in fields) this.isRemoved = fields.removed;
    if ("emotion" in fields) this.label = getEvidentLabel(fields.emotion);
    const text = formatCaption({ ...fields, type: "kind" in fields ? "burst" : "turn" }) ?? this.text;
    if (splitWords(text).length !== splitWords(this.text).length) this.emphasisIndices = [];
    if (text !== this.text) this.lowConfidenceIndices = [];
    this.text = text;
    if (fields.word_confidences)
      this.lowConfidenceIndices = findLowConfidenceWords(text, fields.word_confidences);
    if ("prosody" in fields) {
      this.emphasisIndices = fields.prosody?.emphasis ?? [];
      this.voiceLevel = getVoiceLevel(fields.prosody);
    }
    this.registry.registerChannel(this.speaker, this.channel);
  }
}
