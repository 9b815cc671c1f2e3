"""A segment of audio with its VAD posteriors."""

from dataclasses import dataclass

import numpy as np

from moodprint.audio.constants import OTHER, VAD_FRAME_SAMPLES, VAD_FRAME_SECONDS, Float32Array

ONSET_THRESHOLD, OFFSET_THRESHOLD = 0.7, 0.4  # voice probabilities that open a segment and keep it open

PRE_ROLL_FRAMES, POST_ROLL_FRAMES = 6, 5
MIN_VOICED_FRAMES = 3  # a segment with fewer is a click
MIN_PAUSE_FRAMES = 5  # the shortest pause that is a candidate for a speaker change
TURN_PAUSE_FRAMES = 18  # a pause of this length ends a turn within a segment


@dataclass(frozen=True)
class Segment:
    start: float  # seconds since the stream began
    audio: Float32Array  # [samples]
    vad_probabilities: Float32Array  # [frames, 3]

    @property
    def end(self) -> float:
        return self.start + len(self.vad_probabilities) * VAD_FRAME_SECONDS

    @property
    def voice_probabilities(self) -> Float32Array:
        """[frames] probability of speech or a vocal burst."""
        return 1 - self.vad_probabilities[:, OTHER]

    @property
    def is_click(self) -> bool:
        return bool(np.count_nonzero(self.voice_probabilities > OFFSET_THRESHOLD) < MIN_VOICED_FRAMES)

    def find_pauses(self) -> list[tuple[int, int]]:
        """Return the start and end frame of each internal pause."""
        voiced = np.flatnonzero(self.voice_probabilities > OFFSET_THRESHOLD)
        gaps = np.flatnonzero(np.diff(voiced) > MIN_PAUSE_FRAMES)
        return [(int(voiced[index]) + 1, int(voiced[index + 1])) for index in gaps]

    def equalize_phrases(self) -> Float32Array:
        """Return the audio with the same peak between any two pauses, so that a faint speaker is not lost."""
        phrases = np.split(self.audio, [sum(pause) * VAD_FRAME_SAMPLES // 2 for pause in self.find_pauses()])
        return np.concatenate([phrase / (np.abs(phrase).max() + np.float32(1e-20)) for phrase in phrases])

    def slice_without_pauses(self, start_frame: int, end_frame: int) -> Segment:
        """Return the frame range, with a pause at either end shortened to the pre-roll or post-roll."""
        for pause_start, pause_end in self.find_pauses():
            if pause_start <= start_frame <= pause_end:
                start_frame = max(start_frame, pause_end - PRE_ROLL_FRAMES)
            if pause_start <= end_frame <= pause_end:
                end_frame = min(end_frame, pause_start + POST_ROLL_FRAMES)
        return self.slice_frames(start_frame, end_frame)

    def slice_frames(self, start_frame: int, end_frame: int) -> Segment:
        return Segment(
            self.start + start_frame * VAD_FRAME_SECONDS,
            self.audio[start_frame * VAD_FRAME_SAMPLES : end_frame * VAD_FRAME_SAMPLES],
            self.vad_probabilities[start_frame:end_frame],
        )


def find_quietest_sample(audio: Float32Array) -> int:
    """Return the centre of the quietest 160 ms of `audio`, on the VAD frame grid."""
    frames = audio[: len(audio) // VAD_FRAME_SAMPLES * VAD_FRAME_SAMPLES].reshape(-1, VAD_FRAME_SAMPLES)
    return (int(np.convolve(np.square(frames).mean(1), np.ones(4), "valid").argmin()) + 2) * VAD_FRAME_SAMPLES
