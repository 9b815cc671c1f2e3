import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

from moodprint.audio.constants import SAMPLE_RATE
from moodprint.emotion.classic.sdcn import Sdcn
from moodprint.emotion.classic.woa_bpnn import WoaBpnn
from moodprint.emotion.labels import BURST_EMOTIONS, EMOTIONS
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.errors import USER_ERRORS, MoodprintError
from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_training.classic import training_sets
from moodprint_training.evaluation import metrics

pytest.importorskip("opensmile")
NOISE = EncodedAudio(0.1 * np.random.default_rng(0).standard_normal(SAMPLE_RATE, dtype=np.float32))


def write_sdcn_with_metadata(directory, **metadata):
    model = onnx.load(WEIGHTS_DIRECTORY / "sdcn.onnx")
    onnx.helper.set_model_props(model, {entry.key: entry.value for entry in model.metadata_props} | metadata)
    onnx.save(model, directory / "changed.onnx")
    return directory / "changed.onnx"


@pytest.mark.parametrize("clip", [NOISE, EncodedAudio(NOISE.audio[:10]), EncodedAudio(0 * NOISE.audio)])
def test_every_label_is_scored(clip):
    for emotion, labels in ((Sdcn().score(clip).emotion, EMOTIONS), (WoaBpnn().score(clip), BURST_EMOTIONS)):
        assert tuple(emotion.scores) == labels
        assert sum(emotion.scores.values()) == pytest.approx(1)
        assert not emotion.extra


def test_accuracy_on_unseen_speakers_is_level_invariant(data):
    sdcn, bpnn = Sdcn(), WoaBpnn()
    for score, recordings in (
        (
            lambda clip: sdcn.score(clip).emotion,
            training_sets.load_acted_speech(data, ["crema_d"], "test")[::23],
        ),
        (bpnn.score, training_sets.load_bursts(data, "test")[::13]),
    ):
        waveforms = [recording.load_audio() for recording in recordings]
        loud, quiet = ([score(EncodedAudio(gain * audio)).label for audio in waveforms] for gain in (1, 0.02))
        assert metrics.compute_unweighted_accuracy([recording.label for recording in recordings], loud) > 35
        assert np.mean(np.array(loud) == quiet) > 0.95


def test_custom_labels_are_reported_in_extra(tmp_path):
    labels = ["happy", "sad", "a", "b", "c", "d", "e"]
    emotion = Sdcn(write_sdcn_with_metadata(tmp_path, labels=json.dumps(labels))).score(NOISE).emotion
    assert emotion.scores["happy"] + emotion.scores["sad"] == pytest.approx(1)
    assert list(emotion.extra) == labels[2:]


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ({"engine": "woa-bpnn"}, "not a model from `moodprint-train sdcn`"),
        ({"format": "2"}, "later release"),
        ({"labels": json.dumps(list("abcdefg"))}, "has none of the labels"),
    ],
)
def test_incompatible_model_is_rejected(tmp_path, metadata, cause):
    with pytest.raises(MoodprintError, match=cause):
        Sdcn(write_sdcn_with_metadata(tmp_path, **metadata))


def test_missing_model_is_rejected(tmp_path):
    with pytest.raises(USER_ERRORS, match="no such file"):
        WoaBpnn(tmp_path / "missing.onnx")


def test_missing_extra_error_names_the_install_command():
    code = "import sys; sys.modules['opensmile'] = None; from moodprint.emotion.classic.woa_bpnn import *"
    result = subprocess.run([sys.executable, "-c", f"{code}; WoaBpnn()"], capture_output=True, text=True)
    last_line = result.stderr.splitlines()[-1]
    assert "MoodprintError" in last_line
    assert "moodprint[classic]" in last_line
