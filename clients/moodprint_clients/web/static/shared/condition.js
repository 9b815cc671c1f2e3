// The condition of the audio input. Only in `listening` does an absence of captions mean silence.

import { MIN_SIGNAL_DBFS, NO_SIGNAL_TIMEOUT_SECONDS } from "shared/constants.js";

const CONDITION_MESSAGES = {
  listening: ["Listening", ""],
  silent: ["No signal", "The microphone may be muted."],
  paused: ["Paused", "Nothing is being heard."],
  device_lost: ["No microphone", "Check that it is plugged in. Captions resume when it returns."],
  disconnected: ["Disconnected", "Waiting for moodprint to start."],
  refused: ["Refused", "This address is no longer valid. “moodprint status” shows the new one."],
};

/** `level` is 0 to 1, for the level meter. */
function buildCondition(kind, level = 0) {
  const [title, hint] = CONDITION_MESSAGES[kind];
  return { kind, title, hint, level };
}

export class ConditionMonitor {
  #lastSignalTime = null;

  /** Returns the condition after a `status` event. */
  handleStatus({ state, level, time }) {
    const isBelowThreshold = state === "listening" && (level ?? -Infinity) <= MIN_SIGNAL_DBFS;
    this.#lastSignalTime = isBelowThreshold ? (this.#lastSignalTime ?? time) : time;
    if (state !== "listening") return buildCondition(state in CONDITION_MESSAGES ? state : "disconnected");
    if (time - this.#lastSignalTime >= NO_SIGNAL_TIMEOUT_SECONDS) return buildCondition("silent");
    return buildCondition("listening", isBelowThreshold ? 0 : 1 - level / MIN_SIGNAL_DBFS);
  }

  /** Returns the condition after the connection has closed. */
  handleDisconnect(isUnauthorized) {
    this.#lastSignalTime = null;
    return buildCondition(isUnauthorized ? "refused" : "disconnected");
  }
}
