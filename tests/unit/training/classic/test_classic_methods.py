from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from moodprint_models.onnx_session import open_session
from moodprint_training.classic import dbn, protocols, sdcn, svm, tree, tua_front_end, woa_bpnn
from moodprint_training.classic.dataset import AUXILIARY_LABEL_PREFIX, FeatureDataset
from moodprint_training.classic.optimisers import SearchBudget
from moodprint_training.data.corpora import Recording

SMALL_BUDGET = SearchBudget(2, 2)


def generate_blobs(seed=0, row_count=240, labels=("angry", "happy", "sad"), informative_count=12):
    """Return 30 features, of which the first `informative_count` depend on the label."""
    y = np.arange(row_count) % len(labels)
    x = np.random.default_rng(seed).standard_normal((row_count, 30), dtype=np.float32)
    x[:, :informative_count] += 3 * (y[:, None] == np.arange(informative_count) % len(labels))
    recordings = [
        Recording(Path(f"{n}.wav"), "blobs", f"s{n * 8 // row_count}", labels[y[n]]) for n in range(row_count)
    ]
    return FeatureDataset(x, recordings, np.ones(row_count, bool))


def fit_sdcn(dataset, seed=0):
    return sdcn.train_classifiers(sdcn.train_dbn_ensemble(dataset, seed, member_count=2), budget=SMALL_BUDGET)


def fit_bpnn(dataset, seed=0):
    return woa_bpnn.fit(dataset, seed, size_budget=SMALL_BUDGET, weight_budget=SMALL_BUDGET)


@pytest.mark.parametrize("fit", [fit_sdcn, fit_bpnn])
def test_training_is_accurate_deterministic_and_matches_onnx_export(fit, tmp_path):
    model, test = fit(generate_blobs()), generate_blobs(seed=1)
    assert np.mean(model.predict(test.x) == test.labels) > 0.95
    np.testing.assert_array_equal(
        fit(generate_blobs()).predict_probabilities(test.x), model.predict_probabilities(test.x)
    )
    model.save_onnx(tmp_path / "model.onnx")
    between_classes = (test.x[1:] + test.x[:-1]) / 2
    exported = open_session(tmp_path / "model.onnx").run(None, {"features": between_classes})[0]
    np.testing.assert_allclose(exported, model.predict_probabilities(between_classes), atol=1e-4)
    np.testing.assert_allclose(exported.sum(axis=1), 1, atol=1e-4)


@pytest.mark.parametrize("fit", [fit_sdcn, fit_bpnn])
def test_label_with_a_single_speaker_is_trained(fit):
    dataset = generate_blobs()
    rare = [replace(r, label="zestful") for r in dataset.recordings[:3]]
    model = fit(replace(dataset, recordings=rare + dataset.recordings[3:]))
    assert model.labels == ["angry", "happy", "sad", "zestful"]
    assert np.mean(model.predict(dataset.x) == dataset.labels) > 0.8


def test_auxiliary_labels_are_not_output():
    model = fit_bpnn(generate_blobs(labels=("angry", "happy", AUXILIARY_LABEL_PREFIX + "awe")))
    test = generate_blobs(seed=1)
    assert model.labels == ["angry", "happy"]
    assert model.predict_probabilities(test.x).shape == (240, 2)
    assert np.mean((model.predict(test.x) == test.labels)[test.labels != "sad"]) > 0.95


@pytest.mark.parametrize("classes", [2, 5])
def test_svm_agrees_with_scikit_learn(classes):
    x, y = generate_blobs(labels="abcde"[:classes]).x, np.arange(240) % classes
    fitted = SVC(gamma=0.02, decision_function_shape="ovo").fit(x, y)
    model = svm.Svm(fitted, classes)
    expected = fitted.decision_function(x).reshape(len(x), -1) * (-1 if classes == 2 else 1)
    np.testing.assert_allclose(model.compute_margins(torch.from_numpy(x)), expected, atol=1e-4)
    np.testing.assert_array_equal(model(torch.from_numpy(x)).argmax(dim=1), fitted.predict(x))


def test_tree_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    probabilities = torch.tensor(rng.dirichlet(np.ones(4), 2000), dtype=torch.float32)
    y, x = (
        torch.multinomial(probabilities, 1)[:, 0].numpy(),
        tree.compute_class_margins(probabilities).numpy(),
    )
    fitted = DecisionTreeClassifier(max_leaf_nodes=15, min_samples_leaf=50).fit(x, y)
    leaves = tree.Tree(fitted, 4, tree_weight=1)(probabilities)
    np.testing.assert_allclose(leaves, fitted.predict_proba(x), atol=0.02)  # the leaves are smoothed


def test_contrastive_divergence_learns_to_reconstruct():
    torch.manual_seed(0)
    x = torch.from_numpy(generate_blobs().x[:, :12])
    model = dbn.Rbm(12, 16, gaussian=True)
    before = (model.reconstruct(model(x)) - x).square().mean()
    model.train_contrastive_divergence(x, epochs=200)
    assert (model.reconstruct(model(x)) - x).square().mean() < before / 2


@pytest.mark.parametrize("base_model", tua_front_end.BASE_MODELS)
def test_forward_selection_selects_informative_features_first(base_model):
    dataset = generate_blobs(informative_count=3)
    y, costs = np.arange(240) % 3, tua_front_end.BASE_MODELS[base_model][1]
    selected = tua_front_end.select_features_forward(
        [costs(dataset.x, y, dataset.assign_folds(2, 0) == n) for n in (0, 1)]
    )
    assert set(selected[:3]) == {0, 1, 2}
    assert len(selected) < 25
    test = generate_blobs(seed=1, informative_count=3)
    assert tua_front_end.fit(dataset, base_model).score(test.x, test.labels) > 0.9


def test_svm_rank_one_update_equals_refit():
    x, y, held_out = generate_blobs().x.astype(float), np.arange(240) % 3, np.arange(240) >= 180
    ridge = Ridge(alpha=30).fit(x[~held_out][:, [0, 20, 4]], np.eye(3)[y[~held_out]])
    error = np.square(ridge.predict(x[held_out][:, [0, 20, 4]]) - np.eye(3)[y[held_out]]).sum()
    assert tua_front_end.create_svm_cost_function(x, y, held_out)([0, 20])[4] == pytest.approx(error)


def test_only_the_papers_protocol_leaks():
    dataset = generate_blobs()
    copied = dataset + replace(dataset, is_original=~dataset.is_original)

    def has_overlap(protocol, key):
        sides = [[{getattr(r, key) for r in side.recordings} for side in split] for split in protocol(0)]
        return any(training & test for training, test in sides)

    assert has_overlap(protocols.create_random_folds(copied, fold_count=1), "path")
    assert not has_overlap(protocols.create_split_before_augmentation(copied), "path")
    assert not has_overlap(protocols.create_leave_one_speaker_out(copied), "speaker")


def test_one_vs_rest_accuracy_of_chance_is_72_percent_on_six_classes():
    reference, predicted = np.indices((6, 6)).reshape(2, -1)
    assert protocols.compute_one_vs_rest_accuracy(reference, predicted) == pytest.approx(100 * 26 / 36)
