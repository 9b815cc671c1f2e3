"""Endpointing: from VAD posteriors to segments that begin and end in a pause."""

import numpy as np

from moodprint.audio.constants import BURST, OTHER, SPEECH, VAD_FRAME_SAMPLES, VAD_FRAME_SECONDS, Float32Array
from moodprint.audio.segment import (
    OFFSET_THRESHOLD,
    ONSET_THRESHOLD,
    POST_ROLL_FRAMES,
    PRE_ROLL_FRAMES,
    Segment,
    find_quietest_sample,
)

# All lengths are in VAD frames of 40 ms.
MAX_SEGMENT_FRAMES = 450
CUT_SEARCH_FRAMES = 150  # a segment that reaches MAX_SEGMENT_FRAMES is cut at the quietest of its last frames
# The silence that closes a segment is interpolated by the segment's length. A first word alone is hard to
# transcribe and to attribute, and a long segment should end at the first pause.
SEGMENT_LENGTH_FRAMES, MIN_SILENCE_FRAMES = (10, 35, 250, 400), (12, 7, 7, 4)
OFFLINE_MIN_SILENCE_FRAMES = (26, 26, 26, 7)  # latency does not matter offline, and context lowers the WER
BURST_MIN_SILENCE_FRAMES = 15  # sobs and laughs have internal pauses


class Segmenter:
    """Takes one frame at a time, so its segments do not depend on the size of the input blocks."""

    def __init__(self, start: float = 0.0, offline: bool = False) -> None:
        self._origin = start
        self._min_silence_frames = OFFLINE_MIN_SILENCE_FRAMES if offline else MIN_SILENCE_FRAMES
        self._first_frame_index = 0
        self._frames: list[Float32Array] = []
        self._probabilities: list[Float32Array] = []
        self.is_open = False
        self.silent_frame_count = 0  # since the last voiced frame
        self._burst_score = 0.0  # positive if the open segment is mostly a vocal burst

    @property
    def start(self) -> float:
        """The start of the open segment, or the earliest start of the next one."""
        return self._origin + self._first_frame_index * VAD_FRAME_SECONDS

    @property
    def seconds(self) -> float:
        return len(self._frames) * VAD_FRAME_SECONDS

    def add_frame(self, samples: Float32Array, probabilities: Float32Array) -> Segment | None:
        """Return the segment that this frame closes, if any."""
        self._frames.append(samples)
        self._probabilities.append(probabilities)
        is_voiced = 1 - probabilities[OTHER] > (OFFSET_THRESHOLD if self.is_open else ONSET_THRESHOLD)
        if is_voiced:
            self._burst_score = self.is_open * self._burst_score + float(
                probabilities[BURST] - 3 * probabilities[SPEECH]
            )
        self.silent_frame_count = 0 if is_voiced else self.silent_frame_count + 1
        self.is_open |= bool(is_voiced)
        if not self.is_open:
            self._drop_frames(len(self._frames) - PRE_ROLL_FRAMES)
        elif self.silent_frame_count and self.silent_frame_count >= self._get_min_silence_frames():
            return self.close()
        elif len(self._frames) >= MAX_SEGMENT_FRAMES:
            first_frame = MAX_SEGMENT_FRAMES - CUT_SEARCH_FRAMES
            quietest_sample = find_quietest_sample(
                np.concatenate(self._frames[first_frame:-BURST_MIN_SILENCE_FRAMES])
            )
            return self._pop_segment(first_frame + quietest_sample // VAD_FRAME_SAMPLES)
        return None

    def close(self) -> Segment | None:
        if not self.is_open:
            return None
        self.is_open = False
        segment = self._pop_segment(self._get_end_frame())
        return None if segment.is_click else segment

    def get_open_segment(self, frame_count: int | None = None) -> Segment:
        return Segment(
            self.start,
            np.concatenate(self._frames[:frame_count]),
            np.array(self._probabilities[:frame_count]),
        )

    def get_tentative_segment(self) -> Segment | None:
        """Return the segment that will close unless speech resumes, once its post-roll is complete."""
        is_complete = self.is_open and self.silent_frame_count >= POST_ROLL_FRAMES
        return self.get_open_segment(self._get_end_frame()) if is_complete else None

    def _get_end_frame(self) -> int:
        return len(self._frames) - max(0, self.silent_frame_count - POST_ROLL_FRAMES)

    def _get_min_silence_frames(self) -> float:
        if self._burst_score > 0:
            return BURST_MIN_SILENCE_FRAMES
        voiced_length = len(self._frames) - self.silent_frame_count - PRE_ROLL_FRAMES
        return float(np.interp(voiced_length, SEGMENT_LENGTH_FRAMES, self._min_silence_frames))

    def _pop_segment(self, frame_count: int) -> Segment:
        segment = self.get_open_segment(frame_count)
        self._drop_frames(frame_count)
        return segment

    def _drop_frames(self, frame_count: int) -> None:
        if frame_count > 0:
            del self._frames[:frame_count], self._probabilities[:frame_count]
            self._first_frame_index += frame_count
