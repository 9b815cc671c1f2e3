import copy

import pytest
from msgspec import structs

from moodprint.emotion.labels import BURST_EMOTIONS
from moodprint.events import Burst
from moodprint.footprints.rescoring import SessionRescorer
from moodprint.settings import Settings
from tests.support.conversation import NEUTRAL_TEXTS, build_neutral_lines, build_voice, run_conversation


@pytest.fixture(scope="module")
def rescorer():
    return SessionRescorer(Settings())


def test_unedited_turns_reproduce_the_live_result(models, rescorer):
    lines = [("a", build_voice("happy"), "How lovely!"), ("b", None, "Yes."), *build_neutral_lines(4)]
    events = run_conversation(models, lines)
    original = copy.deepcopy(events)
    turns, footprints = zip(*rescorer.rescore_entries(events[::2]), strict=True)
    assert list(turns) == events[::2]
    assert list(footprints) == [structs.replace(footprint, seq=0) for footprint in events[1::2]]
    assert events == original


def test_bidirectional_model_uses_later_turns(models, rescorer):
    def compute_sad_score(later_label):
        lines = [*build_neutral_lines(1), ("a", build_voice("sad", 0.35), NEUTRAL_TEXTS[1])]
        turns = run_conversation(models, lines + [("a", build_voice(later_label), NEUTRAL_TEXTS[2])] * 3)[::2]
        return rescorer.rescore_entries(turns, bidirectional=True)[1][0].emotion.scores["sad"]

    assert compute_sad_score("sad") > compute_sad_score("neutral") + 0.1


def test_edited_text_changes_words_emotion_and_footprint(models, rescorer):
    turn = run_conversation(models, build_neutral_lines(1))[0]
    [(turn, footprint)] = rescorer.rescore_entries([structs.replace(turn, text="I am so angry about this.")])
    assert [turn.words.label, turn.emotion.label, footprint.emotion.label] == ["angry"] * 3


@pytest.mark.parametrize(("logged_label", "user_label"), [("neutral", "sad"), ("angry", "neutral")])
def test_fixed_emotion_is_kept_and_determines_the_footprint(models, rescorer, logged_label, user_label):
    lines = [*build_neutral_lines(4), ("a", build_voice(logged_label, 0.95), NEUTRAL_TEXTS[0])]
    turns = run_conversation(models, lines)[::2]
    turns[-1].emotion = build_voice(user_label, 1.0)
    turn, footprint = rescorer.rescore_entries(turns, {turns[-1].seq})[-1]
    assert (turn.emotion, footprint.emotion.label) == (turns[-1].emotion, user_label)
    assert rescorer.compute_footprints(turns)[-1].emotion.label == user_label


def test_merged_turns_give_one_footprint_without_the_text_model(models, tmp_path):
    lines = [("a", None, "I am furious about this.")] * 3 + [("b", None, "Okay, bye.")]
    turns = run_conversation(models, lines)[::2]
    rescorer = SessionRescorer(Settings(models=str(tmp_path / "models")))
    assert rescorer.compute_footprints(turns)[-1].emotion.label == "neutral"
    turns[-1].speaker = "a"
    assert rescorer.compute_footprints(turns)[-1].emotion.label == "angry"
    assert not (tmp_path / "models").exists()


def test_bursts_count_only_with_a_speaker(rescorer):
    laugh = Burst(0, 1, 2, "a", "laugh", build_voice("happy", 0.95, labels=BURST_EMOTIONS))
    results = rescorer.rescore_entries(
        [laugh, structs.replace(laugh, speaker=None), laugh, laugh], bidirectional=True
    )
    assert [footprint and footprint.emotion.label for _, footprint in results[:2] + results[3:]] == [
        "neutral",
        None,
        "happy",
    ]


def test_label_that_was_removed_from_settings_keeps_its_score(models):
    turn = run_conversation(models, [("a", None, "What a relief.")])[0]
    turn.emotion.extra = {"bored": 0.25}
    rescorer = SessionRescorer(Settings(labels={"relieved": "glad that a worry is over"}))
    extra = rescorer.rescore_entries([turn])[0][0].emotion.extra
    assert (extra["bored"], set(extra)) == (0.25, {"bored", "relieved"})


def test_no_entries_give_no_results(rescorer):
    assert rescorer.rescore_entries([], bidirectional=True) == rescorer.compute_footprints([]) == []
