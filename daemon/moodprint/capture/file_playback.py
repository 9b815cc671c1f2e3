"""An audio file as a live source."""

import logging
import time
from pathlib import Path

import numpy as np

from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint.audio.file_reader import AudioFile
from moodprint.capture.clock import Clock
from moodprint.capture.ring_buffer import BLOCK_SECONDS
from moodprint.capture.source import MAX_READ_SECONDS, AudioChunk
from moodprint.errors import MoodprintError

logger = logging.getLogger("moodprint")


class FilePlaybackSource:
    """Delivers a file in real time. It drops nothing, and resumes from the same position after `stop`."""

    error_message = ""

    def __init__(
        self, path: str | Path, *, split: bool = False, stay: bool = False, clock: Clock = time.monotonic
    ) -> None:
        """With `stay`, silence follows the end of the file. With `split`, the channels are not mixed."""
        self._file = AudioFile(path, split=split)
        self.name, self.channel_count = self._file.name, self._file.channels
        self._blocks = self._file.iter_blocks(BLOCK_SECONDS)
        self._next_block = next(self._blocks, None)
        if self._next_block is None:
            raise MoodprintError(f"{self.name}: the file contains no audio")
        self._pads_with_silence, self._clock = stay, clock
        self._next_block_time: float | None = None  # None while stopped

    @property
    def backlog_seconds(self) -> float:
        if self._next_block_time is None or self.is_finished:
            return 0.0
        return max(0.0, self._clock() - self._next_block_time)

    @property
    def is_finished(self) -> bool:
        return self._next_block is None and not self._pads_with_silence

    def start(self) -> None:
        self._next_block_time = self._clock()

    def stop(self) -> None:
        self._next_block_time = None

    def read_chunk(self) -> AudioChunk:
        blocks = [np.zeros((0, self.channel_count), np.float32)]
        for _ in range(int(min(self.backlog_seconds, MAX_READ_SECONDS) / BLOCK_SECONDS)):
            if self._next_block_time is None or self.is_finished:
                break
            blocks.append(self._read_block().reshape(-1, self.channel_count))
            self._next_block_time += BLOCK_SECONDS
        return AudioChunk(np.concatenate(blocks))

    def _read_block(self) -> Float32Array:
        block = self._next_block
        if block is None:
            return np.zeros((round(BLOCK_SECONDS * SAMPLE_RATE), self.channel_count), np.float32)
        self._next_block = next(self._blocks, None)
        if self._next_block is None:
            self._file.__exit__()
            if self._file.decode_warning:
                logger.warning("%s", self._file.decode_warning)
        return block
