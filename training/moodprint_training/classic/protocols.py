"""Ways to split samples into training and test, and to score methods under them."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold

from moodprint_training.classic.dataset import FeatureDataset
from moodprint_training.evaluation.metrics import compute_unweighted_accuracy

Splits = Iterator[tuple[FeatureDataset, FeatureDataset]]
SplitProtocol = Callable[[int], Splits]
"""A seed -> (training, test) pairs, whose predictions are pooled."""
Method = Callable[[FeatureDataset, FeatureDataset, int], dict[str, NDArray]]
"""(training, test, seed) -> the predicted labels of each of its variants."""
Metric = Callable[[NDArray, NDArray], float]


def create_random_folds(dataset: FeatureDataset, fold_count: int = 5) -> SplitProtocol:
    """Split rows at random, so that speakers and copies of a recording leak between the sides."""

    def generate_splits(seed: int) -> Splits:
        splitter = StratifiedKFold(5, shuffle=True, random_state=seed)
        for training, test in list(splitter.split(dataset.x, dataset.labels))[:fold_count]:
            yield dataset[training], dataset[test]

    return generate_splits


def create_split_before_augmentation(dataset: FeatureDataset) -> SplitProtocol:
    """Split the recordings 80 to 20, keeping all copies of a recording on one side."""

    def generate_splits(seed: int) -> Splits:
        _, test = next(create_random_folds(dataset[dataset.is_original])(seed))
        test_paths = {recording.path for recording in test.recordings}
        held_out = np.array([recording.path in test_paths for recording in dataset.recordings])
        yield dataset[~held_out], dataset[held_out]

    return generate_splits


def create_leave_one_speaker_out(dataset: FeatureDataset) -> SplitProtocol:
    speakers = np.array([recording.speaker for recording in dataset.recordings])
    return lambda seed: (
        (dataset[speakers != speaker], dataset[speakers == speaker]) for speaker in np.unique(speakers)
    )


def create_fixed_split(training: FeatureDataset, test: FeatureDataset) -> SplitProtocol:
    return lambda seed: iter([(training, test)])


def compute_one_vs_rest_accuracy(reference: NDArray, predicted: NDArray) -> float:
    """The SDCN paper's equation 21, (TP + TN) / all, averaged over the classes, in per cent."""
    return 100 * float(
        np.mean([(reference == label) == (predicted == label) for label in np.unique(reference)])
    )


Runs = dict[str, list[tuple[NDArray, NDArray]]]
"""Each variant's (reference, predicted) for each seed."""


def evaluate_method(method: Method, protocol: SplitProtocol, seed_count: int) -> Runs:
    runs: Runs = defaultdict(list)
    for seed in range(seed_count):
        results = [(test.labels, method(training, test, seed)) for training, test in protocol(seed)]
        reference = np.concatenate([labels for labels, _ in results])
        for variant in results[0][1]:
            runs[variant].append(
                (reference, np.concatenate([predicted[variant] for _, predicted in results]))
            )
    return dict(runs)


def format_score(runs: list[tuple[NDArray, NDArray]], metric: Metric = compute_unweighted_accuracy) -> str:
    """The mean over the seeds, with the standard deviation if they differ."""
    scores = [metric(reference, predicted) for reference, predicted in runs]
    if len(set(scores)) < 2:
        return f"{scores[0]:.1f}" if scores else ""
    return f"{np.mean(scores):.1f} ± {np.std(scores, ddof=1):.1f}"
