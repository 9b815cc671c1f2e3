"""Fine-tuning the footprint classifier on a user's annotated dialogues."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from moodprint.emotion.labels import EMOTIONS
from moodprint.errors import MoodprintError
from moodprint.footprints.features import LOG_DURATION, VOICE_INTENSITY, VOICE_SCORES
from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_training.footprints.annotations import read_dialogues
from moodprint_training.footprints.dataset import LABEL_VALENCES, Example, encode_dialogues
from moodprint_training.footprints.dialogues import UNKNOWN
from moodprint_training.footprints.model import Abrn
from moodprint_training.footprints.train import fit_model, predict_examples

MIN_DIALOGUE_COUNT = 10
VALIDATION_FRACTION = 0.2
TOTAL_DIALOGUE_COUNT = 6000  # over all epochs
MIN_EPOCHS, MAX_EPOCHS = 3, 120
VOICE_TURN_COUNT = 3


def _compute_accuracy(model: Abrn, examples: Sequence[Example]) -> float:
    reference = np.concatenate([example.footprints for example in examples])
    hypothesis = np.concatenate([prediction.footprints for prediction in predict_examples(model, examples)])
    return 100 * float(np.mean((reference == hypothesis.argmax(1))[reference != UNKNOWN]))


def _generate_voice_examples(examples: Sequence[Example], rng: random.Random) -> Iterator[Example]:
    """Yield the user's texts in a clear voice of each emotion, so that voices still count."""
    for label in range(1, len(EMOTIONS)):
        features = np.array([rng.choice(rng.choice(examples).features) for _ in range(VOICE_TURN_COUNT)])
        confidence, labels = rng.uniform(0.8, 1), [label] * VOICE_TURN_COUNT
        features[:, VOICE_SCORES] = confidence * np.eye(len(EMOTIONS))[label] + (1 - confidence) / len(
            EMOTIONS
        )
        features[:, VOICE_INTENSITY], features[:, LOG_DURATION] = rng.uniform(0.5, 1), rng.uniform(0.8, 1.5)
        yield Example(features, [0] * VOICE_TURN_COUNT, labels, labels, LABEL_VALENCES[labels], "acted")


def adapt_classifier(table_path: Path, output_directory: Path, seed: int = 0) -> tuple[float, float]:
    """Save the adapted model, and return the accuracy on held-out dialogues before and after.

    The recurrent networks are frozen, since training on text alone would degrade their use of the voice.
    """
    dialogues = read_dialogues(table_path)
    if len(dialogues) < MIN_DIALOGUE_COUNT:
        raise MoodprintError(
            f"{table_path}: {len(dialogues)} dialogues have a footprint; "
            f"at least {MIN_DIALOGUE_COUNT} are required"
        )
    examples = encode_dialogues(dialogues)
    rng = random.Random(seed)
    rng.shuffle(examples)
    torch.manual_seed(seed)
    validation_count = round(VALIDATION_FRACTION * len(examples))
    validation, training = examples[:validation_count], examples[validation_count:]
    model = Abrn.load(WEIGHTS_DIRECTORY).requires_grad_(False)
    initial_accuracy = _compute_accuracy(model, validation)
    model.classifier.requires_grad_(True)
    epochs = min(max(TOTAL_DIALOGUE_COUNT // len(training), MIN_EPOCHS), MAX_EPOCHS)
    fit_model(model, lambda: [*training, *_generate_voice_examples(training, rng)], epochs, seed).save(
        output_directory
    )
    return initial_accuracy, _compute_accuracy(model, validation)
