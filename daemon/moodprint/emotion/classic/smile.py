"""Feature extraction with openSMILE, and the preprocessing that precedes it."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint.errors import MoodprintError

HOP_SAMPLES = SAMPLE_RATE // 100
TARGET_RMS = 0.05  # of the louder half of the frames; leaves 26 dB of headroom
MARGIN_FRAMES = 5  # retained before and after the active frames
MIN_SAMPLE_COUNT = SAMPLE_RATE // 5


@cache
def get_extractor(feature_set: str) -> Any:
    """Return the `opensmile.Smile` for "IS09", "emobase" or the bundled "contours" configuration."""
    try:
        import opensmile
    except ImportError as error:
        raise MoodprintError(
            "the sdcn and woa-bpnn engines need openSMILE, which is free for non-commercial use only: "
            "pip install 'moodprint[classic]'"
        ) from error
    if feature_set == "contours":
        return opensmile.Smile(str(Path(__file__).with_name("contours.conf")), "contours")
    return opensmile.Smile(opensmile.FeatureSet[feature_set], opensmile.FeatureLevel.Functionals)


def extract_features(feature_set: str, audio: Float32Array) -> Float32Array:
    """Return [frames, features] for preprocessed audio. A set of functionals gives one frame."""
    return np.nan_to_num(get_extractor(feature_set)(audio, SAMPLE_RATE)[0].T, nan=0.0, posinf=0.0, neginf=0.0)


def preprocess_audio(audio: Float32Array) -> Float32Array:
    """Trim leading and trailing silence and normalise the level, since functionals depend on both."""
    audio = audio - audio.mean() if len(audio) else audio
    frames = np.pad(audio, (0, max(MIN_SAMPLE_COUNT - len(audio), -len(audio) % HOP_SAMPLES))).reshape(
        -1, HOP_SAMPLES
    )
    power = np.convolve(frames.var(axis=1), np.ones(5) / 5, "same")
    peak = power.max()
    if peak < 1e-14:
        return np.zeros(MIN_SAMPLE_COUNT, np.float32)
    noise_floor = np.percentile(power[power > peak * 1e-7], 5)  # excludes digital silence
    active_indices = np.flatnonzero(power > np.clip(noise_floor * 6, peak * 1e-4, peak * 0.03))
    trimmed = frames[max(active_indices[0] - MARGIN_FRAMES, 0) : active_indices[-1] + 1 + MARGIN_FRAMES]
    upper_half_power = np.sort(trimmed.var(axis=1))[len(trimmed) // 2 :]
    scaled = trimmed.ravel() * (TARGET_RMS / np.sqrt(upper_half_power.mean()))
    # openSMILE overflows, and does not clip, when it converts to 16 bits.
    return np.pad(scaled, (0, max(MIN_SAMPLE_COUNT - len(scaled), 0))).clip(-0.999, 0.999).astype(np.float32)


def extract_is09(audio: Float32Array) -> Float32Array:
    """Return the 384 features of the INTERSPEECH 2009 Emotion Challenge."""
    return extract_features("IS09", preprocess_audio(audio))[0]


def extract_emobase(audio: Float32Array) -> Float32Array:
    """Return the 988 emobase features."""
    return extract_features("emobase", preprocess_audio(audio))[0]
