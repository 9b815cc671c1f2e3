"""Detecting a file that ends before its header says it should. FFmpeg reports no error for it."""

import av
from av.container import InputContainer

from moodprint.audio.byte_source import ByteSource, FileView

DURATION_TOLERANCE_SECONDS = 0.3  # for codec padding
MAX_OGG_PAGE_BYTES = 65_307
OGG_HEADER_BYTES = 27
OGG_END_OF_STREAM_FLAG = 4
# Recorders that cannot know the length write a RIFF size near 2**31, or just below 2**32.
PLACEHOLDER_SIZES = (range(2**31 - 2**16, 2**31 + 2**16), range(2**32 - 2**16, 2**32))
# For other formats, FFmpeg estimates the duration from the bit rate.
EXACT_DURATION_FORMATS = {"aiff", "caf", "flac", "matroska", "mov"}


def get_format_name(container: InputContainer) -> str:
    return container.format.name.split(",")[0]


def is_truncated(source: ByteSource, container: InputContainer, end_seconds: float) -> bool:
    """`end_seconds` is the latest end of a packet in any stream, since a video can outlast its audio."""
    format_name = get_format_name(container)
    # An MP3 has a start time only if it has the Xing header, which also states its duration.
    has_exact_duration = format_name in EXACT_DURATION_FORMATS or (
        format_name == "mp3" and container.start_time
    )
    if container.duration and has_exact_duration:
        return end_seconds < container.duration / av.time_base - DURATION_TOLERANCE_SECONDS
    if not isinstance(source, FileView):
        return False
    if format_name == "ogg":
        tail = source.read_at(max(0, source.size - MAX_OGG_PAGE_BYTES), MAX_OGG_PAGE_BYTES)
        return not _has_final_ogg_page(tail)
    header = source.read_at(0, 8)
    riff_size = int.from_bytes(header[4:], "little") if header.startswith(b"RIFF") else 0
    return riff_size > source.size and not any(riff_size in sizes for sizes in PLACEHOLDER_SIZES)


def _has_final_ogg_page(tail: bytes) -> bool:
    """Whether the last page in `tail` is complete and has the end-of-stream flag."""
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < OGG_HEADER_BYTES:
        return False
    body_offset = OGG_HEADER_BYTES + page[OGG_HEADER_BYTES - 1]
    page_size = body_offset + sum(page[OGG_HEADER_BYTES:body_offset])
    return bool(page[5] & OGG_END_OF_STREAM_FLAG) and len(page) >= page_size
