"""The fused emotion of each turn, and each speaker's footprint."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from moodprint.audio.constants import Float32Array
from moodprint.emotion.labels import EMOTIONS, build_emotion, get_scores
from moodprint.emotion.text import ACT_SCORES, DIALOGUE_ACTS, TextFeatures
from moodprint.events import Emotion, Footprint
from moodprint.footprints.context_model import (
    ATTENTION_WINDOW_TURNS,
    MAX_SPEAKER_COUNT,
    RecurrentState,
    StepOutput,
)
from moodprint.footprints.conversation_models import ConversationModels
from moodprint.footprints.features import build_burst_features

RECENT_TURN_COUNT = 6  # the number of a speaker's turns and bursts that a footprint summarises
DECAY_FACTOR = 0.7  # a turn's weight relative to the same speaker's next turn
ATTENDED_INFLUENCE_FRACTION = 0.5  # of a turn's influence, credited to the turns that it attended to
MAX_INFLUENCE_COUNT = 3
MAX_HISTORY_LENGTH = 4096  # the number of most recent turns and bursts that can be reassigned
NEUTRAL_SCORES = np.eye(len(EMOTIONS), dtype=np.float32)[0]


@dataclass(slots=True, eq=False)
class TurnRecord:
    """The values of one turn or burst that footprints are computed from."""

    index: int
    speaker: str
    turn_number: int | None  # None for a burst
    scores: Float32Array
    state: Float32Array
    attention: dict[int, float]
    intensity: float
    valence: float
    arousal: float
    similarities: Float32Array  # to the added labels


class FootprintTracker:
    """The causal model of one conversation. A footprint's `influence` holds turn numbers."""

    def __init__(self, models: ConversationModels) -> None:
        self._classifier_session, self._scorer = models.classifier_session, models.zero_shot_scorer
        self._recurrent_state = RecurrentState(models.forward_session)
        self._history: deque[TurnRecord] = deque(maxlen=MAX_HISTORY_LENGTH)
        self._recent_records: dict[str, list[TurnRecord]] = {}  # latest first; least recent speaker first
        self._act_scores = np.zeros((ATTENTION_WINDOW_TURNS, len(DIALOGUE_ACTS)), np.float32)  # ring buffer
        self._record_count = 0

    def add_turn(
        self,
        speaker: str,
        turn_number: int,
        features: Float32Array,
        voice: Emotion | None,
        text_features: TextFeatures | None,
        *,
        step: StepOutput | None = None,
        fixed_emotion: Emotion | None = None,
    ) -> Emotion:
        """Return the turn's fused emotion, or `fixed_emotion`, which then determines the footprint.

        `features` is from `build_turn_features`. `step` replaces the output of the forward direction.
        """
        step = step or self._recurrent_state.run_step(speaker, turn_number, features)
        similarities = self._scorer.compute_similarities(
            text_features.sentence_embedding if text_features else None
        )
        if fixed_emotion:
            emotion, scores = fixed_emotion, np.array(get_scores(fixed_emotion), np.float32)
        else:
            scores = step.scores
            # Only the speech model measures intensity. For another label, 1 - P(neutral) is the proxy.
            voice_agrees = voice and voice.label == EMOTIONS[scores.argmax()]
            emotion = build_emotion(
                scores.tolist(),
                voice.intensity if voice and voice_agrees else 1 - scores[0],
                # An adapted speech model scores its added classes in `voice.extra`.
                extra=(voice.extra if voice else {}) | self._scorer.score_labels(scores, [similarities]),
                valence=step.valence,
                arousal=step.arousal,
            )
        self._add_record(speaker, turn_number, features, step, scores, emotion, similarities)
        return emotion

    def add_burst(self, speaker: str, emotion: Emotion, *, step: StepOutput | None = None) -> None:
        """A neutral burst is ignored."""
        if (features := build_burst_features(emotion)) is not None:
            step = step or self._recurrent_state.run_step(speaker, None, features)
            similarities = self._scorer.compute_similarities(None)
            self._add_record(speaker, None, features, step, step.scores, emotion, similarities)

    def merge_speakers(self, speaker: str, into: str) -> None:
        records = [*self._history, *self._recent_records.get(speaker, [])]
        self._move_records({record: into for record in records if record.speaker == speaker})

    def reassign_turns(self, speakers_by_turn_number: Mapping[int, str]) -> list[str]:
        """Return the speakers who gained or lost a turn, and still have a turn or burst."""
        return self._move_records(
            {
                record: speakers_by_turn_number[record.turn_number]
                for record in self._history
                if record.turn_number is not None
                and speakers_by_turn_number.get(record.turn_number, record.speaker) != record.speaker
            }
        )

    def compute_footprint(self, speaker: str) -> Footprint:
        records = self._recent_records.get(speaker)
        if not records:
            extra = self._scorer.score_labels(NEUTRAL_SCORES, [self._scorer.compute_similarities(None)])
            return Footprint(speaker, build_emotion(NEUTRAL_SCORES, 0.0, extra=extra), [])
        padding = [NEUTRAL_SCORES] * (RECENT_TURN_COUNT - len(records))
        recent_scores = np.array([record.scores for record in records] + padding)
        # The paper's semantic features: the conversation's length, and the count of each dialogue act.
        semantics = [min(self._record_count, ATTENTION_WINDOW_TURNS), *self._act_scores.sum(0).tolist()]
        inputs = {
            "state": records[0].state[None],
            "recent": recent_scores[None],
            "semantics": np.array([semantics], np.float32),
        }
        scores = self._classifier_session.run(None, inputs)[0][0]

        decay = DECAY_FACTOR ** np.arange(len(records))
        label_weights = decay * recent_scores[: len(records), scores.argmax()] + 1e-9
        label_weight = label_weights.sum()
        mean_intensity = label_weights @ [record.intensity for record in records] / label_weight
        valence, arousal = decay @ [(record.valence, record.arousal) for record in records] / decay.sum()
        emotion = build_emotion(
            scores.tolist(),
            mean_intensity * math.tanh(label_weight),
            extra=self._scorer.score_labels(scores, [record.similarities for record in records]),
            valence=valence,
            arousal=arousal,
        )
        return Footprint(speaker, emotion, _rank_influence(records, label_weights.tolist()))

    def _add_record(
        self,
        speaker: str,
        turn_number: int | None,
        features: Float32Array,
        step: StepOutput,
        scores: Float32Array,
        emotion: Emotion,
        similarities: Float32Array,
    ) -> None:
        # Several turns that are each labelled neutral by a small margin can add up to a footprint.
        intensity = 1 - float(scores[0]) if emotion.label == "neutral" else emotion.intensity
        record = TurnRecord(
            self._record_count,
            speaker,
            turn_number,
            scores,
            step.state,
            step.attention,
            intensity,
            emotion.valence,
            emotion.arousal,
            similarities,
        )
        self._act_scores[self._record_count % ATTENTION_WINDOW_TURNS] = features[ACT_SCORES]
        self._record_count += 1
        self._history.append(record)
        self._set_recent_records(speaker, [record, *self._recent_records.get(speaker, [])])

    def _set_recent_records(self, speaker: str, records: list[TurnRecord]) -> None:
        self._recent_records.pop(speaker, None)
        if records:
            self._recent_records[speaker] = records[:RECENT_TURN_COUNT]
        if len(self._recent_records) > MAX_SPEAKER_COUNT:
            del self._recent_records[next(iter(self._recent_records))]

    def _move_records(self, speakers_by_record: Mapping[TurnRecord, str]) -> list[str]:
        """Each affected speaker continues from the recurrent state of their latest record."""
        records_by_speaker: dict[str, list[TurnRecord]] = {}
        for record, speaker in speakers_by_record.items():
            records_by_speaker |= {record.speaker: [], speaker: []}
            record.speaker = speaker
        candidates = set(self._history).union(*(self._recent_records.get(s, []) for s in records_by_speaker))
        for record in sorted(candidates, key=lambda record: -record.index):
            if record.speaker in records_by_speaker:
                records_by_speaker[record.speaker].append(record)
        for speaker, records in records_by_speaker.items():
            self._set_recent_records(speaker, records)
            self._recurrent_state.set_speaker_state(speaker, records[0].state if records else None)
        return [speaker for speaker, records in records_by_speaker.items() if records]


def _rank_influence(records: Iterable[TurnRecord], label_weights: Iterable[float]) -> list[int]:
    """Return the turns that carry the footprint's label, and those that they attended to, by weight."""
    weights: dict[int, float] = defaultdict(float)
    for record, label_weight in zip(records, label_weights, strict=True):
        for turn_number, attention in record.attention.items():
            weights[turn_number] += ATTENDED_INFLUENCE_FRACTION * label_weight * attention
        if record.turn_number is not None:
            weights[record.turn_number] += label_weight
    return sorted(weights, key=weights.__getitem__, reverse=True)[:MAX_INFLUENCE_COUNT]
