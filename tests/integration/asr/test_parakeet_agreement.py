"""The Parakeet front end, encoder and decoder against those of `transformers`."""

import numpy as np
import onnx
import pytest
import torch
from transformers import ParakeetFeatureExtractor

from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.file_reader import read_audio
from moodprint.encoders.parakeet import FRAME_SAMPLES, TARGET_RMS, compute_features
from moodprint_models import cache


@pytest.fixture(scope="module")
def speech(demo_recording):
    audio = read_audio(demo_recording)[SAMPLE_RATE // 2 :][: 50 * FRAME_SAMPLES]
    audio += np.random.default_rng(0).normal(0, 1e-3, len(audio)).astype(np.float32)
    return audio * np.float32(TARGET_RMS / np.sqrt(np.mean(audio**2)))


def test_features_agree_without_the_floor(speech, monkeypatch):
    monkeypatch.setattr("moodprint.encoders.parakeet.RELATIVE_POWER_FLOOR", 1e-20)
    expected = ParakeetFeatureExtractor(feature_size=128)(speech, sampling_rate=SAMPLE_RATE).input_features[0]
    np.testing.assert_allclose(compute_features(speech), np.asarray(expected)[:-1], atol=5e-3)


def test_int8_weights_cannot_saturate_without_vnni():
    """Without VNNI, two products of a uint8 activation and an int8 weight are summed in 16 bits."""
    graph = onnx.load(cache.prepare_model("parakeet") / "block00.onnx").graph
    names = {node.input[1] for node in graph.node if node.op_type == "DynamicQuantizeMatMul"}
    peaks = [
        np.abs(onnx.numpy_helper.to_array(tensor)).max()
        for tensor in graph.initializer
        if tensor.name in names
    ]
    assert len(peaks) == 8
    assert 2 * 255 * int(max(peaks)) <= np.iinfo(np.int16).max


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """A seeded, random checkpoint with one block, and its float32 graphs."""
    from safetensors.torch import save_file
    from transformers import ParakeetForTDT, ParakeetTDTConfig

    from moodprint_models.conversion.parakeet import ParakeetConverter

    torch.manual_seed(0)
    encoder_config = {"num_hidden_layers": 1, "num_mel_bins": 128, "attention_bias": False}
    encoder_config |= {"convolution_bias": False, "scale_input": False}
    model = ParakeetForTDT(ParakeetTDTConfig(encoder_config=encoder_config)).eval().requires_grad_(False)
    for name, tensor in model.state_dict().items():
        if tensor.ndim < 3 and tensor.is_floating_point():
            tensor += 0.03 * torch.randn_like(tensor) + 0.5 * name.endswith("running_var")
    directory = tmp_path_factory.mktemp("parakeet")
    save_file(
        {name: tensor.contiguous() for name, tensor in model.state_dict().items()},
        directory / "model.safetensors",
    )
    converter = ParakeetConverter(directory, int8=False)
    converter.save_subsampling(directory / "subsampling.onnx")
    converter.save_block(directory / "block00.onnx", 0)
    converter.save_prediction(directory / "prediction.onnx")
    converter.save_joint(directory / "joint.onnx")
    return model, directory


def test_encoder_graphs_agree(converted, speech):
    from moodprint.encoders.parakeet import ParakeetEncoder

    model, directory = converted
    expected = model.encoder(torch.tensor(compute_features(speech))[None]).last_hidden_state[0]
    np.testing.assert_allclose(
        ParakeetEncoder(directory, 1).encode_audio(speech).layers[1], expected, atol=2e-3
    )


def test_decoder_graphs_agree(converted):
    from moodprint_models.onnx_session import open_session

    model, directory = converted
    prediction_session, joint_session = (
        open_session(directory / f"{name}.onnx") for name in ("prediction", "joint")
    )
    tokens, frame, state = [8192, 300, 4000], torch.randn(1, 640), np.zeros((4, 640), np.float32)
    for token, expected in zip(
        tokens, model.joint(model.decoder(torch.tensor([tokens]))[0], frame), strict=True
    ):
        prediction, state = prediction_session.run(None, {"token": np.array([token]), "state": state})
        (logits,) = joint_session.run(None, {"frame": frame.numpy(), "prediction": prediction})
        np.testing.assert_allclose(logits[0], expected, atol=1e-3)
