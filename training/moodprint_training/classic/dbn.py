"""Deep belief networks: restricted Boltzmann machines, stacked and trained layer by layer."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from moodprint_training.classic.model import (
    BATCH_SIZE,
    GaussianNoise,
    compute_balanced_weights,
    train_network,
)


class Rbm(nn.Module):
    """A restricted Boltzmann machine (SDCN paper, equation 3). A Gaussian one takes standardised inputs."""

    def __init__(self, visible: int, hidden: int, gaussian: bool) -> None:
        super().__init__()
        self.projection = nn.Linear(visible, hidden)
        self.visible_bias = torch.zeros(visible)
        self.gaussian = gaussian

    def forward(self, visible: Tensor) -> Tensor:
        return self.projection(visible).sigmoid()

    def reconstruct(self, hidden: Tensor) -> Tensor:
        mean = hidden @ self.projection.weight + self.visible_bias
        return mean if self.gaussian else mean.sigmoid()

    @torch.no_grad()
    def train_contrastive_divergence(self, x: Tensor, epochs: int) -> None:
        """Train with CD-1: contrastive divergence with one step of Gibbs sampling."""
        for _ in range(epochs):
            for batch in torch.randperm(len(x)).split(BATCH_SIZE):
                data = x[batch]
                hidden = self(data)
                reconstruction = self.reconstruct(torch.bernoulli(hidden))
                reconstruction_hidden = self(reconstruction)
                step = (0.01 if self.gaussian else 0.1) / BATCH_SIZE
                self.projection.weight.add_(
                    step * (hidden.T @ data - reconstruction_hidden.T @ reconstruction)
                )
                self.projection.bias.add_(step * (hidden - reconstruction_hidden).sum(dim=0))
                self.visible_bias += step * (data - reconstruction).sum(dim=0)


def pretrain(x: Tensor, sizes: Sequence[int], epochs: int) -> nn.Sequential:
    """Train the RBMs greedily without labels, each on the previous layer's activations."""
    stack = nn.Sequential()
    for size in sizes:
        rbm = Rbm(x.shape[1], size, gaussian=not len(stack))
        rbm.train_contrastive_divergence(x, epochs)
        x = rbm(x).detach()
        stack.append(rbm)
    return stack


def fine_tune(stack: nn.Sequential, x: Tensor, y: NDArray[np.int64], epochs: int) -> None:
    """Back-propagate through `stack` from a temporary softmax layer."""
    head = nn.Linear(stack(x[:1]).shape[1], int(y.max()) + 1)
    train_network(
        nn.Sequential(GaussianNoise(0.7), stack, head),
        x,
        y,
        compute_balanced_weights(y),
        epochs,
        learning_rate=0.01,
    )
