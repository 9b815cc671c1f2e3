import numpy as np
import pytest
from scipy.special import softmax

from moodprint_training.evaluation import metrics, plots


def test_unweighted_accuracy_weights_labels_equally():
    reference, predicted = list("aaab"), ["a", "a", "a", "nothing"]
    assert metrics.compute_unweighted_accuracy(reference, predicted) == 50
    assert metrics.compute_confusion_matrix(reference, predicted, ["a", "b", "nothing"]).tolist() == [
        [3, 0, 0],
        [0, 0, 1],
        [0, 0, 0],
    ]


def test_calibration_error_does_not_let_bins_cancel():
    assert metrics.compute_calibration_error([[0.9, 0.1], [0.6, 0.4]], [1, 0]) == pytest.approx(
        (0.9 + 0.4) / 2
    )


def test_temperature_scaling_corrects_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 4))
    reference = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert metrics.fit_temperature(3 * logits, reference) == pytest.approx(3, rel=0.06)
    assert metrics.compute_calibration_error(softmax(logits, axis=1), reference) < 0.03


def test_plot_label_is_not_parsed_as_math(tmp_path):
    plots.plot_confusion(tmp_path / "plot.png", ["$\\frac{$", "b"], {"Title": ["b", "c"]})
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
