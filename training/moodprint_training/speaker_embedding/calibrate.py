"""Fitting `diarization.json` for an embedding extractor and the packaged VAD."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from moodprint.diarization.calibration import (
    BinaryClassifier,
    Calibration,
    ClusteringThresholds,
    IdentificationParameters,
)
from moodprint.diarization.embedding import SpeakerEmbeddingExtractor
from moodprint.diarization.identification import get_sample_version
from moodprint.io.atomic_write import write_atomic
from moodprint.pipeline.model_bundle import ModelBundle
from moodprint.settings import Settings
from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_models.onnx_session import open_session
from moodprint_training.data.augmentation import Augmenter
from moodprint_training.speaker_embedding import calibration_data, identification_calibration
from moodprint_training.speaker_embedding.calibration_data import ObservedScene, ObservedSession
from moodprint_training.speaker_embedding.change_calibration import (
    divide_into_turns,
    fit_change_detection,
    fit_sentence_offsets,
)
from moodprint_training.speaker_embedding.clustering_calibration import fit_pair_classifier, fit_thresholds
from moodprint_training.speaker_embedding.dataset import split_corpus

LEGACY_IDENTIFICATION = IdentificationParameters(128, 0.7)  # as in release 0.1.0, for its samples
# Only real conversations: simulated speakers change within sentences, which real speakers rarely do.
TRANSCRIBED_SCENES = {"calls": 5, "meetings": 1, "television": 4}


def fit_identification(
    data: Path, extractor: SpeakerEmbeddingExtractor, seed: int, scene_count: int
) -> dict[str, IdentificationParameters]:
    augmenter, rng = Augmenter(data), np.random.default_rng(seed)
    domains = [identification_calibration.build_call_trials(data, "train", scene_count, extractor)] + [
        identification_calibration.build_room_trials(
            split_corpus(data, corpus)[1], augmenter, rng, extractor, repeats
        )
        for corpus, repeats in (("crema_d", 5), ("librispeech_voices", 2))
    ]
    return {
        extractor.version: LEGACY_IDENTIFICATION,
        get_sample_version(extractor.version): identification_calibration.fit_threshold(domains),
    }


def build_sessions(
    scenes: Sequence[ObservedScene], calibration: Calibration, seed: int
) -> list[ObservedSession]:
    sessions = [session for scene in scenes if (session := divide_into_turns(scene, calibration)).turns]
    return sessions + calibration_data.derive_sessions(sessions, np.random.default_rng(seed))


def observe_sessions(
    data: Path, extractor: SpeakerEmbeddingExtractor, seed: int, scene_count: int
) -> tuple[Calibration, list[ObservedSession], list[ObservedSession]]:
    """Fit change detection. Return that partial calibration, and the live and file sessions that it gives."""
    vad_session = open_session(WEIGHTS_DIRECTORY / "gate.onnx")
    live_scenes, file_scenes, transcribed_scenes = [], [], list[ObservedScene]()
    find_words = partial(calibration_data.transcribe_words, ModelBundle(Settings(language="en")))
    for domain, scene in calibration_data.generate_scenes(data, scene_count, np.random.default_rng(seed)):
        live_scenes.append(calibration_data.observe_scene(domain, scene, False, vad_session, extractor))
        file_scenes.append(calibration_data.observe_scene(domain, scene, True, vad_session, extractor))
        if sum(s.domain == domain for s in transcribed_scenes) < TRANSCRIBED_SCENES.get(domain, 0):
            transcribed_scenes.append(
                calibration_data.observe_scene(domain, scene, True, vad_session, extractor, find_words)
            )
    classifier, thresholds = BinaryClassifier([], []), ClusteringThresholds(0, 0)
    unfitted = Calibration(classifier, 0, (0, 0), classifier, [], 0, thresholds, thresholds, thresholds, {})
    calibration = fit_change_detection(live_scenes + file_scenes, unfitted, seed)
    calibration = fit_sentence_offsets(transcribed_scenes, calibration)
    return (
        calibration,
        build_sessions(live_scenes, calibration, seed),
        build_sessions(file_scenes, calibration, seed),
    )


def calibrate_diarization(
    data: Path,
    extractor: SpeakerEmbeddingExtractor,
    output_path: Path,
    seed: int,
    scene_count: int,
    report: Callable[[str], None],
) -> None:
    calibration, live_sessions, file_sessions = observe_sessions(data, extractor, seed, scene_count)
    calibration = fit_pair_classifier(live_sessions + file_sessions, calibration, seed)
    for mode, sessions in (("live", live_sessions), ("live_final", live_sessions), ("file", file_sessions)):
        calibration = fit_thresholds(sessions, calibration, mode, report)
    calibration = replace(calibration, identification=fit_identification(data, extractor, seed, scene_count))
    write_atomic(output_path, msgspec.json.encode(calibration) + b"\n", mode=0o644)
