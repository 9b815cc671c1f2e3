"""Audio with an encoder's hidden states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from moodprint.audio.constants import SAMPLE_RATE, Float32Array


@dataclass(frozen=True)
class EncodedAudio:
    audio: Float32Array  # [samples] at SAMPLE_RATE, at the recorded level
    layers: Sequence[Float32Array] = ()  # [frames, width] of the input layer, then of each block
    output: Float32Array | None = None  # [frames, width] that the recogniser reads; None in a slice
    encoder_id: str | None = None  # None if the audio was not encoded
    frame_rate: float = 50.0  # frames per second of `layers`
    context: Any = None  # the encoder's state after this audio, to pass with the next audio

    @property
    def seconds(self) -> float:
        return len(self.audio) / SAMPLE_RATE

    def slice_seconds(self, start: float, end: float) -> EncodedAudio:
        """Return the part between two times, with at least one frame, without encoding it again."""
        start_frame = int(start * self.frame_rate)
        if self.layers:
            start_frame = min(start_frame, len(self.layers[0]) - 1)
        frames = slice(start_frame, max(start_frame + 1, round(end * self.frame_rate)))
        audio = self.audio[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
        return replace(
            self, audio=audio, layers=[layer[frames] for layer in self.layers], output=None, context=None
        )


def pool_frames(frames: Float32Array, stride: int) -> Float32Array:
    """Average each group of `stride` rows. The last row is repeated to complete the last group."""
    padded = np.concatenate([frames, frames[-1:].repeat(-len(frames) % stride, 0)])
    return padded.reshape(-1, stride, frames.shape[1]).mean(1)
