"""The protocol of a live audio source."""

import math
from typing import NamedTuple, Protocol

from moodprint.audio.constants import Float32Array

MAX_READ_SECONDS = 1.0  # per chunk; bounds the latency of commands and signals


def convert_to_dbfs(peak_amplitude: float) -> float:
    """Return the level in dBFS, from -100 (digital silence) to 0."""
    return round(20 * math.log10(min(max(peak_amplitude, 1e-5), 1.0)), 1)


class AudioChunk(NamedTuple):
    samples: Float32Array  # [n, channel_count] at 16 kHz; n may be 0
    dropped_seconds: float = 0.0  # time without audio before `samples`


class AudioSource(Protocol):
    channel_count: int

    @property
    def name(self) -> str: ...

    @property
    def error_message(self) -> str:
        """Why an input delivers no audio, or an empty string."""

    @property
    def backlog_seconds(self) -> float:
        """The duration of the audio that has not been read yet."""

    @property
    def is_finished(self) -> bool: ...

    def start(self) -> None: ...

    def stop(self) -> None:
        """Release the device. Buffered audio can still be read."""

    def read_chunk(self) -> AudioChunk:
        """Return the audio that arrived since the last call, without blocking."""
