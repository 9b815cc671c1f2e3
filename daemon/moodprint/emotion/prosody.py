"""Loudness, pitch, speech rate and emphasis of a turn, and each speaker's running baseline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy import fft
from numpy.lib.stride_tricks import sliding_window_view

from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint.events import Prosody

HOP_SAMPLES = 320
WINDOW_SAMPLES = 400
MIN_PITCH_HZ, MAX_PITCH_HZ = 60, 600
MIN_LAG, MAX_LAG = SAMPLE_RATE // MAX_PITCH_HZ, SAMPLE_RATE // MIN_PITCH_HZ + 1
FFT_SIZE = 768  # at least WINDOW_SAMPLES + MAX_LAG
YIN_THRESHOLD = 0.2
ACTIVE_RANGE_DB = 25.0  # frames further below the 95th percentile of the level are pauses
MIN_VOICED_FRAME_COUNT = 3
# A word is emphasised by either excess over the turn's median word, or by proportional parts of both.
EMPHASIS_LEVEL_DB, EMPHASIS_PITCH_SEMITONES = 8.0, 6.0
MAX_PITCH_EXCURSION_SEMITONES = 11.0  # a larger distance from the turn's median is taken as an octave error
MIN_EMPHASIS_WORD_COUNT = 3
MIN_EMPHASIS_FRAME_COUNT = 10  # 0.2 s; a shorter word is unstressed, and its timing error dominates its level
BASELINE_TIME_CONSTANT_SECONDS = 120.0  # of the speaker's own speech
MAX_BASELINE_COUNT = 256


@dataclass(frozen=True)
class ProsodyMeasurement:
    """The absolute values of one turn, before normalisation by speaker."""

    level_db: float  # RMS of the active frames, relative to full scale
    pitch_hz: float | None  # median of the voiced frames
    active_seconds: float
    words_per_minute: float | None
    emphasis: list[int]


def measure_prosody(audio: Float32Array, word_starts: Sequence[float]) -> ProsodyMeasurement:
    """Measure one turn. `word_starts` are in seconds from the start of `audio`, and may be empty."""
    frame_length = WINDOW_SAMPLES + MAX_LAG
    padded = np.pad(audio.astype(np.float32), (0, max(frame_length - len(audio), MAX_LAG)))
    frames = sliding_window_view(padded, frame_length)[::HOP_SAMPLES]
    frames = frames - frames.mean(1, keepdims=True)
    power = np.square(frames[:, :WINDOW_SAMPLES]).mean(1) + 1e-10
    levels = 10 * np.log10(power)
    is_active = levels >= np.percentile(levels, 95) - ACTIVE_RANGE_DB
    pitches = np.full(len(frames), np.nan)
    pitches[is_active] = estimate_pitch(frames[is_active])
    pitch_hz = _compute_voiced_median(pitches)
    return ProsodyMeasurement(
        level_db=10 * math.log10(power[is_active].mean()),
        pitch_hz=None if math.isnan(pitch_hz) else pitch_hz,
        active_seconds=int(is_active.sum()) * HOP_SAMPLES / SAMPLE_RATE,
        words_per_minute=60 * len(word_starts) * SAMPLE_RATE / len(audio)
        if len(word_starts) and len(audio)
        else None,
        emphasis=_find_emphasized_words(levels, 12 * np.log2(pitches / pitch_hz), word_starts),
    )


def estimate_pitch(frames: Float32Array) -> np.ndarray:
    """Return each frame's fundamental frequency in Hz by the YIN algorithm, or NaN if it is unvoiced."""
    spectrum = fft.rfft(frames, FFT_SIZE) * fft.rfft(frames[:, :WINDOW_SAMPLES], FFT_SIZE).conj()
    correlation = fft.irfft(spectrum, FFT_SIZE)[:, 1 : MAX_LAG + 1]
    cumulative_energy = np.square(frames, dtype=np.float64).cumsum(1)
    lagged_energy = cumulative_energy[:, WINDOW_SAMPLES:] - cumulative_energy[:, :MAX_LAG]
    difference = cumulative_energy[:, WINDOW_SAMPLES - 1, None] + lagged_energy - 2 * correlation
    difference = np.maximum(difference, 1e-12)  # column i is lag i + 1
    normalized = difference * np.arange(1, MAX_LAG + 1) / difference.cumsum(1)
    before, center, after = (normalized[:, MIN_LAG - 2 + shift : MAX_LAG - 2 + shift] for shift in range(3))
    is_minimum = (center < YIN_THRESHOLD) & (center < before) & (center <= after)
    indices = np.arange(len(frames)), is_minimum.argmax(1)
    curvature = np.maximum(before[indices] - 2 * center[indices] + after[indices], 1e-12)
    offsets = np.clip((before[indices] - after[indices]) / (2 * curvature), -1, 1)  # parabolic interpolation
    return np.where(is_minimum.any(1), SAMPLE_RATE / (MIN_LAG + indices[1] + offsets), np.nan)


def _compute_voiced_median(values: np.ndarray) -> float:
    voiced = values[~np.isnan(values)]
    return float(np.median(voiced)) if len(voiced) >= MIN_VOICED_FRAME_COUNT else math.nan


def _find_emphasized_words(
    levels: np.ndarray, semitones: np.ndarray, word_starts: Sequence[float]
) -> list[int]:
    """`levels` and `semitones` are per frame; `semitones` is relative to the turn's median pitch."""
    if len(word_starts) < MIN_EMPHASIS_WORD_COUNT:
        return []
    boundaries = np.rint(np.maximum(word_starts[1:], 0) * SAMPLE_RATE / HOP_SAMPLES).astype(int)
    # The upper quartile, since a maximum would take in the edge of a louder adjacent word.
    word_levels = np.array(
        [np.percentile(word, 75) if len(word) else np.nan for word in np.split(levels, boundaries)]
    )
    semitones = np.where(np.abs(semitones) > MAX_PITCH_EXCURSION_SEMITONES, np.nan, semitones)
    word_pitches = np.nan_to_num([_compute_voiced_median(word) for word in np.split(semitones, boundaries)])
    prominence = (word_levels - np.nanmedian(word_levels)) / EMPHASIS_LEVEL_DB
    prominence += np.maximum(word_pitches, 0) / EMPHASIS_PITCH_SEMITONES
    frame_counts = np.diff([0, *boundaries, len(levels)])
    return np.flatnonzero((prominence >= 1) & (frame_counts >= MIN_EMPHASIS_FRAME_COUNT)).tolist()


class ProsodyNormalizer:
    """Keeps an exponentially weighted mean of each speaker's level and pitch."""

    def __init__(self) -> None:
        # By speaker, least recent first: rows for level and pitch, columns for weighted sum and weight.
        self._statistics: dict[str, np.ndarray] = {}

    def normalize_measurement(self, speaker: str, measurement: ProsodyMeasurement) -> Prosody:
        """Return `measurement` relative to the speaker's earlier turns, then add it to their baseline."""
        pitch_hz, words_per_minute = measurement.pitch_hz, measurement.words_per_minute
        values = np.array([measurement.level_db, 12 * math.log2(pitch_hz or 1)])
        weights = measurement.active_seconds * np.array([1, pitch_hz is not None])
        statistics = self._statistics.pop(speaker, np.zeros((2, 2)))
        baseline = np.divide(
            statistics[:, 0], statistics[:, 1], out=values.copy(), where=statistics[:, 1] > 0
        )
        decay = np.exp(-weights / BASELINE_TIME_CONSTANT_SECONDS)
        self._statistics[speaker] = decay[:, None] * statistics + np.stack([weights * values, weights], 1)
        if len(self._statistics) > MAX_BASELINE_COUNT:
            del self._statistics[next(iter(self._statistics))]
        loudness_db, pitch_semitones = (np.round(values - baseline, 1) + 0.0).tolist()  # + 0.0 removes -0.0
        return Prosody(
            loudness_db,
            None if pitch_hz is None else pitch_semitones,
            None if words_per_minute is None else round(words_per_minute, 1),
            measurement.emphasis,
        )

    def merge_speakers(self, speaker: str, into: str) -> None:
        if speaker in self._statistics:
            self._statistics[into] = self._statistics.pop(speaker) + self._statistics.get(into, 0)
