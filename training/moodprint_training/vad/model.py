"""The VAD network: a causal convolution and a GRU over log-mel."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from moodprint.audio.mel import MEL_BAND_COUNT
from moodprint.vad.detector import CONTEXT_MEL_FRAMES, MEL_FRAMES_PER_VAD_FRAME

KERNEL_FRAMES = 8
HIDDEN_DIM = 96


class VadNetwork(nn.Module):
    """Its inputs are the spectral shape and the level relative to the recent past, so it ignores gain."""

    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            nn.Conv1d(MEL_BAND_COUNT + 1, 128, KERNEL_FRAMES, stride=MEL_FRAMES_PER_VAD_FRAME),
            nn.BatchNorm1d(128),
            nn.ReLU(),
            nn.Conv1d(128, 128, 1),
            nn.BatchNorm1d(128),
            nn.ReLU(),
        )
        self.gru = nn.GRU(128, HIDDEN_DIM, batch_first=True)
        self.classifier = nn.Sequential(nn.Linear(128 + HIDDEN_DIM, 64), nn.ReLU(), nn.Linear(64, 3))

    def compute_logits(self, mel: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Map `mel` [batch, CONTEXT_MEL_FRAMES + 4 * frames, bands] to [batch, frames, 3] and a state."""
        mel, past = mel.transpose(1, 2), CONTEXT_MEL_FRAMES - (KERNEL_FRAMES - MEL_FRAMES_PER_VAD_FRAME)
        level = mel.logsumexp(1, keepdim=True)
        # The clamp makes an onset after digital silence resemble one after a quiet background.
        relative_level = (level[..., past:] - functional.avg_pool1d(level, past + 1, stride=1)).clamp(-3, 3)
        features = torch.cat([(mel - level)[..., past:] + 5, 2 * relative_level], 1)
        local = self.convolutions(features).transpose(1, 2)
        recurrent, state = self.gru(local, state)
        return self.classifier(torch.cat([local, recurrent], -1)), state

    def forward(self, mel: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        logits, state = self.compute_logits(mel, state)
        return logits.softmax(-1), state
