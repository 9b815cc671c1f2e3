import { BURST_CAPTIONS, EMOTION_ICONS, MIN_LABEL_PROBABILITY } from "shared/constants.js";
import { createElement } from "shared/dom.js";

/** Returns the label to show beside a caption, or null if it is neutral or below MIN_LABEL_PROBABILITY. */
export function getEvidentLabel({ label, scores }) {
  return label !== "neutral" && scores[label] >= MIN_LABEL_PROBABILITY ? label : null;
}

/** Returns the text of a partial or a turn, or the caption of a burst, such as "[laughs]". */
export function formatCaption(event) {
  return event.type === "burst" ? `[${BURST_CAPTIONS[event.kind] ?? event.kind}]` : event.text;
}

/** Creates an icon and a word for an emotion label, so that colour is never the only indicator. */
export function createBadge(label) {
  return createElement(
    "span",
    { class: "badge", "data-emotion": label, dir: "ltr" },
    createElement("span", { class: "icon", "aria-hidden": "true" }, EMOTION_ICONS[label] ?? ""),
    createElement("span", { class: "word" }, label),
  );
}
