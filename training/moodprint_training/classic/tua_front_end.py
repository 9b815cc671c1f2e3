"""Section 3.1 of the TUA paper: forward selection under naive Bayes or a linear SVM."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from moodprint.audio.constants import Float32Array
from moodprint_training.classic.dataset import FeatureDataset, IndexArray
from moodprint_training.classic.model import compute_balanced_weights

MAX_FEATURE_COUNT, EARLY_STOPPING_PATIENCE, FOLD_COUNT = 100, 10, 4
SelectionCostFunction = Callable[[list[int]], NDArray]
"""Maps the selected features to the validation cost of adding each feature, [features]."""


def create_naive_bayes(class_count: int) -> GaussianNB:
    return GaussianNB(priors=np.full(class_count, 1 / class_count), var_smoothing=1e-3)


def create_linear_svm(class_count: int) -> SVC:
    """libsvm trains it by sequential minimal optimisation."""
    return SVC(kernel="linear", C=0.05, class_weight="balanced")


def create_bayes_cost_function(
    x: Float32Array, y: IndexArray, held_out: NDArray[np.bool_]
) -> SelectionCostFunction:
    """Naive Bayes adds one term for each feature (equation 2), so all candidates are scored at once."""
    fitted = create_naive_bayes(len(np.unique(y[~held_out]))).fit(x[~held_out], y[~held_out])
    is_scored = held_out & np.isin(y, fitted.classes_)
    reference = np.searchsorted(fitted.classes_, y[is_scored])
    squares = np.square(x[is_scored, None] - fitted.theta_) / fitted.var_
    terms = -0.5 * (squares + np.log(fitted.var_))  # [clips, classes, features]
    # Clip each feature's log-likelihood ratio, so that a product of two likelihoods cannot underflow.
    likelihoods = np.exp((terms - terms.max(axis=1, keepdims=True)).clip(-30)).astype(np.float32)
    rows, weights = np.arange(len(reference)), compute_balanced_weights(reference)

    def compute_costs(selected: list[int]) -> NDArray:
        posteriors = softmax(terms[:, :, selected].sum(axis=2), axis=1).clip(1e-20).astype(np.float32)
        reference_posteriors = (
            posteriors[rows, reference, None]
            * likelihoods[rows, reference]
            / (posteriors[:, None] @ likelihoods)[:, 0]
        )
        return weights @ (1 - reference_posteriors)

    return compute_costs


def create_svm_cost_function(
    x: Float32Array, y: IndexArray, held_out: NDArray[np.bool_], ridge: float = 30.0
) -> SelectionCostFunction:
    """Approximate the SVM by a least-squares SVM, whose rank-one update scores all candidates at once."""
    table = np.hstack([x, np.eye(y.max() + 1)[y]])
    table -= table[~held_out].mean(axis=0)
    training, validation, feature_count = table[~held_out], table[held_out], x.shape[1]
    gram = training.T @ training + ridge * np.eye(table.shape[1])

    def compute_costs(selected: list[int]) -> NDArray:
        explained = np.linalg.solve(gram[np.ix_(selected, selected)], gram[selected])
        residuals = validation - validation[:, selected] @ explained
        feature_residuals, errors = residuals[:, :feature_count], residuals[:, feature_count:]
        covariances = (
            gram[:feature_count, feature_count:]
            - gram[:feature_count, selected] @ explained[:, feature_count:]
        )
        variances = (np.diag(gram) - (gram[selected] * explained).sum(axis=0))[:feature_count]
        gains = covariances / np.maximum(variances, 1e-6)[:, None]
        change = np.square(gains).sum(1) * np.square(feature_residuals).sum(0) - 2 * (
            gains * (feature_residuals.T @ errors)
        ).sum(1)
        return np.square(errors).sum() + change

    return compute_costs


def select_features_forward(
    cost_functions: list[SelectionCostFunction], max_feature_count: int = MAX_FEATURE_COUNT
) -> list[int]:
    """Greedily add the feature that lowers the summed cost most, with early stopping."""
    selected: list[int] = []
    best_cost, best_count = np.inf, 0
    while len(selected) < min(max_feature_count, best_count + EARLY_STOPPING_PATIENCE):
        costs = np.sum([compute_costs(selected) for compute_costs in cost_functions], axis=0)
        costs[selected] = np.inf
        selected.append(int(costs.argmin()))
        if costs.min() < best_cost:
            best_cost, best_count = costs.min(), len(selected)
    return selected[:best_count]


BASE_MODELS = {
    "naive Bayes": (create_naive_bayes, create_bayes_cost_function),
    "linear SVM": (create_linear_svm, create_svm_cost_function),
}


def fit(dataset: FeatureDataset, base_model: str, seed: int = 0, select: bool = True) -> Pipeline:
    """Fit `base_model`, on features chosen by speaker-disjoint cross-validation if `select` is true."""
    create_classifier, create_cost_function = BASE_MODELS[base_model]
    names, y = np.unique(dataset.labels, return_inverse=True)
    columns = list(range(dataset.x.shape[1]))
    if select:
        x, folds = StandardScaler().fit_transform(dataset.x), dataset.assign_folds(FOLD_COUNT, seed)
        columns = select_features_forward(
            [create_cost_function(x, y, folds == fold) for fold in np.unique(folds)]
        )
    selection = FunctionTransformer(lambda rows: rows[:, columns])
    return make_pipeline(selection, StandardScaler(), create_classifier(len(names))).fit(
        dataset.x, dataset.labels
    )
