"""Amplifying a low-level recording above the floor of the log-mel front end."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from moodprint.audio.constants import SAMPLE_RATE, Float32Array

LOW_PEAK_THRESHOLD = 0.01  # -40 dBFS
TARGET_PEAK = 0.1  # -20 dBFS
MAX_GAIN = 1e4
LOOKAHEAD_SAMPLES = 60 * SAMPLE_RATE


def normalize_gain(blocks: Iterator[Float32Array]) -> Iterator[Float32Array]:
    """Apply one gain to all `blocks` if the first minute of signal peaks below `LOW_PEAK_THRESHOLD`.

    The gain is constant, since a step would look like an onset to the VAD. Later samples may exceed full
    scale, which is harmless in floating point: the models use relative level.
    """
    buffered_blocks: list[Float32Array] = []
    peak, sample_count = 0.0, 0
    for block in blocks:
        peak = max(peak, float(np.abs(block).max()))
        if not peak:
            yield block
            continue
        buffered_blocks.append(block)
        sample_count += len(block)
        if peak >= LOW_PEAK_THRESHOLD or sample_count >= LOOKAHEAD_SAMPLES:
            break
    gain = np.float32(min(TARGET_PEAK / peak, MAX_GAIN) if 0 < peak < LOW_PEAK_THRESHOLD else 1)
    yield from (block * gain for block in chain(buffered_blocks, blocks))
