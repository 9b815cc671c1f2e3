"""The weight-sharing 1-D ResNet. Each sub-network uses the leading blocks and channels of the whole."""

import itertools
import random
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from moodprint.encoders.heads import HEAD_FRAME_RATE

DEPTHS = (1, 2, 3)  # residual blocks
WIDTHS = (48, 64, 96, 128)  # channels
SCALES = (4, 2, 1)  # input frames that are averaged into one; each axis runs from cheap to costly
AXES = (DEPTHS, WIDTHS, SCALES)
KERNEL_SIZE = 3


class Architecture(NamedTuple):
    depth: int
    width: int
    scale: int

    def count_macs(self, channel_count: int) -> float:
        """Return the multiply-adds per second of audio."""
        return HEAD_FRAME_RATE / self.scale * self.count_weights(channel_count)

    def count_weights(self, channel_count: int) -> int:
        return channel_count * self.width + self.depth * 2 * KERNEL_SIZE * self.width**2

    def sample_neighbour(self, rng: random.Random) -> Architecture:
        """Return a random architecture at most one step from this one on each axis."""
        indices = (axis.index(value) for axis, value in zip(AXES, self, strict=True))
        return Architecture(
            *(
                rng.choice(axis[max(0, index - 1) : index + 2])
                for axis, index in zip(AXES, indices, strict=True)
            )
        )


SEARCH_SPACE = [Architecture(*values) for values in itertools.product(*AXES)]
ANCHORS = (Architecture(3, 128, 1), Architecture(2, 96, 2), Architecture(1, 64, 4))


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv1d(width, width, KERNEL_SIZE)
        self.second = nn.Conv1d(width, width, KERNEL_SIZE)
        nn.init.zeros_(self.second.weight)  # so that a shallower sub-network starts as the deeper one does

    def forward(self, x: Tensor, mask: Tensor, width: int) -> Tensor:
        """x is [batch, width, time], and the mask [batch, 1, time]."""
        y = functional.layer_norm(x.transpose(1, 2), (width,)).transpose(1, 2)
        y = functional.gelu(self._convolve(self.first, y * mask, width))
        return x + self._convolve(self.second, functional.dropout(y, 0.1, self.training) * mask, width)

    @staticmethod
    def _convolve(layer: nn.Conv1d, x: Tensor, width: int) -> Tensor:
        assert layer.bias is not None
        return functional.conv1d(
            x, layer.weight[:width, :width], layer.bias[:width], padding=KERNEL_SIZE // 2
        )


class Supernet(nn.Module):
    def __init__(self, channel_count: int, output_count: int) -> None:
        super().__init__()
        self.stem = nn.Linear(channel_count, max(WIDTHS))
        self.blocks = nn.ModuleList(ResidualBlock(max(WIDTHS)) for _ in range(max(DEPTHS)))
        self.last = nn.Linear(2 * max(WIDTHS), output_count)

    def embed_frames(self, frames: Tensor, mask: Tensor, architecture: Architecture) -> Tensor:
        """[batch, 2 * width], each channel's mean and deviation, from frames [batch, time, channels].

        The mask, [batch, 1, time], is 0 over padding.
        """
        depth, width, scale = architecture
        x = functional.linear(frames, self.stem.weight[:width], self.stem.bias[:width]).transpose(1, 2)
        if scale > 1:
            x, mask = (
                functional.avg_pool1d(functional.pad(t, (0, scale - 1)), scale) for t in (x * mask, mask)
            )
            x = x / mask.clamp(min=1 / scale)
        for block in list(self.blocks)[:depth]:
            x = block(x, mask, width)
        x = functional.gelu(functional.layer_norm(x.transpose(1, 2), (width,))).float()
        weights = (mask / mask.sum(2, keepdim=True)).transpose(1, 2)
        mean = (weights * x).sum(1, keepdim=True)
        deviation = ((weights * (x - mean) ** 2).sum(1) + 1e-4).sqrt()
        # Interleaved, so that a narrower network's embedding is a prefix of a wider one's.
        return torch.stack([mean[:, 0], deviation], dim=2).flatten(1)

    def forward(self, frames: Tensor, mask: Tensor, architecture: Architecture) -> Tensor:
        embedding = functional.dropout(self.embed_frames(frames, mask, architecture), 0.2, self.training)
        return functional.linear(embedding, self.last.weight[:, : 2 * architecture.width], self.last.bias)
