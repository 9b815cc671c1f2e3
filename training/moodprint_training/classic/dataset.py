"""Feature matrices of recordings, for the classic engines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from moodprint.audio.constants import Float32Array
from moodprint.emotion.classic import smile
from moodprint.emotion.classic.contours import extract_sdcn_features
from moodprint_training.data import augmentation, corpora, feature_cache
from moodprint_training.data.corpora import Recording

FEATURE_EXTRACTORS = {
    "is09": smile.extract_is09,
    "emobase": smile.extract_emobase,
    "sdcn": extract_sdcn_features,
}
Augmentation = Callable[[Float32Array, Generator], Float32Array]
IndexArray = NDArray[np.int64]
AUXILIARY_LABEL_PREFIX = "auxiliary: "  # marks a label that the BPNN is trained on but does not output


@dataclass(frozen=True)
class FeatureDataset:
    """One row for each original or augmented copy of each recording."""

    x: Float32Array  # [rows, features]
    recordings: list[Recording]
    is_original: NDArray[np.bool_]

    @property
    def labels(self) -> NDArray[np.str_]:
        return np.array([recording.label for recording in self.recordings])

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: NDArray) -> FeatureDataset:
        indices = np.arange(len(self))[rows]
        return FeatureDataset(
            self.x[indices], [self.recordings[row] for row in indices], self.is_original[indices]
        )

    def __add__(self, other: FeatureDataset) -> FeatureDataset:
        is_original = np.concatenate([self.is_original, other.is_original])
        return FeatureDataset(np.vstack([self.x, other.x]), self.recordings + other.recordings, is_original)

    def assign_folds(self, fold_count: int, seed: int) -> IndexArray:
        """Return a fold index for each row. The folds are speaker-disjoint."""
        return np.array(corpora.assign_speaker_folds(self.recordings, fold_count, seed))


def extract_dataset(
    feature_set: str,
    recordings: Sequence[Recording],
    copy_index: int = 0,
    augment: Augmentation | None = None,
    cache_suffix: str = "",
) -> FeatureDataset:
    """Extract features. If `copy_index` is above 0, apply `augment`, which `cache_suffix` identifies."""
    smile.get_extractor("IS09")  # so that a missing openSMILE is reported once, and not by each worker
    rows = feature_cache.extract_cached(
        f"classic-1-{feature_set}{cache_suffix}",
        partial(_extract_row, feature_set, augment),
        recordings,
        copy_index,
    )
    return FeatureDataset(
        feature_cache.stack_features(rows, "x"), list(recordings), np.full(len(recordings), copy_index == 0)
    )


def _extract_row(
    feature_set: str, augment: Augmentation | None, recording: Recording, copy_index: int, rng: Generator
) -> feature_cache.Arrays:
    audio = recording.load_audio()
    if copy_index and augment:
        audio = augment(audio, rng)
    return {"x": FEATURE_EXTRACTORS[feature_set](audio)}


def perturb_voice(audio: Float32Array, rng: Generator) -> Float32Array:
    """Apply mild speed perturbation and random equalisation."""
    return augmentation.apply_random_eq(augmentation.change_speed(audio, rng.uniform(0.87, 1.15)), rng, 3.0)


def add_faint_noise(audio: Float32Array, rng: Generator) -> Float32Array:
    """Add noise at 35 to 45 dB SNR, which gives a near duplicate."""
    return augmentation.mix_noise(
        audio, augmentation.generate_coloured_noise(len(audio), rng), rng.uniform(35, 45)
    )
