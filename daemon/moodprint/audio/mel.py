"""Log-mel spectrograms: Whisper's, which the VAD reads too, and Parakeet's."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint_models.parakeet_dimensions import MEL_BAND_COUNT as PARAKEET_MEL_BAND_COUNT

WINDOW_SAMPLES = 400
HOP_SAMPLES = 160
MEL_BAND_COUNT = 80
PARAKEET_FFT_SIZE = 512
PARAKEET_PREEMPHASIS, PARAKEET_POWER_FLOOR = 0.97, 2.0**-24


def _build_filterbank(band_count: int, fft_size: int) -> Float32Array:
    """Return [bins, band_count] triangles of equal area on Slaney's mel scale."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2 / 1000) / log_step, band_count + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(log_step * (mels - 15)))
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE)[:, None]
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre)).clip(0)
    return (triangles * 2 / (high - low)).astype(np.float32)


FILTERBANK = _build_filterbank(MEL_BAND_COUNT, WINDOW_SAMPLES)
PARAKEET_FILTERBANK = _build_filterbank(PARAKEET_MEL_BAND_COUNT, PARAKEET_FFT_SIZE)
PERIODIC_HANN = np.hanning(WINDOW_SAMPLES + 1)[:-1].astype(np.float32)
SYMMETRIC_HANN = np.hanning(WINDOW_SAMPLES).astype(np.float32)


def _compute_power(audio: Float32Array, window: Float32Array, fft_size: int) -> Float32Array:
    spectrum = np.fft.rfft(sliding_window_view(audio, WINDOW_SAMPLES)[::HOP_SAMPLES] * window, fft_size)
    return spectrum.real**2 + spectrum.imag**2


def compute_log_mel(audio: Float32Array) -> Float32Array:
    """Return [frames, MEL_BAND_COUNT] log10 power of each complete window in `audio`."""
    return np.log10(np.maximum(_compute_power(audio, PERIODIC_HANN, WINDOW_SAMPLES) @ FILTERBANK, 1e-10))


def compute_whisper_features(audio: Float32Array) -> Float32Array:
    """Return [len(audio) // HOP_SAMPLES, MEL_BAND_COUNT] centred frames in Whisper's range and scale."""
    mel = compute_log_mel(np.pad(audio, WINDOW_SAMPLES // 2, mode="reflect"))[:-1]
    return (np.maximum(mel, mel.max() - 8) + 4) / 4


def compute_parakeet_log_mel(audio: Float32Array) -> Float32Array:
    """Return [len(audio) // HOP_SAMPLES, PARAKEET_MEL_BAND_COUNT] centred frames, before normalisation."""
    emphasised = np.concatenate([audio[:1], audio[1:] - PARAKEET_PREEMPHASIS * audio[:-1]])
    power = _compute_power(np.pad(emphasised, WINDOW_SAMPLES // 2), SYMMETRIC_HANN, PARAKEET_FFT_SIZE)
    return np.log(power[:-1] @ PARAKEET_FILTERBANK + PARAKEET_POWER_FLOOR)
