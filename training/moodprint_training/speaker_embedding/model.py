"""The speaker embedding network, which maps log-mel to one vector and one speech weight per 40 ms.

The embedding of a span is the weighted sum of its vectors, so one pass serves every span of a segment.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from moodprint.audio.mel import MEL_BAND_COUNT
from moodprint.diarization.embedding import BLOCK_DIMS
from moodprint_training.export import export_onnx

SPEAKER_DIM, CHANNEL_DIM = BLOCK_DIMS
POWER_FLOOR = 1e-6  # relative to the mean power, so that digital silence resembles a quiet room
CHANNEL_COUNT, HIDDEN_DIM, POOLING_DIM = 16, 256, 768
DILATIONS = (1, 2)


def normalize_power(power: Tensor) -> Tensor:
    """Convert mel `power` [batch, frames, bands] to log features that do not depend on the input gain."""
    return torch.log(power / (power.mean((1, 2), keepdim=True) + 1e-12) + POWER_FLOOR) / 4.6 + 1


class TdnnLayer(nn.Module):
    """A convolution over time, written as one matrix product, which trains faster on a CPU."""

    def __init__(self, inputs: int, outputs: int, kernel_size: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.offsets = range(0, kernel_size * dilation, dilation)
        self.linear = nn.Linear(kernel_size * inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, frames: Tensor) -> Tensor:
        """[batch, frames, inputs] -> [batch, frames, outputs]"""
        if padding := self.offsets[-1]:
            padded = functional.pad(frames, (0, 0, padding // 2, padding // 2))
            frames = torch.cat([padded[:, offset : offset - padding or None] for offset in self.offsets], 2)
        hidden = self.norm(self.linear(frames.flatten(0, 1))).relu_()
        return hidden.view(frames.shape[0], -1, self.linear.out_features)


class ResidualBlock(nn.Module):
    """Two 2-D convolutions. Sharing weights across bands limits overfitting."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        first, second = (nn.Conv2d(channels, channels, 3, padding=1, bias=False) for _ in range(2))
        self.residual = nn.Sequential(
            first, nn.BatchNorm2d(channels), nn.ReLU(), second, nn.BatchNorm2d(channels)
        )

    def forward(self, feature_maps: Tensor) -> Tensor:
        return (feature_maps + self.residual(feature_maps)).relu_()


class EmbeddingNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            nn.Conv2d(1, CHANNEL_COUNT, 5, stride=2, padding=2),
            nn.ReLU(),
            nn.Conv2d(CHANNEL_COUNT, 2 * CHANNEL_COUNT, 3, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(2 * CHANNEL_COUNT),
            nn.ReLU(),
            ResidualBlock(2 * CHANNEL_COUNT),
        ).to(memory_format=torch.channels_last)
        self.reduction = TdnnLayer(2 * CHANNEL_COUNT * MEL_BAND_COUNT // 4, HIDDEN_DIM)
        self.blocks = nn.ModuleList(TdnnLayer(HIDDEN_DIM, HIDDEN_DIM, 3, dilation) for dilation in DILATIONS)
        self.expansion = TdnnLayer(HIDDEN_DIM, POOLING_DIM)
        self.projection = nn.Linear(POOLING_DIM, SPEAKER_DIM + CHANNEL_DIM)
        self.speech_head = nn.Linear(HIDDEN_DIM, 1)

    def encode_frames(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """[batch, frames, bands] -> hidden [batch, frames / 4, POOLING_DIM] and weights [batch, frames / 4].

        `projection` is linear, so training applies it after pooling.
        """
        feature_maps = self.convolutions(features[..., None].permute(0, 3, 1, 2))
        hidden = self.reduction(feature_maps.permute(0, 2, 3, 1).flatten(2))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.expansion(hidden), self.speech_head(hidden)[..., 0].sigmoid()

    def forward(self, log_mel: Tensor) -> tuple[Tensor, Tensor]:
        """The exported form: `log_mel` is log10 power, without the batch axis."""
        hidden, weights = self.encode_frames(normalize_power((log_mel[None] * np.log(10)).exp()))
        return self.projection(hidden[0]), weights[0]


def export_network(network: EmbeddingNetwork, path: Path) -> None:
    outputs = ["vectors", "weights"]
    dynamic = {"log_mel": {0: "frames"}} | {name: {0: "steps"} for name in outputs}
    example = [torch.zeros(100, MEL_BAND_COUNT)]
    export_onnx(
        network, example, path, inputs=["log_mel"], outputs=outputs, dynamic=dynamic, use_float16=bool
    )
