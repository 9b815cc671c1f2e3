"""Training the speaker embedding network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from moodprint_training.precision import enable_autocast
from moodprint_training.speaker_embedding.batch_sampler import (
    GROUP_SPEAKERS,
    SPEAKER_CROPS,
    Batch,
    BatchSampler,
    TrainingSpeaker,
)
from moodprint_training.speaker_embedding.model import CHANNEL_DIM, SPEAKER_DIM, EmbeddingNetwork

WARMUP_STEPS = 100
FIRST_STAGE_STEPS = 1500  # after these, the learning rate decays and the channel loss has more weight
MARGIN_RAMP_STEPS = 2000


@dataclass(frozen=True)
class TrainingConfig:
    step_count: int = 5000
    group_count: int = 16
    learning_rate: float = 5e-3
    weight_decay: float = 0.1
    margin: float = 0.15
    scale: float = 20.0


class EmbeddingLoss(nn.Module):
    """Additive-margin softmax over the speakers, and a contrastive loss within each group."""

    def __init__(self, network: EmbeddingNetwork, class_count: int, config: TrainingConfig) -> None:
        super().__init__()
        self.network, self.config = network, config
        self.centres = nn.Parameter(0.1 * torch.randn(class_count, SPEAKER_DIM))

    def forward(self, batch: Batch, margin: float, channel_weight: float) -> Tensor:
        """Score each crop whole, and a random part of it as short as a word."""
        with enable_autocast("cpu"):
            hidden, weights = self.network.encode_frames(batch.features)
        crop_count, frame_count = weights.shape
        speech = batch.is_speech.view(crop_count, frame_count, -1).mean(2)
        length, positions = 0.25 + 0.35 * torch.rand(crop_count, 1), torch.arange(frame_count) / frame_count
        start = (1 - length) * torch.rand(crop_count, 1)
        spans = torch.stack(
            [torch.ones(crop_count, frame_count), (positions >= start) & (positions < start + length)], 1
        )
        pooling_weights = weights[:, None] * spans.to(hidden.dtype)
        means = (pooling_weights @ hidden).float() / (pooling_weights.float().sum(2, keepdim=True) + 1e-3)
        whole, part = self.network.projection(means).unbind(1)
        reliabilities = ((speech[:, None] * spans).sum(2) / 10).clamp(max=1)
        # The weights also measure the duration of speech, so they must be zero in silence.
        loss = functional.binary_cross_entropy(weights.float().clamp(1e-3, 1 - 1e-3), speech)
        for pooled, reliability, loss_weight in (
            (whole, reliabilities[:, 0], 1.0),
            (part, reliabilities[:, 1], 0.4),
        ):
            speaker_loss = self._compute_margin_loss(
                pooled[:, :SPEAKER_DIM], batch.classes, loss_weight * margin
            )
            channel_loss = self._compute_contrastive_loss(
                pooled[:, -CHANNEL_DIM:], whole[:, -CHANNEL_DIM:], batch.classes
            )
            loss = loss + loss_weight * (reliability * (speaker_loss + channel_weight * channel_loss)).mean()
        return loss

    def _compute_margin_loss(self, pooled: Tensor, classes: Tensor, margin: float) -> Tensor:
        cosines = functional.normalize(pooled) @ functional.normalize(self.centres).T
        is_target = classes[:, None] == torch.arange(len(self.centres))
        return functional.cross_entropy(
            self.config.scale * (cosines - margin * is_target), classes, reduction="none"
        )

    def _compute_contrastive_loss(self, pooled: Tensor, whole: Tensor, classes: Tensor) -> Tensor:
        """One cosine threshold must join a speaker's two crops and separate the speakers of a group."""
        logits = 12 * (functional.normalize(pooled) @ functional.normalize(whole).T - 0.5)
        crops = torch.arange(len(classes))
        microphones, groups = crops // SPEAKER_CROPS, crops // (GROUP_SPEAKERS * SPEAKER_CROPS)
        is_positive = (microphones[:, None] == microphones) & (crops[:, None] != crops)
        is_negative = classes[:, None] != classes
        is_group_negative = (groups[:, None] == groups) & is_negative
        negative_losses = functional.softplus(logits) * (is_group_negative / 3 + is_negative / 64)
        return 2 * ((functional.softplus(-logits) * is_positive).sum(1) + negative_losses.sum(1))


class Trainer:
    def __init__(
        self, speakers: Sequence[TrainingSpeaker], noise: Tensor, config: TrainingConfig, seed: int
    ) -> None:
        torch.manual_seed(seed)
        self.config = config
        self.sampler = BatchSampler(speakers, noise, config.group_count)
        self.network = EmbeddingNetwork()
        self.criterion = EmbeddingLoss(self.network, self.sampler.class_count, config)
        parameters = dict(self.criterion.named_parameters())
        matrices = [parameters.pop(name) for name in list(parameters) if name.endswith("linear.weight")]
        # Muon needs far fewer steps than Adam, which matters on a CPU.
        self.optimizers = (
            torch.optim.Muon(
                matrices, weight_decay=config.weight_decay, ns_steps=4, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.AdamW(
                parameters.values(), betas=(0.9, 0.99), weight_decay=config.weight_decay / 5, fused=True
            ),
        )

    def run_step(self, step: int) -> float:
        config = self.config
        margin = config.margin * min(1.0, step / MARGIN_RAMP_STEPS)
        loss = self.criterion(self.sampler.sample_batch(), margin, 0.5 if step < FIRST_STAGE_STEPS else 1.2)
        self.criterion.zero_grad()
        loss.backward()
        remaining_fraction = (config.step_count - step) / max(1, config.step_count - FIRST_STAGE_STEPS)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = config.learning_rate * min(
                (step + 1) / WARMUP_STEPS, 1, remaining_fraction
            )
            optimizer.step()
        return loss.item()

    def fit_network(self, report: Callable[[str], None]) -> EmbeddingNetwork:
        for step in range(self.config.step_count):
            loss = self.run_step(step)
            if step % 500 == 499:
                report(f"step {step + 1} of {self.config.step_count}: loss {loss:.2f}")
        return self.network.eval()
