// Renders a caption's text with its marks. No mark changes the width of a word or relies on colour alone.

import { createElement } from "shared/dom.js";
import { createBadge } from "shared/emotion.js";

export const MASK_TEXT = "[…]";

// Bit flags, stored for each UTF-16 code unit of the text.
const [LOW_CONFIDENCE, EMPHASIZED, HIGHLIGHTED] = [1, 2, 4];
export const [MASKED, WITHHELD] = [8, 16];

const MARK_ELEMENTS = [
  [LOW_CONFIDENCE, "span", { class: "doubtful", title: "May be misheard" }],
  [EMPHASIZED, "em", {}],
  [HIGHLIGHTED, "mark", {}],
];

/** `options` has the switches `doubt`, `tone` and `highlights`; `highlighter` is a PhraseMatcher. */
export function computeMarkFlags(caption, options, highlighter) {
  const { text, lowConfidenceIndices, emphasisIndices } = caption;
  const flags = new Uint8Array(text.length);
  const setFlag = (flag, start, end) => {
    for (let index = start; index < end; index++) flags[index] |= flag;
  };
  for (const [wordIndex, { 0: word, index: start }] of [...text.matchAll(/\S+/g)].entries()) {
    if (options.doubt && lowConfidenceIndices.includes(wordIndex))
      setFlag(LOW_CONFIDENCE, start, start + word.length);
    if (options.tone && emphasisIndices.includes(wordIndex)) setFlag(EMPHASIZED, start, start + word.length);
  }
  if (options.highlights) for (const range of highlighter.findMatches(text)) setFlag(HIGHLIGHTED, ...range);
  return flags;
}

/** Returns a string or an element for each run of equal `flags` in `text`. */
export function renderText(text, flags) {
  const nodes = [];
  for (let start = 0, end = 0; start < text.length; start = end) {
    while (flags[end] === flags[start]) end += 1;
    if (flags[start] === WITHHELD) continue;
    let node = flags[start] === MASKED ? MASK_TEXT : text.slice(start, end);
    for (const [flag, tag, attributes] of MARK_ELEMENTS) {
      if (flags[start] & flag) node = createElement(tag, attributes, node);
    }
    nodes.push(node);
  }
  return nodes;
}

/** Returns the nodes that follow the text: the voice level and the emotion, if any. */
export function renderAnnotations({ voiceLevel, label }, options) {
  const elements = [
    options.tone && voiceLevel && createElement("span", { class: "tone", dir: "ltr" }, `(${voiceLevel})`),
    options.emotion !== "off" && label && createBadge(label),
  ];
  return elements.filter(Boolean).flatMap((element) => [" ", element]);
}
