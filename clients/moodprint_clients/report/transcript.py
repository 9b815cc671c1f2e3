"""A report's transcript entries, and their statistics by speaker."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from statistics import fmean

from moodprint.emotion.labels import EMOTIONS
from moodprint.events import Emotion, Prosody, Turn
from moodprint.io.sanitize import remove_control_characters
from moodprint.sessions.session_reader import TranscriptEntry
from moodprint_clients.looks import evident
from moodprint_clients.text import format_caption

NEUTRAL = "neutral"
MIN_DURATION_SECONDS = 0.01  # keeps a share of talk time defined for zero-length turns
MAX_RUN_PAUSE_SECONDS = 5.0
MAX_BURST_DELAY_SECONDS = 5.0

_QUESTION_MARK_PATTERN = re.compile(r"[?？؟]+")
# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces between words.
_UNSPACED_SCRIPT_PATTERN = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


@dataclass(slots=True)
class ReportEntry:
    """One line of the transcript."""

    seq: int
    start: float
    end: float
    speaker: str | None
    name: str
    text: str  # the caption, which is a placeholder for a burst or a turn without words
    word_count: int | None  # None if there are no words to count
    kind: str | None  # of a burst; None for a turn
    label: str  # neutral unless evident, as in the captions
    emotion: Emotion
    prosody: Prosody | None
    footprint: Emotion | None
    influence: list[int]

    @property
    def duration(self) -> float:
        return max(self.end - self.start, MIN_DURATION_SECONDS)

    @property
    def quote_score(self) -> float:
        """High for a probable, intense emotion in a text that is long enough to understand."""
        return (
            self.emotion.scores.get(self.label, 0.0) * (1 + self.emotion.intensity) * min(len(self.text), 50)
        )


@dataclass
class FootprintStage:
    """A run of a speaker's entries after which the footprint has one label."""

    label: str
    entries: list[ReportEntry]
    mean_intensity: float
    end: float | None = None  # None for the last stage


@dataclass
class SpeakerSummary:
    id: str
    name: str
    entries: list[ReportEntry]
    final_footprint: Emotion | None

    @cached_property
    def turns(self) -> list[ReportEntry]:
        return [entry for entry in self.entries if not entry.kind]

    @cached_property
    def speaking_seconds(self) -> float:
        return sum(turn.duration for turn in self.turns)

    @cached_property
    def footprint_history(self) -> list[tuple[ReportEntry, Emotion]]:
        return [(entry, entry.footprint) for entry in self.entries if entry.footprint]

    @cached_property
    def stages(self) -> list[FootprintStage]:
        """Every run of `footprint_history`, so that the chart and the turning points agree."""
        stages = []
        for label, run in groupby(self.footprint_history, lambda step: step[1].label):
            entries, footprints = zip(*run, strict=True)
            stages.append(FootprintStage(label, list(entries), fmean(item.intensity for item in footprints)))
        for stage, next_stage in pairwise(stages):
            stage.end = next_stage.entries[0].start
        return stages

    @property
    def words_per_minute(self) -> float | None:
        return compute_words_per_minute((turn.word_count, turn.duration) for turn in self.turns)

    @property
    def question_count(self) -> int | None:
        """The number of question marks, or None if no turn has a caption."""
        if all(turn.word_count is None and turn.text.startswith("[") for turn in self.turns):
            return None
        return sum(len(_QUESTION_MARK_PATTERN.findall(turn.text)) for turn in self.turns)


def count_words(text: str) -> int | None:
    """Return None for empty text, and for a script that has no spaces between words."""
    if not text.isascii() and _UNSPACED_SCRIPT_PATTERN.search(text):
        return None
    return len(text.split()) or None


def compute_words_per_minute(turns: Iterable[tuple[int | None, float]]) -> float | None:
    """Return the rate over those (word count, seconds) pairs that have a count, or None if none has."""
    word_total, seconds_total = 0, 0.0
    for word_count, seconds in turns:
        if word_count:
            word_total, seconds_total = word_total + word_count, seconds_total + seconds
    return 60 * word_total / seconds_total if seconds_total else None


def build_entries(session_entries: Iterable[TranscriptEntry]) -> list[ReportEntry]:
    return [
        ReportEntry(
            seq=event.seq,
            start=event.start,
            end=event.end,
            speaker=event.speaker,
            name=remove_control_characters(name or ""),
            text=format_caption(event),
            word_count=count_words(event.text) if isinstance(event, Turn) else None,
            kind=None if isinstance(event, Turn) else event.kind,
            label=evident(event.emotion) or NEUTRAL,
            emotion=event.emotion,
            prosody=event.prosody if isinstance(event, Turn) else None,
            footprint=footprint.emotion if footprint else None,
            influence=footprint.influence if footprint else [],
        )
        for event, name, footprint in session_entries
    ]


def summarize_speakers(
    entries: Iterable[ReportEntry], final_footprints: Mapping[str, Emotion]
) -> list[SpeakerSummary]:
    """Return the speakers with turns, by descending talk time.

    A speaker who is not in `final_footprints` gets the footprint after their last entry.
    """
    summaries: dict[str, SpeakerSummary] = {}
    for entry in entries:
        if entry.speaker is not None:
            summary = summaries.setdefault(entry.speaker, SpeakerSummary(entry.speaker, entry.name, [], None))
            summary.entries.append(entry)
            summary.final_footprint = final_footprints.get(
                entry.speaker, entry.footprint or summary.final_footprint
            )
    return sorted(
        (item for item in summaries.values() if item.turns), key=lambda item: -item.speaking_seconds
    )


def compute_emotion_shares(turns: Iterable[ReportEntry]) -> dict[str, float]:
    """Return each label's share of the talk time."""
    return compute_shares(
        (turn.label if turn.label in EMOTIONS else NEUTRAL, turn.duration) for turn in turns
    )


def compute_shares(label_durations: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Return each label's share of the total duration, in descending order with neutral last."""
    seconds: dict[str, float] = defaultdict(float)
    for label, duration in label_durations:
        seconds[label] += duration
    total = sum(seconds.values())
    labels = sorted(seconds, key=lambda label: (label == NEUTRAL, -seconds[label]))
    return {label: seconds[label] / total for label in labels}


def describe_shares(shares: dict[str, float]) -> tuple[str, str]:
    """Return the dominant label of `shares`, and a heading for it."""
    label, share = next(iter(shares.items()), (NEUTRAL, 0.0))
    if label == NEUTRAL or share < 0.1:
        return NEUTRAL, "Even-toned"
    return label, f"{'Mostly' if share >= 0.5 else 'Often' if share >= 0.25 else 'At times'} {label}"


def find_longest_runs(turns: list[ReportEntry]) -> dict[str | None, tuple[ReportEntry, float]]:
    """Return, by speaker, the first turn and the duration of their longest run of consecutive turns."""
    longest_runs: dict[str | None, tuple[ReportEntry, float]] = {}
    for previous, turn in zip([None, *turns], turns, strict=False):
        if (
            not previous
            or previous.speaker != turn.speaker
            or turn.start - previous.end > MAX_RUN_PAUSE_SECONDS
        ):
            first_turn = turn
        if turn.end - first_turn.start >= longest_runs.get(turn.speaker, (turn, 0.0))[1]:
            longest_runs[turn.speaker] = first_turn, turn.end - first_turn.start
    return longest_runs


def group_bursts(entries: list[ReportEntry]) -> dict[str, list[tuple[ReportEntry, ReportEntry | None]]]:
    """Return each burst with the turn that it directly follows, if any, by kind in descending frequency."""
    bursts_by_kind: dict[str, list[tuple[ReportEntry, ReportEntry | None]]] = defaultdict(list)
    last_turn = None
    for entry in entries:
        if entry.kind:
            is_adjacent = last_turn and entry.start - last_turn.end < MAX_BURST_DELAY_SECONDS
            bursts_by_kind[entry.kind].append((entry, last_turn if is_adjacent else None))
        else:
            last_turn = entry
    return dict(sorted(bursts_by_kind.items(), key=lambda item: -len(item[1])))


def count_values(values: Iterable[str]) -> list[tuple[str, int]]:
    return Counter(values).most_common()
