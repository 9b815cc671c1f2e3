import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import moodprint
from moodprint.emotion.labels import BURST_EMOTIONS, EMOTIONS, build_emotion
from moodprint.events import Prosody, Turn
from moodprint.footprints import tracker as tracker_module
from moodprint.footprints.context_model import MAX_SPEAKER_COUNT
from moodprint.footprints.conversation_models import ConversationModels
from moodprint.footprints.features import build_turn_features
from moodprint.footprints.tracker import FootprintTracker
from moodprint.settings import Settings
from tests.support.conversation import NEUTRAL_TEXTS, build_neutral_lines, build_voice, run_conversation

NON_NEUTRAL_LABELS = EMOTIONS[1:]
FLAT_VOICE = build_voice("neutral", 0.9, 0.04)


def get_final_labels(models, lines):
    """Return the labels of the last turn and the last footprint."""
    return [event.emotion.label for event in run_conversation(models, lines)[-2:]]


@pytest.mark.parametrize("label", EMOTIONS)
def test_first_turn_with_neutral_text_follows_the_voice(models, label):
    assert get_final_labels(models, [("a", build_voice(label, 0.6), NEUTRAL_TEXTS[0])])[0] == label


@pytest.mark.parametrize("label", NON_NEUTRAL_LABELS)
def test_neutral_text_does_not_override_a_confident_voice_after_long_neutral_talk(models, label):
    lines = [*build_neutral_lines(40), ("a", build_voice(label), NEUTRAL_TEXTS[1])]
    assert get_final_labels(models, lines)[0] == label


def test_long_ordinary_talk_stays_neutral(models):
    events = run_conversation(models, build_neutral_lines(300, "abc"))
    assert {event.emotion.label for event in events} == {"neutral"}


@pytest.mark.parametrize("voice", [FLAT_VOICE, None], ids=["flat voice", "transcript"])
@pytest.mark.parametrize("context_length", [0, 10])
@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("I am so sad. I miss my dog, it broke my heart.", "sad"),
        ("But the old apple tree has to come down, and that makes me very sad.", "sad"),
        ("Yes, the letter came today and we got the grant. I am so happy.", "happy"),
        ("Honestly, I am furious about the bill.", "angry"),
        ("I'm terrified of the operation tomorrow.", "fearful"),
        ("I am disgusted by the state of this kitchen.", "disgusted"),
        ("I'm really surprised that they agreed.", "surprised"),
        ("I am not angry.", "neutral"),
        ("I'm not scared of the exam.", "neutral"),
        ("Are you sad about the move?", "neutral"),
        ("Why would anyone be angry about that?", "neutral"),
        ("I'm afraid the office is closed on Sundays.", "neutral"),
        ("I lost my debit card, can you send me a new one?", "neutral"),
    ],
)
def test_stated_feeling_counts_and_question_or_negation_does_not(models, text, label, context_length, voice):
    context = [(speaker, voice, line) for speaker, _, line in build_neutral_lines(context_length)]
    assert get_final_labels(models, [*context, ("a", voice, text)]) == [label, label]


@pytest.mark.parametrize("caption_model", ["base", "parakeet"])
def test_demo_shows_its_happy_and_its_sad_turn(demo_recording, caption_model):
    turns = [e for e in moodprint.analyze(demo_recording, caption_model=caption_model) if isinstance(e, Turn)]
    for phrase, label in (("so happy", "happy"), ("very sad", "sad"), ("young trees", "neutral")):
        assert [turn.emotion.label for turn in turns if phrase in turn.text] == [label]
    for turn in turns:
        assert len(turn.word_confidences) == len(turn.text.split())
        assert 60 < turn.prosody.words_per_minute < 300 and abs(turn.prosody.loudness_db) < 6


def test_footprint_stays_with_its_speaker_and_then_decays(models):
    angry_lines = [("a", build_voice("angry", 0.95), NEUTRAL_TEXTS[0]), build_neutral_lines(2)[1]] * 3
    footprints = run_conversation(models, [*angry_lines, *build_neutral_lines(14)])[1::2]
    emotions = [footprint.emotion for footprint in footprints if footprint.speaker == "a"]
    assert [emotion.label for emotion in emotions[2:6]] == ["angry"] * 4
    assert emotions[2].intensity > emotions[3].intensity > emotions[4].intensity > 0
    assert emotions[-1].label == "neutral"
    assert {footprint.emotion.label for footprint in footprints if footprint.speaker == "b"} == {"neutral"}


@pytest.mark.parametrize("context_length", [0, 10])
@pytest.mark.parametrize("label", NON_NEUTRAL_LABELS)
def test_one_uncertain_turn_does_not_set_a_footprint(models, label, context_length):
    voice = build_emotion([0.5 if e == label else 0.4 if e == "neutral" else 0.02 for e in EMOTIONS], 0.3)
    assert (
        get_final_labels(models, [*build_neutral_lines(context_length), ("a", voice, NEUTRAL_TEXTS[2])])[1]
        == "neutral"
    )


@pytest.mark.parametrize("context_length", [0, 6])
@pytest.mark.parametrize("label", BURST_EMOTIONS)
def test_one_burst_does_not_set_a_footprint(models, label, context_length):
    tracker = FootprintTracker(models)
    run_conversation(models, build_neutral_lines(context_length), tracker)
    tracker.add_burst("a", build_voice(label, 0.99, labels=BURST_EMOTIONS))
    assert tracker.compute_footprint("a").emotion.label == "neutral"


def test_repeated_laughter_sets_a_footprint_and_a_neutral_burst_is_ignored(models):
    tracker = FootprintTracker(models)
    run_conversation(models, build_neutral_lines(1), tracker)
    before = tracker.compute_footprint("a")
    tracker.add_burst("a", build_voice("peaceful", labels=BURST_EMOTIONS))
    assert tracker.compute_footprint("a") == before
    for _ in range(2):
        tracker.add_burst("a", build_voice("happy", 0.95, labels=BURST_EMOTIONS))
    footprint = tracker.compute_footprint("a")
    assert (footprint.emotion.label, footprint.influence) == ("happy", [1])


def test_footprint_intensity_follows_voice_intensity(models):
    mild, strong = (
        run_conversation(models, [("a", build_voice("sad", intensity=intensity), "")] * 3)[-1].emotion
        for intensity in (0.3, 0.9)
    )
    assert strong.intensity == pytest.approx(3 * mild.intensity, abs=0.05)


def test_influence_starts_with_the_turns_that_carry_the_label(models):
    angry_lines = [("a", build_voice("angry", 0.97), NEUTRAL_TEXTS[0])] * 2
    events = run_conversation(models, [*build_neutral_lines(6), *angry_lines, *build_neutral_lines(3)])
    assert events[-1].emotion.label == "angry"
    assert set(events[-1].influence[:2]) == {events[12].seq, events[14].seq}


def test_arousal_follows_prosody_and_valence_follows_text(models):
    def estimate_emotion(text, loudness_db, pitch_semitones):
        text_features = models.encode_text(text, "en")
        features = build_turn_features(
            FLAT_VOICE, text_features, 2, Prosody(loudness_db, pitch_semitones, 150)
        )
        return FootprintTracker(models).add_turn("a", 1, features, FLAT_VOICE, text_features)

    quiet, loud = estimate_emotion(NEUTRAL_TEXTS[0], -8, -3), estimate_emotion(NEUTRAL_TEXTS[0], 8, 3)
    assert (quiet.scores, quiet.valence) == (loud.scores, loud.valence)
    assert quiet.arousal < -0.1 and loud.arousal > 0.1
    assert (
        estimate_emotion("I am miserable.", 0, 0).valence
        < -0.4
        < 0.4
        < estimate_emotion("I am delighted.", 0, 0).valence
    )


@pytest.mark.parametrize(("speaker", "into"), [("a", "b"), ("b", "a"), ("a", "new")])
def test_merge_transfers_the_footprint(models, speaker, into):
    tracker = FootprintTracker(models)
    run_conversation(models, [("b", FLAT_VOICE, ""), *[("a", build_voice("sad", 0.95), "")] * 3], tracker)
    tracker.merge_speakers(speaker, into)
    assert run_conversation(models, [(into, FLAT_VOICE, "")], tracker)[-1].emotion.label == "sad"
    assert tracker.compute_footprint(speaker).influence == []


def test_reassignment_moves_turns_and_restores_older_ones(models):
    tracker = FootprintTracker(models)
    lines = [("a", build_voice("happy", 0.95), "")] * 3 + [("a", build_voice("angry", 0.95), "")] * 6
    run_conversation(models, lines, tracker)
    assert tracker.reassign_turns({1: "a", 999: "b"}) == []
    assert tracker.reassign_turns(dict.fromkeys(range(7, 19, 2), "b")) == ["a", "b"]
    first, second = map(tracker.compute_footprint, "ab")
    assert (first.emotion.label, set(first.influence), second.emotion.label) == ("happy", {1, 3, 5}, "angry")
    assert tracker.reassign_turns(dict.fromkeys((1, 3, 5), "c")) == ["c"]


def test_state_is_bounded(models, monkeypatch):
    monkeypatch.setattr(tracker_module, "MAX_HISTORY_LENGTH", 300)
    tracker, sizes, voice = FootprintTracker(models), [], build_voice("happy")
    for number in range(1000, 1000 + 4 * MAX_SPEAKER_COUNT):
        tracker.add_turn(f"s{number}", number, build_turn_features(voice, None), voice, None)
        if number % MAX_SPEAKER_COUNT == 0:
            fields = vars(tracker) | vars(tracker._recurrent_state)
            sizes.append(
                len(pickle.dumps([v for k, v in fields.items() if not k.endswith(("session", "_state"))]))
            )
    assert sizes[-1] < 1.01 * sizes[-2]


def test_added_labels_are_scored_from_their_descriptions():
    labels = {
        "frustrated": "annoyed because something keeps going wrong",
        "relieved": "glad that a worry is over",
    }
    models = ConversationModels(Settings(labels=labels))
    texts = (
        "This stupid printer has jammed again, I'm sick of it!",
        "Thank goodness, what a relief!",
        NEUTRAL_TEXTS[0],
    )
    conversations = [run_conversation(models, [("a", None, text)]) for text in texts]
    for frustrated, relieved, neutral in zip(*conversations, strict=True):  # the turns, then the footprints
        assert frustrated.emotion.extra["frustrated"] > 0.5 > frustrated.emotion.extra["relieved"]
        assert relieved.emotion.extra["relieved"] > 0.5 > relieved.emotion.extra["frustrated"]
        assert max(neutral.emotion.extra.values()) < 0.2
        assert tuple(neutral.emotion.scores) == EMOTIONS
    angry, happy = (
        run_conversation(models, [("a", build_voice(label), "")])[0] for label in ("angry", "happy")
    )
    assert angry.emotion.extra["frustrated"] > happy.emotion.extra["frustrated"]


voices = st.none() | st.builds(build_voice, st.sampled_from(EMOTIONS), st.floats(0, 1), st.floats(0, 1))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.lists(st.tuples(st.sampled_from("abcde"), voices, st.sampled_from(["", *NEUTRAL_TEXTS])), max_size=24)
)
def test_emotions_are_well_formed_and_influence_refers_to_earlier_turns(models, lines):
    events = run_conversation(models, lines)
    for emotion in (event.emotion for event in events):
        assert sum(emotion.scores.values()) == pytest.approx(1)
        assert 0 <= emotion.intensity <= 1 and abs(emotion.valence) <= 1 and abs(emotion.arousal) <= 1
    for footprint in events[1::2]:
        assert 0 < len(footprint.influence) <= 3
        assert set(footprint.influence) <= set(range(1, footprint.seq, 2))


def test_turn_without_features_is_neutral(models):
    assert [event.emotion.label for event in run_conversation(models, [("a", None, "...")] * 3)] == [
        "neutral"
    ] * 6
