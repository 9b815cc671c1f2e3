"""`adapt` and `evaluate`, on the bundled models and real clips."""

import csv
import shutil

import numpy as np
import pytest
import soundfile

import moodprint
from moodprint.emotion.speech import SpeechEmotionClassifier
from moodprint.errors import MoodprintError
from moodprint.events import Turn
from moodprint_training.data import corpora
from moodprint_training.encoder_option import Encoder
from moodprint_training.tua import adapt, commands, evaluation, onnx_editing, pool


@pytest.fixture(scope="module", autouse=True)
def disable_augmentation():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(adapt, "MAX_AUGMENTED_EXAMPLE_COUNT", 0)
        yield


@pytest.fixture(scope="module")
def clips_by_label(data):
    """Clips of test speakers, by label."""
    clips = [
        r
        for r in pool.unify_recordings(corpora.load_corpus(data, "crema_d", "test"))
        if r.columns["sentence"] == "TIE"
    ]
    return {label: [clip for clip in clips if clip.label == label] for label in ("angry", "neutral", "happy")}


@pytest.fixture(scope="module", params=list(Encoder))
def adapted_path(request, clips_by_label, tmp_path_factory):
    """Adapted on angry clips under a new label and on neutral clips, without any happy clip."""
    directory = tmp_path_factory.mktemp("adapted")
    for label, name in (("angry", "Fuming"), ("neutral", "neutral")):
        for clip in clips_by_label[label][:9]:
            (directory / "clips" / name / clip.columns["speaker"]).mkdir(parents=True)
            shutil.copy(clip.path, directory / "clips" / name / clip.columns["speaker"])
    commands.adapt_speech_model(
        directory / "clips", directory / "mine.onnx", ["fuming=Anger"], encoder=request.param
    )
    return directory / "mine.onnx"


def predict_labels(model_path, clips):
    head = SpeechEmotionClassifier(model_path)
    layer = adapt.OutputLayer(*onnx_editing.read_adaptable_tensors(head.path)[:2], head.label_space)
    return layer.predict_labels(adapt.embed_clips(head, clips, 0)[:, 0])


def test_new_label_generalizes_to_unseen_speakers(adapted_path, clips_by_label):
    assert predict_labels(adapted_path, clips_by_label["angry"][9:]).count("fuming") >= 4
    assert "fuming" not in predict_labels(adapted_path, clips_by_label["neutral"][9:])
    assert adapted_path.with_name("mine-confusion.png").stat().st_size > 10_000


def test_class_absent_from_the_clips_is_not_forgotten(adapted_path, clips_by_label):
    bundled = SpeechEmotionClassifier(encoder_id=SpeechEmotionClassifier(adapted_path).encoder_id).path
    before, after = (
        predict_labels(path, clips_by_label["happy"]).count("happy") for path in (bundled, adapted_path)
    )
    assert after >= before - 2 > 4


def test_pipeline_scores_new_label_in_extra_and_adds_it_to_its_parent(adapted_path, clips_by_label):
    events = moodprint.analyze(clips_by_label["angry"][0].path, speech_model=adapted_path)
    turn = next(event for event in events if isinstance(event, Turn))
    assert turn.voice.label == "angry" and len(turn.voice.scores) == 7
    assert turn.voice.extra["fuming"] > 0.5 and turn.emotion.extra["fuming"] > 0.5


def test_held_out_accuracy_on_random_labels_is_low(clips_by_label):
    clips = clips_by_label["neutral"][:14]
    randomly_labelled = [
        corpora.Recording(c.path, "", c.speaker, ("heads", "tails")[n % 2]) for n, c in enumerate(clips)
    ]
    result = adapt.adapt_model(
        SpeechEmotionClassifier(), randomly_labelled, corpora.assign_folds(randomly_labelled, 3), {}
    )
    assert np.mean(np.array(result.labels_after) == result.expected_labels) < 0.8


def test_missing_speakers_are_reported_and_output_is_not_overwritten(clips_by_label, tmp_path, capsys):
    rows = [
        {"file": str(c.path), "emotion": c.label}
        for c in clips_by_label["angry"][:3] + clips_by_label["happy"][:3]
    ]
    corpora.write_table(tmp_path / "clips.csv", rows)
    commands.adapt_speech_model(tmp_path / "clips.csv", tmp_path / "model.onnx", encoder=Encoder.whisper_base)
    assert "Cannot split by speaker" in capsys.readouterr().out
    with pytest.raises(MoodprintError, match="exists already"):
        commands.adapt_speech_model(
            tmp_path / "clips.csv", tmp_path / "model.onnx", encoder=Encoder.whisper_base
        )


@pytest.mark.parametrize(
    "labels, counts_as, expected_message",
    [
        ("sad sad sad hapy", [], "misspelt, or too few of: hapy"),
        ("smug smug smug", ["smug=proud"], "cannot count as 'proud'"),
        ("sad sad sad", ["smug=happy"], "not a new label"),
        ("sad sad sad", ["smug"], "NEW=EMOTION"),
        ("sad sad sad", [], "is silent"),
    ],
)
def test_invalid_input_error_names_the_cause(labels, counts_as, expected_message, tmp_path):
    for index, label in enumerate(labels.split()):
        (tmp_path / label).mkdir(exist_ok=True)
        soundfile.write(tmp_path / label / f"{index}.wav", np.zeros(8000), 16_000)
    with pytest.raises(MoodprintError, match=expected_message):
        commands.adapt_speech_model(tmp_path, tmp_path / "model.onnx", counts_as)
    assert not (tmp_path / "model.onnx").exists()


def test_data_selection_takes_the_nearest_of_the_same_class(monkeypatch):
    monkeypatch.setattr(adapt, "NEIGHBOUR_COUNT", 1)
    candidates = adapt.Examples(np.array([[1.0, 0], [9, 9], [1, 0.2]]), np.array(["happy", "sad", "sad"]))
    selected = adapt.select_data(adapt.Examples(np.array([[1.0, 0]]), np.array(["sad"])), candidates)
    assert selected.embeddings.tolist() == [[1, 0.2]]


def test_evaluate_writes_a_row_for_each_clip_and_counts_silence_as_wrong(clips_by_label, tmp_path, capsys):
    soundfile.write(tmp_path / "silence.wav", np.zeros(16_000), 16_000)
    top_rated_clip = max(clips_by_label["angry"], key=lambda clip: int(clip.columns["votes_ANG"]))
    (tmp_path / "m.csv").write_text(
        f"path,label,speaker\n{top_rated_clip.path},ANG,=1+1\nsilence.wav,anger,b\n"
    )
    commands.evaluate_models(tmp_path / "m.csv", output=tmp_path / "rows.csv")
    with (tmp_path / "rows.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["speaker"], row["predicted"]) for row in csv.DictReader(file)]
    assert rows == [("'=1+1", "angry"), ("b", evaluation.NO_EVENT_LABEL)]
    assert "50.0    mean (UA)" in capsys.readouterr().out
