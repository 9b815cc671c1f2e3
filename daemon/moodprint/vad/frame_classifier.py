"""The second-stage classifier of a segment's frames into speech, vocal bursts and other sound."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from moodprint.audio.constants import BURST, CLASSIFIER_FRAME_SECONDS, OTHER, SPEECH, Float32Array, Span
from moodprint.encoders import heads
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.encoders.protocol import PARAKEET_ENCODER_ID, WHISPER_ENCODER_ID

HEAD_NAME = "confirm"
FEATURE_LAYERS: dict[str | None, tuple[int, ...]] = {WHISPER_ENCODER_ID: (3, 6), PARAKEET_ENCODER_ID: (2, 6)}

MARGIN_SECONDS = 0.2  # added to both ends of a region
MIN_PEAK_VOICE_PROBABILITY = 0.8  # a segment without such a frame is noise
TRANSITION_PENALTY = 4.0  # of a change between speech and burst, in log odds
MIN_MINORITY_FRAMES = 4  # of speech beside a burst, or of a burst beside speech
MAX_BURST_GAP_FRAMES = 8  # a longer gap separates two bursts


@dataclass(frozen=True)
class ActivityRegions:
    speech: Span | None  # from the first speech frame to the last; a burst may lie inside
    bursts: list[Span]


def extract_features(encoded: EncodedAudio) -> Float32Array:
    """Return the head's input, [frames, channels]."""
    is_parakeet = encoded.encoder_id == PARAKEET_ENCODER_ID
    log_mel = heads.compute_relative_log_mel(encoded.audio) if is_parakeet else None
    return heads.stack_frames(encoded, FEATURE_LAYERS[encoded.encoder_id], log_mel)


class FrameClassifier(heads.EncoderHead):
    def __init__(self, path: Path | None = None, encoder_id: str = WHISPER_ENCODER_ID) -> None:
        """`path` is a model from `moodprint-train bursts`; by default `encoder_id`'s bundled one."""
        super().__init__(path or heads.get_bundled_head_path(HEAD_NAME, encoder_id))

    def __call__(self, encoded: EncodedAudio) -> Float32Array:
        """Return [frames, 3] probabilities of OTHER, SPEECH and BURST."""
        self.check_encoder(encoded)
        return self._session.run(None, {"cells": extract_features(encoded)[None]})[0][0]


def smooth_viterbi(log_odds: list[float]) -> np.ndarray:
    """Return which frames are a burst on the best two-state path through `log_odds` (burst to speech)."""
    margins, margin = [], 0.0  # score of the best path ending in a burst, minus that ending in speech
    for value in log_odds:
        margins.append(margin := min(max(margin, -TRANSITION_PENALTY), TRANSITION_PENALTY) + value)
    is_burst = [margin > 0]
    for margin in margins[-2::-1]:
        is_burst.append(margin > (-TRANSITION_PENALTY if is_burst[-1] else TRANSITION_PENALTY))
    return np.array(is_burst[::-1])


def decode_activity_regions(probabilities: Float32Array, seconds: float) -> ActivityRegions:
    """Decode [frames, 3] `probabilities` of audio that lasts `seconds`."""
    voice_probabilities = 1 - probabilities[:, OTHER]
    if voice_probabilities.max() < MIN_PEAK_VOICE_PROBABILITY:
        return ActivityRegions(None, [])
    voiced_frames = np.flatnonzero(voice_probabilities > 0.5)
    smoothed = probabilities[voiced_frames] + 0.02
    log_odds = np.log(smoothed[:, BURST] / smoothed[:, SPEECH])
    is_burst = smooth_viterbi(log_odds.tolist())
    if min(is_burst.sum(), (~is_burst).sum()) < MIN_MINORITY_FRAMES:
        is_burst[:] = log_odds.sum() > 0

    def get_span(frames: np.ndarray) -> Span:
        start = int(frames[0]) * CLASSIFIER_FRAME_SECONDS - MARGIN_SECONDS
        end = int(frames[-1] + 1) * CLASSIFIER_FRAME_SECONDS + MARGIN_SECONDS
        return max(0.0, start), min(seconds, end)

    speech_frames, burst_frames = voiced_frames[~is_burst], voiced_frames[is_burst]
    if not len(burst_frames):
        return ActivityRegions((0.0, seconds), [])
    if not len(speech_frames):
        return ActivityRegions(None, [get_span(burst_frames)])
    bursts = np.split(burst_frames, np.flatnonzero(np.diff(burst_frames) > MAX_BURST_GAP_FRAMES) + 1)
    return ActivityRegions(get_span(speech_frames), [get_span(frames) for frames in bursts])
