"""The diarisation error rate, with a collar of 0.25 s on each side of a reference boundary and no overlap."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate

from moodprint.events import Event, Turn
from moodprint.sessions.session_reader import Session
from moodprint_training.data.scenes import ReferenceTurn

COLLAR_SECONDS = 0.25

type TurnPair = tuple[Sequence[ReferenceTurn], Sequence[ReferenceTurn]]
"""The reference and the hypothesis of one recording."""


class DiarizationScores(NamedTuple):
    """Percentages: of the scored speech, or of the recordings for `exact_count`."""

    der: float
    missed: float
    false_alarm: float
    confusion: float
    exact_count: float


def get_published_turns(events: Iterable[Event]) -> list[ReferenceTurn]:
    """Return the turns as they were shown at the time, without later merges and revisions."""
    return [
        ReferenceTurn(event.start, event.end, event.speaker) for event in events if isinstance(event, Turn)
    ]


def get_final_turns(events: Sequence[Event]) -> list[ReferenceTurn]:
    """Return the turns of a stamped session, with every merge and revision applied."""
    return get_published_turns(entry.event for entry in Session(events).iter_entries())


def count_speakers(turns: Iterable[ReferenceTurn]) -> int:
    return len({turn.speaker for turn in turns})


def build_annotation(turns: Iterable[ReferenceTurn]) -> Annotation:
    annotation = Annotation()
    for index, turn in enumerate(turns):
        annotation[Segment(turn.start, turn.end), index] = turn.speaker
    return annotation


def crop_to_scored_time(reference: Sequence[ReferenceTurn]) -> list[ReferenceTurn]:
    """Return `reference` without the collars and the overlapping speech."""
    annotation = build_annotation(reference)
    extent = Timeline([annotation.get_timeline().extent()])
    cropped = DiarizationErrorRate().uemify(
        annotation, annotation, extent, 2 * COLLAR_SECONDS, skip_overlap=True
    )[0]
    return [
        ReferenceTurn(span.start, span.end, speaker)
        for span, _, speaker in cropped.itertracks(yield_label=True)
    ]


def score_diarization(pairs: Sequence[TurnPair]) -> DiarizationScores:
    metric = DiarizationErrorRate(collar=2 * COLLAR_SECONDS, skip_overlap=True)
    for reference, hypothesis in pairs:
        extent = Timeline([Segment(0, max(turn.end for turn in (*reference, *hypothesis)))])
        metric(build_annotation(reference), build_annotation(hypothesis), uem=extent)
    missed, false_alarm, confusion = (
        100 * metric.accumulated_[name] / metric.accumulated_["total"]
        for name in ("missed detection", "false alarm", "confusion")
    )
    exact_count = sum(
        count_speakers(reference) == count_speakers(hypothesis) for reference, hypothesis in pairs
    )
    return DiarizationScores(
        100 * abs(metric), missed, false_alarm, confusion, 100 * exact_count / len(pairs)
    )
