"""Plots of training results. The path's suffix selects the image format."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from moodprint_training.evaluation import metrics


def plot_confusion(path: Path, reference: Sequence[str], panels: Mapping[str, Sequence[str]]) -> None:
    """Plot one row-normalised confusion matrix for each item of `panels`, side by side."""
    true_labels = sorted(set(reference))
    labels = true_labels + sorted(
        {label for predicted in panels.values() for label in predicted} - set(reference)
    )
    panel_width = 1.8 + 0.5 * len(labels)
    figure = Figure((panel_width * len(panels), 2 + 0.5 * len(true_labels)), layout="constrained")
    for panel_number, (title, predicted) in enumerate(panels.items(), 1):
        counts = metrics.compute_confusion_matrix(reference, predicted, labels)[: len(true_labels)]
        percentages = 100 * counts / counts.sum(axis=1, keepdims=True)
        axes = figure.add_subplot(1, len(panels), panel_number, xlabel="Predicted", ylabel="True")
        axes.imshow(percentages, cmap="Blues", vmin=0, vmax=100)
        # Labels are users' text: a dollar sign in one must not start a formula.
        axes.set_title(
            f"{title}: UA {metrics.compute_unweighted_accuracy(reference, predicted):.1f} %", parse_math=False
        )
        axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", parse_math=False)
        axes.set_yticks(range(len(true_labels)), true_labels, parse_math=False)
        for (row, column), percentage in np.ndenumerate(percentages):
            axes.text(
                column,
                row,
                f"{percentage:.0f}",
                ha="center",
                va="center",
                color="w" if percentage > 55 else "k",
            )
    _save_figure(figure, path)


def plot_convergence(
    path: Path, curves: Mapping[str, Sequence[float]], xlabel: str = "Epoch", ylabel: str = "Loss"
) -> None:
    """Plot one line for each item of `curves`."""
    figure = Figure((6, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
    for name, values in curves.items():
        axes.plot(range(1, len(values) + 1), values, label=name)
    axes.grid(alpha=0.3)
    axes.legend()
    _save_figure(figure, path)


def _save_figure(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
