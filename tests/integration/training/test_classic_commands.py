import numpy as np
import pytest
from typer.testing import CliRunner

from moodprint.audio import file_reader
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.emotion.classic.sdcn import Sdcn
from moodprint.emotion.classic.woa_bpnn import WoaBpnn
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.errors import MoodprintError
from moodprint_training.classic.commands import app
from tests.support import media

pytest.importorskip("opensmile")
SMALL_BUDGET_FLAGS = ["--population", "2", "--iterations", "2"]


@pytest.fixture
def manifest_rows(tmp_path, monkeypatch):
    """Five speakers, whose clips are a high sawtooth when happy and a low one when sad."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    rng, rows = np.random.default_rng(0), []
    for index in range(20):
        label, frequency_hz = ("Happiness", 350) if index % 2 else ("SAD", 110)
        sawtooth = np.arange(SAMPLE_RATE // 2) * frequency_hz * rng.uniform(0.9, 1.1) / SAMPLE_RATE % 1 - 0.5
        media.write_media(
            tmp_path / f"{index}.wav", (0.2 * sawtooth).astype(np.float32), "pcm_s16le", SAMPLE_RATE
        )
        rows.append([f"{index}.wav", label, f"person {index // 4}"])
    return rows


def run_training_command(
    directory, command, manifest_rows, *options, header="File;Emotion;Speaker;Split", output="out/model.onnx"
):
    (directory / "mine.csv").write_text("\n".join(["My study", "", header, *map(";".join, manifest_rows)]))
    arguments = [
        command,
        "--manifest",
        str(directory / "mine.csv"),
        "-o",
        str(directory / output),
        *SMALL_BUDGET_FLAGS,
        *options,
    ]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.mark.parametrize(
    ("command", "options", "engine", "plots"),
    [
        ("sdcn", ["--members", "2"], Sdcn, ["confusion", "svms", "tree"]),
        ("woa-bpnn", ["--weight-iterations", "2"], WoaBpnn, ["confusion", "sizes", "weights"]),
    ],
)
def test_user_manifest_trains_a_working_engine(tmp_path, manifest_rows, command, options, engine, plots):
    assert "UA 100.0 % on 4 clips" in run_training_command(tmp_path, command, manifest_rows, *options).stdout
    assert sorted(path.name for path in tmp_path.glob("out/*.png")) == [f"model-{name}.png" for name in plots]
    model = engine(tmp_path / "out/model.onnx")
    assert [
        model.predict_emotion(EncodedAudio(file_reader.read_audio(tmp_path / f"{n}.wav"))).label
        for n in (0, 1)
    ] == ["sad", "happy"]


@pytest.mark.parametrize(
    ("transform_rows", "cause"),
    [
        (lambda manifest_rows: [], "no labelled clips"),
        (lambda manifest_rows: [row[:2] for row in manifest_rows], "no speaker"),
        (lambda manifest_rows: manifest_rows[:12], "4 speakers"),
        (lambda manifest_rows: manifest_rows[::2], "two labels"),
        (lambda manifest_rows: [*manifest_rows[1::2], manifest_rows[4]], "two labels"),
        (lambda manifest_rows: [*manifest_rows, ["gone.wav", "sad", "x"]], "gone.wav does not exist"),
        (lambda manifest_rows: [*manifest_rows, [*manifest_rows[0], "Test"]], "person 0 is in both"),
    ],
)
def test_invalid_manifest_is_rejected(tmp_path, manifest_rows, transform_rows, cause):
    with pytest.raises(MoodprintError, match=cause):
        run_training_command(tmp_path, "sdcn", transform_rows(manifest_rows))


def test_unwritable_output_is_rejected(tmp_path, manifest_rows):
    with pytest.raises(MoodprintError, match="cannot write in"):
        run_training_command(tmp_path, "woa-bpnn", manifest_rows, output="0.wav/model.onnx")
