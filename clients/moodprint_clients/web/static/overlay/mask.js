// Masks listed words and phrases, including a phrase that spans consecutive turns of a channel.

import { MASKED, WITHHELD, renderText } from "shared/caption_text.js";

/** Returns `text` with the matches of the PhraseMatcher `matcher` replaced. */
export function maskText(matcher, text) {
  const flags = new Uint8Array(text.length);
  for (const range of matcher.findMatches(text)) flags.fill(MASKED, ...range);
  return renderText(text, flags).join("");
}

/**
 * Returns the flags (0, MASKED or WITHHELD) for each of `captions`: the consecutive turns of one channel,
 * optionally followed by its partial. The end of the partial is withheld while it could become a match. So
 * is the end of the last turn, if `mayContinue`.
 */
export function computeMaskFlags(matcher, captions, mayContinue) {
  const joinText = (parts) => parts.map(({ text }) => text).join(" ");
  const text = joinText(captions);
  const turnText = joinText(captions.filter(({ type }) => type !== "partial"));
  const flags = new Uint8Array(text.length);
  if (mayContinue) flags.fill(WITHHELD, matcher.findIncompleteMatch(turnText, true), turnText.length);
  if (text !== turnText) {
    const start = matcher.findIncompleteMatch(text, false);
    flags.fill(WITHHELD, mayContinue ? start : Math.max(start, turnText.length));
  }
  for (const range of matcher.findMatches(text)) flags.fill(MASKED, ...range);
  let offset = 0;
  return captions.map((caption) => flags.subarray(offset, (offset += caption.text.length + 1) - 1));
}
