import numpy as np
import torch

from moodprint.emotion.text import SENTENCE_VECTOR_DIM, TextEncoder, TextTokenizer
from moodprint_models import cache
from moodprint_models.conversion.minilm import PretrainedWeights, save_words
from moodprint_models.onnx_session import open_session
from moodprint_training.footprints import dialogues, train_text
from moodprint_training.footprints.text_model import AdaptedMiniLM

TEXTS = ["I never expected to see you here, of all places!", "Fine."]


@torch.no_grad()
def test_graph_agrees_with_torch_and_both_start_as_the_pretrained_model(tmp_path):
    torch.manual_seed(0)
    directory = cache.prepare_minilm()
    model, tokenize = AdaptedMiniLM(PretrainedWeights(directory), rank=4).eval(), TextTokenizer(directory)
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(tokenize(text)) for text in TEXTS], batch_first=True)
    means = []
    model.vector.register_forward_pre_hook(lambda _, inputs: means.append(inputs[0]))
    model(ids)
    for text, mean in zip(TEXTS, means[0], strict=True):
        assert TextEncoder(directory).embed_sentence(text) @ (mean / mean.norm()).numpy() > 0.97

    for name, parameter in model.named_parameters():
        if name.endswith(".up"):
            parameter.normal_(std=0.02)
    save_words(directory, model.export_adapter(), tmp_path / "words.onnx", int8=False)
    session = open_session(tmp_path / "words.onnx")
    for text, vector in zip(TEXTS, model(ids), strict=True):
        features = session.run(None, {"ids": tokenize(text)[None]})[0][0]
        np.testing.assert_allclose(features[:SENTENCE_VECTOR_DIM], vector, atol=3e-3)


def test_interrupted_training_resumes_to_the_same_adapter(tmp_path, monkeypatch):
    directory, config = cache.prepare_minilm(), train_text.TextTrainingConfig(rank=2, epochs=2)
    corpora = {"meld": [dialogues.build_dialogue(["Oh no.", "Good!"], "ab", [2, 1])]}
    monkeypatch.setattr(train_text, "CHECKPOINT_INTERVAL_STEPS", 1)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "uninterrupted"))
    expected = train_text.train_adapter(directory, corpora, config)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "interrupted"))
    monkeypatch.setattr(train_text, "track_progress", lambda steps, _: steps[:1])
    partial, resumed = (train_text.train_adapter(directory, corpora, config) for _ in range(2))
    assert not np.array_equal(partial["vector.weight"], expected["vector.weight"])
    for name in expected:
        np.testing.assert_array_equal(resumed[name], expected[name])
