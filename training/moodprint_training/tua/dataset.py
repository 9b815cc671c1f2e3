"""The pool's examples as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from moodprint_training.data.augmentation import Augmenter
from moodprint_training.data.corpora import Recording
from moodprint_training.precision import get_device
from moodprint_training.tua import extraction, pool


class Batch(NamedTuple):
    pooled: Tensor  # [examples, features]
    frames: Tensor  # [examples, time, channels]; in training, of the first examples only
    mask: Tensor  # [examples, 1, time]; 0 over padding


@dataclass(frozen=True)
class Dataset:
    """An example is one clean or augmented copy of a recording. Only `frames` has no row per example."""

    encoder_id: str
    recordings: Sequence[Recording]
    is_clean: np.ndarray
    pooled: Tensor
    frames: Tensor  # [frames of all examples, channels]
    frame_means: Tensor
    frame_counts: Tensor

    def get_column(self, name: str) -> np.ndarray:
        """Return the field `name` of each example's recording."""
        return np.array([getattr(recording, name) for recording in self.recordings])

    def select_recordings(self, selection: np.ndarray) -> list[Recording]:
        return list(compress(self.recordings, selection))

    @property
    def is_ordinary(self) -> np.ndarray:
        return np.array([pool.is_ordinary(recording) for recording in self.recordings])

    @property
    def is_acted(self) -> np.ndarray:
        return ~self.is_ordinary & ~np.array([pool.is_conversational(r) for r in self.recordings])

    def list_split_units(self) -> list[Recording]:
        """Return the recordings with each conversation as one speaker, so that no split divides it."""
        return [replace(r, speaker=r.path.name) if pool.is_conversational(r) else r for r in self.recordings]

    def get_batch(
        self, indices: Tensor, max_frame_count: int | None = None, framed_count: int | None = None
    ) -> Batch:
        """Only the first `framed_count` examples get frames, cropped at random to `max_frame_count`."""
        framed = indices[:framed_count]
        lengths = self.frame_counts[framed, None]
        starts = self.frame_counts.cumsum(0)[framed, None] - lengths
        time = torch.arange(max_frame_count or int(lengths.max()), device=lengths.device)
        if max_frame_count:
            starts += (torch.rand_like(starts.float()) * (lengths - max_frame_count).clamp(min=0)).long()
        frames = self.frames[starts + torch.minimum(time, lengths - 1)]
        return Batch(self.pooled[indices].float(), frames.float(), (time < lengths)[:, None].float())


def load_dataset(recordings: Sequence[Recording], encoder_id: str, augmenter: Augmenter) -> Dataset:
    groups = extraction.plan_groups(recordings)
    pooled, frames = [], []
    for arrays in extraction.load_features(groups, encoder_id, augmenter):
        pooled.append(torch.from_numpy(arrays["pooled"]))
        frames.append(torch.from_numpy(arrays["frames"]))
    tensors = (
        torch.stack(pooled),
        torch.cat(frames),
        torch.stack([example.float().mean(0) for example in frames]),
        torch.tensor([len(example) for example in frames]),
    )
    return Dataset(
        encoder_id,
        [recording for group in groups for recording in group.recordings],
        np.array([group.copy_index == 0 for group in groups for _ in group.recordings]),
        *(tensor.to(get_device()) for tensor in tensors),
    )
