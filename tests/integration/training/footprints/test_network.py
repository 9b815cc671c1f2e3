import random

import numpy as np
import pytest
import torch

from moodprint.emotion.labels import EMOTIONS, get_scores
from moodprint.emotion.text import TEXT_FEATURE_DIM
from moodprint.footprints.context_model import ATTENTION_WINDOW_TURNS
from moodprint.footprints.conversation_models import ConversationModels
from moodprint.footprints.features import FEATURE_DIM, build_turn_features
from moodprint.footprints.rescoring import SessionRescorer
from moodprint.settings import Settings
from moodprint_training.footprints import sampling
from moodprint_training.footprints.build import train_network
from moodprint_training.footprints.dataset import Example, add_voices, build_example
from moodprint_training.footprints.dialogues import build_dialogue
from moodprint_training.footprints.model import Abrn
from moodprint_training.footprints.sampling import TrainingData, VoicePool
from moodprint_training.footprints.train import predict_examples
from tests.support.conversation import NEUTRAL_TEXTS, TURN_SECONDS, build_voice, run_conversation


def build_unlabeled_example(features, speakers):
    return Example(features, speakers, [], [], np.array([]))


@pytest.mark.parametrize("is_bundled", [True, False])
def test_streaming_graphs_agree_with_torch_in_both_directions(tmp_path, is_bundled):
    rng, settings = random.Random(0), Settings(footprint_model=None if is_bundled else str(tmp_path))
    torch.manual_seed(0)
    if not is_bundled:
        (model := Abrn()).save(tmp_path)
    models = ConversationModels(settings)
    model = Abrn.load(models.directory) if is_bundled else model.eval()
    texts = ["", "How lovely!", "Go away!", *NEUTRAL_TEXTS]
    voices = [None, *(build_voice(label, 0.6) for label in EMOTIONS)]
    lines = [
        (str(rng.randrange(4)), rng.choice(voices), rng.choice(texts))
        for _ in range(3 * ATTENTION_WINDOW_TURNS)
    ]
    features = [
        build_turn_features(voice, models.encode_text(text, "en"), TURN_SECONDS) for _, voice, text in lines
    ]
    example = build_unlabeled_example(np.array(features), [int(speaker) for speaker, _, _ in lines])
    turns = run_conversation(models, lines)[::2]
    for bidirectional in (False, True):
        results = SessionRescorer(settings).rescore_entries(turns, bidirectional=bidirectional)
        actual = [[get_scores(event.emotion) for event in events] for events in zip(*results, strict=True)]
        expected = predict_examples(model, [example], bidirectional)[0]
        np.testing.assert_allclose(actual, expected, atol=4e-4)  # events hold four decimals


def test_only_the_backward_direction_sees_later_turns_and_neither_sees_padding():
    torch.manual_seed(0)
    model, features = Abrn().eval(), np.random.default_rng(0).random((5, FEATURE_DIM), np.float32) / 7
    short, long = (build_unlabeled_example(features[:length], [0, 1, 0, 1, 0][:length]) for length in (3, 5))
    first, second = predict_examples(model, [short, long])
    np.testing.assert_allclose(first.turns, second.turns[:3], atol=1e-6)
    first, second = predict_examples(model, [short, long], bidirectional=True)
    assert np.abs(first.turns - second.turns[:3]).max() > 1e-4
    np.testing.assert_allclose(first.turns, predict_examples(model, [short], True)[0].turns, atol=1e-6)


def test_training_is_seeded_and_learns(monkeypatch):
    for name in vars(sampling):
        if name.endswith("_COUNT"):
            monkeypatch.setattr(sampling, name, 2)
    labels = np.random.default_rng(0).integers(0, 2, (30, 4))
    examples = [
        build_example(
            build_dialogue("wxyz", "abab", row.tolist()), row[:, None] * (np.arange(TEXT_FEATURE_DIM) < 8)
        )
        for row in labels
    ]
    corpora = np.repeat(["crema_d", "meld_audio", "harper_valley"], 7)
    scores = {
        "probabilities": np.tile(0.02 + 0.86 * np.eye(7), (3, 1)),
        "labels": np.tile(EMOTIONS, 3),
        "speakers": corpora,
        "corpus": corpora,
        **dict.fromkeys(("intensity", "start", "end"), np.zeros(21)),
    }
    data = TrainingData(
        examples,
        add_voices(examples[:4], [np.zeros((4, FEATURE_DIM), np.float32)] * 4, "ordinary"),
        [build_example(build_dialogue("w", "a", [1]), np.ones((1, TEXT_FEATURE_DIM)))],
        VoicePool(scores),
    )
    first, second = (predict_examples(train_network(data, 0, 1), examples[:1])[0].turns for _ in range(2))
    np.testing.assert_array_equal(first, second)
    model = train_network(TrainingData(examples[1:]), 0, 40, bidirectional=False)
    assert predict_examples(model, examples[:1])[0].turns.argmax(1).tolist() == labels[0].tolist()
