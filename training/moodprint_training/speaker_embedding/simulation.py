"""Conversations assembled from single-speaker recordings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from moodprint.audio.constants import SAMPLE_RATE
from moodprint_training.data import scenes
from moodprint_training.data.augmentation import Augmenter
from moodprint_training.data.corpora import Recording
from moodprint_training.data.scenes import Scene

GUEST_SECONDS = 3.0


def split_phrases(recording: Recording, rng: Generator) -> list[Recording]:
    """Cut a long recording at energy minima into phrases of 1 to 4.5 s."""
    audio, frame_samples = recording.load_audio(), SAMPLE_RATE // 10
    energy = (
        np.square(audio[: len(audio) // frame_samples * frame_samples]).reshape(-1, frame_samples).mean(1)
    )
    cuts = [0]
    while len(energy) - cuts[-1] > 45:
        earliest = cuts[-1] + int(rng.integers(10, 28))
        cuts.append(earliest + int(energy[earliest : earliest + 10].argmin()))
    ends = [*cuts[1:], len(energy)]
    return [replace(recording, start=start / 10, end=end / 10) for start, end in zip(cuts, ends, strict=True)]


def sample_speaker_turns(
    recordings: Sequence[Recording], count: int, rng: Generator
) -> list[list[Recording]]:
    """Return the turns of `count` random speakers. A speaker's only recording is split into phrases."""
    return [
        split_phrases(turns[0], rng) if len(turns) == 1 else turns
        for turns in scenes.sample_speakers(recordings, count, rng)
    ]


def simulate_pair(actors: Sequence[Recording], rng: Generator, turn_count: int = 6) -> Scene:
    """Two actors with `turn_count` turns each, in random emotions."""
    script = scenes.build_turn_order(sample_speaker_turns(actors, 2, rng), turn_count, rng)
    return scenes.assemble_scene(script, rng)


def simulate_pair_with_guest(actors: Sequence[Recording], rng: Generator) -> tuple[Scene, str]:
    """Add a third actor with at most GUEST_SECONDS of speech, and also return that speaker."""
    *hosts, guest_turns = sample_speaker_turns(actors, 3, rng)
    script, remaining_seconds = scenes.build_turn_order(hosts, 6, rng), GUEST_SECONDS
    for turn in guest_turns:
        start, end = (sample / SAMPLE_RATE for sample in scenes.find_speech_bounds(turn.load_audio()))
        excerpt = replace(turn, end=start + remaining_seconds) if end - start > remaining_seconds else turn
        script.insert(rng.integers(2, len(script) + 1), excerpt)
        remaining_seconds -= end - start
        if remaining_seconds < 0.5:
            break
    return scenes.assemble_scene(script, rng), guest_turns[0].speaker


def simulate_meeting(
    recordings: Sequence[Recording],
    speaker_count: int,
    augmenter: Augmenter,
    rng: Generator,
    gaps: tuple[float, float] = (0.3, 1.0),
    turn_count: int = 6,
) -> Scene:
    """Speakers with up to `turn_count` turns each, in one room, with noise at an SNR of 10 to 20 dB."""
    script = scenes.build_turn_order(sample_speaker_turns(recordings, speaker_count, rng), turn_count, rng)
    return scenes.simulate_room(scenes.assemble_scene(script, rng, gaps), augmenter, rng, rng.uniform(10, 20))


def simulate_interview(recordings: Sequence[Recording], rng: Generator, gaps: tuple[float, float]) -> Scene:
    """Two or three speakers, each of whom may continue for several phrases."""
    queues, script = sample_speaker_turns(recordings, int(rng.integers(2, 4)), rng), list[Recording]()
    while len(script) < 12 and (queues := [queue for queue in queues if queue]):
        queue = queues[rng.integers(len(queues))]
        run = [queue.pop(0) for _ in range(min(len(queue), int(rng.integers(1, 4))))]
        # Consecutive phrases of one recording keep their original pauses.
        script += [replace(run[0], end=run[-1].end)] if run[0].end else run
    return scenes.assemble_scene(script, rng, gaps, 0.0 if gaps[1] < 0.1 else 0.15)


def simulate_monologue(recordings: Sequence[Recording], rng: Generator) -> Scene:
    """One speaker with pauses as long as those between speakers, so that a pause alone is no change."""
    return scenes.assemble_scene(sample_speaker_turns(recordings, 1, rng)[0][:6], rng, (0.2, 0.7))


def simulate_enrollment(
    recordings: Sequence[Recording], augmenter: Augmenter, rng: Generator
) -> list[tuple[Scene, Scene]]:
    """Return, per speaker, up to five clean turns to enrol and up to three other turns in a noisy room."""
    trials = []
    for turns in sample_speaker_turns(recordings, len(scenes.group_by_speaker(recordings)), rng):
        if len(turns) > 3:
            test_count = min(3, len(turns) // 2)
            test = scenes.simulate_room(scenes.assemble_scene(turns[:test_count], rng), augmenter, rng, 20)
            trials.append((scenes.assemble_scene(turns[test_count:][:5], rng), test))
    return trials
