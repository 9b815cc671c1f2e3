"""A lock-free ring buffer of timestamped audio blocks, shared by one writer and one reader."""

import mmap
import struct
from typing import NamedTuple

BLOCK_SECONDS = 0.04  # one VAD frame: smaller blocks would add wake-ups and close no segment sooner
SLOT_COUNT = 250  # 10 s, the maximum lag of the analysis
SLOT_BYTES = 8192  # holds the header and one mono float32 block at 48 kHz

_COUNTER = struct.Struct("Q")
_HEADER = struct.Struct("dII")


class Block(NamedTuple):
    arrival_time: float  # by `clock.get_boot_time`
    sample_rate: int
    data: bytes  # mono float32

    @property
    def duration_seconds(self) -> float:
        return len(self.data) / (4 * self.sample_rate)


def get_buffer_size(slot_count: int = SLOT_COUNT) -> int:
    return _COUNTER.size + slot_count * SLOT_BYTES


class RingBuffer:
    def __init__(self, memory: mmap.mmap | bytearray) -> None:
        self._memory = memory
        self._slot_count = (len(memory) - _COUNTER.size) // SLOT_BYTES
        self._read_count = self.write_count

    @property
    def write_count(self) -> int:
        return _COUNTER.unpack_from(self._memory)[0]

    @property
    def unread_count(self) -> int:
        return self.write_count - self._read_count

    def write_block(self, block: Block) -> None:
        index = self.write_count
        record = _HEADER.pack(block.arrival_time, block.sample_rate, len(block.data)) + block.data
        offset = self._get_offset(index)
        self._memory[offset : offset + len(record)] = record
        # Written last, so that the reader sees only complete blocks. `pack_into` would zero it first.
        self._memory[: _COUNTER.size] = _COUNTER.pack(index + 1)

    def read_blocks(self, max_count: int) -> list[Block]:
        """Return the oldest unread blocks. After an overrun, skip to the newest fifth of the buffer."""
        while True:
            if self.unread_count >= self._slot_count:
                self._read_count = self.write_count - max(1, self._slot_count // 5)
            end_index = self._read_count + min(max_count, self.unread_count)
            blocks = [self._read_block(index) for index in range(self._read_count, end_index)]
            if self.unread_count < self._slot_count:  # otherwise the writer overwrote them during the copy
                self._read_count = end_index
                return blocks

    def _read_block(self, index: int) -> Block:
        offset = self._get_offset(index)
        arrival_time, sample_rate, size = _HEADER.unpack_from(self._memory, offset)
        data_offset = offset + _HEADER.size
        return Block(arrival_time, sample_rate, bytes(self._memory[data_offset : data_offset + size]))

    def _get_offset(self, index: int) -> int:
        return _COUNTER.size + index % self._slot_count * SLOT_BYTES
