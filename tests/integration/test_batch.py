import dataclasses
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jiwer
import numpy as np
import pytest

import moodprint
from moodprint import archive_key, batch
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.file_reader import read_audio
from moodprint.errors import USER_ERRORS, MoodprintError
from moodprint.pipeline.segment_processor import SegmentProcessor
from moodprint.reference_transcript import stream_with_transcript
from moodprint.sessions.session_log import read_log
from moodprint.settings import Settings
from moodprint_models.registry import MODEL_SPECS
from tests.support.fixtures import wait_until
from tests.support.media import write_media

SETTINGS = Settings(caption_model="base")


def get_turns(events):
    return [event for event in events if event.type == "turn"]


def get_words(events):
    return jiwer.RemovePunctuation()(" ".join(turn.text for turn in get_turns(events)).lower())


@pytest.fixture(scope="module")
def speech(demo_recording):
    return read_audio(demo_recording)[: 12 * SAMPLE_RATE]


@pytest.fixture(scope="module")
def reference_path(speech, tmp_path_factory):
    return write_media(tmp_path_factory.mktemp("batch") / "reference.wav", speech)


@pytest.fixture(scope="module")
def reference_events(reference_path):
    return moodprint.analyze(reference_path, SETTINGS)


@pytest.fixture
def archive(tmp_path, speech):
    """Two files with the same name, and an invalid file between them."""
    (tmp_path / "other").mkdir()
    (tmp_path / "invalid.wav").write_text("not audio")
    return [
        write_media(tmp_path / "a.wav", speech[: 3 * SAMPLE_RATE]),
        tmp_path / "invalid.wav",
        write_media(tmp_path / "other/a.wav", speech[: 4 * SAMPLE_RATE]),
    ]


def test_file_is_one_session(reference_path, reference_events):
    start, *_, end = reference_events
    assert (start.type, start.source) == ("session.start", str(reference_path))
    assert (end.type, end.reason, end.duration) == ("session.end", "end of file", 12)
    assert [event.seq for event in reference_events] == list(range(1, len(reference_events) + 1))
    assert len({event.session for event in reference_events}) == 1
    assert len(get_words(reference_events).split()) > 15


@pytest.mark.parametrize(
    ("name", "codec", "rate", "transform"),
    [
        ("telephone.wav", "pcm_mulaw", 8_000, np.asarray),
        ("a.mp3", "libmp3lame", 44_100, np.asarray),
        ("right channel.m4a", "aac", 48_000, lambda samples: np.stack([0 * samples, samples], 1)),
        ("-40 dB.wav", "pcm_s16le", 16_000, lambda samples: samples / 100),
        ("-70 dB.wav", "pcm_f32le", 96_000, lambda samples: samples / 3000),
    ],
)
def test_encoding_does_not_change_result(tmp_path, demo_recording, name, codec, rate, transform):
    speech = read_audio(demo_recording)[
        : 15 * SAMPLE_RATE
    ]  # enough of the third turn to identify its speaker
    reference_events = moodprint.analyze(write_media(tmp_path / "reference.wav", speech), SETTINGS)
    events = moodprint.analyze(write_media(tmp_path / name, transform(speech), codec, rate), SETTINGS)
    assert jiwer.wer(get_words(reference_events), get_words(events)) < 0.15
    starts, expected_starts = (
        [
            turn["start"]
            for index, turn in enumerate(turns)
            if not index or turn["speaker"] != turns[index - 1]["speaker"]
        ]
        for turns in (moodprint.read_session(events).turns, moodprint.read_session(reference_events).turns)
    )
    assert len(expected_starts) == 3
    assert starts == pytest.approx(expected_starts, abs=0.2)


def test_split_channels_are_speakers(tmp_path, speech):
    is_first_half = np.arange(len(speech)) < 6 * SAMPLE_RATE
    path = write_media(tmp_path / "call.wav", np.stack([speech * is_first_half, speech * ~is_first_half], 1))
    turns = get_turns(
        moodprint.analyze(path, SETTINGS, channels="split", model_bundle=batch.get_shared_models(SETTINGS))
    )
    assert {(turn.channel, turn.end < 6.5) for turn in turns} == {(0, True), (1, False)}


def test_truncated_file_warns_and_returns_its_words(tmp_path, reference_path):
    (tmp_path / "cut.wav").write_bytes(reference_path.read_bytes()[: 2 * 6 * SAMPLE_RATE])
    with pytest.warns(UserWarning, match=r"cut\.wav: the file is cut short"):
        events = moodprint.analyze(tmp_path / "cut.wav", SETTINGS)
    assert len(get_words(events).split()) > 5 and "cut short" in events[-1].reason


@pytest.mark.parametrize("option", [{"langauge": "en"}, {"speakers": 0}, {"channels": "both"}])
def test_invalid_option_is_named(reference_path, option):
    with pytest.raises(MoodprintError, match=next(iter(option))):
        moodprint.analyze(reference_path, **option)


@pytest.mark.parametrize("has_times", [True, False])
def test_transcript_keeps_turns_and_scores_audio(tmp_path, reference_path, reference_events, has_times):
    expected = get_turns(reference_events)
    texts = [" ".join(["Corrected", *turn.text.split()[1:]]) for turn in expected]
    rows = [
        f"Person {index}\t{text}" + f"\t{turn.start}\t{turn.end}" * has_times
        for index, (turn, text) in enumerate(zip(expected, texts, strict=True))
    ]
    (tmp_path / "a.tsv").write_text("\n".join(["speaker\ttext\tstart\tend", *rows]))
    events = list(stream_with_transcript(reference_path, tmp_path / "a.tsv", SETTINGS))
    turns = get_turns(events)
    assert [turn.text for turn in turns] == texts and events[-1].reason == "end of file"
    assert [event.name for event in events if event.type == "speaker"] == [
        f"Person {index}" for index in range(len(rows))
    ]
    for turn, expected_turn in zip(turns, expected, strict=True):
        assert (turn.start, turn.end) == pytest.approx(
            (expected_turn.start, expected_turn.end), abs=0.001 if has_times else 0.4
        )
        assert turn.word_starts == pytest.approx(expected_turn.word_starts, abs=0.011)
        assert turn.voice.scores == pytest.approx(expected_turn.voice.scores, abs=0.3)


def test_transcript_of_another_recording_is_reported(tmp_path, archive):
    transcript_path = tmp_path / "a.txt"
    for content, cause in [
        ("Ann: Zebras juggle quietly", "has no times"),
        ("[5:00] Ann: Hello", "recording ends at 3.0 s"),
    ]:
        transcript_path.write_text(content)
        with pytest.raises(MoodprintError, match=cause):
            list(stream_with_transcript(archive[0], transcript_path, SETTINGS))
    transcript_path.write_text("[0:01] Ann: Zebras juggle quietly")
    assert (
        "few of the transcript's words"
        in list(stream_with_transcript(archive[0], transcript_path, SETTINGS))[-1].reason
    )


def assert_archive_is_complete(results, archive):
    first, invalid, last = results
    assert [(result.source, result.failed) for result in results] == list(
        zip(archive, [False, True, False], strict=True)
    )
    assert invalid.log is None and "invalid.wav: not an audio" in invalid.problem
    logs = [list(read_log(result.log)) for result in (first, last)]
    assert [log[-1].duration for log in logs] == [3, 4] and all(map(get_words, logs))
    assert sorted(first.log.parent.iterdir()) == sorted([first.log, last.log])


def test_archive_skips_unchanged_files(tmp_path, archive):
    def get_skipped_flags():
        return [result.skipped for result in moodprint.analyze_many(archive, tmp_path / "logs", SETTINGS)]

    with ThreadPoolExecutor(2) as executor:
        assert_archive_is_complete(
            moodprint.analyze_many(archive, tmp_path / "logs", SETTINGS, executor=executor), archive
        )
    assert get_skipped_flags() == [True, False, True]
    shutil.copy(archive[2], archive[0])
    assert get_skipped_flags() == [False, False, True]


def test_archive_key_covers_settings_and_model_versions(tmp_path, monkeypatch):
    (tmp_path / "model.onnx").write_bytes(b"1")
    settings = Settings(caption_model="base", footprint_model=str(tmp_path))
    keys = [
        archive_key.compute_analysis_key(*arguments)
        for arguments in [(SETTINGS, None), (SETTINGS, 2), (settings, None)]
    ]
    (tmp_path / "model.onnx").write_bytes(b"retrained")
    keys.append(archive_key.compute_analysis_key(settings, None))
    monkeypatch.setitem(MODEL_SPECS, "minilm", dataclasses.replace(MODEL_SPECS["minilm"], graph_version=999))
    keys.append(archive_key.compute_analysis_key(settings, None))
    monkeypatch.setattr(archive_key, "_get_weight_checksums", lambda: ["retrained"])
    keys.append(archive_key.compute_analysis_key(settings, None))
    assert len(set(keys)) == 6


def test_failed_segment_is_reported_and_retried(tmp_path, archive, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(SegmentProcessor, "process_segment", lambda *_: 1 / 0)
        with pytest.warns(UserWarning, match="analysis failed for 1 segment"):
            moodprint.analyze(archive[0], SETTINGS)
        [result] = moodprint.analyze_many(archive[:1], tmp_path / "logs", SETTINGS)
    assert result.failed and "analysis failed" in result.problem and result.log.is_file()
    [result] = moodprint.analyze_many(archive[:1], tmp_path / "logs", SETTINGS)
    assert (result.failed, result.skipped, result.problem) == (False, False, None)
    assert list((tmp_path / "logs").iterdir()) == [result.log]


def test_missing_model_stops_archive(tmp_path, archive):
    with pytest.raises(USER_ERRORS, match="missing"):
        moodprint.analyze_many(archive, tmp_path / "logs", SETTINGS, speech_model=tmp_path / "missing.onnx")
    assert not list((tmp_path / "logs").iterdir())


def find_writing_pid(pids, directory):
    """Return one of `pids` that has an unnamed file open in `directory`."""
    for pid in pids:
        for descriptor_path in Path(f"/proc/{pid}/fd").iterdir():
            if os.path.realpath(descriptor_path).startswith(f"{directory}/"):
                return pid
    return None


def test_dask_cluster_survives_killed_worker(tmp_path, archive):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path / "dask"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        cluster.get_client() as client,
        ThreadPoolExecutor(1) as driver,
    ):
        pids, executor = client.run(os.getpid).values(), client.get_executor(pure=False)
        future = driver.submit(
            moodprint.analyze_many, archive, tmp_path / "logs", SETTINGS, executor=executor
        )
        os.kill(wait_until(lambda: find_writing_pid(pids, tmp_path / "logs")), signal.SIGKILL)
        assert_archive_is_complete(future.result(), archive)
        results = moodprint.analyze_many(archive, tmp_path / "logs", SETTINGS, executor=executor)
    assert [result.skipped for result in results] == [True, False, True]
