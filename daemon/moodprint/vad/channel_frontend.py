"""DC removal, voice activity detection and endpointing for one channel."""

from collections.abc import Iterator

from moodprint.audio.constants import VAD_FRAME_SAMPLES, Float32Array
from moodprint.audio.segment import Segment
from moodprint.vad.detector import VoiceActivityDetector
from moodprint.vad.segmenter import Segmenter
from moodprint_models.onnx_session import Session

DC_SMOOTHING_FACTOR = 0.05  # per frame


class ChannelFrontend:
    def __init__(self, vad_session: Session, start: float = 0.0, offline: bool = False) -> None:
        self._detector = VoiceActivityDetector(vad_session)
        self.segmenter = Segmenter(start, offline)
        self._dc_offset: float | None = None

    def process_frames(self, audio: Float32Array) -> Iterator[Segment | None]:
        """Yield, for each VAD frame of `audio`, the segment that it closes or None."""
        frames = audio.reshape(-1, VAD_FRAME_SAMPLES).copy()
        for frame, mean in zip(frames, frames.mean(1).tolist(), strict=True):
            previous = mean if self._dc_offset is None else self._dc_offset
            self._dc_offset = previous + DC_SMOOTHING_FACTOR * (mean - previous)
            frame -= self._dc_offset
        return map(self.segmenter.add_frame, frames, self._detector(frames.ravel()), strict=True)
