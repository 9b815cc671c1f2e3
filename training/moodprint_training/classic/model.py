"""Feature scaling, class weights, back-propagation and export, shared by the two classic engines."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from moodprint.audio.constants import Float32Array
from moodprint.emotion.classic.engine import build_metadata
from moodprint_training.export import export_onnx

BATCH_SIZE = 128


class RobustScaler(nn.Module):
    """Centres and scales by percentiles, then soft-clips, because functionals have heavy tails."""

    centre: Tensor
    scale: Tensor
    gain: Tensor

    def __init__(self, x: Float32Array) -> None:
        super().__init__()
        low, centre, high = np.percentile(x, [10, 50, 90], axis=0)
        spread = np.maximum((high - low) / 2.56, x.std(axis=0) / 4)
        self.register_buffer("centre", torch.tensor(centre, dtype=torch.float32))
        self.register_buffer("scale", torch.tensor(np.where(spread > 0, spread, 1), dtype=torch.float32))
        self.register_buffer("gain", torch.ones(x.shape[1]))

    def apply_fisher_weights(self, x: Float32Array, y: NDArray[np.int64]) -> None:
        """Weight each feature by the root of its Fisher ratio, so that input noise masks weak ones."""
        scaled = self(torch.from_numpy(x)).numpy()
        means = np.stack([scaled[y == label].mean(axis=0) for label in range(y.max() + 1)])[y]
        ratio = means.var(axis=0) / ((scaled - means).var(axis=0) + 0.01) + 1e-9
        self.gain *= torch.from_numpy(np.sqrt(ratio / ratio.mean()))

    def forward(self, x: Tensor) -> Tensor:
        return 3 * torch.tanh((x - self.centre) / self.scale / 3) * self.gain


class ClassicModel(nn.Module):
    """A trained classifier from [clips, features] to probabilities [clips, labels]."""

    engine: str
    labels: list[str]
    scaler: RobustScaler
    cost_histories: dict[str, dict[str, list[float]]]  # search -> run -> the best validation cost so far

    def predict_probabilities(self, x: Float32Array) -> Float32Array:
        with torch.no_grad():
            return self.eval()(torch.from_numpy(x)).numpy()

    def predict(self, x: Float32Array) -> NDArray[np.str_]:
        return np.array(self.labels)[self.predict_probabilities(x).argmax(axis=1)]

    def save_onnx(self, path: Path) -> None:
        export_onnx(
            self,
            [self.scaler.centre.repeat(2, 1)],
            path,
            inputs=["features"],
            outputs=["probabilities"],
            dynamic={"features": {0: "clips"}, "probabilities": {0: "clips"}},
            metadata=build_metadata(self.engine, self.labels),
        )


def compute_balanced_weights(y: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return sample weights with mean 1 that give every class the same total weight."""
    weights = 1 / np.bincount(y)[y]
    return weights / weights.mean()


def compute_log_loss(probabilities: Float32Array, y: NDArray[np.int64]) -> float:
    """Return the class-balanced log loss. It ranks similar candidates better than accuracy does."""
    return -float(np.mean(compute_balanced_weights(y) * np.log(probabilities[np.arange(len(y)), y] + 1e-4)))


def train_network(
    network: nn.Module,
    x: Tensor,
    y: NDArray[np.int64],
    weights: NDArray[np.float64],
    epochs: int,
    learning_rate: float,
    weight_decay: float = 0.1,
    mixup: float = 0.0,
) -> None:
    """Train `network`, which outputs logits, in place with AdamW and a linearly decaying learning rate.

    `mixup` is the maximum weight of a second example mixed into each input and target.
    """
    targets = nn.functional.one_hot(torch.from_numpy(y), network.eval()(x[:1]).shape[1]).float()
    targets = (0.95 * targets + 0.05 / targets.shape[1]) * torch.from_numpy(weights).float()[:, None]
    batches = [batch for _ in range(epochs) for batch in torch.randperm(len(x)).split(BATCH_SIZE)]
    optimiser = torch.optim.AdamW(network.parameters(), learning_rate, weight_decay=weight_decay, fused=True)
    network.train()
    for step, batch in enumerate(batches):
        optimiser.param_groups[0]["lr"] = learning_rate * (1 - step / len(batches))
        batch_inputs, batch_targets = x[batch], targets[batch]
        if mixup:
            mix_ratio = mixup * torch.rand(len(batch), 1)
            batch_inputs, batch_targets = (
                batch_inputs.lerp(batch_inputs.roll(1, 0), mix_ratio),
                batch_targets.lerp(batch_targets.roll(1, 0), mix_ratio),
            )
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(batch_inputs), batch_targets).backward()
        optimiser.step()
    network.eval()


class GaussianNoise(nn.Module):
    """Gaussian noise on the inputs while training."""

    def __init__(self, standard_deviation: float) -> None:
        super().__init__()
        self.standard_deviation = standard_deviation

    def forward(self, x: Tensor) -> Tensor:
        return x + self.standard_deviation * torch.randn_like(x) if self.training else x
