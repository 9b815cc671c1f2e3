"""The SDCN paper's features: LPCC, PLP, ZCPA, prosody and Hu moments, summarised over a clip."""

from functools import cache
from itertools import pairwise

import numpy as np
from scipy import fft, ndimage, signal

from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint.emotion.classic.smile import HOP_SAMPLES, extract_features, preprocess_audio

COLUMN_OFFSETS = np.cumsum(
    [26, 13, 16, 1, 1, 1]
)  # mel, PLP, LPC, energy, pitch, voicing; perturbation is the rest
CEPSTRUM_COUNT = 12
HU_BLOCK_SIZE = 5  # frames and bands in a block of the spectrogram
ZCPA_BIN_EDGES_HZ = np.geomspace(80, 5000, 21)
ZCPA_BAND_EDGES_HZ = np.geomspace(80, 5000, 11)


def extract_sdcn_features(audio: Float32Array) -> Float32Array:
    """Return the paper's features, followed by the 384 of IS09."""
    audio = preprocess_audio(audio)
    frames = extract_features("contours", audio)
    mel, plp, lpc, energy, pitch, voicing, perturbation = np.split(frames, COLUMN_OFFSETS, axis=1)
    level_db = 20 * np.log10(energy[:, 0] + 1e-5)
    active_mask = level_db > level_db.max() - 25  # pauses contain only background noise
    spectral = np.hstack(
        [compute_lpcc(lpc), plp, compute_zcpa(audio)[: len(frames)], compute_hu_cepstra(mel), voicing]
    )
    summaries = [
        compute_functionals(spectral, active_mask),
        compute_prosody_features(level_db, pitch[:, 0], perturbation, active_mask),
        extract_features("IS09", audio)[0],
    ]
    return np.concatenate(summaries, dtype=np.float32)


def compute_lpcc(lpc: Float32Array) -> Float32Array:
    """Return the cepstrum of 1 / A(z) for each row of `lpc`, where A(z) = 1 + sum a_k z^-k."""
    inverse_filter = fft.rfft(np.pad(lpc, ((0, 0), (1, 0)), constant_values=1), 256)
    return fft.irfft(-2 * np.log(np.abs(inverse_filter) + 1e-6))[:, 1 : CEPSTRUM_COUNT + 1]


@cache
def _design_filter_bank() -> list[Float32Array]:
    return [
        signal.butter(2, band, "bandpass", fs=SAMPLE_RATE, output="sos")
        for band in pairwise(ZCPA_BAND_EDGES_HZ)
    ]


def compute_zcpa(audio: Float32Array) -> Float32Array:
    """Zero crossings with peak amplitudes, [frames, bins].

    In each band, the time between two upward crossings gives a frequency, and the log of the peak between
    them is added to that frequency's bin.
    """
    bin_count = len(ZCPA_BIN_EDGES_HZ) - 1
    histogram = np.zeros((len(audio) // HOP_SAMPLES + 1) * bin_count)
    for band in _design_filter_bank():
        filtered = signal.sosfilt(band, audio + 1e-9)  # the offset avoids slow denormal arithmetic
        crossings = np.flatnonzero((filtered[:-1] < 0) & (filtered[1:] >= 0))
        if len(crossings) < 2:
            continue
        periods = np.diff(crossings + filtered[crossings] / (filtered[crossings] - filtered[crossings + 1]))
        peaks = np.maximum.reduceat(filtered, crossings)[:-1]
        bin_indices = (np.searchsorted(ZCPA_BIN_EDGES_HZ, SAMPLE_RATE / periods) - 1).clip(0, bin_count - 1)
        # Weighting by the period prevents the high bands, which cross zero most often, from dominating.
        weights = np.log1p(300 * peaks) * np.minimum(periods / HOP_SAMPLES, 1)
        histogram += np.bincount(
            crossings[:-1] // HOP_SAMPLES * bin_count + bin_indices, weights, len(histogram)
        )
    return ndimage.uniform_filter1d(histogram.reshape(-1, bin_count), 3, axis=0).astype(np.float32)


def compute_hu_moment(image: Float32Array) -> Float32Array:
    """Return Hu's first invariant, eta20 + eta02, of the unit-mass block around each point."""
    offsets = np.arange(HU_BLOCK_SIZE) - HU_BLOCK_SIZE // 2

    def compute_moment(p: int, q: int) -> Float32Array:
        rows = ndimage.correlate1d(image.astype(float), offsets**p, axis=0)
        return ndimage.correlate1d(rows, offsets**q, axis=1)

    mass = compute_moment(0, 0)
    return (compute_moment(2, 0) + compute_moment(0, 2)) / mass - (
        compute_moment(1, 0) ** 2 + compute_moment(0, 1) ** 2
    ) / mass**2


def compute_hu_cepstra(mel: Float32Array) -> Float32Array:
    """Return the cepstra of the Hu moments, and of the mel power weighted by them (HuWSF)."""
    power = mel + 1.0
    log_moments = np.log(compute_hu_moment(power) + 0.01)
    return np.hstack(
        [
            fft.dct(rows, norm="ortho")[:, :CEPSTRUM_COUNT]
            for rows in (log_moments, log_moments + np.log(power))
        ]
    )


def compute_prosody_features(
    level_db: Float32Array, pitch: Float32Array, perturbation: Float32Array, active_mask: np.ndarray
) -> Float32Array:
    """Return level, pitch, jitter, shimmer, harmonicity and rhythm statistics of the contours."""
    voiced_mask = (pitch > 0) & active_mask
    semitones = 12 * np.log2(np.maximum(pitch, 55) / 55)
    seconds = len(pitch) * HOP_SAMPLES / SAMPLE_RATE
    syllables = signal.find_peaks(ndimage.uniform_filter1d(level_db, 5), prominence=3)[0]
    onsets = [int(np.sum(np.diff(mask.astype(int), prepend=0) > 0)) for mask in (voiced_mask, active_mask)]
    rhythm = [
        np.log(seconds),
        voiced_mask.mean(),
        active_mask.mean(),
        *(n / seconds for n in (len(syllables), *onsets)),
    ]
    return np.concatenate(
        [
            compute_functionals(level_db[:, None], active_mask),
            compute_functionals(np.column_stack([semitones, perturbation]), voiced_mask),
            compute_contour_shape(level_db[active_mask]),
            compute_contour_shape(semitones[voiced_mask]),
            rhythm,
        ]
    )


def compute_functionals(contours: Float32Array, frame_mask: np.ndarray) -> Float32Array:
    """Return each column's mean, deviation, three percentiles and mean delta over `frame_mask`."""
    deltas = np.abs(np.diff(contours, axis=0))[frame_mask[1:] & frame_mask[:-1]]
    if not len(deltas):
        return np.zeros(6 * contours.shape[1], np.float32)
    rows = contours[frame_mask]
    return np.concatenate(
        [rows.mean(0), rows.std(0), *np.percentile(rows, [10, 50, 90], axis=0), deltas.mean(0)]
    )


def compute_contour_shape(contour: Float32Array, part_count: int = 6) -> Float32Array:
    """Return the median of each of `part_count` equal parts, minus the overall median."""
    if len(contour) < part_count:
        return np.zeros(part_count, np.float32)
    return np.array([np.median(part) for part in np.array_split(contour, part_count)]) - np.median(contour)
