import struct

from hypothesis import given, settings
from hypothesis import strategies as st

from moodprint.capture.capture_process import SAMPLE_RATES
from moodprint.capture.ring_buffer import BLOCK_SECONDS, Block, RingBuffer, get_buffer_size

SLOT_COUNT = 10


def make_block(index):
    return Block(float(index), 16_000, struct.pack("f", index) * (index % 7))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 25), st.integers(0, 12)), max_size=30))
def test_blocks_are_read_intact_and_in_order_and_lost_only_on_overrun(steps):
    memory = bytearray(get_buffer_size(SLOT_COUNT))
    writer, reader = RingBuffer(memory), RingBuffer(memory)
    write_count = expected_index = 0
    for new_block_count, max_count in steps:
        for index in range(write_count, write_count + new_block_count):
            writer.write_block(make_block(index))
        write_count += new_block_count
        is_overrun = write_count - expected_index >= SLOT_COUNT
        blocks = reader.read_blocks(max_count)
        first_index = write_count - reader.unread_count - len(blocks)
        assert first_index > expected_index if is_overrun else first_index == expected_index
        assert blocks == list(map(make_block, range(first_index, min(write_count, first_index + max_count))))
        assert reader.unread_count < SLOT_COUNT
        expected_index = first_index + len(blocks)


def test_blocks_overwritten_during_the_copy_are_discarded():
    memory = bytearray(get_buffer_size(SLOT_COUNT))
    writer = RingBuffer(memory)

    class PreemptedReader(RingBuffer):
        def _read_block(self, index):
            while writer.write_count < 15:
                writer.write_block(make_block(writer.write_count))
            return super()._read_block(index)

    reader = PreemptedReader(memory)
    writer.write_block(make_block(0))
    assert reader.read_blocks(SLOT_COUNT) == [make_block(13), make_block(14)]


def test_largest_block_fits_its_slot():
    ring_buffer, sample_rate = RingBuffer(bytearray(get_buffer_size(3))), max(SAMPLE_RATES.values())
    size = round(sample_rate * BLOCK_SECONDS) * 4
    blocks = [Block(1.0, sample_rate, bytes([value]) * size) for value in (1, 2)]
    for block in blocks:
        ring_buffer.write_block(block)
    assert ring_buffer.read_blocks(2) == blocks
