"""A conversation of three LibriSpeech readers."""

import numpy as np

from moodprint.audio.constants import SAMPLE_RATE
from moodprint_training.data import corpora, scenes
from moodprint_training.speaker_embedding.simulation import sample_speaker_turns


def assemble_three_readers(data, seed=1):
    """Return a scene with each reader's two longest phrases, and one audio track per reader."""
    rng = np.random.default_rng(seed)
    readers = sample_speaker_turns(corpora.load_corpus(data, "librispeech_voices", "test"), 3, rng)
    readers = [sorted(phrases, key=lambda phrase: phrase.start - phrase.end) for phrases in readers]
    scene = scenes.assemble_scene(
        [phrases[index] for index in range(2) for phrases in readers], rng, (0.9, 1.1)
    )
    tracks = np.zeros((3, len(scene.audio)), np.float32)
    for index, turn in enumerate(scene.turns):
        span = slice(round(turn.start * SAMPLE_RATE), round(turn.end * SAMPLE_RATE))
        tracks[index % 3, span] = scene.audio[span]
    return scene, tracks
