"""Reading audio and video files of any length as blocks of 16 kHz samples."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple, Self

import av
import numpy as np
import soxr

from moodprint.audio.byte_source import STDIN, open_byte_source
from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint.audio.downmix import Downmix
from moodprint.audio.track_decoder import TrackDecoder
from moodprint.errors import MoodprintError

MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 4_000, 768_000
MAX_CHANNEL_COUNT = 64
MAX_SAMPLE_MAGNITUDE = 1e6  # samples with a larger magnitude are treated as corrupt and set to 0


class FrameRun(NamedTuple):
    """What consecutive frames must share to go through one resampler."""

    sample_rate: int
    channel_count: int
    layout_name: str
    format_name: str
    total_gap_seconds: float  # of all gaps before the run


class AudioFile:
    """One audio track of a file, or of standard input if `path` is "-". Use it as a context manager.

    `track` counts from 1; None selects the default track. Channels are mixed to mono unless `split`. The
    first block begins at `start_seconds`. Raises `MoodprintError`, with the file name and the cause, if no
    audio can be decoded.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        split: bool = False,
        track: int | None = None,
        start_seconds: float = 0.0,
    ) -> None:
        self.name = "standard input" if path == STDIN else os.fspath(path)
        self.position = start_seconds
        """The time up to which the file has been decoded, in seconds."""
        self._is_split = split
        with ExitStack() as stack:
            try:
                source, signature = stack.enter_context(open_byte_source(path))
                if not signature:
                    raise MoodprintError("the file is empty")
                self._decoder = stack.enter_context(closing(TrackDecoder(source, signature, track)))
                frames = self._decoder.iter_frames(start_seconds)
                if (first_frame := next(frames, None)) is None:
                    raise MoodprintError("the file has no audio that can be decoded")
            except OSError as error:
                raise self._build_error((error.strerror or str(error)).lower()) from None
            except MoodprintError as error:
                raise self._build_error(str(error)) from None
            self._resources = stack.pop_all()
        self._frames = chain([first_frame], frames)
        self._start_index = round(start_seconds * SAMPLE_RATE)
        self._pre_roll_count = max(0, self._start_index - round(first_frame[1] * SAMPLE_RATE))
        self.channels = first_frame[0].layout.nb_channels if split else 1
        self.duration = self._decoder.duration
        """Seconds, if the container states or estimates them."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def decode_warning(self) -> str | None:
        """After the last block: why some of the file's audio was not read, if so."""
        return "; ".join(self._decoder.warnings) or None

    def iter_blocks(self, seconds: float = 1.0) -> Iterator[Float32Array]:
        """Yield blocks of shape [n], or [n, channels] if split. Only the last is shorter than `seconds`."""
        block_size = max(1, round(seconds * SAMPLE_RATE))
        chunks: list[Float32Array] = []
        sample_count = 0
        for decoded_chunk in self._iter_chunks():
            chunk = decoded_chunk[self._pre_roll_count :]
            self._pre_roll_count -= len(decoded_chunk) - len(chunk)
            if not len(chunk):
                continue
            self.position += len(chunk) / SAMPLE_RATE
            chunks.append(chunk if self._is_split else chunk[:, 0])
            sample_count += len(chunk)
            if sample_count >= block_size:
                boundaries = range(block_size, sample_count + 1, block_size)
                *blocks, remainder = np.split(np.concatenate(chunks), boundaries)
                yield from blocks
                chunks, sample_count = [remainder], len(remainder)
        if sample_count:
            yield np.concatenate(chunks)

    def _build_error(self, cause: str) -> MoodprintError:
        return MoodprintError(f"{self.name}: {cause}")

    def _iter_frame_runs(self) -> Iterator[tuple[FrameRun, av.AudioFrame]]:
        total_gap_seconds = 0.0
        for frame, gap_seconds in self._frames:
            sample_rate, layout = frame.sample_rate, frame.layout
            if (
                not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE
                or layout.nb_channels > MAX_CHANNEL_COUNT
            ):
                raise self._build_error(
                    f"{layout.nb_channels} channels at {sample_rate} Hz exceed the limits: "
                    f"{MAX_CHANNEL_COUNT} channels, {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz"
                )
            total_gap_seconds += gap_seconds
            yield (
                FrameRun(sample_rate, layout.nb_channels, layout.name, frame.format.name, total_gap_seconds),
                frame,
            )

    def _iter_chunks(self) -> Iterator[Float32Array]:
        """Yield [n, self.channels] at 16 kHz, about a second at a time."""
        inserted_count = self._start_index - self._pre_roll_count
        for run, items in groupby(self._iter_frame_runs(), itemgetter(0)):
            while (
                count := min(SAMPLE_RATE, round(run.total_gap_seconds * SAMPLE_RATE) - inserted_count)
            ) > 0:
                inserted_count += count
                yield np.zeros((count, self.channels), np.float32)
            float_converter = av.AudioResampler("flt", frame_size=run.sample_rate)
            resampler = soxr.ResampleStream(run.sample_rate, SAMPLE_RATE, self.channels)
            downmix = Downmix(run.channel_count)
            for frame in chain(map(itemgetter(1), items), [None]):
                for float_frame in float_converter.resample(frame):
                    samples = np.asarray(float_frame.to_ndarray(), np.float32).reshape(-1, run.channel_count)
                    if not np.abs(samples).max() < MAX_SAMPLE_MAGNITUDE:  # also true for NaN
                        samples = np.where(np.abs(samples) < MAX_SAMPLE_MAGNITUDE, samples, np.float32(0))
                    if run.channel_count != self.channels:
                        samples = downmix(samples)[:, None].repeat(self.channels, axis=1)
                    yield resampler.resample_chunk(samples)
            yield resampler.resample_chunk(np.zeros((0, self.channels), np.float32), last=True)


def read_audio(
    path: str | os.PathLike[str], *, split: bool = False, track: int | None = None
) -> Float32Array:
    """Return a whole file at 16 kHz: [n], or [n, channels] if `split`."""
    with AudioFile(path, split=split, track=track) as audio:
        empty = np.zeros((0, audio.channels) if split else 0, np.float32)
        return np.concatenate([empty, *audio.iter_blocks(60)])
