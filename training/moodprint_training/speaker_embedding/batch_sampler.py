"""Augmented training batches.

A batch consists of groups. A group has GROUP_SPEAKERS speakers of one corpus at one speed, with two crops
each, in one simulated room. Half of the groups also share a microphone, so only the voices differ.
Reverberation, noise and microphone responses are applied to mel power, for speed.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint.audio.mel import FILTERBANK, HOP_SAMPLES, MEL_BAND_COUNT, WINDOW_SAMPLES, compute_log_mel
from moodprint_training.data import augmentation
from moodprint_training.speaker_embedding.model import normalize_power

GROUP_SPEAKERS = 4
SPEAKER_CROPS = 2
GROUP_SIZE = GROUP_SPEAKERS * SPEAKER_CROPS
CROP_FRAMES = 144  # frames
SPEEDS = (0.84, 0.92, 1.0, 1.09, 1.19)  # each speed of a speaker is a separate class
FFT_FREQUENCIES = np.fft.rfftfreq(WINDOW_SAMPLES, 1 / SAMPLE_RATE)
BAND_FREQUENCIES = FFT_FREQUENCIES @ FILTERBANK / FILTERBANK.sum(0)


class TrainingSpeaker(NamedTuple):
    corpus: str
    powers: Sequence[Tensor]  # mel power [frames, bands] of all recordings, at each of SPEEDS
    weight: float  # relative sampling probability


class Batch(NamedTuple):
    features: Tensor  # [crops, CROP_FRAMES, bands]
    is_speech: Tensor  # [crops, CROP_FRAMES]: 1 for speech
    classes: Tensor  # [crops]: one class per speaker and speed


def compute_mel_power(audio: Float32Array, speed: float = 1.0) -> Tensor:
    mel = compute_log_mel(audio if speed == 1 else augmentation.change_speed(audio, speed))
    # Fill the empty top bands of slowed audio, which would reveal its speed.
    top = np.searchsorted(BAND_FREQUENCIES, 0.44 * SAMPLE_RATE * speed)
    mel[:, top:] = mel[:, top - 1 : top]
    return torch.as_tensor(10**mel).bfloat16()


class BatchSampler:
    def __init__(self, speakers: Sequence[TrainingSpeaker], noise: Tensor, group_count: int) -> None:
        self.group_count, self.size = group_count, group_count * GROUP_SIZE
        self.class_count = len(speakers) * len(SPEEDS)
        self.power = torch.cat([power for speaker in speakers for power in speaker.powers])
        self.lengths = torch.tensor([len(power) for speaker in speakers for power in speaker.powers])
        self.offsets = self.lengths.cumsum(0) - self.lengths
        self.weights = torch.tensor([speaker.weight for speaker in speakers])
        self.peer_weights = (
            torch.tensor([[a.corpus == b.corpus for b in speakers] for a in speakers]) * self.weights
        )
        self.noise = noise
        white = compute_mel_power(
            np.random.default_rng(0).standard_normal(60 * SAMPLE_RATE, np.float32)
        ).float()
        self.fluctuation = white / white.mean(0)  # the power fluctuation of diffuse sound
        self.band_frequencies = torch.tensor(BAND_FREQUENCIES).float()
        self.eq_basis = torch.cos(
            torch.pi * torch.arange(1, 9)[:, None] * torch.linspace(0, 1, MEL_BAND_COUNT)
        )
        self.frames = torch.arange(CROP_FRAMES)
        self.delays = (self.frames[:, None] - self.frames) * HOP_SAMPLES / SAMPLE_RATE

    def sample_batch(self) -> Batch:
        anchors = torch.multinomial(self.weights, self.group_count, replacement=True)
        speakers = torch.multinomial(self.peer_weights[anchors], GROUP_SPEAKERS).repeat_interleave(
            SPEAKER_CROPS
        )
        classes = speakers * len(SPEEDS) + torch.randint(len(SPEEDS), (self.group_count,)).repeat_interleave(
            GROUP_SIZE
        )
        positions = (self._sample_uniform(0, 1e6)[:, 0].long() + self.frames) % self.lengths[classes, None]
        cut = self._sample_uniform(-0.5, 0.5) * self._sample_mask(0.2) * CROP_FRAMES
        is_audible = (self.frames[:, None] >= cut) & (self.frames[:, None] < CROP_FRAMES + cut)
        dry = _normalize_mean(self.power[self.offsets[classes, None] + positions].float()) * is_audible
        energy = dry[..., 5:].sum(2)  # excludes low-frequency noise
        is_speech = (energy > 0.002 * energy.amax(1, keepdim=True)).float()

        is_shared = self._sample_mask(0.5, GROUP_SIZE) > 0
        power = self._add_noise(
            _normalize_mean(self._add_reverberation(dry, is_shared) * self._sample_eq(is_shared))
        )
        features = normalize_power(power * self._sample_passband(is_shared)) + self._sample_uniform(
            -0.3, 0.25
        )
        return Batch(features, is_speech, classes)

    def _add_reverberation(self, dry: Tensor, is_shared: Tensor) -> Tensor:
        """Early reflections are a gain per band, and late reflections are an exponential tail."""
        rt60 = 0.15 + 0.75 * torch.rand(self.group_count, 1, 1)
        decay = torch.exp(-13.8 * self.delays.abs() / rt60) * (self.delays >= 0)
        decay = decay / decay[:, :, :1].sum(1, keepdim=True)
        tail = (decay[:, None] @ dry.view(self.group_count, GROUP_SIZE, CROP_FRAMES, MEL_BAND_COUNT)).flatten(
            0, 1
        )
        direct_ratio_db = self._sample_per_microphone(
            is_shared, lambda repeats: self._sample_uniform(-8, 14, repeats)
        ) + 2 * self._sample_normal(1)
        reverberant_fraction = self._sample_mask(0.55, GROUP_SIZE) / (1 + 10 ** (direct_ratio_db / 10))
        band_gains = self._sample_per_microphone(
            is_shared, lambda repeats: self._sample_normal(MEL_BAND_COUNT, repeats)
        ) + 0.7 * self._sample_normal(MEL_BAND_COUNT)
        band_gains = torch.exp(
            band_gains * reverberant_fraction.sqrt() * 0.4 * (300 / (300 + self.band_frequencies)) ** 0.5
        )
        fluctuation = self._sample_excerpts(self.fluctuation)
        return (dry * (1 - reverberant_fraction) + tail * reverberant_fraction * fluctuation) * band_gains

    def _sample_eq(self, is_shared: Tensor) -> Tensor:
        """Return a response per microphone, with a small variation per crop."""
        microphone = self._sample_per_microphone(
            is_shared, lambda repeats: self._sample_normal(8, repeats) * self._sample_uniform(0, 2, repeats)
        )
        coefficients = (microphone + 0.3 * self._sample_normal(8)) / torch.arange(1, 9) ** 0.7
        return 10 ** (0.25 * coefficients @ self.eq_basis)

    def _sample_passband(self, is_shared: Tensor) -> Tensor:
        """Return a telephone passband or a wider one."""
        is_telephone = self._sample_per_microphone(is_shared, lambda repeats: self._sample_mask(0.2, repeats))
        low = self._sample_per_microphone(
            is_shared, lambda repeats: self._sample_uniform(0, 1, repeats)
        ) ** 2 * (180 + 170 * is_telephone)
        top = self._sample_per_microphone(is_shared, lambda repeats: self._sample_uniform(0, 1, repeats))
        high = torch.where(is_telephone > 0, 3300 + 600 * top, 5500 + 8000 * top)
        return (
            1
            / (1 + (low / self.band_frequencies) ** 6)
            / (1 + (self.band_frequencies / high).clamp(0.7, 1.3) ** 70)
        )

    def _add_noise(self, power: Tensor) -> Tensor:
        """Add an interfering speaker, a recorded background and coloured noise, each with a probability."""

        def sample_gain(probability: float, low: float, high: float, repeats: int) -> Tensor:
            snr = self._sample_uniform(low, high, repeats) + 2 * self._sample_normal(1)
            return self._sample_mask(probability, repeats) * 10 ** (-snr / 10)

        slope = _normalize_mean((50 + self.band_frequencies) ** -self._sample_uniform(0, 2.6, GROUP_SIZE))
        power = power.addcmul(power.roll(GROUP_SIZE, 0), sample_gain(0.1, 10, 22, 1))
        power.addcmul_(
            _normalize_mean(self._sample_excerpts(self.noise, GROUP_SIZE).float()),
            sample_gain(0.5, 6, 30, GROUP_SIZE),
        )
        return power.addcmul_(
            self._sample_excerpts(self.fluctuation), slope * sample_gain(0.5, 8, 45, GROUP_SIZE)
        )

    def _sample_excerpts(self, track: Tensor, repeats: int = 1) -> Tensor:
        """Return [crops, frames, bands] of `track`. Each run of `repeats` crops has nearby offsets."""
        starts = self._sample_uniform(0, len(track) - 4 * CROP_FRAMES, repeats) + self._sample_uniform(
            0, 2 * CROP_FRAMES
        )
        return track.unfold(0, CROP_FRAMES, 1).transpose(1, 2)[starts.flatten().long()]

    def _sample_per_microphone(self, is_shared: Tensor, sample_values: Callable[[int], Tensor]) -> Tensor:
        """Sample one value per group where `is_shared`, and one per speaker elsewhere."""
        return torch.where(is_shared, sample_values(GROUP_SIZE), sample_values(SPEAKER_CROPS))

    def _sample_uniform(self, low: float, high: float, repeats: int = 1) -> Tensor:
        """Return [crops, 1, 1], where each run of `repeats` crops has one value."""
        return low + (high - low) * torch.rand(self.size // repeats, 1, 1).repeat_interleave(repeats, 0)

    def _sample_normal(self, columns: int, repeats: int = 1) -> Tensor:
        return torch.randn(self.size // repeats, 1, columns).repeat_interleave(repeats, 0)

    def _sample_mask(self, probability: float, repeats: int = 1) -> Tensor:
        return (self._sample_uniform(0, 1, repeats) < probability).float()


def _normalize_mean(power: Tensor) -> Tensor:
    return power / (power.mean((1, 2), keepdim=True) + 1e-12)
