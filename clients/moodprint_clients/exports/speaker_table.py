"""The CSV table with one row for each speaker. It uses the report's statistics, so that the two agree."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from moodprint.emotion.labels import EMOTIONS
from moodprint.events import Turn
from moodprint.sessions.session_reader import Session
from moodprint_clients.exports.tables import Cells, format_table
from moodprint_clients.report.transcript import build_entries, compute_emotion_shares, summarize_speakers

COLUMNS = (
    *("speaker", "talk_seconds", "talk_share", "turns", "words", "words_per_minute", "laughs", "bursts"),
    *(f"share_{label}" for label in EMOTIONS),
    *("footprint", "footprint_intensity", "responses", "median_response_gap", "mean_response_gap"),
    *("overlaps", "overlap_seconds", "interruptions"),
)
MIN_OVERLAP_SECONDS = 0.2  # turn boundaries are not more precise than this


@dataclass
class TurnTakingStatistics:
    response_gaps: list[float] = field(default_factory=list)  # seconds; negative for an overlap
    overlap_durations: list[float] = field(default_factory=list)
    interruption_count: int = 0


def compute_turn_taking(turns: list[Turn]) -> dict[str, TurnTakingStatistics]:
    """Compare each of `turns`, in order of start, with the earlier turn that ends last.

    If that is another speaker's, the turn is a response if it ends later, an overlap if it starts during it,
    and an interruption if it is both.
    """
    statistics_by_speaker: dict[str, TurnTakingStatistics] = defaultdict(TurnTakingStatistics)
    previous_turn = None
    for turn in turns:
        is_latest = previous_turn is None or turn.end > previous_turn.end
        if previous_turn and previous_turn.speaker != turn.speaker:
            speaker_statistics = statistics_by_speaker[turn.speaker]
            if is_latest:
                speaker_statistics.response_gaps.append(turn.start - previous_turn.end)
            if (overlap_seconds := min(turn.end, previous_turn.end) - turn.start) >= MIN_OVERLAP_SECONDS:
                speaker_statistics.overlap_durations.append(overlap_seconds)
                speaker_statistics.interruption_count += is_latest
        if is_latest:
            previous_turn = turn
    return statistics_by_speaker


def format_speaker_table(session: Session, has_header: bool) -> Iterator[str]:
    return format_table(session, COLUMNS, _iter_speaker_cells(session), has_header)


def _iter_speaker_cells(session: Session) -> Iterator[Cells]:
    """A quantity that the session cannot show is an empty cell, not 0."""
    entries = list(session.iter_entries())
    turns = [entry.event for entry in entries if isinstance(entry.event, Turn)]
    speakers = summarize_speakers(build_entries(entries), session.footprints)
    turn_taking = compute_turn_taking(turns)
    total_seconds = sum(speaker.speaking_seconds for speaker in speakers)
    has_split_channels = len({turn.channel for turn in turns}) > 1
    has_audio = any(turn.voice for turn in turns)  # otherwise, the times may be estimates
    for speaker in speakers:
        shares = compute_emotion_shares(speaker.turns)
        cells: dict[str, str | float | None] = {
            "speaker": speaker.name,
            "talk_seconds": speaker.speaking_seconds,
            "talk_share": speaker.speaking_seconds / total_seconds,
            "turns": len(speaker.turns),
            "words": sum(turn.word_count or 0 for turn in speaker.turns) or None,
            **{f"share_{label}": shares.get(label, 0.0) for label in EMOTIONS},
        }
        if footprint := speaker.final_footprint:
            cells["footprint"], cells["footprint_intensity"] = footprint.label, footprint.intensity
        if has_audio:
            gaps = turn_taking[speaker.id].response_gaps
            cells["words_per_minute"] = speaker.words_per_minute
            cells["laughs"] = sum(entry.kind == "laugh" for entry in speaker.entries)
            cells["bursts"] = len(speaker.entries) - len(speaker.turns)
            cells["responses"] = len(gaps)
            cells["median_response_gap"] = statistics.median(gaps) if gaps else None
            cells["mean_response_gap"] = statistics.fmean(gaps) if gaps else None
        if has_split_channels:
            overlap_durations = turn_taking[speaker.id].overlap_durations
            cells["overlaps"], cells["overlap_seconds"] = len(overlap_durations), sum(overlap_durations)
            cells["interruptions"] = turn_taking[speaker.id].interruption_count
        yield {
            column: round(value, 3) if isinstance(value, float) else value for column, value in cells.items()
        }
