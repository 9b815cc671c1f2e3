"""Segments a session into sections at changes of emotion, speaker and topic."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from moodprint_clients.report.transcript import NEUTRAL, ReportEntry, compute_emotion_shares, describe_shares

MAX_SECTIONS = 12
MIN_SECTION_TURNS = 4
MAX_CANDIDATE_BOUNDARIES = 240  # the search is quadratic in this, whatever the session's length
MAX_TOPIC_WORDS = 200
MAX_SPEAKER_FEATURES = 12
MAX_KEYWORDS = 4
MIN_PEAK_SHARE = 0.15
# The time feature divides a uniform session evenly, and at its long pauses.
EMOTION_WEIGHT, SPEAKER_WEIGHT, TOPIC_WEIGHT, TIME_WEIGHT = 1.0, 0.5, 0.6, 1.5

# English stop words of four letters or more. In any language, a word that is in all sections is no keyword.
STOP_WORDS = frozenset(
    """about absolutely actually after again almost alright already also always another anyone anything
    anyway around away back basically because been before being best better between both came cannot
    come comes coming could does doing done down each else enough even ever every everybody everyone
    everything exactly feel fine first from gets getting give goes going gone gonna good great guess
    happened have having hello here honestly into just keep kind knew know last later least like
    little long look looking lots made make makes making many maybe mean might more most much must
    need never next nice nobody nothing okay once only other over people please pretty probably
    quite rather really right said same saying says seen should since some somebody someone
    something sorry sort speaks still stuff such sure take talk talking tell than thank thanks that
    their them then there these they thing things think this those though thought three through time
    told took trying under until used very wanna want wanted well went were what when where which
    while whole will with without would yeah your yours""".split()  # noqa: SIM905
)


@dataclass
class Section:
    number: int
    start: float
    end: float
    first_turn: ReportEntry
    emotion_shares: dict[str, float]
    label: str
    heading: str
    keywords: list[str]
    main_speaker: str  # the name with the most talk time
    main_speaker_share: float
    quote: ReportEntry


def build_sections(turns: list[ReportEntry]) -> list[Section]:
    if not turns:
        return []
    turn_words = [_extract_content_words(turn.text) for turn in turns]
    minutes = sum(turn.duration for turn in turns) / 60
    section_count = max(
        1, min(MAX_SECTIONS, len(turns) // (MIN_SECTION_TURNS + 1), round(2 + math.sqrt(minutes)))
    )
    ranges = list(pairwise(_find_boundaries(_build_features(turns, turn_words), section_count)))
    term_counts = [
        Counter(word for words in turn_words[start:end] for word in words) for start, end in ranges
    ]
    document_counts = Counter(word for counts in term_counts for word in counts)
    return [
        _build_section(number, turns[start:end], _select_keywords(counts, document_counts, len(ranges)))
        for number, ((start, end), counts) in enumerate(zip(ranges, term_counts, strict=True), 1)
    ]


def find_peak_section(sections: list[Section], labels: list[str]) -> Section | None:
    """Return the section with the largest total share of `labels`, if that reaches MIN_PEAK_SHARE."""
    shares = [sum(section.emotion_shares.get(label, 0.0) for label in labels) for section in sections]
    return sections[shares.index(max(shares))] if max(shares) >= MIN_PEAK_SHARE else None


def _extract_content_words(text: str) -> list[str]:
    words = dict.fromkeys(re.findall(r"[^\W\d_]+(?:['’][^\W\d_]+)?", text.lower()))
    return [word for word in words if 4 <= len(word) <= 20 and word.isalpha() and word not in STOP_WORDS]


def _build_features(turns: list[ReportEntry], turn_words: list[list[str]]) -> np.ndarray:
    """Return [turns, features]: weighted indicators of emotion, speaker and topic words, and the time."""
    word_counts = Counter(word for words in turn_words for word in words)
    topic_words = {word for word, count in word_counts.most_common(MAX_TOPIC_WORDS) if count > 1}
    frequent_speakers = dict(Counter(turn.speaker for turn in turns).most_common(MAX_SPEAKER_FEATURES))
    columns: dict[tuple[str, str | None], int] = {}
    cells = []
    for row, (turn, words) in enumerate(zip(turns, turn_words, strict=True)):
        weights: dict[tuple[str, str | None], float] = {("emotion", turn.label): EMOTION_WEIGHT}
        if turn.speaker in frequent_speakers:
            weights["speaker", turn.speaker] = SPEAKER_WEIGHT
        weights |= {("word", word): TOPIC_WEIGHT for word in words if word in topic_words}
        cells += [(row, columns.setdefault(key, len(columns)), weight) for key, weight in weights.items()]
    features = np.zeros((len(turns), len(columns) + 1), np.float32)
    for row, column, weight in cells:
        features[row, column] = weight
    starts = np.array([turn.start for turn in turns])
    features[:, -1] = TIME_WEIGHT * (starts - starts[0]) / max(np.ptp(starts), 1.0)
    return features


def _find_boundaries(features: np.ndarray, section_count: int) -> list[int]:
    """Return the row indices that minimise the variance within sections, by dynamic programming."""
    row_count = len(features)
    candidate_count = min(row_count, MAX_CANDIDATE_BOUNDARIES) + 1
    candidates = np.unique(np.linspace(0, row_count, candidate_count).round().astype(int))
    prefix_sums = np.vstack(
        [np.zeros(features.shape[1]), np.add.reduceat(features, candidates[:-1]).cumsum(0, np.float64)]
    )
    gram = prefix_sums @ prefix_sums.T
    lengths = candidates[None, :] - candidates[:, None]  # [start, end]
    explained_variance = (gram.diagonal()[:, None] + gram.diagonal() - 2 * gram) / np.maximum(lengths, 1)
    min_length = min(row_count, max(MIN_SECTION_TURNS, row_count // (3 * section_count)))
    explained_variance[lengths < min_length] = -np.inf
    best_totals, backpointers = explained_variance[0], []
    for _ in range(section_count - 1):
        totals = best_totals[:, None] + explained_variance
        backpointers.append(totals.argmax(0))
        best_totals = totals.max(0)
    boundary_indices = [len(candidates) - 1]
    for previous_indices in reversed(backpointers):
        boundary_indices.append(previous_indices[boundary_indices[-1]])
    return [0, *candidates[boundary_indices[::-1]].tolist()]


def _select_keywords(
    term_counts: Counter[str], document_counts: Counter[str], section_count: int
) -> list[str]:
    """Return the repeated words with the highest tf-idf."""
    scores = {
        word: count * math.log((section_count + 1) / document_counts[word])
        for word, count in term_counts.items()
        if count > 1 and (document_counts[word] < section_count or section_count < 3)
    }
    return sorted(scores, key=scores.__getitem__, reverse=True)[:MAX_KEYWORDS]


def _build_section(number: int, turns: list[ReportEntry], keywords: list[str]) -> Section:
    shares = compute_emotion_shares(turns)
    label, heading = describe_shares(shares)
    speaking_seconds: dict[str, float] = defaultdict(float)
    for turn in turns:
        speaking_seconds[turn.name] += turn.duration
    main_speaker = max(speaking_seconds, key=speaking_seconds.__getitem__)

    def score_quote(turn: ReportEntry) -> tuple[bool, float]:
        keyword_count = sum(word in turn.text.lower() for word in keywords)
        return turn.label == label, turn.quote_score * (
            1 + keyword_count * (1.0 if label == NEUTRAL else 0.2)
        )

    return Section(
        number=number,
        start=turns[0].start,
        end=max(turn.end for turn in turns),
        first_turn=turns[0],
        emotion_shares=shares,
        label=label,
        heading=heading,
        keywords=keywords,
        main_speaker=main_speaker,
        main_speaker_share=speaking_seconds[main_speaker] / sum(speaking_seconds.values()),
        quote=max(turns, key=score_quote),
    )
