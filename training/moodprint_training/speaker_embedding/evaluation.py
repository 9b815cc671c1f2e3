"""Diarisation and identification on the test splits, through the whole pipeline."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import moodprint
from moodprint.diarization.calibration import load_calibration
from moodprint.diarization.embedding import load_embedding_extractor
from moodprint.events import Event
from moodprint.pipeline.model_bundle import ModelBundle
from moodprint_training.data import corpora, scenes
from moodprint_training.data.augmentation import Augmenter
from moodprint_training.data.scenes import Scene
from moodprint_training.evaluation.pipeline import run_pipeline
from moodprint_training.speaker_embedding import simulation
from moodprint_training.speaker_embedding.identification_calibration import (
    build_call_trials,
    build_room_trials,
    get_scores,
)
from moodprint_training.speaker_embedding.metrics import (
    TurnPair,
    get_final_turns,
    get_published_turns,
    score_diarization,
)


def analyze_file(scene: Scene, models: ModelBundle) -> list[Event]:
    with tempfile.TemporaryDirectory() as directory:
        return moodprint.analyze(
            scene.save(Path(directory) / "scene.wav"), models.settings, model_bundle=models
        )


def build_test_sets(data: Path) -> dict[str, Callable[[], Iterable[Scene]]]:
    """Each value generates its scenes with its own seed."""
    actors, readers = (
        corpora.load_corpus(data, corpus, "test") for corpus in ("crema_d", "librispeech_voices")
    )
    meetings = [row for row in corpora.load_corpus(data, "conversations") if row.columns["source"] == "ami"]
    augmenter, pair_rng, room_rng = (
        Augmenter(data, "test"),
        np.random.default_rng(0),
        np.random.default_rng(1),
    )
    return {
        "calls": lambda: map(scenes.load_recorded_scene, corpora.load_corpus(data, "harper_valley", "test")),
        "meetings, both splits": lambda: map(scenes.load_recorded_scene, meetings),
        "MELD": lambda: map(scenes.load_recorded_scene, corpora.load_corpus(data, "meld_audio", "test")),
        "two actors": lambda: (simulation.simulate_pair(actors, pair_rng) for _ in range(100)),
        "rooms of 3 to 6": lambda: (
            simulation.simulate_meeting(pool, speaker_count, augmenter, room_rng)
            for _ in range(5)
            for pool in (actors, readers)
            for speaker_count in range(3, 7)
        ),
    }


def summarize_scores(name: str, pairs: Sequence[TurnPair]) -> dict[str, float]:
    scores = score_diarization(pairs)
    return {
        f"{name}: DER": scores.der,
        f"{name}: missed plus false alarm": scores.missed + scores.false_alarm,
        f"{name}: exact speaker count": scores.exact_count,
    }


def evaluate_diarization(name: str, test_scenes: Sequence[Scene], models: ModelBundle) -> dict[str, float]:
    file_pairs = [(scene.turns, get_final_turns(analyze_file(scene, models))) for scene in test_scenes]
    live_pairs = [
        (scene.turns, get_published_turns(run_pipeline(scene.audio, models, live=True)))
        for scene in test_scenes
    ]
    baseline_pairs = [
        (reference, [replace(turn, speaker="") for turn in turns]) for reference, turns in file_pairs
    ]
    return (
        summarize_scores(f"{name}, file", file_pairs)
        | summarize_scores(f"{name}, live as shown", live_pairs)
        | {f"{name}, one speaker for everything: DER": score_diarization(baseline_pairs).der}
    )


def evaluate_identification(data: Path) -> dict[str, float]:
    extractor, augmenter, rng = load_embedding_extractor(), Augmenter(data, "test"), np.random.default_rng(2)
    domains = {"calls": build_call_trials(data, "test", 24, extractor)} | {
        corpus: build_room_trials(
            corpora.load_corpus(data, corpus, "test"), augmenter, rng, extractor, repeats
        )
        for corpus, repeats in (("crema_d", 4), ("librispeech_voices", 2))
    }
    figures = {}
    for version, parameters in load_calibration().identification.items():
        for domain, (cosines, is_target) in domains.items():
            is_named = get_scores(cosines, parameters.dim) > parameters.cosine_threshold
            figures[f"enrolled by {version}, {domain}: named"] = 100 * float(is_named[is_target].mean())
            figures[f"enrolled by {version}, {domain}: stranger named"] = 100 * float(
                is_named[~is_target].mean()
            )
    return figures


def evaluate(data: Path) -> dict[str, float]:
    """Return percentages, with default settings."""
    models, figures = ModelBundle(), evaluate_identification(data)
    for name, generate_scenes in build_test_sets(data).items():
        figures |= evaluate_diarization(name, list(generate_scenes()), models)
    return figures
