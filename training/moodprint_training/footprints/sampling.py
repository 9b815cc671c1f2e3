"""Sampling an epoch: recorded conversations, written dialogues, and conversations assembled from clips.

A simulated turn takes the speech model's out-of-sample scores for a real clip with the turn's label.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from moodprint.audio.constants import Float32Array
from moodprint.emotion.labels import EMOTIONS
from moodprint.emotion.text import ACT_SCORES, SENTENCE_VECTOR_DIM, TEXT_FEATURE_DIM, TEXT_SCORES
from moodprint.footprints.features import FEATURE_DIM, IS_BURST, VOICE_SCORES
from moodprint_training.footprints.dataset import (
    LABEL_VALENCES,
    Example,
    HeldOutScores,
    build_voice_features,
)
from moodprint_training.footprints.dialogues import BURST_WEIGHT, derive_footprints

NON_NEUTRAL_LABELS = range(1, len(EMOTIONS))
ORDINARY_CORPORA = ("harper_valley", "conversations", "librispeech_voices")
MIN_POOL_SIZE = 3  # a speaker with fewer clips of a label takes other speakers' clips
LONG_CONVERSATION_TURNS = 48

# Examples per epoch.
FLAT_VOICE_DIALOGUE_COUNT = 500
MATCHED_VOICE_DIALOGUE_COUNT = 300
SINGLE_CLIP_COUNT = 2000
SCENE_COUNT = 1100
ORDINARY_CONVERSATION_COUNT = 500
STATED_FEELING_DIALOGUE_COUNT = 900
LONG_CONVERSATION_COUNT = 20  # of each kind

# Probabilities of augmentation.
SCORES_ONLY_PROBABILITY = 0.08  # per conversation: the text features that a log holds
MISSING_TEXT_PROBABILITY = 0.1  # per conversation with voices: captions off, or another language
MISSING_CAPTION_PROBABILITY = 0.03  # per turn
ORDINARY_BACKGROUND_PROBABILITY = 0.4  # per scene: its neutral turns take voices from ordinary talk
SPEAKER_ERROR_PROBABILITY = 0.15  # per turn of a recorded conversation
BURST_RATES = (0.0, 0.0, 0.0, 0.02, 0.05, 0.05, 0.1, 0.5)  # per turn; each simulated conversation draws one


@dataclass(frozen=True)
class TrainingData:
    written: Sequence[Example]
    recorded: Sequence[Example] = ()
    stated_feelings: Sequence[Example] = ()  # of one turn each
    voices: VoicePool | None = None


class VoicePool:
    """Voice features by speaker and label, since the speech model's errors depend on the speaker."""

    def __init__(self, scores: HeldOutScores) -> None:
        self._features = build_voice_features(scores)
        self._speakers = scores["speakers"].tolist()
        self._rows: dict[tuple[str, int], list[int]] = defaultdict(list)  # by speaker or kind, and label
        for row, (corpus, label) in enumerate(zip(scores["corpus"], scores["labels"], strict=True)):
            if label in EMOTIONS:
                kind = (
                    "ordinary"
                    if corpus in ORDINARY_CORPORA
                    else "meld"
                    if corpus == "meld_audio"
                    else "acted"
                )
                for key in (kind, self._speakers[row]):
                    self._rows[key, EMOTIONS.index(label)].append(row)

    def sample_voices(
        self, kind: str, speakers: Sequence[int], labels: Sequence[int], rng: random.Random
    ) -> Float32Array:
        """Return [turns, FEATURE_DIM]. `kind` is "ordinary", "meld" or "acted"."""
        pairs = list(zip(speakers, labels, strict=True))
        final_labels = dict.fromkeys(speakers, 0) | {speaker: label for speaker, label in pairs if label}
        sources = {
            s: self._speakers[rng.choice(self._rows[kind, label])] for s, label in final_labels.items()
        }
        rows = []
        for speaker, label in pairs:
            pool = self._rows[sources[speaker], label]
            rows.append(rng.choice(pool if len(pool) >= MIN_POOL_SIZE else self._rows[kind, label]))
        return self._features[rows]


class EpochSampler:
    """Without `data.voices`, an epoch holds only text."""

    def __init__(self, data: TrainingData, seed: int) -> None:
        self._data, self._rng = data, random.Random(seed)
        self._neutral_texts = _collect_neutral_texts([*data.written, *data.stated_feelings])
        self._call_texts = _collect_neutral_texts([e for e in data.recorded if e.domain == "ordinary"])

    def sample_epoch(self) -> Iterator[Example]:
        return map(self._mask_features, self._sample_examples())

    def _sample_examples(self) -> Iterator[Example]:
        rng, data = self._rng, self._data
        yield from data.written
        for _ in range(LONG_CONVERSATION_COUNT):
            yield _concatenate_examples(rng.choices(data.written, k=12))
        if not data.voices:
            return
        yield from map(self._corrupt_speakers, data.recorded)
        for example in rng.choices(data.written, k=FLAT_VOICE_DIALOGUE_COUNT):
            yield self._add_voices(example, "ordinary", "flat voice")
        for example in rng.choices(data.written, k=MATCHED_VOICE_DIALOGUE_COUNT):
            yield self._add_voices(example, rng.choice(("acted", "meld")), "acted")
        for _ in range(SINGLE_CLIP_COUNT):
            yield self._add_voices(self._assemble_text([0], [rng.randrange(len(EMOTIONS))]), "acted", "clip")
        long_lengths = [LONG_CONVERSATION_TURNS] * LONG_CONVERSATION_COUNT
        for length in rng.choices((3, 6, 12, 12, 20), k=SCENE_COUNT) + long_lengths:
            yield self._sample_scene(length)
        for length in rng.choices((2, 8, 16, 24), k=ORDINARY_CONVERSATION_COUNT) + long_lengths:
            example = self._assemble_text(self._sample_speakers(length), [0] * length, rng.random() < 0.5)
            yield self._add_bursts(self._add_voices(example, "ordinary", "ordinary"))
        for length in rng.choices((1, 2, 4, 8, 12), k=STATED_FEELING_DIALOGUE_COUNT):
            yield self._sample_stated_feelings(length)

    def _sample_speakers(self, turn_count: int) -> list[int]:
        speaker_count, is_alternating = self._rng.choice((1, 2, 2, 2, 3, 4)), self._rng.random() < 0.5
        return [
            i % speaker_count if is_alternating else self._rng.randrange(speaker_count)
            for i in range(turn_count)
        ]

    def _assemble_text(self, speakers: list[int], emotions: list[int], is_call: bool = False) -> Example:
        """Return an example with random neutral texts, whatever `emotions` are."""
        pool = self._call_texts if is_call else self._neutral_texts
        features = np.zeros((len(speakers), FEATURE_DIM), np.float32)
        features[:, :TEXT_FEATURE_DIM] = pool[self._rng.choices(range(len(pool)), k=len(speakers))]
        return _label_example(features, speakers, emotions, "text")

    def _add_voices(self, example: Example, kind: str, domain: str) -> Example:
        assert self._data.voices
        labels = [0] * len(example) if kind == "ordinary" else example.emotions
        voices = self._data.voices.sample_voices(kind, example.speakers, labels, self._rng)
        return replace(example, features=example.features + voices, domain=domain)

    def _sample_scene(self, turn_count: int) -> Example:
        """Return a conversation in which only the voices carry emotion."""
        speakers = self._sample_speakers(turn_count)
        sequences = {speaker: _sample_labels(speakers.count(speaker), self._rng) for speaker in set(speakers)}
        example = self._assemble_text(speakers, [sequences[speaker].pop(0) for speaker in speakers])
        scene = self._add_voices(example, "acted", "acted")
        if self._rng.random() < ORDINARY_BACKGROUND_PROBABILITY:
            is_neutral = np.equal(example.emotions, 0)
            scene.features[is_neutral] = self._add_voices(example, "ordinary", "acted").features[is_neutral]
        return self._add_bursts(scene)

    def _sample_stated_feelings(self, turn_count: int) -> Example:
        """Return neutral text in which some turns state, negate or ask about a feeling."""
        rng, speakers, emotions = self._rng, self._sample_speakers(turn_count), [0] * turn_count
        features = self._assemble_text(speakers, emotions, rng.random() < 0.2).features
        for index in rng.sample(range(turn_count), 1 + turn_count // 4):
            sentence = rng.choice(self._data.stated_feelings)
            features[index], emotions[index] = sentence.features[0], sentence.emotions[0]
        example = _label_example(features, speakers, emotions, "stated")
        return self._add_voices(example, "ordinary", "stated") if rng.random() < 0.7 else example

    def _add_bursts(self, example: Example) -> Example:
        """Replace some turns by bursts with synthetic scores, which are right with their own probability."""
        rng, features, emotions = self._rng, example.features.copy(), list(example.emotions)
        burst_rate = rng.choice(BURST_RATES)
        for index, label in enumerate(emotions):
            if rng.random() < burst_rate:
                confidence = rng.triangular(0.4, 1.0, 1.0)
                is_correct = rng.random() < confidence
                # In neutral talk, a correctly detected burst is a laugh.
                predicted = (
                    (label or EMOTIONS.index("happy")) if is_correct else rng.choice(NON_NEUTRAL_LABELS)
                )
                noise = np.array([rng.expovariate(1) ** 2 for _ in EMOTIONS])
                scores = (
                    confidence * np.eye(len(EMOTIONS))[predicted] + (1 - confidence) * noise / noise.sum()
                )
                features[index] = 0
                features[index, TEXT_SCORES] = features[index, VOICE_SCORES] = scores
                features[index, IS_BURST], emotions[index] = 1, predicted if is_correct else label
        return _label_example(features, example.speakers, emotions, example.domain)

    def _corrupt_speakers(self, example: Example) -> Example:
        """Simulate diarisation errors."""
        speakers = [
            self._rng.choice(example.speakers) if self._rng.random() < SPEAKER_ERROR_PROBABILITY else speaker
            for speaker in example.speakers
        ]
        return replace(example, speakers=speakers, footprints=derive_footprints(speakers, example.emotions))

    def _mask_features(self, example: Example) -> Example:
        """Remove the text features that can be missing at run time."""
        rng, features = self._rng, example.features.copy()
        if rng.random() < SCORES_ONLY_PROBABILITY:
            features[:, :SENTENCE_VECTOR_DIM] = features[:, ACT_SCORES] = 0
        has_voice = features[:, VOICE_SCORES].any()
        if has_voice and example.domain not in ("flat voice", "stated"):
            probability = 1 if rng.random() < MISSING_TEXT_PROBABILITY else MISSING_CAPTION_PROBABILITY
            is_missing = np.array([rng.random() < probability for _ in range(len(example))])
            features[is_missing & (features[:, IS_BURST] == 0), :TEXT_FEATURE_DIM] = 0
        elif not has_voice:  # a transcript line without words has no features, and is neutral
            is_empty = [label == 0 and rng.random() < 0.01 for label in example.emotions]
            features[is_empty] = 0
        return replace(example, features=features)


def _collect_neutral_texts(examples: Sequence[Example]) -> Float32Array:
    """Return the text features of the turns that are labelled neutral."""
    rows = [example.features[np.equal(example.emotions, 0), :TEXT_FEATURE_DIM] for example in examples]
    return np.concatenate([np.zeros((0, TEXT_FEATURE_DIM), np.float32), *rows])


def _label_example(
    features: Float32Array, speakers: Sequence[int], emotions: list[int], domain: str
) -> Example:
    footprints = derive_footprints(
        speakers, emotions, np.where(features[:, IS_BURST], BURST_WEIGHT, 1).tolist()
    )
    return Example(features, speakers, emotions, footprints, LABEL_VALENCES[emotions], domain)


def _sample_labels(turn_count: int, rng: random.Random) -> list[int]:
    """Return one speaker's labels: all neutral, one episode of an emotion, or a Markov chain."""
    kind = rng.random()
    if kind < 0.15:
        return [0] * turn_count
    if kind < 0.75:
        start = rng.randrange(turn_count)
        end = turn_count
        if kind < 0.4:  # an early episode, after which the footprint decays
            start, end = start // 2, min(start // 2 + rng.randint(1, 4), turn_count)
        return [0] * start + [rng.choice(NON_NEUTRAL_LABELS)] * (end - start) + [0] * (turn_count - end)
    change_probability = rng.choice((0.15, 0.3, 1.0))
    labels: list[int] = []
    for _ in range(turn_count):
        new_label = 0 if rng.random() < 0.35 else rng.choice(NON_NEUTRAL_LABELS)
        labels.append(labels[-1] if labels and rng.random() > change_probability else new_label)
    return labels


def _concatenate_examples(examples: Sequence[Example]) -> Example:
    speakers = [speaker for example in examples for speaker in example.speakers]
    emotions = [label for example in examples for label in example.emotions]
    features = np.concatenate([example.features for example in examples])
    end = LONG_CONVERSATION_TURNS
    return _label_example(features[:end], speakers[:end], emotions[:end], "text")
