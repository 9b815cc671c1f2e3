from pathlib import Path

import pytest

from moodprint.errors import MoodprintError
from moodprint_training.data import corpora, corpus_layouts, user_recordings
from moodprint_training.tua import commands, pool


def create_empty_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    return directory


def prepare_and_read(directory):
    commands.prepare_corpus(directory)
    return corpora.read_manifest(directory / "manifest.csv")


@pytest.mark.parametrize("corpus", ["ravdess", "crema_d", "emodb", "emogator"])
def test_prepare_reproduces_the_bundled_models_labels_and_splits(corpus, data, tmp_path):
    commands.prepare_corpus(data / corpus, tmp_path / corpus)

    def load_rows(directory):
        recordings = corpora.load_corpus(directory, corpus)
        return sorted(
            (r.path.resolve(), r.speaker, r.label, r.split, r.columns.get("fold")) for r in recordings
        )

    assert load_rows(tmp_path) == load_rows(data)


def test_ravdess_skips_songs_videos_and_duplicates(tmp_path):
    speech = "Actor_12/03-01-06-02-02-01-12.wav"
    create_empty_files(
        tmp_path, speech, f"again/{speech}", "03-02-06-01-02-01-12.wav", "01-01-06-02-02-01-12.mp4"
    )
    (clip,) = prepare_and_read(tmp_path)
    assert (clip.label, clip.columns["intensity"], clip.columns["speaker"]) == ("fearful", "strong", "12")


def test_crema_d_prefers_wav_and_uses_audio_only_votes(tmp_path):
    name = "1003_IEO_HAP_LO"
    create_empty_files(
        tmp_path,
        f"AudioWAV/{name}.wav",
        f"AudioMP3/{name}.mp3",
        f"VideoFlash/{name}.flv",
        "processedResults/x",
    )
    (tmp_path / "VideoDemographics.csv").write_text(
        '"ActorID","Age","Sex","Race"\n1003,40,"Female","Asian"\n'
    )
    (tmp_path / "processedResults/tabulatedVotes.csv").write_text(
        '"","A","D","F","H","N","S","fileName","meanEmoResp"\n'
        f'"100001",1,0,0,2,7,0,"{name}",51.5\n"200001",0,0,0,9,0,0,"{name}",70\n'
    )
    (clip,) = prepare_and_read(tmp_path)
    assert (clip.path.suffix, clip.split) == (".wav", "test")
    expected = {"votes_HAP": "2", "votes_NEU": "7", "heard_intensity": "51.5", "age": "40"}
    assert expected.items() <= clip.columns.items()


@pytest.mark.parametrize("pattern", ["{label}/{speaker}/1.WAV", "{speaker}/{label}/1.wav"])
def test_label_and_speaker_directories_nest_in_either_order(pattern, tmp_path):
    names = [
        pattern.format(label=label, speaker=speaker) for label in ("Anger", "smug") for speaker in "abcde"
    ]
    recordings = prepare_and_read(
        create_empty_files(tmp_path, *names, "Anger/._1.wav", ".git/x.wav", "notes.txt")
    )
    assert len(recordings) == 10 and {r.label for r in pool.unify_recordings(recordings)} == {"angry", "smug"}
    test_speakers = {r.speaker for r in recordings if r.split == "test"}
    assert len(test_speakers) == 1 and not test_speakers & {
        r.speaker for r in recordings if r.split == "train"
    }


def test_missing_speakers_give_a_stratified_split_and_a_notice(tmp_path, capsys):
    recordings = prepare_and_read(
        create_empty_files(tmp_path, *(f"{label}/{n}.wav" for label in ("=sum", "sad") for n in range(5)))
    )
    assert sorted(r.path.parent.name for r in recordings if r.split == "test") == ["=sum", "sad"]
    assert all(r.path.exists() and not r.label.startswith("=") for r in recordings)
    assert "Cannot split by speaker" in capsys.readouterr().out
    with pytest.raises(MoodprintError, match="exists already"):
        commands.prepare_corpus(tmp_path)


@pytest.mark.parametrize(
    "names, cause", [(["notes.txt"], "no audio"), (["sad/1.wav", "2.wav"], r"2\.wav has no")]
)
def test_unlabelled_directory_is_rejected(names, cause, tmp_path):
    with pytest.raises(MoodprintError, match=cause):
        corpus_layouts.scan_corpus(create_empty_files(tmp_path, *names))


def test_spreadsheet_csv_variants_are_read(tmp_path):
    create_empty_files(tmp_path, "clips/cafe\u0301.wav", "clips/b.wav")
    table = "\ufeffMy clips;;\r\n\r\nEmotion;File name;Speaker\r\n"
    table += "Angry ;clips\\café.wav;Ann\r\n;;\r\nJOY;clips/b.wav;ANN\r\n"
    (tmp_path / "t.csv").write_bytes(table.encode())
    first, second = pool.unify_recordings(user_recordings.read_user_recordings(tmp_path / "t.csv"))
    assert (first.label, second.label, first.speaker) == ("angry", "happy", second.speaker)
    assert first.path.exists()


@pytest.mark.parametrize(
    "rows, cause",
    [
        ("", "no clips"),
        ("gone.wav,sad,", "line 2: there is no file"),
        ("a.wav,,", "line 2: the label is missing"),
        ("a.wav,sad,tset", "line 2: split is 'tset'"),
        ("a.wav,sad,\n./a.wav,happy,", "line 3: .* has the label 'sad'"),
    ],
)
def test_invalid_row_error_names_its_line(rows, cause, tmp_path):
    (create_empty_files(tmp_path, "a.wav") / "t.csv").write_text(f"path,label,split\n{rows}")
    with pytest.raises(MoodprintError, match=cause):
        user_recordings.read_user_recordings(tmp_path / "t.csv")


def test_validation_split_is_speaker_disjoint_and_covers_every_corpus():
    recordings = [
        corpora.Recording(Path(f"{n}"), corpus, f"{corpus}/{n % 9}") for corpus in "ab" for n in range(27)
    ]
    training, validation = corpora.split_validation(recordings)
    assert {r.corpus for r in validation} == {"a", "b"} and len(training) + len(validation) == 54
    assert not {r.speaker for r in training} & {r.speaker for r in validation}
