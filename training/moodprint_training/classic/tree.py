"""SDCN's final stage: a decision tree on the SVMs' mean probabilities."""

import numpy as np
import torch
from numpy.random import Generator
from sklearn.tree import DecisionTreeClassifier
from torch import Tensor, nn

from moodprint.audio.constants import Float32Array
from moodprint_training.classic.dataset import IndexArray
from moodprint_training.classic.model import compute_balanced_weights, compute_log_loss
from moodprint_training.classic.optimisers import (
    Optimiser,
    Position,
    SearchBudget,
    SearchResult,
    scale_logarithmically,
)


def compute_class_margins(probabilities: Tensor) -> Tensor:
    """Return each class's probability minus the highest other probability.

    A split tests one input, so the tree cannot compare raw probabilities.
    """
    top = probabilities.topk(2, dim=1).values
    return probabilities - torch.where(probabilities >= top[:, :1], top[:, 1:], top[:, :1])


class Tree(nn.Module):
    """A fitted tree as tensors: all splits are evaluated at once, and the matching leaf is selected."""

    feature_indices: Tensor
    thresholds: Tensor
    path_matrix: Tensor
    leaf_probabilities: Tensor

    def __init__(self, fitted: DecisionTreeClassifier, class_count: int, tree_weight: float) -> None:
        super().__init__()
        self.tree_weight = tree_weight
        tree = fitted.tree_
        path_matrix = np.zeros((tree.node_count, tree.node_count))  # [node, split]: 1 for left, -1 for right
        for node in np.flatnonzero(tree.children_left >= 0):  # a parent always precedes its children
            for child, decision in ((tree.children_left[node], 1), (tree.children_right[node], -1)):
                path_matrix[child] = path_matrix[node]
                path_matrix[child, node] = decision
        leaves = tree.children_left < 0
        counts = np.full((leaves.sum(), class_count), 1 / class_count)  # additive smoothing
        counts[:, fitted.classes_] += tree.value[leaves, 0] * tree.weighted_n_node_samples[leaves, None]
        self.register_buffer("feature_indices", torch.tensor(tree.feature.clip(0)))
        self.register_buffer("thresholds", torch.tensor(tree.threshold))
        self.register_buffer("path_matrix", torch.tensor(path_matrix[leaves].T).float())
        self.register_buffer(
            "leaf_probabilities", torch.tensor(counts / counts.sum(axis=1, keepdims=True)).float()
        )

    def predict_leaf(self, probabilities: Tensor) -> Tensor:
        """Return the class distribution of each clip's leaf, [clips, classes]."""
        decisions = (
            compute_class_margins(probabilities)[:, self.feature_indices].double() <= self.thresholds
        ).float() * 2 - 1
        return self.leaf_probabilities[
            (decisions @ self.path_matrix - self.path_matrix.abs().sum(dim=0)).argmax(dim=1)
        ]

    def forward(self, probabilities: Tensor) -> Tensor:
        """Interpolate between the leaf's distribution and the input, as the leaf alone is less accurate."""
        return self.tree_weight * self.predict_leaf(probabilities) + (1 - self.tree_weight) * probabilities


def tune_tree(
    probabilities: Float32Array,
    y: IndexArray,
    folds: IndexArray,
    optimiser: Optimiser,
    budget: SearchBudget,
    rng: Generator,
) -> tuple[Tree, SearchResult]:
    """Search for the leaf count, the minimum leaf weight and `tree_weight` by cross-validation."""
    inputs, weights, class_count = (
        torch.from_numpy(probabilities),
        compute_balanced_weights(y),
        probabilities.shape[1],
    )
    x = compute_class_margins(inputs).numpy()

    def fit_candidate(position: Position, rows: np.ndarray) -> Tree:
        fitted = DecisionTreeClassifier(
            max_leaf_nodes=round(scale_logarithmically(position[0], class_count, 12 * class_count)),
            min_weight_fraction_leaf=scale_logarithmically(position[1], 0.01, 0.8) / class_count,
            random_state=0,
        ).fit(x[rows], y[rows], weights[rows])
        return Tree(fitted, class_count, tree_weight=scale_logarithmically(position[2], 0.1, 1))

    def compute_cost(position: Position) -> float:
        predictions = np.zeros_like(probabilities)
        for fold in np.unique(folds):
            predictions[folds == fold] = fit_candidate(position, folds != fold)(inputs[folds == fold]).numpy()
        return compute_log_loss(predictions, y)

    search = optimiser(compute_cost, 3, budget, rng)
    return fit_candidate(search.best_position, np.arange(len(y))), search
