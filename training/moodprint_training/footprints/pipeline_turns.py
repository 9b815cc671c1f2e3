"""MELD dialogues as the pipeline segments, transcribes and attributes them, with reference labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from moodprint.audio.constants import Float32Array
from moodprint.batch import get_shared_models
from moodprint.events import Turn
from moodprint.footprints.features import FEATURE_DIM, build_turn_features
from moodprint.sessions.session_reader import Session
from moodprint.settings import Settings
from moodprint_training.data import augmentation, corpora, feature_cache
from moodprint_training.data.corpora import Recording
from moodprint_training.evaluation.pipeline import compute_overlaps, find_dominant_label, run_pipeline
from moodprint_training.footprints import dialogues
from moodprint_training.footprints.dialogues import Dialogue
from moodprint_training.tua.pool import SUBSAMPLING_STRIDES

CACHE_VERSION = 1
DIALOGUE_COUNT = 320
LIVE_PROBABILITY = 0.3
NOISE_PROBABILITY, NOISE_SNR_RANGE_DB = 0.6, (25, 45)  # noise fills the zeros between MELD's utterances


def select_recordings(data_directory: Path) -> list[Recording]:
    """Return training dialogues on which the speech head is not trained."""
    recordings = corpora.load_corpus(data_directory, "meld_audio")[1 :: SUBSAMPLING_STRIDES["meld_audio"]]
    return [recording for recording in recordings if recording.split == "train"][:DIALOGUE_COUNT]


def _extract_turns(recording: Recording, copy_index: int, rng: Generator) -> feature_cache.Arrays:
    audio = recording.load_audio()
    if rng.random() < NOISE_PROBABILITY:
        noise = augmentation.generate_coloured_noise(len(audio), rng)
        audio = augmentation.mix_noise(audio, noise, rng.uniform(*NOISE_SNR_RANGE_DB))
    session = Session(run_pipeline(audio, get_shared_models(Settings()), rng.random() < LIVE_PROBABILITY))
    turns = [entry.event for entry in session.iter_entries() if isinstance(entry.event, Turn)]
    utterances = corpora.load_turns(recording)
    labels = [dialogues.get_label_index(utterance.columns["label"]) for utterance in utterances]
    features = [build_turn_features(turn.voice, None, turn.end - turn.start, turn.prosody) for turn in turns]
    return {
        "voice_features": np.reshape(features, (-1, FEATURE_DIM)),
        "texts": np.array([turn.text for turn in turns], str),
        "speakers": np.array([turn.speaker for turn in turns], str),
        "labels": np.array(
            [find_dominant_label(compute_overlaps(t, utterances), labels) for t in turns], int
        ),
    }


def load_pipeline_dialogues(recordings: Sequence[Recording]) -> tuple[list[Dialogue], list[Float32Array]]:
    """Return the dialogues, and their voice features. A turn has the label that covers most of it."""
    versions = get_shared_models(Settings()).versions
    name = f"pipeline-turns-{CACHE_VERSION}/{versions['gate']}-{versions['speech']}"
    results = [a for a in feature_cache.extract_cached(name, _extract_turns, recordings) if len(a["labels"])]
    return [
        dialogues.build_dialogue(a["texts"].tolist(), a["speakers"].tolist(), a["labels"].tolist())
        for a in results
    ], [arrays["voice_features"] for arrays in results]
