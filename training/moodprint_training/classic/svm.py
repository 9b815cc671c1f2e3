"""An RBF support vector machine that is tuned by a search and gives probabilities."""

from itertools import combinations

import numpy as np
import torch
from numpy.random import Generator
from sklearn.svm import SVC
from torch import Tensor, nn

from moodprint.audio.constants import Float32Array
from moodprint_training.classic.dataset import IndexArray
from moodprint_training.classic.model import compute_log_loss
from moodprint_training.classic.optimisers import (
    Optimiser,
    Position,
    SearchBudget,
    SearchResult,
    scale_logarithmically,
)

TRIAL_ROW_COUNT, FINAL_ROW_COUNT = 400, 700  # fitting time is quadratic in the row count
SIGMOID_SLOPES = (1.0, 1.5, 2.2, 3.3, 5.0)  # of the sigmoid that turns a margin into a probability


class Svm(nn.Module):
    """A fitted `SVC` as tensors, so that it exports with the network below it."""

    vectors: Tensor
    coefficients: Tensor
    intercepts: Tensor
    pair_membership: Tensor
    absent_class_penalty: Tensor

    def __init__(self, svc: SVC, class_count: int) -> None:
        super().__init__()
        self.gamma, self.slope = float(svc.gamma), 1.0
        pairs = list(combinations(range(len(svc.classes_)), 2))
        vector_classes = np.repeat(np.arange(len(svc.classes_)), svc.n_support_)
        coefficients, pair_membership = (
            np.zeros((len(vector_classes), len(pairs))),
            np.zeros((2, len(pairs), class_count)),
        )
        for pair, (first, second) in enumerate(pairs):  # libsvm's layout of one-against-one machines
            coefficients[vector_classes == first, pair] = svc.dual_coef_[second - 1, vector_classes == first]
            coefficients[vector_classes == second, pair] = svc.dual_coef_[first, vector_classes == second]
            pair_membership[0, pair, svc.classes_[first]] = pair_membership[1, pair, svc.classes_[second]] = 1
        sign = -1 if len(pairs) == 1 else 1  # scikit-learn negates a binary SVC's decision function
        buffers = {
            "vectors": svc.support_vectors_,
            "coefficients": sign * coefficients,
            "intercepts": sign * svc.intercept_,
            "pair_membership": pair_membership.reshape(-1, class_count),
            "absent_class_penalty": 1e9 * ~np.isin(np.arange(class_count), svc.classes_),
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def compute_margins(self, x: Tensor) -> Tensor:
        """[clips, pairs]: the SDCN paper's equation 6. It is positive for a pair's first class."""
        squared_distances = (
            x.square().sum(1, keepdim=True) + self.vectors.square().sum(1) - 2 * x @ self.vectors.T
        )
        return torch.exp(-self.gamma * squared_distances) @ self.coefficients + self.intercepts

    def couple_probabilities(self, margins: Tensor, slope: float) -> Tensor:
        """Pairwise coupling: a class's probability is 1 / (1 + the sum of the odds against it)."""
        odds = torch.cat([-margins, margins], dim=1).mul(slope).clamp(max=15).exp()
        scores = 1 / (1 + odds @ self.pair_membership + self.absent_class_penalty)
        return scores / scores.sum(dim=1, keepdim=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.couple_probabilities(self.compute_margins(x), self.slope)


def tune_svm(
    training: tuple[Float32Array, IndexArray],
    validation: tuple[Float32Array, IndexArray],
    class_count: int,
    optimiser: Optimiser,
    budget: SearchBudget,
    rng: Generator,
) -> tuple[Svm, SearchResult]:
    """Search for the penalty C and the kernel's width."""
    x, y = training
    order = rng.permutation(len(y))
    rank = np.zeros(len(y))
    for label in np.unique(y):
        rank[order[y[order] == label]] = np.arange(np.count_nonzero(y == label))
    order = np.argsort(rank, kind="stable")  # interleave the classes, so that any prefix is balanced
    base_gamma = 1 / (float(x.var(axis=0).sum()) + 1e-6)
    x_validation = torch.from_numpy(validation[0])

    def fit_candidate(position: Position, rows: IndexArray) -> tuple[Svm, float]:
        penalty, gamma = (
            scale_logarithmically(position[0], 0.1, 30),
            base_gamma * scale_logarithmically(position[1], 0.02, 2),
        )
        svm = Svm(SVC(C=penalty, gamma=gamma, class_weight="balanced").fit(x[rows], y[rows]), class_count)
        margins = svm.compute_margins(x_validation)
        loss, svm.slope = min(
            (compute_log_loss(svm.couple_probabilities(margins, s).numpy(), validation[1]), s)
            for s in SIGMOID_SLOPES
        )
        return svm, loss

    search = optimiser(lambda position: fit_candidate(position, order[:TRIAL_ROW_COUNT])[1], 2, budget, rng)
    return fit_candidate(search.best_position, order[:FINAL_ROW_COUNT])[0], search
