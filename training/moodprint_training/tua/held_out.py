"""Cross-fitted scores of the speech model on its training data, for the models that read its output."""

from pathlib import Path

import numpy as np

from moodprint.emotion.labels import EMOTIONS
from moodprint.emotion.speech import softmax
from moodprint.io.atomic_write import open_atomic
from moodprint_training.data import corpora, feature_cache
from moodprint_training.tua.build import create_trainer
from moodprint_training.tua.model import blend_paths
from moodprint_training.tua.sampler import TrainingConfig
from moodprint_training.tua.trainer import Trainer

FOLD_COUNT = 3


def get_scores_path(encoder_id: str) -> Path:
    return feature_cache.get_cache_directory() / f"tua-held-out-{encoder_id}.npz"


def write_held_out_scores(trainer: Trainer) -> None:
    """Score each example with a model that was trained on the other folds of speakers and conversations."""
    dataset = trainer.dataset
    folds = np.array(
        corpora.assign_speaker_folds(dataset.list_split_units(), FOLD_COUNT, trainer.config.seed)
    )
    outputs = np.zeros((len(folds), len(trainer.labels) + 1), np.float32)
    for fold in range(FOLD_COUNT):
        sampler = trainer.create_sampler(trainer.selection & (folds != fold))
        model = trainer.train_from_scratch(trainer.selected_model.architecture, sampler)
        outputs[folds == fold] = blend_paths(trainer.predict_paths(model, folds == fold))
    probabilities = trainer.label_space.project_to_emotions(softmax(outputs[:, :-1] / trainer.temperature))
    strengths = 1 / (1 + np.exp(-outputs[:, -1]))
    with open_atomic(get_scores_path(dataset.encoder_id), overwrite=True) as file:
        np.savez(
            file,
            probabilities=probabilities,
            intensity=strengths * (1 - probabilities[:, EMOTIONS.index("neutral")]),
            labels=dataset.get_column("label"),
            speakers=dataset.get_column("speaker"),
            corpus=dataset.get_column("corpus"),
            path=dataset.get_column("path").astype(str),
            start=dataset.get_column("start"),
            end=dataset.get_column("end").astype(float),
            is_clean=dataset.is_clean,
        )


def load_held_out_scores(data_directory: Path, encoder_id: str) -> feature_cache.Arrays:
    """Return the arrays of `write_held_out_scores`, one row per example. `end` is NaN for a whole clip.

    Training the bundled speech model caches them. If they are missing, they are computed.
    """
    if not get_scores_path(encoder_id).exists():
        write_held_out_scores(create_trainer(data_directory, encoder_id, TrainingConfig()))
    with np.load(get_scores_path(encoder_id)) as archive:
        return dict(archive)
