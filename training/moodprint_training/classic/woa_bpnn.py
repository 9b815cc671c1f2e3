"""WOA-BPNN: whale optimisation selects the layer sizes and initial weights for back-propagation."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from moodprint_training.classic.dataset import AUXILIARY_LABEL_PREFIX, FeatureDataset
from moodprint_training.classic.model import (
    BATCH_SIZE,
    ClassicModel,
    GaussianNoise,
    RobustScaler,
    compute_balanced_weights,
    compute_log_loss,
    train_network,
)
from moodprint_training.classic.optimisers import (
    SIZE_BUDGET,
    WEIGHT_BUDGET,
    Optimiser,
    Position,
    SearchBudget,
    run_whale_optimisation,
    scale_logarithmically,
)

LAYER_SIZE_BOUNDS = ((64, 256), (32, 128), (24, 96))  # a plain BPNN uses the midpoints
EPOCHS, TRIAL_EPOCHS, MIN_STEP_COUNT = 25, 4, 300
LEARNING_RATE, WEIGHT_DECAY, MAX_MIXUP_RATIO, INPUT_NOISE_STD = 0.003, 0.7, 0.5, 0.5


class Bpnn(ClassicModel):
    engine = "woa-bpnn"

    def __init__(
        self, scaler: RobustScaler, sizes: Sequence[int], labels: list[str], auxiliary_output_count: int
    ) -> None:
        super().__init__()
        self.scaler, self.sizes, self.labels, self.cost_histories = scaler, sizes, labels, {}
        layers: list[nn.Module] = [GaussianNoise(INPUT_NOISE_STD)]
        for inputs, outputs in pairwise([len(scaler.centre), *sizes]):
            layers += [nn.Linear(inputs, outputs), nn.GELU(), nn.Dropout(0.2)]
        self.network = nn.Sequential(*layers, nn.Linear(sizes[-1], len(labels) + auxiliary_output_count))

    def forward(self, x: Tensor) -> Tensor:
        return self.network(self.scaler(x))[:, : len(self.labels)].softmax(dim=1)

    @property
    def parameter_count(self) -> int:
        """The paper's `dim`: the number of weights and thresholds."""
        return sum(parameter.numel() for parameter in self.parameters())

    @torch.no_grad()
    def load_position(self, position: Position) -> None:
        """Load a search position as the weights.

        Each tensor is rescaled to zero mean and torch's default initial variance, because the search
        drifts towards the origin and the diagonal, where back-propagation stalls.
        """
        nn.utils.vector_to_parameters(torch.tensor(position, dtype=torch.float32), self.parameters())
        for layer in self.network:
            if isinstance(layer, nn.Linear):
                for values in (layer.weight, layer.bias):
                    values -= values.mean()
                    values /= (values.std() + 1e-9) * (3 * layer.in_features) ** 0.5


def fit(
    dataset: FeatureDataset,
    seed: int = 0,
    optimiser: Optimiser | None = run_whale_optimisation,
    size_budget: SearchBudget = SIZE_BUDGET,
    weight_budget: SearchBudget = WEIGHT_BUDGET,
) -> Bpnn:
    """Train a WOA-BPNN, validating on a fifth of the speakers, or a plain BPNN if `optimiser` is None."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    is_primary = ~np.char.startswith(dataset.labels, AUXILIARY_LABEL_PREFIX)
    labels, auxiliary_labels = (
        np.unique(dataset.labels[rows]).tolist() for rows in (is_primary, ~is_primary)
    )
    y = np.array([(labels + auxiliary_labels).index(label) for label in dataset.labels])
    weights = np.ones(len(y))
    weights[is_primary] = compute_balanced_weights(y[is_primary])
    originals = is_primary & dataset.is_original
    scaler = RobustScaler(dataset.x)
    scaler.apply_fisher_weights(dataset.x[originals], y[originals])
    x = scaler(torch.from_numpy(dataset.x))

    def build_candidate(position: Position) -> Bpnn:
        torch.manual_seed(seed)
        sizes = [
            round(scale_logarithmically(coordinate, *bounds))
            for coordinate, bounds in zip(position, LAYER_SIZE_BOUNDS, strict=True)
        ]
        return Bpnn(scaler, sizes, labels, len(auxiliary_labels))

    def train_candidate(model: Bpnn, rows: NDArray[np.bool_], epochs: int) -> Bpnn:
        train_network(
            model.network,
            x[rows],
            y[rows],
            weights[rows],
            epochs,
            LEARNING_RATE,
            WEIGHT_DECAY,
            MAX_MIXUP_RATIO,
        )
        return model

    model = build_candidate(np.zeros(len(LAYER_SIZE_BOUNDS)))
    if optimiser:
        held_out = dataset.assign_folds(5, seed) == 0
        is_training, is_validation = originals & ~held_out, originals & held_out

        def compute_validation_loss(candidate: Bpnn) -> float:
            return compute_log_loss(
                candidate.predict_probabilities(dataset.x[is_validation]), y[is_validation]
            )

        def compute_size_cost(position: Position) -> float:
            return compute_validation_loss(
                train_candidate(build_candidate(position), is_training, TRIAL_EPOCHS)
            )

        def compute_initial_weight_cost(position: Position) -> float:
            model.load_position(position)
            return compute_validation_loss(model)

        sizes = optimiser(compute_size_cost, len(LAYER_SIZE_BOUNDS), size_budget, rng)
        model = build_candidate(sizes.best_position)
        initial_weights = optimiser(compute_initial_weight_cost, model.parameter_count, weight_budget, rng)
        model.load_position(initial_weights.best_position)
        model.cost_histories = {
            "sizes": {"Layer sizes": sizes.cost_history},
            "weights": {"Starting weights": initial_weights.cost_history},
        }
    return train_candidate(
        model, np.ones(len(y), bool), max(EPOCHS, MIN_STEP_COUNT // math.ceil(len(y) / BATCH_SIZE))
    )
