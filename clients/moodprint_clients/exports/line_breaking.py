"""Where a subtitle may break a line."""

import regex

MAX_LINE_CHARACTERS = 42
SENTENCE_ENDINGS, CLAUSE_ENDINGS = tuple(".?!…。？！؟"), tuple(",;:，、،")
PUNCTUATION_BONUS_CHARACTERS = 20  # the imbalance between two lines that a break at punctuation justifies

_CJK = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
# A unit is a CJK character or a run of other characters, with the punctuation that must stay beside it.
_CJK_UNIT_PATTERN = regex.compile(
    rf"[\p{{Ps}}\p{{Pi}}]*(?:(?={_CJK})\X|(?:(?!{_CJK}|[\p{{Ps}}\p{{Pi}}])\X)+|\X)[\p{{Pe}}\p{{Pf}}\p{{Po}}ー]*"
)
# A grapheme cluster, with the Thai or Lao vowel that is written before it.
_GRAPHEME_PATTERN = regex.compile(r"\p{Logical_Order_Exception}?\X")


def split_word(word: str) -> list[str]:
    """Return the parts of `word` between which a line may break.

    Chinese and Japanese break between characters. Any other word breaks only if it is longer than a line,
    and then between grapheme clusters.
    """
    is_long_cjk = len(word) > MAX_LINE_CHARACTERS // 2 and regex.search(_CJK, word)
    return [
        part
        for unit in (_CJK_UNIT_PATTERN.findall(word) if is_long_cjk else [word])
        for part in (_GRAPHEME_PATTERN.findall(unit) if len(unit) > MAX_LINE_CHARACTERS else [unit])
    ]


def break_lines(parts: list[str]) -> list[str]:
    """Join `parts` into one line if they fit, or else into two of similar length."""
    text = "".join(parts).strip()
    if len(text) <= MAX_LINE_CHARACTERS or len(parts) == 1:
        return [text]
    candidates = (
        ["".join(parts[:index]).strip(), "".join(parts[index:]).strip()] for index in range(1, len(parts))
    )
    return min(candidates, key=_compute_layout_cost)


def _compute_layout_cost(lines: list[str]) -> tuple[bool, int]:
    bonus = PUNCTUATION_BONUS_CHARACTERS * lines[0].endswith(SENTENCE_ENDINGS + CLAUSE_ENDINGS)
    return max(map(len, lines)) > MAX_LINE_CHARACTERS, abs(len(lines[0]) - len(lines[1])) - bonus
