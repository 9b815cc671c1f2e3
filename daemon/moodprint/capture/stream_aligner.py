"""Alignment of the blocks of one or more inputs on one time axis at 16 kHz.

Each block carries its arrival time, so every loss (buffer overrun, lost device, suspend) appears as a
discontinuity in time.
"""

from itertools import accumulate
from typing import Any

import numpy as np

from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint.capture.ring_buffer import SLOT_COUNT, Block
from moodprint.capture.source import MAX_READ_SECONDS, AudioChunk

MAX_JITTER_SECONDS = 0.5  # a larger delay is a discontinuity
MAX_SUSTAINED_DELAY_SECONDS = 0.15  # so is this delay, if it lasts for DELAY_WINDOW_SECONDS
DELAY_WINDOW_SECONDS = 2.0
ALIGNMENT_TOLERANCE_SECONDS = 0.03  # offset between two inputs above which one is padded
STEADY_BLOCK_COUNT = 5  # blocks at the nominal rate that mark the end of a catch-up burst
MAX_CLOCK_DRIFT = 0.002  # relative rate error of a sound card
MAX_INPUT_WAIT_SECONDS = 0.3  # how long one input waits for another


class JitterBuffer:
    """One input: the next contiguous run of samples, and the blocks that follow it."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.samples: Float32Array = np.zeros(0, np.float32)
        self.start_time = -np.inf  # of `samples[0]`, or of the next sample to arrive
        self.discard_until = -np.inf  # the output advanced to this time without this input
        self.needs_lookahead = False  # all available blocks are needed to tell a delay from a loss
        self._end_time = -np.inf  # of the last consumed sample, which the resampler may still hold
        self._delayed_seconds = 0.0
        self._sample_rate = SAMPLE_RATE
        self._resampler: Any = None

    @property
    def buffered_seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE

    def consume_blocks(self, is_active: bool) -> None:
        """Move blocks to `samples` up to the next discontinuity, and across it once `samples` is empty."""
        self.needs_lookahead = False
        if not self.blocks:
            return
        durations = [block.duration_seconds for block in self.blocks]
        # Delay only increases an arrival time, so the minimum over later blocks estimates the true origin.
        apparent_origins = [
            block.arrival_time - offset
            for block, offset in zip(self.blocks, accumulate(durations), strict=True)
        ]
        origins = list(accumulate(reversed(apparent_origins), min))[::-1]
        if self._is_discontinuous(self.blocks[0], origins[0] - self._end_time):
            # Delayed audio arrives in a burst, and only the end of the burst shows whether any was lost.
            earlier_origin = min(apparent_origins[:-STEADY_BLOCK_COUNT], default=np.inf)
            is_catching_up = earlier_origin - origins[0] > ALIGNMENT_TOLERANCE_SECONDS
            self.needs_lookahead = (
                is_catching_up and is_active and self._end_time > -np.inf and len(self.blocks) < SLOT_COUNT
            )
            if len(self.samples) or self.needs_lookahead:
                return
            self._start_run(origins[0], self.blocks[0].sample_rate)
        block_count = 1
        while block_count < len(origins) and not self._is_discontinuous(
            self.blocks[block_count], origins[block_count] - origins[0]
        ):
            block_count += 1
        run_seconds, delay_seconds = sum(durations[:block_count]), origins[0] - self._end_time
        is_delayed = delay_seconds > MAX_SUSTAINED_DELAY_SECONDS
        self._delayed_seconds = self._delayed_seconds + run_seconds if is_delayed else 0.0
        drift_correction = min(delay_seconds, MAX_CLOCK_DRIFT * run_seconds)
        self.start_time += drift_correction
        self._end_time += drift_correction + run_seconds
        samples = np.frombuffer(b"".join(block.data for block in self.blocks[:block_count]), np.float32)
        del self.blocks[:block_count]
        if self._resampler is not None:
            samples = self._resampler.resample_chunk(np.nan_to_num(samples, posinf=0, neginf=0))
        self.samples = np.concatenate([self.samples, samples])
        if self.discard_until > self.start_time:
            self.pop_samples(round((self.discard_until - self.start_time) * SAMPLE_RATE))
        if len(self.samples):
            self.discard_until = -np.inf

    def pop_samples(self, sample_count: int) -> Float32Array:
        samples, self.samples = self.samples[:sample_count], self.samples[sample_count:]
        self.start_time += len(samples) / SAMPLE_RATE
        return samples

    def mark_discontinuity(self) -> None:
        """Start a new run with the next block that arrives, whatever its delay."""
        if not self.blocks:
            self._end_time = -np.inf

    def _is_discontinuous(self, block: Block, delay_seconds: float) -> bool:
        is_sustained = self._delayed_seconds > DELAY_WINDOW_SECONDS
        max_delay_seconds = MAX_SUSTAINED_DELAY_SECONDS if is_sustained else MAX_JITTER_SECONDS
        return block.sample_rate != self._sample_rate or delay_seconds > max_delay_seconds

    def _start_run(self, start_time: float, sample_rate: int) -> None:
        self.start_time = self._end_time = start_time
        self._sample_rate, self._resampler = sample_rate, None
        if sample_rate != SAMPLE_RATE:
            import soxr

            self._resampler = soxr.ResampleStream(sample_rate, SAMPLE_RATE, 1)


class StreamAligner:
    def __init__(self, channel_count: int) -> None:
        self.buffers = [JitterBuffer() for _ in range(channel_count)]
        self._next_time: float | None = None  # of the next output sample
        self._overreported_seconds = 0.0  # reported as dropped but received; deducted from the next gap

    def read_chunk(self, now: float, active_flags: list[bool]) -> AudioChunk:
        """Return the next aligned chunk. An input whose entry in `active_flags` is false is zero-filled."""
        inputs = list(zip(self.buffers, active_flags, strict=True))
        for buffer, is_active in inputs:
            buffer.consume_blocks(is_active)
            if not is_active:
                buffer.mark_discontinuity()
        filled_buffers = [buffer for buffer in self.buffers if len(buffer.samples)]
        start_time = min((buffer.start_time for buffer in filled_buffers), default=now)
        paddings = {buffer: _get_padding(buffer.start_time - start_time) for buffer in filled_buffers}
        sample_count = min((paddings[buffer] + len(buffer.samples) for buffer in filled_buffers), default=0)
        if any(is_active and buffer not in paddings for buffer, is_active in inputs):
            sample_count -= round(MAX_INPUT_WAIT_SECONDS * SAMPLE_RATE)
            if sample_count <= 0:
                return AudioChunk(np.zeros((0, len(self.buffers)), np.float32))
        sample_count = min(sample_count, round(MAX_READ_SECONDS * SAMPLE_RATE))
        end_time = start_time + sample_count / SAMPLE_RATE
        samples = np.zeros((sample_count, len(self.buffers)), np.float32)
        for channel, buffer in enumerate(self.buffers):
            if buffer not in paddings:
                buffer.discard_until = end_time
            elif paddings[buffer] < sample_count:
                samples[paddings[buffer] :, channel] = buffer.pop_samples(sample_count - paddings[buffer])
        gap_seconds = 0.0 if self._next_time is None else start_time - self._next_time
        self._next_time = end_time
        if abs(gap_seconds) <= ALIGNMENT_TOLERANCE_SECONDS and sample_count:
            return AudioChunk(samples)
        gap_seconds -= self._overreported_seconds
        self._overreported_seconds = max(0.0, -gap_seconds)
        return AudioChunk(samples, max(0.0, gap_seconds))


def _get_padding(offset_seconds: float) -> int:
    return round(offset_seconds * SAMPLE_RATE) if offset_seconds > ALIGNMENT_TOLERANCE_SECONDS else 0
