import msgspec
import numpy as np
import onnx
import pytest

from moodprint.audio import file_reader
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.emotion import model_selection
from moodprint.emotion.labels import EMOTIONS
from moodprint.emotion.speech import FORMAT_VERSION, SpeechEmotionClassifier, extract_features
from moodprint.emotion.vocal_burst import VocalBurstClassifier
from moodprint.encoders.heads import ENCODER_IDS
from moodprint.errors import MoodprintError
from moodprint.vad.frame_classifier import FrameClassifier
from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_training.data.feature_cache import get_encoder


@pytest.fixture(scope="module", params=ENCODER_IDS)
def head(request):
    head = SpeechEmotionClassifier(encoder_id=request.param)
    assert head.encoder_id == request.param
    return head


@pytest.fixture(scope="module")
def speech(demo_recording):
    return file_reader.read_audio(demo_recording)[: 4 * SAMPLE_RATE]


def save_with_metadata(path, **metadata):
    model = onnx.load(WEIGHTS_DIRECTORY / "tua.onnx")
    onnx.helper.set_model_props(model, {entry.key: entry.value for entry in model.metadata_props} | metadata)
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("sample_count", [1, 320, 700, 1300, 4_800, 160_000])
@pytest.mark.parametrize("level", [0, 0.1])
def test_any_length_gives_seven_probabilities(head, sample_count, level):
    audio = level * np.random.default_rng(0).standard_normal(sample_count, dtype=np.float32)
    emotion = head.score(get_encoder(head.encoder_id).encode_audio(audio)).emotion
    assert tuple(emotion.scores) == EMOTIONS and sum(emotion.scores.values()) == pytest.approx(1)
    assert 0 <= emotion.intensity <= 1 and not emotion.extra


def test_scores_do_not_depend_on_the_gain(head, speech):
    loud, quiet = (
        head.score(get_encoder(head.encoder_id).encode_audio(speech * np.float32(gain))).emotion
        for gain in (1, 1 / 16)
    )
    assert quiet.scores == pytest.approx(loud.scores, abs=0.03)


def test_cached_half_precision_features_give_the_same_logits(head, speech):
    features = extract_features(get_encoder(head.encoder_id).encode_audio(speech))
    cached = {name: values.astype(np.float16) for name, values in features.items()}
    np.testing.assert_allclose(head.run_model(features).logits, head.run_model(cached).logits, atol=0.02)


def test_audio_from_another_encoder_is_refused(speech):
    encoded = get_encoder("parakeet").encode_audio(speech[:SAMPLE_RATE])
    for run_head in (SpeechEmotionClassifier().score, VocalBurstClassifier().score, FrameClassifier()):
        with pytest.raises(MoodprintError, match="reads 'whisper-base', not 'parakeet'"):
            run_head(encoded)


def test_light_profile_refuses_a_parakeet_model(tmp_path):
    path = save_with_metadata(tmp_path / "mine.onnx", encoder_id="parakeet")
    assert model_selection.resolve_speech_model(str(path), "parakeet").path == path
    with pytest.raises(MoodprintError, match="--encoder whisper-base"):
        model_selection.resolve_speech_model(str(path), "whisper-base")


def test_unknown_encoder_is_refused(tmp_path):
    with pytest.raises(MoodprintError, match="unknown encoder 'wavlm'"):
        SpeechEmotionClassifier(save_with_metadata(tmp_path / "mine.onnx", encoder_id="wavlm"))


def test_another_kind_of_model_is_refused():
    with pytest.raises(MoodprintError, match="not a speech emotion model"):
        SpeechEmotionClassifier(WEIGHTS_DIRECTORY / "gate.onnx")


def test_later_format_is_refused(tmp_path):
    label_space = msgspec.structs.replace(SpeechEmotionClassifier().label_space, format=FORMAT_VERSION + 1)
    with pytest.raises(MoodprintError, match="upgrade"):
        SpeechEmotionClassifier(
            save_with_metadata(tmp_path / "m.onnx", tua=msgspec.json.encode(label_space).decode())
        )
