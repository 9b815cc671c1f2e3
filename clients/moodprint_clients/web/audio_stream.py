"""Serves a recording as a seekable WAV stream that is decoded on demand. No audio is stored.

Browsers cannot play every format that moodprint reads, and seek inexactly in variable-bitrate MP3. This
stream comes from the decoder that the analysis used, so its timeline matches the word times.
"""

import re
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from starlette.responses import Response, StreamingResponse

from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.file_reader import AudioFile

SAMPLE_BYTES = 2
HEADER_BYTES = 44
MAX_DATA_BYTES = 2**32 - 2 * HEADER_BYTES  # RIFF sizes have 32 bits, which is 37 hours


def build_audio_response(path: Path, duration: float, range_header: str | None) -> Response:
    """Return `duration` seconds of `path` as 16-bit mono WAV, or the bytes in `range_header`."""
    data_bytes = min(round(duration * SAMPLE_RATE) * SAMPLE_BYTES, MAX_DATA_BYTES)
    total_bytes = HEADER_BYTES + data_bytes
    match = re.fullmatch(r"bytes=(\d{1,18})-(\d{0,18})", range_header or "")
    start = int(match[1]) if match else 0
    end = min(int(match[2]) + 1, total_bytes) if match and match[2] else total_bytes
    if start >= end:
        return Response(status_code=416, headers={"Content-Range": f"bytes */{total_bytes}"})
    headers = {"Accept-Ranges": "bytes", "Content-Length": str(end - start)}
    if match:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{total_bytes}"
    return StreamingResponse(
        _iter_range(path, data_bytes, start, end), 206 if match else 200, headers, "audio/wav"
    )


def _iter_range(path: Path, data_bytes: int, start: int, end: int) -> Iterator[bytes]:
    """Yield bytes `start` to `end` of the WAV file. A recording that is too short is padded with silence."""
    header = struct.pack(
        "<4sI4s4sIHHIIHH4sI",
        *(b"RIFF", HEADER_BYTES - 8 + data_bytes, b"WAVE"),
        *(b"fmt ", 16, 1, 1, SAMPLE_RATE, SAMPLE_RATE * SAMPLE_BYTES, SAMPLE_BYTES, 8 * SAMPLE_BYTES),
        *(b"data", data_bytes),
    )[start:end]
    yield header
    remaining_bytes = end - start - len(header)
    sample_index, skipped_bytes = divmod(max(0, start - HEADER_BYTES), SAMPLE_BYTES)
    with AudioFile(path, start_seconds=sample_index / SAMPLE_RATE) as audio:
        blocks, silence = audio.iter_blocks(), np.zeros(SAMPLE_RATE, np.float32)
        while remaining_bytes:
            pcm = (next(blocks, silence).clip(-1, 1) * 32767).astype("<i2").tobytes()
            yield (chunk := pcm[skipped_bytes : skipped_bytes + remaining_bytes])
            remaining_bytes, skipped_bytes = remaining_bytes - len(chunk), 0
