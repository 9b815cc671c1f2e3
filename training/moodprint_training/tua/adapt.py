"""Task-specific adaptation: refitting the last layer on a user's clips, with the other layers frozen."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from moodprint.emotion.labels import EMOTIONS
from moodprint.emotion.speech import LabelSpace, SpeechEmotionClassifier, softmax
from moodprint.errors import MoodprintError
from moodprint.events import Emotion
from moodprint_training.data import augmentation, feature_cache
from moodprint_training.data.corpora import Recording
from moodprint_training.tua import extraction, onnx_editing, pool

L2_PENALTY = 60.0  # on the change of the weights, against the summed loss of the clips
REHEARSAL_WEIGHT = 1.0  # relative to the user's clips
POOL_WEIGHT = 0.3  # of the clips selected from a pool, relative to the user's
MIN_SHIFT_FRACTION = 0.3  # of the distance by which an example is moved to a class that the user lacks
SHIFTED_EXAMPLES_PER_CLASS = 40
MAX_POOL_CLIP_COUNT = 1500
MIN_CLIP_COUNT, MAX_LABEL_COUNT = 3, 50
NEIGHBOUR_COUNT = 3  # pool clips selected per user example
MAX_AUGMENTED_EXAMPLE_COUNT, MAX_COPIES_PER_CLIP = 1000, 4
SILENCE_RMS = 1e-5
UNINITIALIZED_BIAS = -100.0  # of a new class, until it has examples
BIAS_INPUT = 10.0  # the constant input of the bias; a large value leaves the bias almost unpenalised


class Examples(NamedTuple):
    embeddings: np.ndarray  # [examples, features], inputs of the last layer
    labels: np.ndarray  # [examples] of names


class OutputLayer(NamedTuple):
    weight: np.ndarray  # [labels, features]
    bias: np.ndarray
    label_space: LabelSpace

    def compute_logits(self, embeddings: np.ndarray) -> np.ndarray:
        return embeddings @ self.weight.T + self.bias

    def predict_labels(self, embeddings: np.ndarray) -> list[str]:
        results = (self.label_space.build_result(logits, 0) for logits in self.compute_logits(embeddings))
        return [get_top_label(result.emotion) for result in results]


class AdaptationResult(NamedTuple):
    onnx_model: bytes
    expected_labels: list[str]  # of the held-out clips
    labels_before: list[str]
    labels_after: list[str]


def get_top_label(emotion: Emotion) -> str:
    """Return `emotion.label`, or a label in `extra` if that is more probable."""
    remaining_probability = max(0, 1 - sum(emotion.extra.values()))
    scores = {emotion.label: emotion.scores[emotion.label] * remaining_probability, **emotion.extra}
    return max(scores, key=scores.__getitem__)


def validate_label_counts(counts: Mapping[str, int]) -> None:
    """`counts` holds the number of training clips per label."""
    if not counts:
        raise MoodprintError("every clip is in the test split, so there is nothing to learn from")
    if len(counts) > MAX_LABEL_COUNT:
        raise MoodprintError(f"{len(counts)} different labels exceed the limit of {MAX_LABEL_COUNT}")
    if sum(counts.values()) < MIN_CLIP_COUNT:
        raise MoodprintError(f"adapting takes at least {MIN_CLIP_COUNT} clips")
    if rare := sorted(label for label in counts.keys() - set(EMOTIONS) if counts[label] < MIN_CLIP_COUNT):
        raise MoodprintError(
            f"a new label needs {MIN_CLIP_COUNT} clips; misspelt, or too few of: {', '.join(rare)}"
        )


def load_pool_examples(
    head: SpeechEmotionClassifier,
    data_directory: Path,
    corpus_names: Sequence[str],
    user_clips: Sequence[Recording],
    seed: int,
) -> Examples:
    """Sample training clips with the user's labels, from the corpora that contain none of `user_clips`."""
    labels, paths = {clip.label for clip in user_clips}, {clip.path for clip in user_clips}
    available = [n for n in corpus_names if n not in pool.ALL_CORPORA or (data_directory / n).is_dir()]
    recordings = pool.load_pool(data_directory, available or corpus_names)
    excluded = {recording.corpus for recording in recordings if recording.path in paths}
    candidates = [
        r for r in recordings if r.split != "test" and r.label in labels and r.corpus not in excluded
    ]
    if not candidates:
        raise MoodprintError(f"the other corpora in {data_directory} have none of these labels: omit --pool")
    sizes, rng = Counter(recording.corpus for recording in candidates), random.Random(seed)
    sample = [r for r in candidates if rng.random() * sizes[r.corpus] < MAX_POOL_CLIP_COUNT / len(sizes)]
    groups = extraction.plan_groups(sample, augment=False)
    features = extraction.load_features(groups, head.encoder_id, augmentation.Augmenter(data_directory))
    return Examples(
        np.stack([head.run_model(arrays).embedding for arrays in features]),
        np.array([recording.label for group in groups for recording in group.recordings]),
    )


def embed_clips(head: SpeechEmotionClassifier, clips: Sequence[Recording], seed: int) -> np.ndarray:
    """Return [clips, copies, features], with copy 0 clean. Nothing is written to the cache."""
    augmenter = augmentation.Augmenter()
    copy_count = 1 + min(MAX_COPIES_PER_CLIP, MAX_AUGMENTED_EXAMPLE_COUNT // len(clips))
    embeddings = []
    for clip_index, clip in enumerate(feature_cache.track_progress(clips, "Encoding")):
        if augmentation.compute_rms(clip.load_audio()) < SILENCE_RMS:
            raise MoodprintError(f"{clip.path} is silent")
        rng = np.random.default_rng([seed, clip_index])
        copies = (
            extraction.extract_group(head.encoder_id, augmenter, [clip], n, rng) for n in range(copy_count)
        )
        embeddings.append([head.run_model(features).embedding for (features,) in copies])
    return np.array(embeddings)


def add_labels(layer: OutputLayer, labels: Iterable[str], counts_as: Mapping[str, str]) -> OutputLayer:
    """Return `layer` with a row for each label that it lacks. New labels are scored in `extra`."""
    space = layer.label_space
    extra = [*space.extra, *sorted(set(labels) - {*EMOTIONS, *space.extra})]
    for label, parent in counts_as.items():
        if label not in extra:
            raise MoodprintError(f"--counts-as names {label!r}, which is not a new label of these clips")
        if parent not in EMOTIONS:
            raise MoodprintError(f"{label!r} cannot count as {parent!r}: choose one of {', '.join(EMOTIONS)}")
    new_labels = [label for label in extra if label not in space.labels]
    prior = space.prior + [0.0] * len(new_labels)
    return OutputLayer(
        np.pad(layer.weight, ((0, len(new_labels)), (0, 0))),
        np.pad(layer.bias, (0, len(new_labels)), constant_values=UNINITIALIZED_BIAS),
        LabelSpace(space.labels + new_labels, prior, {**space.counts_as, **counts_as}, extra),
    )


def select_data(target: Examples, candidates: Examples) -> Examples:
    """Data selection (TUA-DS): for each target example, the nearest candidates of its class, by cosine."""
    selected: set[int] = set()
    for label in set(target.labels) & set(candidates.labels):
        indices = np.flatnonzero(candidates.labels == label)
        embeddings = candidates.embeddings[indices]
        similarity = (
            target.embeddings[target.labels == label] @ embeddings.T / np.linalg.norm(embeddings, axis=1)
        )
        selected.update(indices[np.argsort(-similarity, axis=1)[:, :NEIGHBOUR_COUNT]].ravel().tolist())
    return Examples(candidates.embeddings[sorted(selected)], candidates.labels[sorted(selected)])


def _build_rehearsal_set(
    layer: OutputLayer, class_means: np.ndarray, examples: Examples, rng: np.random.Generator
) -> np.ndarray:
    """Return embeddings on which the output should not change, to prevent catastrophic forgetting.

    They are `class_means` plus the user's within-class residuals, and the user's examples shifted towards
    each class that the user lacks.
    """
    embeddings, labels = examples
    user_means = {label: embeddings[labels == label].mean(0) for label in set(labels)}
    residuals = embeddings - np.array([user_means[label] for label in labels])
    rehearsal_set = list(
        np.concatenate(class_means + residuals[rng.integers(len(labels), size=(4, len(class_means)))])
    )
    mean_labels = np.array(layer.label_space.labels)[layer.compute_logits(class_means).argmax(axis=1)]
    prototypes = {label: class_means[mean_labels == label].mean(0) for label in set(mean_labels)}
    shiftable = np.flatnonzero(np.isin(labels, list(prototypes)))
    for label in sorted((prototypes.keys() & {*EMOTIONS, *layer.label_space.extra}) - user_means.keys()):
        for index in rng.choice(shiftable, SHIFTED_EXAMPLES_PER_CLASS) if len(shiftable) else ():
            # Partial shifts too, since mild cases are forgotten first.
            shift = rng.uniform(MIN_SHIFT_FRACTION, 1) * (prototypes[label] - prototypes[labels[index]])
            rehearsal_set.append(embeddings[index] + shift)
    return np.array(rehearsal_set)


def _initialize_new_classes(layer: OutputLayer, examples: Examples) -> OutputLayer:
    """Copy into each new class's row that of the class which its examples are predicted to be."""
    weight, bias = layer.weight.copy(), layer.bias.copy()
    for row, label in enumerate(layer.label_space.labels):
        if layer.bias[row] == UNINITIALIZED_BIAS and label in examples.labels:
            logits = layer.compute_logits(examples.embeddings[examples.labels == label])
            source_row = softmax(logits).sum(axis=0).argmax()
            weight[row], bias[row] = layer.weight[source_row], layer.bias[source_row]
    return OutputLayer(weight, bias, layer.label_space)


def fit_output_layer(
    layer: OutputLayer,
    class_means: np.ndarray,
    examples: Examples,
    clip_count: int,
    pool_examples: Examples | None,
    seed: int,
) -> OutputLayer:
    """Logistic regression, regularised towards `layer`. `examples` are the copies of `clip_count` clips."""
    labels = np.array(layer.label_space.labels)
    rehearsal_set = _build_rehearsal_set(layer, class_means, examples, np.random.default_rng(seed))
    parts = [
        (rehearsal_set, softmax(layer.compute_logits(rehearsal_set)) * REHEARSAL_WEIGHT / len(rehearsal_set))
    ]
    layer = _initialize_new_classes(layer, examples)
    pool_parts = [(select_data(examples, pool_examples), POOL_WEIGHT)] if pool_examples else []
    for part, part_weight in [(examples, 1.0), *pool_parts]:
        one_hot = part.labels[:, None] == labels
        balanced = one_hot / np.maximum(one_hot.sum(axis=0), 1) / max(1, one_hot.any(axis=0).sum())
        parts.append((part.embeddings, part_weight * balanced))
    inputs, targets = (np.concatenate(arrays).astype(np.float32) for arrays in zip(*parts, strict=True))
    initial_logits, row_weights = layer.compute_logits(inputs), targets.sum(axis=1, keepdims=True)
    inputs = np.pad(inputs, ((0, 0), (0, 1)), constant_values=BIAS_INPUT)

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        delta = parameters.reshape(len(labels), -1).astype(np.float32)
        log_probabilities = log_softmax(initial_logits + inputs @ delta.T, axis=1)
        loss = L2_PENALTY / 2 * parameters @ parameters - clip_count * float(
            (targets * log_probabilities).sum()
        )
        gradient = (
            clip_count * (row_weights * np.exp(log_probabilities) - targets).T @ inputs + L2_PENALTY * delta
        )
        return loss, gradient.ravel().astype(float)

    solution = minimize(
        compute_loss_and_gradient,
        np.zeros(len(labels) * inputs.shape[1]),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": 100, "ftol": 1e-5},
    )
    delta = solution.x.reshape(len(labels), -1).astype(np.float32)
    return OutputLayer(
        layer.weight + delta[:, :-1], layer.bias + BIAS_INPUT * delta[:, -1], layer.label_space
    )


def adapt_model(
    head: SpeechEmotionClassifier,
    clips: Sequence[Recording],
    folds: Sequence[int | None],
    counts_as: Mapping[str, str],
    pool_examples: Examples | None = None,
    seed: int = 0,
) -> AdaptationResult:
    """Each fold is predicted by a layer fitted on the others; a clip of fold None is never held out.

    The returned model is fitted on every clip outside the test split.
    """
    weight, bias, class_means = onnx_editing.read_adaptable_tensors(head.path)
    base_layer = OutputLayer(weight, bias, head.label_space)
    labels, is_training = np.array([c.label for c in clips]), np.array([c.split != "test" for c in clips])
    initial_layer = add_labels(base_layer, labels[is_training].tolist(), counts_as)
    embeddings = embed_clips(head, clips, seed)

    @cache
    def fit_without(excluded_fold: int | None) -> OutputLayer:
        selection = is_training & np.array([excluded_fold is None or fold != excluded_fold for fold in folds])
        examples = Examples(
            np.concatenate(embeddings[selection]), labels[selection].repeat(embeddings.shape[1])
        )
        return fit_output_layer(
            initial_layer, class_means, examples, int(selection.sum()), pool_examples, seed
        )

    held_out = [index for index, fold in enumerate(folds) if fold is not None]
    labels_after = [
        fit_without(folds[index] if is_training[index] else None).predict_labels(embeddings[index, :1])[0]
        for index in feature_cache.track_progress(held_out, "Adapting")
    ]
    user_means = [
        embeddings[is_training & (labels == label), 0].mean(0) for label in np.unique(labels[is_training])
    ]
    return AdaptationResult(
        onnx_editing.replace_last_layer(
            head.path, *fit_without(None), np.concatenate([class_means, user_means])
        ),
        labels[held_out].tolist(),
        base_layer.predict_labels(embeddings[held_out, 0]),
        labels_after,
    )
