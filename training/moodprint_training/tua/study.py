"""Cross-validation on RAVDESS, leave-one-corpus-out tests, and ablations of TUA."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from moodprint.emotion.labels import EMOTIONS
from moodprint.emotion.speech import softmax
from moodprint.errors import MoodprintError
from moodprint_training.data.augmentation import Augmenter
from moodprint_training.data.corpora import Recording
from moodprint_training.evaluation import metrics
from moodprint_training.tua import pool, ridge_probe
from moodprint_training.tua.dataset import Dataset, load_dataset
from moodprint_training.tua.model import SpeechEmotionNetwork, blend_paths
from moodprint_training.tua.sampler import TrainingConfig
from moodprint_training.tua.supernet import ANCHORS
from moodprint_training.tua.trainer import Trainer

TEST_CORPORA = ("ravdess", "emodb", "crema_d", "eyase")
SHARED_LABELS = EMOTIONS[:4]  # the classes of every test corpus
FOLD_COUNTS = {
    "folds": 6,  # EmoBox's, by actor
    "alone": 6,  # the same, without the pool and the supernet
    "largest": 6,  # the same, without architecture selection
    "random": 5,  # by clip, so the test actors are in the training data
}


class TrialResult(NamedTuple):
    row_name: str  # results with the same name are pooled
    recordings: list[Recording]
    predicted_labels: np.ndarray


def predict_labels(
    row_name: str, trainer: Trainer, model: SpeechEmotionNetwork, selection: np.ndarray
) -> TrialResult:
    """Classify the clean examples in `selection`, choosing among the labels that they have."""
    selection = selection & trainer.dataset.is_clean
    candidates = np.unique(trainer.dataset.get_column("label")[selection])
    scores = blend_paths(trainer.predict_paths(model, selection))[:, :-1].numpy()
    if set(candidates) <= set(SHARED_LABELS):  # scored as a turn's `voice` is
        scores = trainer.label_space.project_to_emotions(softmax(scores / trainer.temperature))
    predicted = candidates[scores[:, [trainer.labels.index(label) for label in candidates]].argmax(axis=1)]
    return TrialResult(row_name, trainer.dataset.select_recordings(selection), predicted)


class Study:
    def __init__(self, dataset: Dataset, config: TrainingConfig) -> None:
        self._dataset, self._config = dataset, config
        self._corpora, self._is_training = (
            dataset.get_column("corpus"),
            dataset.get_column("split") == "train",
        )
        self._has_shared_label = np.isin(dataset.get_column("label"), SHARED_LABELS)
        self._get_trainer_without = cache(self._create_trainer_without)

    def _create_trainer_without(self, corpus: str) -> Trainer:
        known_labels = (*EMOTIONS, "calm") if corpus == "ravdess" else EMOTIONS  # the folds need that output
        return Trainer(
            self._dataset, self._is_training & (self._corpora != corpus), self._config, known_labels
        )

    def _run_left_out_trial(self, corpus: str) -> list[TrialResult]:
        trainer, is_test = (
            self._get_trainer_without(corpus),
            (self._corpora == corpus) & self._has_shared_label,
        )
        return [predict_labels(f"{corpus} left out", trainer, trainer.train_final_model(), is_test)]

    def _run_pool_trial(self, corpus_names: tuple[str, ...], title: str) -> list[TrialResult]:
        trainer = Trainer(
            self._dataset, self._is_training & np.isin(self._corpora, corpus_names), self._config
        )
        model = trainer.train_final_model()
        tests = {
            "CREMA-D test": self._corpora == "crema_d",
            "RAVDESS and EYASE tests, 4 classes": self._has_shared_label
            & np.isin(self._corpora, ("ravdess", "eyase")),
        }
        return [
            predict_labels(f"{name}, {title}", trainer, model, selection & ~self._is_training)
            for name, selection in tests.items()
        ]

    def _run_ravdess_trial(self, variant: str, fold: int) -> list[TrialResult]:
        """Adapt a sub-network of a supernet trained without RAVDESS to the clips outside `fold`."""
        trainer, recordings = self._get_trainer_without("ravdess"), self._dataset.recordings
        is_ravdess = self._corpora == "ravdess"
        if variant == "random":
            filenames = sorted({r.path.name for r in recordings if r.corpus == "ravdess"})
            test_names = set(
                np.random.default_rng(0).permutation(filenames)[fold - 1 :: FOLD_COUNTS[variant]]
            )
            is_test = is_ravdess & np.array([r.path.name in test_names for r in recordings])
        else:
            is_test = is_ravdess & np.array([r.columns.get("fold") == str(fold) for r in recordings])
        is_training = is_ravdess & ~is_test
        architecture = ANCHORS[0] if variant == "largest" else trainer.selected_model.architecture
        if variant == "alone":
            model = trainer.train_from_scratch(architecture, trainer.create_sampler(is_training, "ravdess"))
        else:
            sampler = trainer.create_sampler(trainer.selection | is_training, "ravdess")
            model = trainer.fine_tune_supernet(architecture, sampler)
        ridge_probe.fit_linear_path(model, self._dataset, is_training, trainer.labels)
        return [predict_labels(f"RAVDESS, {variant}", trainer, model, is_test)]

    def list_trials(self) -> dict[str, Callable[[], list[TrialResult]]]:
        folds = [(variant, fold) for variant, count in FOLD_COUNTS.items() for fold in range(1, count + 1)]
        return {
            **{f"without {corpus}": partial(self._run_left_out_trial, corpus) for corpus in TEST_CORPORA},
            **{
                f"{variant} {fold}": partial(self._run_ravdess_trial, variant, fold)
                for variant, fold in folds
            },
            "all": partial(self._run_pool_trial, pool.ALL_CORPORA, "all corpora"),
            "commercial": partial(self._run_pool_trial, pool.COMMERCIAL_CORPORA, "commercial corpora"),
        }


def summarize_results(results: Iterable[TrialResult]) -> dict[str, float]:
    """Return the unweighted accuracy of each row, over all its folds."""
    rows: dict[str, tuple[list[str], list[str]]] = {}
    for result in results:
        expected, predicted = rows.setdefault(result.row_name, ([], []))
        expected += [recording.label for recording in result.recordings]
        predicted += result.predicted_labels.tolist()
    return {name: metrics.compute_unweighted_accuracy(*labels) for name, labels in rows.items()}


def run_study(data_directory: Path, encoder_id: str, config: TrainingConfig, prefix: str) -> dict[str, float]:
    """Run the trials whose names start with `prefix`."""
    recordings = [r for r in pool.load_pool(data_directory) if r.split != "test" or r.corpus in TEST_CORPORA]
    trials = Study(load_dataset(recordings, encoder_id, Augmenter(data_directory)), config).list_trials()
    if not (selected := [trial for name, trial in trials.items() if name.startswith(prefix)]):
        raise MoodprintError(f"--only matches none of: {', '.join(trials)}")
    return summarize_results(result for trial in selected for result in trial())
