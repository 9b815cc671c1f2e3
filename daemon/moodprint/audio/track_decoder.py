"""Demuxing and decoding one audio track, across corrupt data and concatenated streams."""

from collections.abc import Iterator
from contextlib import suppress

import av
from av.container import InputContainer

from moodprint.audio.byte_source import ByteSource, FileView, PipeReader, is_mp4
from moodprint.audio.gap_detection import ELEMENTARY_FORMATS, BitRateGapDetector, TimestampGapDetector
from moodprint.audio.truncation import get_format_name, is_truncated
from moodprint.errors import MoodprintError

# Only self-contained formats. Playlists and scripts (hls, dash, concat, sdp) name other files and URLs, which
# FFmpeg would open.
ALLOWED_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,eac3,flac,flv,loas,matroska,mov,mp3,mpeg,mpegts,mxf,"
    "nistsphere,ogg,tta,voc,w64,wav,wv"
)
CONTIGUOUS_FORMATS = ELEMENTARY_FORMATS | {"flac", "ogg"}  # in other formats, a gap may be a muted input
MIN_CORRUPT_SECONDS = 0.1
MIN_CORRUPT_BYTES = 2048  # between consecutive packets; less is container overhead
OGG_FIRST_PAGE_SIGNATURE = b"OggS\0\2"
TS_PACKET_BYTES = 188
MIN_TS_JUMP_SECONDS = 2.0
MAX_TRAILING_FRACTION, MAX_TRAILING_BYTES = 0.05, 8192  # of an MPEG-TS stream, after its last audio packet
SEEK_PRE_ROLL_SECONDS = 1.0  # a decoder needs earlier packets to converge

TRUNCATED_WARNING = "the file is cut short; only the audio up to the cut was read"
CORRUPT_WARNING = "the file is damaged; the parts that cannot be decoded were replaced by silence"
STREAM_CHANGE_WARNING = (
    "the audio stream ends or changes midway, which cannot be followed in a pipe; pass the path"
)


class TrackDecoder:
    """Decodes audio track `track_number` (from 1; None for the default track) of `source`. Call `close`.

    Raises `MoodprintError` with a cause that does not name the file.
    """

    def __init__(self, source: ByteSource, signature: bytes, track_number: int | None) -> None:
        self.warnings: list[str] = []
        """Complete once `iter_frames` is exhausted."""
        self._source, self._track_number = source, track_number
        # The data size in a piped WAV header cannot be checked against the file.
        options = {"ignore_length": "1"} if signature[8:] == b"WAVE" and not source.seekable() else {}
        try:
            self._container = _open_container(source, **options)
        except av.FFmpegError, OSError, ValueError:
            if is_mp4(signature):
                raise MoodprintError("the file is cut short or damaged: its MP4 index is missing") from None
            raise MoodprintError("not an audio or video file, or too damaged to open") from None
        self._format_name = get_format_name(self._container)
        self.duration = self._container.duration / av.time_base if self._container.duration else None
        self._end_seconds = 0.0  # of the latest packet in any stream
        self._track_offset = 0  # of the track's latest packet, in bytes
        self._parallel_track_ids: set[int] = set()  # the other audio tracks that are interleaved with it
        self._has_demux_error = self._has_skipped_data = self._is_corrupt = False

    def close(self) -> None:
        self._container.close()

    def iter_frames(self, start_seconds: float = 0.0) -> Iterator[tuple[av.AudioFrame, float]]:
        """Yield each frame, from `start_seconds` or earlier, with the preceding gap in seconds."""
        track: av.AudioStream | None = self._select_track()
        assert track
        selected_number = self._container.streams.audio.index(track) + 1
        track_count = len(self._container.streams.audio)
        origin_seconds = (self._container.start_time or 0) / av.time_base
        has_seeked = self._seek_track(track, origin_seconds, start_seconds - SEEK_PRE_ROLL_SECONDS)
        gap_detector = (
            BitRateGapDetector(self._source)
            if self._format_name in ELEMENTARY_FORMATS and not has_seeked
            else TimestampGapDetector(origin_seconds)
        )
        is_first_frame = True
        while track:
            for packet, frame in self._decode_track(track):
                gap_seconds = gap_detector.measure_gap(packet, frame)
                if is_first_frame and has_seeked:
                    gap_seconds = max(0.0, (frame.time or 0.0) - origin_seconds)
                elif gap_seconds >= MIN_CORRUPT_SECONDS and not is_first_frame:
                    self._is_corrupt |= self._has_skipped_data or self._format_name in CONTIGUOUS_FORMATS
                self._has_skipped_data = is_first_frame = False
                yield frame, gap_seconds
            track = self._open_continuation(track)
        if self._is_corrupt:
            self.warnings.append(CORRUPT_WARNING)
        has_timestamps = not (self._is_corrupt and self._format_name in ELEMENTARY_FORMATS)
        if self._has_demux_error or (
            has_timestamps and is_truncated(self._source, self._container, self._end_seconds)
        ):
            self.warnings.append(TRUNCATED_WARNING)
        if self._format_name == "mpegts":  # it also lists the ids that one track has in succession
            track_count = len(self._parallel_track_ids) + 1
        if track_count > 1 and self._track_number is None:
            self.warnings.append(
                f"the file has {track_count} audio tracks and only track {selected_number} was read; "
                "select one with --track"
            )

    def _select_track(self) -> av.AudioStream:
        if not (tracks := self._container.streams.audio):
            raise MoodprintError("the file has no audio track")
        if self._track_number is None:
            track = next(
                (track for track in tracks if track.disposition & track.disposition.default), tracks[0]
            )
        elif 1 <= self._track_number <= len(tracks):
            track = tracks[self._track_number - 1]
        else:
            raise MoodprintError(f"there is no audio track {self._track_number}; the file has {len(tracks)}")
        if track.cctx is None:
            raise MoodprintError("the audio codec is unknown or encrypted")
        return track

    def _seek_track(self, track: av.AudioStream, origin_seconds: float, seconds: float) -> bool:
        """Seek to at most `seconds`, and return whether that was possible."""
        is_seekable = (
            isinstance(self._source, FileView) and self._format_name != "mpegts"
        )  # its clock may reset
        if is_seekable and track.time_base and 0 < seconds < (self.duration or 0):
            with suppress(av.FFmpegError):
                self._container.seek(int((origin_seconds + seconds) / track.time_base), stream=track)
                return True
        return False

    def _decode_track(self, track: av.AudioStream) -> Iterator[tuple[av.Packet, av.AudioFrame]]:
        other_track_ids: set[int] = set()
        has_failed_packet = False  # harmless at the end: trailing tags fail to decode
        previous_seconds = None
        for packet in self._demux_packets():
            if packet.stream is not track:
                if packet.size and packet.stream and packet.stream.type == "audio":
                    other_track_ids.add(packet.stream.id)
                continue
            if self._format_name == "mpegts" and packet.pts is not None and packet.pos is not None:
                seconds = float(packet.pts * packet.time_base)
                has_jumped = (
                    previous_seconds is not None and abs(seconds - previous_seconds) > MIN_TS_JUMP_SECONDS
                )
                if has_jumped and self._find_successor(self._slice_remainder(packet.pos), track) is not None:
                    return  # the audio had another stream id in between
                previous_seconds = seconds
            if packet.pos is not None:
                self._track_offset = packet.pos
                self._parallel_track_ids |= other_track_ids
            try:
                frames = track.decode(packet)
            except av.FFmpegError:
                has_failed_packet = self._format_name not in ELEMENTARY_FORMATS
                continue
            for frame in frames:
                self._is_corrupt |= has_failed_packet
                yield packet, frame
        if self._format_name == "mpegts" and isinstance(self._source, PipeReader):
            unread_bytes = self._source.byte_count - self._track_offset  # PyAV hides streams that start late
            if unread_bytes > MAX_TRAILING_FRACTION * self._source.byte_count + MAX_TRAILING_BYTES:
                self.warnings.append(STREAM_CHANGE_WARNING)

    def _demux_packets(self) -> Iterator[av.Packet]:
        """Yield the packets of all streams, and resume after an error for as long as the demuxer advances."""
        end_offset = 0
        error_offset = None
        while True:
            try:
                for packet in self._container.demux():
                    if packet.pts is not None:
                        packet_end = (packet.pts + (packet.duration or 0)) * packet.time_base
                        self._end_seconds = max(self._end_seconds, float(packet_end))
                    if packet.pos is not None:
                        self._has_skipped_data |= packet.pos - end_offset > MIN_CORRUPT_BYTES
                        self._has_demux_error, end_offset = False, packet.pos + packet.size
                    yield packet
                return
            except av.error.PatchWelcomeError:  # a chained Ogg stream with another codec or channel count
                if not isinstance(self._source, FileView):
                    self.warnings.append(STREAM_CHANGE_WARNING)
                self._has_demux_error = isinstance(self._source, FileView)
                return
            except av.FFmpegError, OSError:
                self._has_demux_error = self._has_skipped_data = True
                offset = (
                    self._source.tell() if isinstance(self._source, FileView) else self._source.byte_count
                )
                if offset == error_offset:
                    return
                error_offset = offset

    def _open_continuation(self, track: av.AudioStream) -> av.AudioStream | None:
        """Switch to the stream that follows `track` in a concatenated Ogg or MPEG-TS file, if any."""
        remainder = self._slice_remainder()
        if not remainder or (stream_index := self._find_successor(remainder, track)) is None:
            return None
        self._container.close()
        remainder.seek(0)
        self._source, self._container, self._track_offset = remainder, _open_container(remainder), 0
        return self._container.streams.audio[stream_index]

    def _slice_remainder(self, end_offset: int | None = None) -> FileView | None:
        """Return the bytes after the track's latest packet, if they could begin another stream."""
        if not isinstance(self._source, FileView) or self._format_name not in ("ogg", "mpegts"):
            return None
        if self._format_name == "mpegts":
            return self._source.slice_bytes(self._track_offset + TS_PACKET_BYTES, end_offset)
        offset = self._source.find_bytes(OGG_FIRST_PAGE_SIGNATURE, self._track_offset + 1)
        return None if offset is None else self._source.slice_bytes(offset, end_offset)

    def _find_successor(self, view: FileView | None, track: av.AudioStream) -> int | None:
        """Return the index of the audio stream in `view` that replaces `track`."""
        excluded_ids = {track.id, *self._parallel_track_ids} if self._format_name == "mpegts" else set()
        if view:
            with suppress(av.FFmpegError, OSError, ValueError), _open_container(view) as container:
                for index, stream in enumerate(container.streams.audio):
                    if stream.id not in excluded_ids and stream.cctx and stream.cctx.sample_rate:
                        return index
        return None


def _open_container(source: ByteSource, **options: str) -> InputContainer:
    options |= {"format_whitelist": ALLOWED_FORMATS, "protocol_whitelist": "none"}
    return av.open(source, "r", container_options=options)
