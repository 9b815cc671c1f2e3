// Finds listed words and phrases in text, ignoring case and accents. `*` in an entry matches any letters.

const UNSPACED_LETTER =
  "[\\p{scx=Han}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}]";
const LETTER = `(?:(?!${UNSPACED_LETTER})[\\p{L}\\p{N}\\p{M}])`; // of a script that has spaces between words
const SEPARATOR = "[\\s\\p{P}]";
const ACCENTS = /[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]/g; // includes Hebrew and Arabic vowel marks
const UNSPACED_PATTERN = new RegExp(`(?=\\p{L})${UNSPACED_LETTER}`, "u");

/** Folds case, accents and apostrophes. `offsets[i]` is the index in `text` of `folded[i]`. */
function foldText(text) {
  let [folded, offset] = ["", 0];
  const offsets = [];
  for (const character of text) {
    folded += character.toUpperCase().toLowerCase().normalize("NFD").replace(ACCENTS, "").replace("’", "'");
    while (offsets.length < folded.length) offsets.push(offset);
    offset += character.length;
  }
  return { folded, offsets: [...offsets, offset] };
}

function buildCharacterPattern(character) {
  return character === "*" ? `${LETTER}*` : `\\u{${character.codePointAt(0).toString(16)}}`;
}

/** Splits a folded entry into units (words, or characters in an unspaced script), each a list of patterns. */
function parseEntry(entry) {
  const isUnspaced = UNSPACED_PATTERN.test(entry);
  const words = entry.split(/[\s-]+/).filter(Boolean);
  const units = (isUnspaced ? [...words.join("")] : words).map((unit) =>
    [...unit].map(buildCharacterPattern),
  );
  return { entry, isUnspaced, units, separator: SEPARATOR + (isUnspaced ? "*" : "+") };
}

/** Returns a pattern for every non-empty prefix of the sequence `patterns`. */
function buildPrefixPattern(patterns) {
  return patterns.reduceRight((remainder, first) => `${first}(?:${remainder})?`);
}

function listUnitPatterns({ units, separator }) {
  return units.map((unit, index) => (index ? separator : "") + unit.join(""));
}

function listCharacterPatterns({ entry, units, separator }) {
  const patterns = units.flatMap((unit, index) => (index ? [separator, ...unit] : unit));
  // A leading wildcard alone would be a prefix of every word.
  return entry.startsWith("*") ? [patterns[0] + patterns[1], ...patterns.slice(2)] : patterns;
}

/** Joins the patterns of `entries` into one alternation. Those of spaced scripts match whole words only. */
function buildAlternation(entries, buildPattern) {
  const joinPatterns = (isUnspaced) =>
    entries
      .filter((entry) => entry.isUnspaced === isUnspaced)
      .map(buildPattern)
      .join("|") || "[]";
  return `(?:${joinPatterns(true)}|(?<!${LETTER})(?:${joinPatterns(false)})(?!${LETTER}))`;
}

export class PhraseMatcher {
  #matchPattern;
  #characterPrefixPattern;
  #wordPrefixPattern;

  constructor(list = []) {
    const entries = list
      .map((entry) => foldText(entry).folded.trim().replace(/\*+/g, "*"))
      .filter((entry) => /[\p{L}\p{N}\p{S}]/u.test(entry))
      .map(parseEntry)
      .sort((a, b) => b.units.length - a.units.length || b.entry.length - a.entry.length);
    const phrases = entries.filter(({ units }) => units.length > 1);
    const compileAtEnd = (pattern) => new RegExp(`${pattern}${SEPARATOR}*$`, "u");
    this.hasPhrases = phrases.length > 0;
    // The lookahead also finds matches that overlap.
    const alternation = buildAlternation(entries, (entry) => listUnitPatterns(entry).join(""));
    this.#matchPattern = new RegExp(`(?=(${alternation}))`, "gu");
    this.#characterPrefixPattern = compileAtEnd(
      buildAlternation(entries, (entry) => buildPrefixPattern(listCharacterPatterns(entry))),
    );
    this.#wordPrefixPattern = compileAtEnd(
      buildAlternation(phrases, (entry) => buildPrefixPattern(listUnitPatterns(entry).slice(0, -1))),
    );
  }

  /** Returns `[start, end]` of every match in `text`. */
  findMatches(text) {
    const { folded, offsets } = foldText(text);
    const matches = [...folded.matchAll(this.#matchPattern)];
    return matches.map(({ index, 1: match }) => [offsets[index], offsets[index + match.length]]);
  }

  /**
   * Returns the start of a suffix of `text` that more text could complete to a match, or `text.length`.
   * If `isLastWordComplete`, only further words can follow.
   */
  findIncompleteMatch(text, isLastWordComplete) {
    const { folded, offsets } = foldText(text);
    const pattern = isLastWordComplete ? this.#wordPrefixPattern : this.#characterPrefixPattern;
    return offsets[folded.search(pattern)] ?? text.length;
  }
}
