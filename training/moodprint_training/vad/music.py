"""Synthetic music and percussive sounds, as negative examples for the VAD."""

import numpy as np
from numpy.random import Generator

from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint_training.data import augmentation

WAVETABLE_SAMPLES = 1024


def generate_melody(sample_count: int, beat_samples: int, root_note: int, rng: Generator) -> Float32Array:
    """Synthesise one instrument with a random timbre and envelope. `root_note` is a MIDI note number."""
    note, harmonics = root_note + int(rng.integers(-12, 25)), np.arange(1, 31)
    amplitudes = harmonics ** -rng.uniform(0.2, 2.2) * rng.uniform(0.2, 1, 30)
    amplitudes *= 1 + 4 * np.exp(-(((harmonics - rng.uniform(1, 8)) / 2) ** 2))
    decay, attack = rng.choice([0.3, 1, 4, 10]), rng.choice([0.003, 0.02, 0.08])
    vibrato, glide = rng.choice([0, 0.004, 0.015]), rng.choice([0, 0, 0.05])
    melody, offset = np.zeros(sample_count, np.float32), 0
    while offset < sample_count:
        length = min(int(beat_samples * rng.choice([0.25, 0.5, 0.5, 1, 1, 2, 4])), sample_count - offset)
        note = int(np.clip(note + rng.choice([-5, -3, -2, -1, 0, 1, 2, 4, 5]), 33, 90))
        frequency, times = 440 * 2 ** ((note - 69) / 12), np.arange(length) / SAMPLE_RATE
        wavetable = np.fft.irfft(np.r_[0, amplitudes * (harmonics * frequency < 7500)], WAVETABLE_SAMPLES)
        bend = 1 + vibrato * np.sin(35 * times) - glide * np.exp(-25 * times)
        phase = (np.cumsum(frequency * bend) * WAVETABLE_SAMPLES / SAMPLE_RATE).astype(int)
        envelope = np.minimum(np.minimum(times / attack, times[::-1] / 0.02), 1) * np.exp(-decay * times)
        gain = rng.uniform(0.5, 1) * (rng.random() < 0.85)
        melody[offset : offset + length] = wavetable[phase % WAVETABLE_SAMPLES] * envelope * gain
        offset += length
    return melody


def generate_taps(sample_count: int, rng: Generator, beat_samples: int | None = None) -> Float32Array:
    """Synthesise keys, clicks, knocks and claps at random times, or drums if `beat_samples` is given."""
    times = np.arange(SAMPLE_RATE // 4) / SAMPLE_RATE
    audio, impacts = np.zeros(sample_count + len(times), np.float32), []
    for _ in range(3):
        resonance = np.sin(2 * np.pi * np.exp(rng.uniform(4, 8.5)) * times) * rng.uniform(0, 2)
        noise = augmentation.apply_random_eq(rng.standard_normal(len(times), dtype=np.float32), rng, 10)
        envelope = np.exp(-times / np.exp(rng.uniform(-6, -2.7)))
        impacts.append((noise / augmentation.compute_rms(noise) + resonance) * envelope)
    count = int(sample_count / SAMPLE_RATE * rng.uniform(0.5, 10)) + 1
    offsets = (
        range(0, sample_count, beat_samples // 2) if beat_samples else rng.integers(sample_count, size=count)
    )
    for offset in offsets:
        audio[offset : offset + len(times)] += impacts[rng.integers(3)] * rng.uniform(0.3, 1)
    return audio[:sample_count]


def generate_music(sample_count: int, rng: Generator) -> Float32Array:
    beat_samples, root_note = int(SAMPLE_RATE * rng.uniform(0.3, 0.8)), int(rng.integers(48, 62))
    tracks = [
        generate_melody(sample_count, beat_samples, root_note, rng)
        for _ in range(rng.choice([1, 1, 2, 3, 4]))
    ]
    tracks += [generate_taps(sample_count, rng, beat_samples)] * (rng.random() < 0.3)
    return np.sum(
        [track * np.float32(rng.uniform(0.3, 1) / augmentation.compute_rms(track)) for track in tracks],
        axis=0,
    )
