"""Evaluation of bursts' emotions and kinds through the whole pipeline."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from moodprint.emotion.vocal_burst import VocalBurstClassifier
from moodprint.encoders.protocol import PARAKEET_ENCODER_ID
from moodprint.events import Burst
from moodprint.settings import Settings
from moodprint_training.bursts.burst_training import KIND_BY_LABEL, BurstNetwork, load_kind_set
from moodprint_training.bursts.examples import EMOTION_BY_CLASS
from moodprint_training.data import corpora
from moodprint_training.data.feature_cache import track_progress
from moodprint_training.evaluation import metrics
from moodprint_training.tua.evaluation import NO_EVENT_LABEL, find_longest_event
from moodprint_training.vad import sounds

EVALUATED_KINDS = ("laugh", "cry", "scream", "sigh", "cough", "sneeze")
FOLD_COUNT = 5


def evaluate_emotions(data_directory: Path, stride: int = 1) -> dict[str, float]:
    """Analyse every `stride`th test clip of EmoGator's nine classes."""
    clips = corpora.map_labels(corpora.load_corpus(data_directory, "emogator", "test"), EMOTION_BY_CLASS)[
        ::stride
    ]
    bursts = [find_longest_event(clip.load_audio(), Burst) for clip in track_progress(clips, "EmoGator")]
    predicted = [burst.emotion.label if burst else NO_EVENT_LABEL for burst in bursts]
    return {
        "EmoGator UA": metrics.compute_unweighted_accuracy([clip.label for clip in clips], predicted),
        "EmoGator clips with no burst": 100 * predicted.count(NO_EVENT_LABEL) / len(predicted),
    }


def evaluate_kinds(data_directory: Path) -> dict[str, float]:
    """Cross-validate the kind head over the speakers of both splits, since the test split is small."""
    torch.manual_seed(0)
    default_model = VocalBurstClassifier(encoder_id=PARAKEET_ENCODER_ID)
    typed = sounds.select_typed_bursts(data_directory, None)
    bursts = load_kind_set(data_directory, default_model.encoder_id, None)
    fold_by_recording = dict(zip(typed, corpora.assign_speaker_folds(typed, FOLD_COUNT), strict=True))
    network, expected, predicted = BurstNetwork(bursts), [], []
    with tempfile.TemporaryDirectory() as directory:
        for fold in range(FOLD_COUNT):
            network.fit_kinds(bursts, np.array([fold_by_recording.get(r) != fold for r in bursts.recordings]))
            path = network.export_model(Path(directory) / f"{fold}.onnx", default_model.encoder_id)
            for clip in corpora.load_corpus(data_directory, "deeply_nonverbal"):
                if fold_by_recording[clip] == fold and KIND_BY_LABEL.get(clip.label) in EVALUATED_KINDS:
                    burst = find_longest_event(clip.load_audio(), Burst, Settings(burst_model=str(path)))
                    expected.append(KIND_BY_LABEL[clip.label])
                    predicted.append(burst.kind if burst else NO_EVENT_LABEL)
    recalls = metrics.compute_recalls(expected, predicted)
    return {
        "kind UA": metrics.compute_unweighted_accuracy(expected, predicted),
        **{f"kind recall, {kind}": recall for kind, recall in recalls.items()},
        "kind clips with no burst": 100 * predicted.count(NO_EVENT_LABEL) / len(predicted),
    }


def evaluate(data_directory: Path) -> dict[str, float]:
    return evaluate_emotions(data_directory) | evaluate_kinds(data_directory)
