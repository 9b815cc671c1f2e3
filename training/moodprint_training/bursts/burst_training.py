"""Training the heads for a burst's emotion and kind."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from moodprint.emotion.labels import BURST_EMOTIONS
from moodprint.emotion.vocal_burst import BURST_KINDS
from moodprint_training.bursts.examples import EMOTION_BY_CLASS, ExampleFactory
from moodprint_training.data import corpora
from moodprint_training.data.corpora import Recording
from moodprint_training.data.feature_cache import track_progress
from moodprint_training.export import export_onnx
from moodprint_training.precision import enable_autocast
from moodprint_training.tua.model import Standardizer
from moodprint_training.tua.supernet import Architecture, Supernet
from moodprint_training.vad import sounds

KIND_BY_LABEL = {
    "laughing": "laugh",
    "crying": "cry",
    "baby cry": "cry",
    "screaming": "scream",
    "sighing": "sigh",
    "coughing": "cough",
    "sneezing": "sneeze",
    "person sneeze": "sneeze",
    "throat-clearing": "throat-clearing",
    "yawning": "yawn",
}
# Partial labels: EmoGator has no kinds, so each of its classes has a set of candidates.
CANDIDATE_KINDS = {
    "Amusement": ("laugh",),
    "Sadness": ("cry", "sigh", "other"),
    "Serenity": ("sigh", "other"),
    "Relief": ("sigh",),
    "Fear": ("scream", "cry", "other"),
    "Triumph": ("laugh", "scream", "other"),
    "Anger": ("scream", "sigh", "other"),
    "Adoration": ("other",),
    "Disgust": ("other",),
    "Neutral": ("sigh", "other"),
    "Confusion": ("other",),
    "Realization": ("other",),
}
TYPED_BURST_COPY_COUNT = 4  # of each recording that is labelled by kind
HIDDEN_SIZE = 192
RESNET_ARCHITECTURE = Architecture(depth=2, width=128, scale=1)
COVARIANCE_SHRINKAGE = 6.0  # added to the diagonal of the standardised within-class covariance
# Of the MLP, the linear discriminant and the ResNet; tuned on held-out training speakers.
PATH_WEIGHTS = (0.6, 0.12, 0.35)


class BurstSet(NamedTuple):
    recordings: list[Recording]
    pooled: Tensor  # [examples, features]
    frames: list[Tensor]  # each [frames, channels]


def load_burst_set(factory: ExampleFactory, *recordings_by_copy: Sequence[Recording]) -> BurstSet:
    """Load a clean copy of the first list's recordings, and an augmented copy of each further list's."""
    examples = [
        example
        for copy_index, recordings in enumerate(recordings_by_copy)
        for example in factory.load_examples(factory.render_clip, recordings, copy_index)
    ]
    return BurstSet(
        [recording for recordings in recordings_by_copy for recording in recordings],
        torch.from_numpy(np.stack([example["pooled"] for example in examples])).float(),
        [torch.from_numpy(example["frames"]) for example in examples],
    )


def _log_scale_deviations(pooled: Tensor) -> Tensor:
    means, deviations = pooled.split(pooled.shape[1] // 2, dim=1)
    return torch.cat([means, (deviations + 1e-3).log()], dim=1)


def _optimize_module(
    module: nn.Module, batches: Tensor, compute_loss: Callable[[Tensor], Tensor], learning_rate: float
) -> None:
    optimizer = torch.optim.AdamW(module.train().parameters(), weight_decay=0.2, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, learning_rate, total_steps=len(batches), pct_start=0.1
    )
    for batch in track_progress(batches, "Training a burst head"):
        with enable_autocast("cpu"):
            loss = compute_loss(batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        scheduler.step()
    module.eval()


def _sample_batches(weights: Tensor, batch_count: int, batch_size: int) -> Tensor:
    return torch.multinomial(weights, batch_count * batch_size, replacement=True).view(
        batch_count, batch_size
    )


class BurstNetwork(nn.Module):
    """Outputs beyond BURST_EMOTIONS are an auxiliary task on EmoGator's other classes."""

    def __init__(self, sample: BurstSet, class_count: int = len(BURST_EMOTIONS)) -> None:
        super().__init__()
        feature_count, frames = sample.pooled.shape[1], torch.cat(sample.frames[::10]).float()
        self.pooled, self.frames = Standardizer(_log_scale_deviations(sample.pooled)), Standardizer(frames)
        self.hidden = nn.Sequential(
            nn.Linear(feature_count, HIDDEN_SIZE),
            nn.GELU(),
            nn.Dropout(0.4),
            nn.Linear(HIDDEN_SIZE, class_count),
        )
        self.discriminant = nn.Linear(feature_count, len(BURST_EMOTIONS))
        self.resnet = Supernet(frames.shape[1], class_count)
        self.kinds = nn.Linear(feature_count, len(BURST_KINDS))

    def forward(self, pooled: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        x = self.pooled(_log_scale_deviations(pooled))
        resnet_logits = self.resnet(
            self.frames(frames), torch.ones_like(frames[:, None, :, 0]), RESNET_ARCHITECTURE
        )
        paths = zip(PATH_WEIGHTS, (self.hidden(x), self.discriminant(x), resnet_logits), strict=True)
        logits = torch.stack([weight * path[:, : len(BURST_EMOTIONS)] for weight, path in paths]).sum(0)
        return logits.softmax(1), self.kinds(x).softmax(1)

    def fit_emotions(self, bursts: BurstSet, labels: Tensor) -> None:
        x, weights = (
            self.pooled(_log_scale_deviations(bursts.pooled)),
            torch.where(labels < len(BURST_EMOTIONS), 1, 0.5),
        )
        targets, lengths = functional.one_hot(labels).float(), torch.tensor([len(c) for c in bursts.frames])
        self._solve_discriminant(x, targets)

        def compute_mixup_loss(batch: Tensor) -> Tensor:
            mixing_weight = torch.distributions.Beta(0.4, 0.4).sample((len(batch), 1))
            inputs, mixed_targets = (
                rows[batch].lerp(rows[batch.flip(0)], mixing_weight) for rows in (x, targets)
            )
            logits = self.hidden(inputs * functional.dropout(torch.ones(x.shape[1]), 0.3))
            return functional.cross_entropy(logits, mixed_targets, label_smoothing=0.1)

        def compute_resnet_loss(batch: Tensor) -> Tensor:
            frames = self.frames(pad_sequence([bursts.frames[index] for index in batch], True).float())
            mask = (torch.arange(frames.shape[1]) < lengths[batch, None])[:, None].float()
            logits = self.resnet(
                frames * functional.dropout(torch.ones_like(frames[:, :1]), 0.4), mask, RESNET_ARCHITECTURE
            )
            return functional.cross_entropy(logits, labels[batch], label_smoothing=0.1)

        _optimize_module(self.hidden, _sample_batches(weights, 900, 128), compute_mixup_loss, 1e-3)
        indices = _sample_batches(weights, 1900, 64).flatten()
        length_buckets = indices[(lengths[indices] * (0.7 + 0.6 * torch.rand(len(indices)))).argsort()].view(
            -1, 64
        )
        _optimize_module(
            self.resnet, length_buckets[torch.randperm(len(length_buckets))], compute_resnet_loss, 3e-3
        )

    @torch.no_grad()
    def _solve_discriminant(self, x: Tensor, targets: Tensor) -> None:
        """Linear discriminant analysis, with the within-class covariance pooled over all classes."""
        means = targets.T @ x / targets.sum(0)[:, None]
        residuals, emotion_means = x - targets @ means, means[: len(BURST_EMOTIONS)]
        covariance = residuals.T @ residuals / len(x) + COVARIANCE_SHRINKAGE * torch.eye(x.shape[1])
        self.discriminant.weight[:] = torch.linalg.solve(covariance, emotion_means.T).T
        self.discriminant.bias[:] = -0.5 * (self.discriminant.weight * emotion_means).sum(1)

    def fit_kinds(self, bursts: BurstSet, selection: np.ndarray) -> None:
        """Maximise each example's candidate kinds. EmoGator is upweighted, or growls become coughs."""
        candidates = [
            CANDIDATE_KINDS.get(r.label) or (KIND_BY_LABEL.get(r.label, "other"),) for r in bursts.recordings
        ]
        is_candidate = torch.tensor([[kind in kinds for kind in BURST_KINDS] for kinds in candidates])
        groups = np.array(
            [
                r.label if r.label in CANDIDATE_KINDS else KIND_BY_LABEL.get(r.label, "")
                for r in bursts.recordings
            ]
        )
        _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        weights = selection * np.where(np.isin(groups, list(CANDIDATE_KINDS)), 3, 1) / sizes[group]
        x = self.pooled(_log_scale_deviations(bursts.pooled))

        def compute_partial_label_loss(batch: Tensor) -> Tensor:
            scores = (
                self.kinds(x[batch] * functional.dropout(torch.ones(x.shape[1]), 0.5)).float().log_softmax(1)
            )
            return -scores.masked_fill(~is_candidate[batch], -1e4).logsumexp(1).mean()

        for parameter in self.kinds.parameters():
            nn.init.zeros_(parameter)
        _optimize_module(
            self.kinds, _sample_batches(torch.from_numpy(weights), 600, 128), compute_partial_label_loss, 5e-4
        )

    def export_model(self, path: Path, encoder_id: str) -> Path:
        export_onnx(
            self,
            (torch.ones(1, self.kinds.in_features), torch.zeros(1, 9, self.resnet.stem.in_features)),
            path,
            inputs=["pooled", "cells"],
            outputs=["emotions", "kinds"],
            dynamic={"cells": {1: "cells"}},
            metadata={"kinds": " ".join(BURST_KINDS), "encoder_id": encoder_id},
            use_float16=bool,
        )
        return path


def load_kind_set(data_directory: Path, encoder_id: str, split: str | None) -> BurstSet:
    """Load the recordings of `split` that are labelled by kind, and EmoGator's training split."""
    typed = sounds.select_typed_bursts(data_directory, split)
    acted = [
        r for r in corpora.load_corpus(data_directory, "emogator", "train") if r.label in CANDIDATE_KINDS
    ]
    augmented = typed + [r for r in acted if r.label in EMOTION_BY_CLASS]
    factory = ExampleFactory(data_directory, encoder_id)
    return load_burst_set(factory, typed + acted, augmented, *[typed] * (TYPED_BURST_COPY_COUNT - 2))


def train_burst_classifier(data_directory: Path, encoder_id: str, path: Path, seed: int) -> None:
    torch.manual_seed(seed)
    acted = corpora.load_corpus(data_directory, "emogator", "train")
    factory = ExampleFactory(data_directory, encoder_id)
    bursts = load_burst_set(factory, acted, [r for r in acted if r.label in EMOTION_BY_CLASS])
    labels = [EMOTION_BY_CLASS.get(recording.label, recording.label) for recording in bursts.recordings]
    classes = [*BURST_EMOTIONS, *sorted(set(labels) - set(BURST_EMOTIONS))]
    network = BurstNetwork(bursts, len(classes))
    network.fit_emotions(bursts, torch.tensor([classes.index(label) for label in labels]))
    bursts = load_kind_set(data_directory, encoder_id, "train")
    network.fit_kinds(bursts, np.ones(len(bursts.recordings), bool))
    network.export_model(path, encoder_id)
