"""Synthetic conversations assembled from single clips, with reference turns and labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator

from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint_training.data import augmentation, corpora
from moodprint_training.data.corpora import Recording

ENERGY_FRAME_SAMPLES = SAMPLE_RATE // 50  # 20 ms
TARGET_RMS = 0.05  # the RMS of ordinary speech in a scene


@dataclass(frozen=True)
class ReferenceTurn:
    """A reference turn. `start` and `end` are the speech boundaries in seconds."""

    start: float
    end: float
    speaker: str
    label: str = ""  # as the corpus spells it


@dataclass(frozen=True)
class Scene:
    audio: Float32Array  # [samples]
    turns: Sequence[ReferenceTurn]

    @property
    def speakers(self) -> set[str]:
        return {line.speaker for line in self.turns}

    def save(self, path: Path) -> Path:
        soundfile.write(path, self.audio, SAMPLE_RATE)
        return path


def find_speech_bounds(audio: Float32Array) -> tuple[int, int]:
    """Return the first and last sample of speech in a clip with little noise, by frame energy."""
    frames = audio[: len(audio) // ENERGY_FRAME_SAMPLES * ENERGY_FRAME_SAMPLES].reshape(
        -1, ENERGY_FRAME_SAMPLES
    )
    if len(frames) < 5:
        return 0, len(audio)
    # Pre-emphasis removes the low-frequency noise in some corpora's pauses.
    level_db = 10 * np.log10(np.square(frames[:, 1:] - 0.9 * frames[:, :-1]).mean(1) + 1e-12)
    floor, peak = np.percentile(level_db, [5, 95])
    is_active = level_db > max(peak - 30, floor + 0.3 * (peak - floor))
    sustained_indices = np.flatnonzero(is_active[:-2] & is_active[1:-1] & is_active[2:])
    return (
        (sustained_indices[0] * ENERGY_FRAME_SAMPLES, (sustained_indices[-1] + 3) * ENERGY_FRAME_SAMPLES)
        if len(sustained_indices)
        else (0, len(audio))
    )


def trim_silence(audio: Float32Array, margin: float = 0.0) -> Float32Array:
    """Trim leading and trailing silence, keeping `margin` seconds of each."""
    start, end = find_speech_bounds(audio)
    return audio[max(0, start - round(margin * SAMPLE_RATE)) : end + round(margin * SAMPLE_RATE)]


def group_by_speaker(recordings: Iterable[Recording]) -> dict[str, list[Recording]]:
    grouped = defaultdict(list)
    for recording in recordings:
        grouped[recording.speaker].append(recording)
    return dict(grouped)


def sample_speakers(
    recordings: Iterable[Recording], speaker_count: int, rng: Generator
) -> list[list[Recording]]:
    """Return the recordings of `speaker_count` random speakers, each list shuffled."""
    pool = list(group_by_speaker(recordings).values())
    selected = (pool[index] for index in rng.choice(len(pool), speaker_count, replace=False))
    return [[clips[index] for index in rng.permutation(len(clips))] for clips in selected]


def build_turn_order(
    speaker_recordings: Sequence[Sequence[Recording]], turn_count: int, rng: Generator
) -> list[Recording]:
    """Interleave up to `turn_count` recordings per speaker, avoiding consecutive turns by one speaker."""
    script: list[Recording] = []
    for turn_index in range(turn_count):
        clips = [
            speaker_recordings[index][turn_index]
            for index in rng.permutation(len(speaker_recordings))
            if turn_index < len(speaker_recordings[index])
        ]
        script += clips[::-1] if script and clips and clips[0].speaker == script[-1].speaker else clips
    return script


def assemble_scene(
    script: Iterable[Recording], rng: Generator, gaps: tuple[float, float] = (0.5, 1.2), margin: float = 0.15
) -> Scene:
    """Concatenate the clips at about one level. `gaps` bounds the pause between turns, in seconds.

    A negative gap is an overlap. Up to `margin` seconds of each clip's background fade in and out.
    """
    turns, positioned_clips, position = [], [], SAMPLE_RATE // 2
    for recording in script:
        audio = _load_audio_cached(recording)
        start, end = find_speech_bounds(audio)
        first, last = (
            max(0, start - round(margin * SAMPLE_RATE)),
            min(len(audio), end + round(margin * SAMPLE_RATE)),
        )
        fade = np.interp(np.arange(first, last), [first - 1, start, end, last + 1], [0, 1, 1, 0])
        gain = TARGET_RMS / augmentation.compute_rms(audio[start:end]) * 10 ** (rng.uniform(-3, 3) / 20)
        positioned_clips.append((position - (start - first), gain * fade * audio[first:last]))
        turns.append(
            ReferenceTurn(
                position / SAMPLE_RATE,
                (position + end - start) / SAMPLE_RATE,
                recording.speaker,
                recording.label,
            )
        )
        position += end - start + round(rng.uniform(*gaps) * SAMPLE_RATE)
    mixed = 2e-4 * rng.standard_normal(
        max(offset + len(clip) for offset, clip in positioned_clips) + SAMPLE_RATE // 2
    )
    for offset, clip in positioned_clips:
        mixed[offset : offset + len(clip)] += clip
    return Scene(mixed.clip(-1, 1).astype(np.float32), turns)


def simulate_room(
    scene: Scene, augmenter: augmentation.Augmenter, rng: Generator, snr: float = 15.0
) -> Scene:
    """Apply one impulse response to the whole scene, and add one background at `snr` dB."""
    return replace(
        scene,
        audio=augmenter.add_noise(
            augmenter.add_reverberation(scene.audio, rng), snr, rng, include_voices=False
        ),
    )


def load_recorded_scene(conversation: Recording) -> Scene:
    """Load a recorded conversation as mono. Turns annotated only as noise are omitted."""
    turns = [turn for turn in corpora.load_turns(conversation) if turn.columns["text"].strip() != "[noise]"]
    return Scene(
        conversation.load_audio(), [ReferenceTurn(turn.start, turn.end or 0, turn.speaker) for turn in turns]
    )


_load_audio_cached = lru_cache(maxsize=2048)(Recording.load_audio)
