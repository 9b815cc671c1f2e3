"""SDCN: random subspaces, a deep belief network and an SVM on each, and a decision tree over them all."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from moodprint_training.classic import dbn, svm, tree
from moodprint_training.classic.dataset import FeatureDataset, IndexArray
from moodprint_training.classic.model import BATCH_SIZE, ClassicModel, RobustScaler
from moodprint_training.classic.optimisers import (
    SDCN_BUDGET,
    Optimiser,
    SearchBudget,
    run_particle_swarm,
    run_whale_optimisation,
)

DEFAULT_MEMBER_COUNT, FOLD_COUNT = 8, 4
SUBSPACE_FRACTION = 0.45  # of the features that each member reads
LAYER_SIZES = (96, 32)


class Subspace(nn.Module):
    columns: Tensor

    def __init__(self, columns: IndexArray) -> None:
        super().__init__()
        self.register_buffer("columns", torch.from_numpy(columns))

    def forward(self, x: Tensor) -> Tensor:
        return x[:, self.columns]


class Sdcn(ClassicModel):
    engine = "sdcn"
    prior: Tensor  # a factor for each label; training weights the classes equally

    def __init__(
        self, scaler: RobustScaler, members: list[nn.Module], decision_tree: tree.Tree, labels: list[str]
    ) -> None:
        super().__init__()
        self.scaler, self.members, self.tree, self.labels = (
            scaler,
            nn.ModuleList(members),
            decision_tree,
            labels,
        )
        self.register_buffer("prior", torch.ones(len(labels)))

    def average_probabilities(self, x: Tensor) -> Tensor:
        """The mean of the support vector machines' probabilities."""
        scaled = self.scaler(x)
        return torch.stack([member(scaled) for member in self.members]).mean(dim=0)

    def forward(self, x: Tensor) -> Tensor:
        scores = self.tree(self.average_probabilities(x)) * self.prior
        return scores / scores.sum(dim=1, keepdim=True)


@dataclass(frozen=True)
class DbnEnsemble:
    """The trained deep belief networks, before the SVMs and the tree are fitted."""

    dataset: FeatureDataset
    scaler: RobustScaler
    folds: IndexArray
    networks: list[tuple[nn.Module, int]]  # each with the index of its validation fold
    seed: int


def train_dbn_ensemble(
    dataset: FeatureDataset, seed: int = 0, member_count: int = DEFAULT_MEMBER_COUNT, supervised: bool = True
) -> DbnEnsemble:
    """Train each network without one fold of speakers, which then validates its SVM and the tree."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    y = np.unique(dataset.labels, return_inverse=True)[1]
    scaler = RobustScaler(dataset.x)
    x = scaler(torch.from_numpy(dataset.x))
    folds = dataset.assign_folds(min(FOLD_COUNT, member_count), seed)
    networks: list[tuple[nn.Module, int]] = []
    for fold in np.resize(np.unique(folds), member_count).tolist():
        subspace = Subspace(np.sort(rng.permutation(x.shape[1])[: round(SUBSPACE_FRACTION * x.shape[1])]))
        training_inputs = subspace(x[folds != fold])
        epochs = max(
            12, math.ceil(100 / math.ceil(len(training_inputs) / BATCH_SIZE))
        )  # a small corpus needs more passes
        stack = dbn.pretrain(training_inputs, LAYER_SIZES, epochs // 3 if supervised else epochs)
        if supervised:
            dbn.fine_tune(stack, training_inputs, y[folds != fold], epochs)
        networks.append((nn.Sequential(subspace, stack), fold))
    return DbnEnsemble(dataset, scaler, folds, networks, seed)


@torch.no_grad()
def train_classifiers(
    ensemble: DbnEnsemble,
    svm_optimiser: Optimiser = run_particle_swarm,
    tree_optimiser: Optimiser = run_whale_optimisation,
    budget: SearchBudget = SDCN_BUDGET,
) -> Sdcn:
    """Fit an SVM to each network's activations, and the decision tree to their mean output."""
    rng = np.random.default_rng(ensemble.seed)
    names, y = np.unique(ensemble.dataset.labels, return_inverse=True)
    x = ensemble.scaler(torch.from_numpy(ensemble.dataset.x))
    members: list[nn.Module] = []
    svm_histories = {}
    out_of_fold_probabilities = np.zeros((len(y), len(names)), np.float32)
    for network, fold in ensemble.networks:
        activations, is_validation = network(x).numpy(), ensemble.folds == fold
        classifier, search = svm.tune_svm(
            (activations[~is_validation], y[~is_validation]),
            (activations[is_validation], y[is_validation]),
            len(names),
            svm_optimiser,
            budget,
            rng,
        )
        out_of_fold_probabilities[is_validation] += classifier(
            torch.from_numpy(activations[is_validation])
        ).numpy()
        members.append(nn.Sequential(network, classifier))
        svm_histories[f"SVM {len(members)}"] = search.cost_history
    out_of_fold_probabilities /= out_of_fold_probabilities.sum(axis=1, keepdims=True)
    decision_tree, search = tree.tune_tree(
        out_of_fold_probabilities, y, ensemble.folds, tree_optimiser, budget, rng
    )
    model = Sdcn(ensemble.scaler, members, decision_tree, names.tolist())
    model.cost_histories = {"svms": svm_histories, "tree": {"Decision tree": search.cost_history}}
    return model
