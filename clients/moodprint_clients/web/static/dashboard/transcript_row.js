// Renders one entry of the transcript: a caption, or a marker of a session start or of missed audio.

import { computeMarkFlags, renderAnnotations, renderText } from "shared/caption_text.js";
import { createElement } from "shared/dom.js";
import { formatDateTime, formatDuration } from "shared/format.js";

const INTERRUPTION_TITLES = {
  paused: "Paused",
  device_lost: "No microphone",
  stopped: "moodprint was stopped",
};

function formatMarker({ kind, time, endTime, droppedSeconds }) {
  if (kind === "session") return `Session began ${formatDateTime(time)}`;
  if (kind === "dropped") return `${Math.max(droppedSeconds, 0.1).toFixed(1)} s of audio was lost`;
  const title = INTERRUPTION_TITLES[kind] ?? "Not listening";
  const timeOfDay = new Date(time * 1000).toLocaleTimeString([], { timeStyle: "short" });
  if (endTime == null) return `${title} since ${timeOfDay}`;
  return `${title} at ${timeOfDay}: nothing was heard for ${formatDuration(Math.ceil(endTime - time))}`;
}

/** Fills the element `row` with `entry`. */
export function renderRow(row, entry, { options, highlighter }) {
  if (entry.type === "marker") {
    row.className = entry.kind === "session" ? "marker" : "marker gap";
    row.textContent = formatMarker(entry);
    return;
  }
  const { type, start, text, language, label, speaker, registry } = entry;
  const name =
    type === "partial" ? createElement("span", { class: "name" }, "…") : registry.createLabel(speaker);
  const nodes = renderText(text, computeMarkFlags(entry, options, highlighter));
  const textElement = text
    ? createElement("span", { class: "text", lang: language || null }, ...nodes)
    : createElement("i", {}, "[speaks]");
  row.className = `line ${type}`;
  row.hidden = entry.isRemoved;
  row.dataset.emotion = label ?? "";
  row.replaceChildren(
    createElement(
      "div",
      { class: "line-header" },
      name,
      createElement("span", { class: "timestamp" }, formatDuration(start)),
    ),
    createElement("p", { dir: "auto" }, textElement, ...renderAnnotations(entry, options)),
  );
}
