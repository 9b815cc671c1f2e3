"""Turning points of footprints, and emotion mirroring between speakers."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

from moodprint_clients.report.transcript import NEUTRAL, ReportEntry, SpeakerSummary

MAX_TURNING_POINTS = 8
SAME_SPEAKER_DECAY = 0.85  # per further turning point of one speaker, so that other speakers are listed too
BASE_RATE_RADIUS_TURNS = 8
MAX_REPLY_DELAY_SECONDS = 10.0
SIGNIFICANCE_LEVEL = 0.01  # strict, because every pair of speakers is tested
MIN_MIRRORED_REPLIES = 3


@dataclass
class TurningPoint:
    entry: ReportEntry
    previous_label: str
    label: str
    end: float | None  # when the footprint changed again; None if it lasted to the end
    preceding_turn: ReportEntry | None  # by another speaker
    weight: float


@dataclass
class Mirroring:
    """How often `follower` replied to an emotional turn of `leader` with the same emotion."""

    leader: str
    follower: str
    reply_count: int = 0
    expected_count: float = 0.0  # from the follower's local base rate of each emotion
    mirrored_replies: list[ReportEntry] = field(default_factory=list)

    @property
    def is_significant(self) -> bool:
        """A one-sided binomial test."""
        trials, probability = self.reply_count, self.expected_count / self.reply_count
        if len(self.mirrored_replies) < MIN_MIRRORED_REPLIES or probability >= 1:
            return False
        log_probabilities = (
            math.log(math.comb(trials, k))
            + k * math.log(probability)
            + (trials - k) * math.log1p(-probability)
            for k in range(len(self.mirrored_replies), trials + 1)
        )
        return sum(map(math.exp, log_probabilities)) < SIGNIFICANCE_LEVEL


def find_turning_points(speakers: list[SpeakerSummary], entries: list[ReportEntry]) -> list[TurningPoint]:
    """Return the most intense and longest non-neutral footprint stages, in order of time."""
    preceding_turns = _find_preceding_turns(entries)
    scored_points = []
    for speaker in speakers:
        points = []
        previous_labels = [NEUTRAL, *(stage.label for stage in speaker.stages)]
        for previous_label, stage in zip(previous_labels, speaker.stages, strict=False):
            if stage.label == NEUTRAL:
                continue
            # The footprint can change shortly before the first entry with that label, the better quote.
            entry = next((item for item in stage.entries[:3] if item.label == stage.label), stage.entries[0])
            duration = (entries[-1].end if stage.end is None else stage.end) - entry.start
            weight = stage.mean_intensity * math.sqrt(max(duration, 1.0))
            points.append(
                TurningPoint(
                    entry, previous_label, stage.label, stage.end, preceding_turns.get(entry.seq), weight
                )
            )
        points.sort(key=lambda point: -point.weight)
        scored_points += [
            (point.weight * SAME_SPEAKER_DECAY**rank, point) for rank, point in enumerate(points)
        ]
    scored_points.sort(key=lambda item: -item[0])
    return sorted(
        (point for _, point in scored_points[:MAX_TURNING_POINTS]), key=lambda point: point.entry.start
    )


def _find_preceding_turns(entries: list[ReportEntry]) -> dict[int, ReportEntry]:
    """Return, by `seq`, the turn of another speaker that an entry directly follows."""
    preceding_turns = {}
    last_turn = None
    for entry in entries:
        if last_turn and _is_reply(last_turn, entry):
            preceding_turns[entry.seq] = last_turn
        if not entry.kind:
            last_turn = entry
    return preceding_turns


def _is_reply(turn: ReportEntry, next_entry: ReportEntry) -> bool:
    return turn.speaker != next_entry.speaker and next_entry.start - turn.end <= MAX_REPLY_DELAY_SECONDS


def compute_mirroring(speakers: list[SpeakerSummary], turns: list[ReportEntry]) -> list[Mirroring]:
    """Return the speaker pairs with a reply to an emotional turn, by descending excess over chance.

    A reply does not count if its speaker's previous turn had that emotion, since they may have led. The base
    rate comes from the follower's nearby turns, so that an emotion that everyone shares is not mirroring.
    """
    labels_by_speaker = {speaker.id: [turn.label for turn in speaker.turns] for speaker in speakers}
    indices = {turn.seq: index for speaker in speakers for index, turn in enumerate(speaker.turns)}
    pairs: dict[tuple[str | None, str | None], Mirroring] = {}
    for turn, reply in pairwise(turns):
        labels, index = labels_by_speaker[reply.speaker or ""], indices[reply.seq]
        if not _is_reply(turn, reply) or turn.label == NEUTRAL or labels[index - 1 : index] == [turn.label]:
            continue
        pair = pairs.setdefault((turn.speaker, reply.speaker), Mirroring(turn.name, reply.name))
        nearby_labels = labels[max(0, index - BASE_RATE_RADIUS_TURNS) : index + BASE_RATE_RADIUS_TURNS + 1]
        pair.reply_count += 1
        pair.expected_count += nearby_labels.count(turn.label) / len(nearby_labels)
        if reply.label == turn.label:
            pair.mirrored_replies.append(reply)
    return sorted(
        pairs.values(), key=lambda pair: (pair.expected_count - len(pair.mirrored_replies), -pair.reply_count)
    )
