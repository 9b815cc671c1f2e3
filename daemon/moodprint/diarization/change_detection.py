"""Speaker change detection within a segment, by binary segmentation."""

import re
from collections.abc import Sequence

import numpy as np

from moodprint.audio.constants import VAD_FRAME_SECONDS, Float32Array, Span
from moodprint.audio.segment import MIN_PAUSE_FRAMES
from moodprint.diarization.calibration import Calibration, load_calibration
from moodprint.diarization.embedding import CumulativeEmbeddings, normalize_vectors, split_blocks

WINDOW_SECONDS = (0.6, 1.3, 2.6, np.inf)  # of speech on each side of a candidate


SENTENCE_END_PATTERN = re.compile(r"[.?!…。؟।\uff01\uff1f]\W*$")


def find_sentence_ends(words: Sequence[str]) -> np.ndarray | None:
    """Return whether each gap between `words` follows a sentence, or None if the text has no punctuation."""
    is_end = np.array([bool(SENTENCE_END_PATTERN.search(word)) for word in words])
    return is_end[:-1] if is_end.any() else None


def compute_change_features(frames: CumulativeEmbeddings, gaps: np.ndarray, span: Span) -> Float32Array:
    """Return [gaps, features] for the `gaps` [n, 2], from the audio within `span` only."""
    speech, cuts = frames.speech_seconds, frames.find_frames(gaps.mean(1))
    first, last = frames.find_frames(np.array(span))
    features = []
    for seconds in WINDOW_SECONDS:
        starts, ends = np.searchsorted(speech, [speech[cuts] - seconds, speech[cuts] + seconds])
        left = frames.sums[cuts] - frames.sums[starts.clip(first, cuts)]
        right = frames.sums[ends.clip(cuts, last)] - frames.sums[cuts]
        features += [
            np.vecdot(normalize_vectors(left_block), normalize_vectors(right_block))
            for left_block, right_block in zip(split_blocks(left), split_blocks(right), strict=True)
        ]
    side_seconds = np.sort([speech[cuts] - speech[first], speech[last] - speech[cuts]], 0)
    # Shorter gaps depend on the recogniser's word times, while pauses come from the VAD in every profile.
    gap_seconds = gaps[:, 1] - gaps[:, 0]
    pause_seconds = np.where(gap_seconds < (MIN_PAUSE_FRAMES - 0.5) * VAD_FRAME_SECONDS, 0, gap_seconds)
    nearby_speech = speech[(cuts + 2).clip(max=last)] - speech[(cuts - 2).clip(min=first)]
    features += [
        *(side_seconds / (side_seconds + 0.3)),
        *(side_seconds / (side_seconds + 2)),
        pause_seconds / (pause_seconds + 0.5),
        nearby_speech / (4 * VAD_FRAME_SECONDS),
    ]
    return np.array(features, np.float32).T


def detect_speaker_changes(
    frames: CumulativeEmbeddings,
    candidates: Sequence[Span],
    words: Sequence[str] = (),
    calibration: Calibration | None = None,
) -> list[int]:
    """Return the indices of the `candidates` (sorted gaps, in seconds) at which the speaker changes.

    If `words` is given, the candidates are the gaps between them, and their punctuation is also evidence.
    """
    calibration, gaps = calibration or load_calibration(), np.array(candidates)
    is_end = find_sentence_ends(words)
    offsets = np.zeros(len(gaps)) if is_end is None else np.take(calibration.sentence_offsets, is_end)

    def split_range(first_index: int, end_index: int, span: Span) -> list[int]:
        if first_index == end_index:
            return []
        features = compute_change_features(frames, gaps[first_index:end_index], span)
        log_odds = calibration.change_classifier.compute_log_odds(features) + offsets[first_index:end_index]
        if log_odds.max() < calibration.change_log_odds:
            return []
        index = first_index + int(log_odds.argmax())
        time = gaps[index].mean()
        return [
            *split_range(first_index, index, (span[0], time)),
            index,
            *split_range(index + 1, end_index, (time, span[1])),
        ]

    return split_range(0, len(gaps), (0.0, len(frames.sums) * VAD_FRAME_SECONDS))
