"""Measuring the audio that is missing before a frame, so that later times stay correct."""

import av

from moodprint.audio.byte_source import ID3_HEADER_BYTES, ByteSource, FileView, get_id3_size

MIN_GAP_SECONDS = 0.05  # a smaller lag is timestamp jitter, until it accumulates
MAX_GAP_SECONDS = 3600.0  # a larger jump is a clock reset
MAX_LEAD_SECONDS = 1.0  # so is a jump backwards by more than this
ID3V1_BYTES = 128
PACKET_PREFIX_BYTES = 32
# Elementary streams have no timestamps: FFmpeg counts the frames that it finds.
ELEMENTARY_FORMATS = {"aac", "ac3", "amr", "dts", "eac3", "loas", "mp3"}


class TimestampGapDetector:
    """Compares container timestamps with the samples decoded so far, so that short gaps add up."""

    def __init__(self, start_seconds: float) -> None:
        self._expected_seconds = start_seconds

    def measure_gap(self, packet: av.Packet, frame: av.AudioFrame) -> float:
        """Return the seconds of silence to insert before `frame`."""
        lag = 0.0 if frame.time is None else frame.time - self._expected_seconds
        if not -MAX_LEAD_SECONDS < lag < MIN_GAP_SECONDS:
            self._expected_seconds += lag
        self._expected_seconds += frame.samples / frame.sample_rate
        return lag if MIN_GAP_SECONDS <= lag < MAX_GAP_SECONDS else 0.0


class BitRateGapDetector:
    """Converts the undecodable bytes of an elementary stream to seconds, at its mean bit rate so far."""

    def __init__(self, source: ByteSource) -> None:
        self._view = source if isinstance(source, FileView) else None
        self._previous_packet: av.Packet | None = None
        self._end_offset = self._decoded_bytes = 0
        self._decoded_seconds = self._lag_seconds = 0.0

    def measure_gap(self, packet: av.Packet, frame: av.AudioFrame) -> float:
        """Return the seconds of silence to insert before `frame`, which was decoded from `packet`."""
        if packet is not self._previous_packet and packet.size:
            offset = self._locate_packet(packet)
            if offset > self._end_offset and self._decoded_bytes:
                lost_bytes = max(0, offset - self._skip_tags(self._end_offset))
                self._lag_seconds += lost_bytes * self._decoded_seconds / self._decoded_bytes
            self._previous_packet, self._end_offset = packet, offset + packet.size
            self._decoded_bytes += packet.size
        self._decoded_seconds += frame.samples / frame.sample_rate
        if self._lag_seconds < MIN_GAP_SECONDS:
            return 0.0
        gap_seconds, self._lag_seconds = self._lag_seconds, 0.0
        return min(gap_seconds, MAX_GAP_SECONDS)

    def _locate_packet(self, packet: av.Packet) -> int:
        """Return the byte offset of `packet`. `packet.pos` omits the bytes that the ADTS demuxer skips."""
        offset = max(packet.pos or 0, self._end_offset)
        prefix = bytes(packet)[:PACKET_PREFIX_BYTES]
        if self._view and self._view.read_at(offset, len(prefix)) != prefix:
            return self._view.find_bytes(prefix, offset) or offset
        return offset

    def _skip_tags(self, offset: int) -> int:
        """Return the offset after the ID3 tags at `offset`. Concatenated files have them between frames."""
        while self._view:
            header = self._view.read_at(offset, ID3_HEADER_BYTES)
            if not (tag_size := ID3V1_BYTES if header.startswith(b"TAG") else get_id3_size(header)):
                break
            offset += tag_size
        return offset
