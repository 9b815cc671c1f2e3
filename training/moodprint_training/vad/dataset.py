"""VAD training batches. Voices and noise are mixed as mel power, anew for each batch."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from moodprint.audio.constants import OTHER, VAD_FRAME_SAMPLES, Float32Array
from moodprint.audio.mel import MEL_BAND_COUNT, compute_log_mel
from moodprint.vad.detector import CONTEXT_MEL_FRAMES, CONTEXT_SAMPLES, MEL_FRAMES_PER_VAD_FRAME
from moodprint_training.data import augmentation, corpora
from moodprint_training.data.feature_cache import track_progress
from moodprint_training.vad import sounds

BATCH_SIZE = 32
EXAMPLE_FRAMES = 125
CONTEXT_FRAMES = CONTEXT_MEL_FRAMES // MEL_FRAMES_PER_VAD_FRAME
EXCERPT_FRAMES = 150  # of a conversation


class Tracks(NamedTuple):
    voice_power: Tensor  # [mel frames, bands]
    labels: Tensor  # [VAD frames] of `voice_power`
    noise_power: Tensor


def compute_mel_power(audio: Float32Array, augmenter: augmentation.Augmenter, rng: Generator) -> Tensor:
    """Return [frames, bands] at unit mean, with reverberation for some clips."""
    audio = augmenter.add_reverberation(audio, rng) if rng.random() < 0.4 else audio
    audio = np.pad(audio / np.float32(augmentation.compute_rms(audio)), (CONTEXT_SAMPLES, 0))
    power = torch.from_numpy(10 ** compute_log_mel(audio))
    return (power / power.mean()).bfloat16()


def load_clips(data: Path, rng: Generator) -> list[tuple[Float32Array, sounds.Labels]]:
    recordings = sounds.select_speech(data)
    for corpus, count in (("emogator", 2200), ("speechocean", 40), ("speech_accent", 50)):
        recordings += sounds.sample_recordings(corpora.load_corpus(data, corpus, "train"), count, rng)
    clips = [sounds.load_labelled_audio(recording) for recording in recordings]
    clips += [sounds.load_labelled_audio(recording) for recording in sounds.select_typed_bursts(data)] * 2
    for corpus, repeats in (("conversations", 6), ("harper_valley", 1)):
        conversations = corpora.load_corpus(data, corpus, "train")[:30]
        for audio, labels in [*map(sounds.load_labelled_audio, conversations)] * repeats:
            frames = audio.reshape(-1, VAD_FRAME_SAMPLES)
            clips += [
                (frames[start : start + EXCERPT_FRAMES].ravel(), labels[start : start + EXCERPT_FRAMES])
                for start in range(rng.integers(50), len(labels) - 100, EXCERPT_FRAMES)
                if labels[start : start + EXCERPT_FRAMES].max() > OTHER or corpus == "conversations"
            ]
    return clips


def build_tracks(data: Path, rng: Generator) -> Tracks:
    """Concatenate the training voices in random order with pauses, and likewise the noises."""
    augmenter, sample_noise = augmentation.Augmenter(data), sounds.NoiseSampler(data)
    clips, powers, frame_labels = load_clips(data, rng), [], []
    for index in track_progress(rng.permutation(len(clips)), "Mixing clips"):
        audio, labels = clips[index]
        audio, labels = sounds.change_labelled_speed(audio, labels, np.exp(rng.uniform(-0.13, 0.13)))
        pause_frames = int(rng.choice([0, 0, 5, 15, 40]))
        power = compute_mel_power(np.pad(audio, (0, pause_frames * VAD_FRAME_SAMPLES)), augmenter, rng)
        powers.append(power * 10 ** rng.uniform(-0.7, 0.5))
        frame_labels.append(np.pad(labels, (0, pause_frames), constant_values=OTHER))
    noises = [
        compute_mel_power(sample_noise(int(rng.integers(100, 300)) * VAD_FRAME_SAMPLES, rng), augmenter, rng)
        for _ in range(1800)
    ]
    return Tracks(torch.cat(powers), torch.from_numpy(np.concatenate(frame_labels)).long(), torch.cat(noises))


def sample_uniform(low: float, high: float) -> Tensor:
    return torch.empty(BATCH_SIZE, 1, 1).uniform_(low, high)


def sample_eq(deviation_db: float) -> Tensor:
    """Return [BATCH_SIZE, 1, bands] gains of random microphones."""
    curve = functional.interpolate(
        torch.randn(BATCH_SIZE, 1, 8), MEL_BAND_COUNT, mode="linear", align_corners=True
    )
    return 10 ** (curve * deviation_db / 10)


def sample_frames(power: Tensor) -> tuple[Tensor, Tensor]:
    """Return random excerpts of `power`, with their context, and the indices of their VAD frames."""
    frames, length = power.view(-1, MEL_FRAMES_PER_VAD_FRAME, MEL_BAND_COUNT), CONTEXT_FRAMES + EXAMPLE_FRAMES
    indices = torch.randint(len(frames) - length, (BATCH_SIZE, 1)) + torch.arange(length)
    return frames[indices].flatten(1, 2).float(), indices


def sample_noise_gate(labels: Tensor) -> Tensor:
    """Return [BATCH_SIZE, frames], false where a noise gate or the start of a stream gives digital silence.

    The gate also opens on noise, so that an onset after silence does not imply a voice.
    """
    is_voice = (labels > OTHER).float()
    is_held = functional.max_pool1d(functional.pad(is_voice, (3, 0)), 4, 1) > 0
    is_noise_passed = torch.rand(BATCH_SIZE, labels.shape[1] // 16 + 1) < 0.5 - 0.35 * is_voice.amax(1, True)
    is_open = is_held | is_noise_passed.repeat_interleave(16, 1)[:, : labels.shape[1]]
    has_started = (torch.arange(labels.shape[1]) >= CONTEXT_FRAMES) | (sample_uniform(0, 1)[:, 0] < 0.5)
    return (is_open | (sample_uniform(0, 1)[:, 0] > 0.2)) & has_started


def sample_batch(tracks: Tracks) -> tuple[Tensor, Tensor]:
    """Return log-mel [BATCH_SIZE, mel frames, bands] and labels [BATCH_SIZE, EXAMPLE_FRAMES]."""
    voice, indices = sample_frames(tracks.voice_power)
    has_voice = sample_uniform(0, 1) > 0.22
    labels = tracks.labels[indices] * has_voice[:, 0]
    noise_gain = sample_eq(5) * 10 ** -sample_uniform(0, 3.5) * (~has_voice | (sample_uniform(0, 1) > 0.3))
    noise = sample_frames(tracks.noise_power)[0] * noise_gain
    hiss = torch.empty_like(noise).uniform_(0.3, 1.7) * (sample_eq(5) * 10 ** -sample_uniform(3, 9))
    bands = torch.arange(MEL_BAND_COUNT)
    is_stopband = (sample_uniform(0, 1) < 0.25) & (
        (bands > sample_uniform(57, 63)) | (bands < sample_uniform(-8, 8))
    )
    response = torch.where(is_stopband, 10 ** -sample_uniform(2, 9), 1.0) * sample_eq(4)
    is_open = sample_noise_gate(labels)
    mask = is_open.repeat_interleave(MEL_FRAMES_PER_VAD_FRAME, 1)[..., None]
    power = (voice * has_voice + noise + hiss) * response * mask + 10 ** -sample_uniform(4, 11)
    return power.log10(), (labels * is_open)[:, CONTEXT_FRAMES:]
