"""Captions in both profiles: nothing is dropped, and nothing is invented."""

import re

import numpy as np
import pytest

from moodprint import MoodprintError, Settings
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.file_reader import read_audio
from moodprint.events import Burst, Partial, Turn
from moodprint.pipeline.model_bundle import ModelBundle
from moodprint_training.asr.scoring import count_changed_words, normalize_text
from moodprint_training.data import corpora
from moodprint_training.data.scenes import trim_silence
from tests.support.speech import join_text, make_silence, run_analyzer, select_events


@pytest.fixture(params=["parakeet_bundle", "model_bundle"], ids=["parakeet", "base"])
def bundle(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def regressions(data):
    return data.parent / "regressions"


@pytest.fixture(scope="module")
def sentence(demo_recording):
    return read_audio(demo_recording)[: round(4.6 * SAMPLE_RATE)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("repeated-digits-real.flac", "715139 715139"),
        ("repeated-digits-espeak.flac", "code is 1234 1234"),
        ("sentence-three-times.flac", "you don't mean that you thought me so silly " * 3),
    ],
)
def test_repeated_speech_is_transcribed_in_full(bundle, regressions, name, expected):
    text = normalize_text(join_text(run_analyzer(bundle, read_audio(regressions / name))))
    assert re.fullmatch(rf"(\w+ )?{normalize_text(expected)}", text)


def test_short_foreign_sentence_never_becomes_english(bundle, regressions):
    *english, last = select_events(
        Turn, run_analyzer(bundle, read_audio(regressions / "german-after-english.opus"))
    )
    assert {turn.language for turn in english} == {"en"}
    assert last.start > 11
    assert last.language == "de" or not last.text


def test_language_holds_through_short_turns(bundle, data):
    clips = [r.load_audio() for r in corpora.load_corpus(data, "emodb", "test") if r.label == "neutral"]
    fragments = [trim_silence(clip)[: SAMPLE_RATE // 2] for clip in clips[:6]]
    audio = [np.r_[clip, make_silence(1.2)] for clip in sorted(clips, key=len)[-2:] + fragments]
    turns = select_events(Turn, run_analyzer(bundle, *audio))
    assert len(turns) >= 6
    assert {turn.language for turn in turns} == {"de"}


def test_language_that_parakeet_lacks_goes_to_whisper(parakeet_bundle, data):
    clips = [r.load_audio() for r in corpora.load_corpus(data, "eyase", "train") if r.label == "neutral"]
    audio = [np.r_[clip, make_silence(1.2)] for clip in sorted(clips, key=len)[-3:]]
    turns = select_events(Turn, run_analyzer(parakeet_bundle, *audio))
    assert {turn.language for turn in turns} == {"ar"}
    assert re.search(r"[\u0621-\u064a]{3}", join_text(turns))
    assert not re.search("[a-z]", join_text(turns))


def test_spoken_words_are_not_bursts_and_digits_are_not_invented(parakeet_bundle, data):
    events = run_analyzer(
        parakeet_bundle,
        read_audio(data / "conversations/call_02e41649.opus")[: 54 * SAMPLE_RATE],
    )
    assert not select_events(Burst, events)
    assert "street" in join_text(events)
    assert normalize_text(join_text(events)).endswith("zip code is 7 0 0 2 3")


def test_speech_between_digital_silence_is_transcribed(bundle, sentence):
    (turn,) = select_events(Turn, run_analyzer(bundle, make_silence(3), sentence, make_silence(3)))
    assert "garden project" in turn.text.lower()
    assert len(turn.word_confidences) == len(turn.word_starts) == len(turn.text.split())
    assert 0.8 < np.median(turn.word_confidences) <= max(turn.word_confidences) <= 1


def test_partials_grow_and_do_not_change_the_turn(bundle, sentence):
    audio = np.r_[sentence, make_silence(1)]
    events = run_analyzer(bundle, *np.split(audio, range(0, len(audio), 320)), partials=True, live=True)
    partials, turns = select_events(Partial, events), select_events(Turn, events)
    assert partials[0].end < turns[0].start + 1
    assert len(partials) >= 4
    changed_count, shown_count = count_changed_words(events)
    assert changed_count <= shown_count / 10
    assert [event for event in events if event.logged] == run_analyzer(bundle, audio, live=True)


@pytest.mark.parametrize("caption_model", ["parakeet", "base"])
def test_vocabulary_fixes_names_and_removes_nothing(request, data, caption_model):
    audio = corpora.load_corpus(data, "librispeech_voices")[0].load_audio()[3 * SAMPLE_RATE :]
    names = ("Rachel Lynde", "Avonlea", "Siobhan", "Kubernetes", "Zoë", "Nguyen", "Aoife", "Xochitl", "Tadhg")
    plain_bundle = request.getfixturevalue(
        "parakeet_bundle" if caption_model == "parakeet" else "model_bundle"
    )
    plain = join_text(run_analyzer(plain_bundle, audio))
    boosted = join_text(
        run_analyzer(ModelBundle(Settings(caption_model=caption_model, vocabulary=names)), audio)
    )
    assert any(name not in plain and name in boosted for name in ("lynde", "avonlea"))
    assert "lynde" in boosted
    assert len(boosted.split()) >= len(plain.split()) - 2
    assert not any(name.lower() in boosted for name in names[2:])


def test_vocabulary_that_does_not_fit_is_refused():
    with pytest.raises(MoodprintError, match="vocabulary"):
        ModelBundle(Settings(caption_model="base", vocabulary=("Kubernetes",) * 500))
