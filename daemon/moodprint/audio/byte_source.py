"""The bytes that FFmpeg reads: an open file, without its ID3 tags and with a corrected length field.

FFmpeg never gets a path, since it would interpret "http:..." or "concat:..." as a URL.
"""

import io
import mmap
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, Literal, NamedTuple

STDIN = "-"
SIGNATURE_BYTES = 12
ID3_HEADER_BYTES = 10
ID3_FOOTER_FLAG = 0x10
CHUNK_HEADER_BYTES = 8
MAX_CHUNK_COUNT = 1024  # before the audio data
MAX_UINT32 = 2**32 - 1
RF64_DATA_SIZE_OFFSET = 28

type ByteOrder = Literal["little", "big"]


class BytePatch(NamedTuple):
    offset: int
    content: bytes


class FileView(io.RawIOBase):
    """A seekable, read-only view of a file from byte `start` to `end`, with an optional `patch` applied."""

    def __init__(self, descriptor: int, start: int, end: int | None = None) -> None:
        self._descriptor, self._start, self._position = descriptor, start, 0
        self.size = max(0, (os.fstat(descriptor).st_size if end is None else end) - start)
        self.patch: BytePatch | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        content = self.read_at(self._position, self.size if size < 0 else size)
        self._position += len(content)
        return content

    def read_at(self, offset: int, size: int) -> bytes:
        if not 0 <= offset < self.size:
            return b""
        content = os.pread(self._descriptor, min(size, self.size - offset), self._start + offset)
        if self.patch and offset < self.patch.offset + len(self.patch.content):
            index = self.patch.offset - offset
            replacement = self.patch.content[max(0, -index) :]
            index = max(0, index)
            return (content[:index] + replacement + content[index + len(replacement) :])[: len(content)]
        return content

    def find_bytes(self, pattern: bytes, offset: int) -> int | None:
        """Return the first offset of `pattern` at or after `offset`."""
        with mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ) as content:
            index = content.find(pattern, self._start + offset)
        return None if index < 0 else index - self._start

    def slice_bytes(self, start: int, end: int | None = None) -> FileView:
        return FileView(self._descriptor, self._start + start, None if end is None else self._start + end)


class PipeReader(io.RawIOBase):
    """A stream that cannot seek, and the number of bytes read from it."""

    def __init__(self, reader: BinaryIO) -> None:
        self._reader = reader
        self.byte_count = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        content = self._reader.read(size)
        self.byte_count += len(content)
        return content


type ByteSource = FileView | PipeReader


@contextmanager
def open_byte_source(path: str | os.PathLike[str]) -> Iterator[tuple[ByteSource, bytes]]:
    """Yield the content of `path` ("-" is standard input) and its first `SIGNATURE_BYTES`.

    The source has no name, so FFmpeg detects the format from the content alone. Raises `OSError`.
    """
    with ExitStack() as stack:
        raw_file = io.FileIO(sys.stdin.fileno(), closefd=False) if path == STDIN else io.FileIO(path)
        reader = stack.enter_context(io.BufferedReader(raw_file))
        if reader.isatty():
            raise OSError("it is a terminal; pipe a recording into it")
        while tag_size := get_id3_size(reader.peek(ID3_HEADER_BYTES)):
            reader.read(tag_size)  # FFmpeg's format detection gives up behind more than 1 MB of cover art
        signature = reader.peek(SIGNATURE_BYTES)[:SIGNATURE_BYTES]
        if reader.seekable():
            view = FileView(reader.fileno(), reader.tell())
            view.patch = _correct_data_size(view, signature)
            yield view, view.read_at(0, SIGNATURE_BYTES)
        elif is_mp4(signature):  # its index is usually at the end
            unnamed_copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(reader, unnamed_copy)
            unnamed_copy.flush()
            yield FileView(unnamed_copy.fileno(), 0), signature
        else:
            yield PipeReader(reader), signature


def is_mp4(signature: bytes) -> bool:
    return signature[4:8] == b"ftyp"


def get_id3_size(header: bytes) -> int:
    """Return the size in bytes of the ID3v2 tag that begins with `header`, or 0 if there is none."""
    if not re.match(rb"ID3[\2-\4].{2}[\0-\x7f]{4}", header, re.DOTALL):
        return 0
    body_size = sum(byte << 7 * power for power, byte in enumerate(reversed(header[6:10])))
    return body_size + ID3_HEADER_BYTES * (2 if header[5] & ID3_FOOTER_FLAG else 1)


def _correct_data_size(view: FileView, signature: bytes) -> BytePatch | None:
    """Return a patch if the samples of a WAV or AIFF file continue beyond the declared size.

    A recorder that crashes leaves the size from its last header update.
    """
    if signature[:4] not in (b"RIFF", b"RF64", b"FORM") or signature[8:] not in (b"WAVE", b"AIFF", b"AIFC"):
        return None
    byte_order: ByteOrder = "big" if signature.startswith(b"FORM") else "little"
    offset = SIGNATURE_BYTES
    for _ in range(MAX_CHUNK_COUNT):
        header = view.read_at(offset, CHUNK_HEADER_BYTES)
        size = int.from_bytes(header[4:], byte_order)
        offset += CHUNK_HEADER_BYTES
        if header[:4] in (b"data", b"SSND"):
            break
        offset += size + size % 2
    else:
        return None
    actual_size = view.size - offset
    if signature.startswith(b"RF64"):
        patch = BytePatch(RF64_DATA_SIZE_OFFSET, actual_size.to_bytes(8, byte_order))
        size = int.from_bytes(view.read_at(RF64_DATA_SIZE_OFFSET, 8), byte_order)
    else:
        patch = BytePatch(offset - 4, min(actual_size, MAX_UINT32).to_bytes(4, byte_order))
    is_consistent = any(_is_end_of_samples(view, offset + size + pad, byte_order) for pad in {0, size % 2})
    return None if is_consistent else patch


def _is_end_of_samples(view: FileView, offset: int, byte_order: ByteOrder) -> bool:
    """Whether `offset` is at the end of the file, a tag or another chunk."""
    header = view.read_at(offset, ID3_HEADER_BYTES)
    if len(header) < CHUNK_HEADER_BYTES or get_id3_size(header) or header.startswith((b"TAG", b"APETAGEX")):
        return True
    chunk_end = offset + CHUNK_HEADER_BYTES + int.from_bytes(header[4:8], byte_order)
    return bool(re.match(rb"[\w ]{4}", header)) and chunk_end <= view.size
