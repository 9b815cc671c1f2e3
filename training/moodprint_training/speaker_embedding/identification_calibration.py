"""Fitting the cosine above which a speaker gets an enrolled name."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from moodprint.audio.constants import SAMPLE_RATE
from moodprint.diarization.calibration import IdentificationParameters
from moodprint.diarization.embedding import (
    BLOCK_ENDS,
    EMBEDDING_DIM,
    SpeakerEmbeddingExtractor,
    normalize_blocks,
    split_blocks,
)
from moodprint.diarization.scoring import build_statistics
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint_training.data.augmentation import Augmenter
from moodprint_training.data.corpora import Recording
from moodprint_training.data.scenes import Scene
from moodprint_training.speaker_embedding.calibration_data import load_calls
from moodprint_training.speaker_embedding.simulation import simulate_enrollment

MAX_FALSE_ACCEPTANCE_RATE = 0.009  # in every domain


class IdentificationTrials(NamedTuple):
    cosines: np.ndarray  # [blocks, trials]
    is_target: np.ndarray  # [trials]


def embed_speaker(scene: Scene, speaker: str, extractor: SpeakerEmbeddingExtractor) -> np.ndarray:
    clips = [
        scene.audio[int(t.start * SAMPLE_RATE) : int(t.end * SAMPLE_RATE)]
        for t in scene.turns
        if t.speaker == speaker
    ]
    embeddings = [
        extractor.extract_frames(EncodedAudio(clip)).pool(0, len(clip) / SAMPLE_RATE) for clip in clips
    ]
    return normalize_blocks(np.sum([build_statistics(embedding) for embedding in embeddings], 0))


def embed_scenes(
    scenes: Iterable[Scene], extractor: SpeakerEmbeddingExtractor
) -> tuple[np.ndarray, np.ndarray]:
    """Return the name and the embedding of each speaker of each scene."""
    sides = [(s, embed_speaker(scene, s, extractor)) for scene in scenes for s in sorted(scene.speakers)]
    return np.array([speaker for speaker, _ in sides]), np.array([vector for _, vector in sides])


def compute_cosines(enrolled: np.ndarray, tested: np.ndarray) -> np.ndarray:
    return np.array([a @ b.T for a, b in zip(split_blocks(enrolled), split_blocks(tested), strict=True)])


def build_room_trials(
    recordings: Sequence[Recording],
    augmenter: Augmenter,
    rng: Generator,
    extractor: SpeakerEmbeddingExtractor,
    repeats: int,
) -> IdentificationTrials:
    """Enrol from clean turns, and test on other turns in a noisy room."""
    pairs = [pair for _ in range(repeats) for pair in simulate_enrollment(recordings, augmenter, rng)]
    (speakers, enrolled), (_, tested) = (embed_scenes(side, extractor) for side in zip(*pairs, strict=True))
    is_target = speakers[:, None] == speakers
    is_trial = ~is_target | np.eye(len(pairs), dtype=bool)  # other repeats may share recordings
    return IdentificationTrials(compute_cosines(enrolled, tested)[:, is_trial], is_target[is_trial])


def build_call_trials(
    data: Path, split: str, count: int, extractor: SpeakerEmbeddingExtractor
) -> IdentificationTrials:
    """Enrol from one side of a real call, and test on every other side."""
    speakers, vectors = embed_scenes(load_calls(data, split, count), extractor)
    first, second = np.triu_indices(len(speakers), 1)
    return IdentificationTrials(
        compute_cosines(vectors, vectors)[:, first, second], speakers[first] == speakers[second]
    )


def get_scores(cosines: np.ndarray, dim: int) -> np.ndarray:
    """Return the cosines of the first `dim` components, which are the means over their blocks."""
    return cosines[dim >= BLOCK_ENDS].mean(0)


def fit_threshold(domains: Iterable[IdentificationTrials]) -> IdentificationParameters:
    threshold = max(
        np.quantile(get_scores(cosines, EMBEDDING_DIM)[~is_target], 1 - MAX_FALSE_ACCEPTANCE_RATE)
        for cosines, is_target in domains
    )
    return IdentificationParameters(EMBEDDING_DIM, round(float(threshold), 3))
