"""The front end, encoder and decoder against those of `transformers`."""

import shutil

import numpy as np
import pytest
import torch
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

from moodprint.asr.whisper import (
    EOT_TOKEN,
    NO_TIMESTAMPS_TOKEN,
    SOT_TOKEN,
    TRANSCRIBE_TOKEN,
    WhisperRecognizer,
)
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.file_reader import read_audio
from moodprint.audio.mel import compute_whisper_features
from moodprint.encoders.whisper import WhisperEncoder, normalize_and_pad
from moodprint_models import cache
from moodprint_models.conversion.whisper import POSITION_COUNT, WhisperConverter
from moodprint_models.download import download_files
from moodprint_models.onnx_session import open_session
from moodprint_models.registry import MODEL_SPECS

PROMPT = [SOT_TOKEN, SOT_TOKEN + 1, TRANSCRIBE_TOKEN, NO_TIMESTAMPS_TOKEN]


@pytest.fixture(scope="module")
def reference():
    return WhisperForConditionalGeneration.from_pretrained("openai/whisper-base").eval().requires_grad_(False)


@pytest.fixture(scope="module")
def padding_embedding():
    return np.load(MODEL_SPECS["whisper-base"].bundled_weights_path).astype(np.float32)


@pytest.fixture(scope="module")
def float_directory(tmp_path_factory, padding_embedding):
    """The same graphs without quantisation."""
    directory = download_files(MODEL_SPECS["whisper-base"], tmp_path_factory.mktemp("exact"))
    whisper = WhisperConverter(directory, int8=False)
    whisper.save_encoder(directory / "encoder.onnx")
    whisper.save_memory(directory / "memory.onnx", padding_embedding)
    whisper.save_decoder(directory / "decoder.onnx")
    yield directory
    shutil.rmtree(directory)


@pytest.fixture(scope="module")
def speech(demo_recording):
    return read_audio(demo_recording)[SAMPLE_RATE // 2 : 5 * SAMPLE_RATE + 123]


@pytest.fixture(scope="module")
def features(speech):
    return WhisperFeatureExtractor()(
        normalize_and_pad(speech), sampling_rate=SAMPLE_RATE, return_tensors="pt"
    ).input_features


def test_log_mel_is_whispers(speech, features):
    audio = normalize_and_pad(speech)
    actual = compute_whisper_features(np.pad(audio, (0, 30 * SAMPLE_RATE - len(audio))))
    np.testing.assert_allclose(actual, features[0].T, atol=1e-3)
    np.testing.assert_allclose(compute_whisper_features(audio), actual[: len(audio) // 160], atol=1e-5)


def test_encoder_agrees_on_thirty_padded_seconds(reference, float_directory, features):
    expected = reference.model.encoder(features, output_hidden_states=True)
    *layers, output = open_session(float_directory / "encoder.onnx").run(
        None, {"mel": features.mT.contiguous().numpy()}
    )
    np.testing.assert_allclose(output, expected.last_hidden_state, atol=2e-2)
    np.testing.assert_allclose(layers[3], expected.hidden_states[3], atol=2e-2)


def test_int8_keeps_every_layer_close(float_directory, speech):
    for quantised, unquantised in zip(
        WhisperEncoder().encode_audio(speech).layers,
        WhisperEncoder(float_directory).encode_audio(speech).layers,
        strict=True,
    ):
        cosines = (
            (quantised * unquantised).sum(1)
            / np.linalg.norm(quantised, axis=1)
            / np.linalg.norm(unquantised, axis=1)
        )
        assert cosines.mean() > 0.99


def test_cached_decoder_with_the_pooled_padding_agrees_with_unpooled_padding(
    reference, float_directory, speech, padding_embedding
):
    encoder = WhisperEncoder(float_directory)
    encoded, decoder = encoder.encode_audio(speech), WhisperRecognizer(float_directory, encoder)
    output = encoded.output
    padded_output = np.concatenate(
        [output, padding_embedding.repeat(POSITION_COUNT // len(padding_embedding), 0)[len(output) :]]
    )
    state, tokens, new_tokens, steps = decoder.create_state(encoded), list(PROMPT), PROMPT, []
    while new_tokens != [EOT_TOKEN]:
        candidate_ids, logits, *_ = decoder.run_decoder(state, new_tokens)
        steps.append((candidate_ids, logits))
        tokens += (new_tokens := [int(candidate_ids[logits.argmax()])])
    expected = reference(
        encoder_outputs=(torch.tensor(padded_output[None]),), decoder_input_ids=torch.tensor([tokens])
    )
    assert len(steps) > 10
    for (candidate_ids, logits), row in zip(
        steps, expected.logits[0, len(PROMPT) - 1 : -1].numpy(), strict=True
    ):
        np.testing.assert_allclose(logits, row[candidate_ids], atol=1e-2)


def test_int8_model_without_padding_writes_the_same_words(reference, speech, features):
    from tokenizers import Tokenizer

    directory = cache.prepare_model("whisper-base")
    tokens = reference.generate(features, language="en", task="transcribe")[0].tolist()
    expected = Tokenizer.from_file(str(directory / "tokenizer.json")).decode(tokens)
    encoder = WhisperEncoder(directory)
    actual = (
        WhisperRecognizer(directory, encoder)
        .transcribe_audio(encoder.encode_audio(speech), "en", np.zeros(0))
        .text
    )
    assert "garden project" in actual.lower()
    assert [*filter(str.isalpha, actual.lower())] == [*filter(str.isalpha, expected.lower())]
