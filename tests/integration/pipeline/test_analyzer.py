"""The analyser, with the light profile's real models."""

import warnings
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodprint import Analyzer, MoodprintError, Settings
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.file_reader import read_audio
from moodprint.emotion.labels import BURST_EMOTIONS, EMOTIONS
from moodprint.events import Burst, Footprint, Speaker, Status, Turn
from moodprint.pipeline.model_bundle import ModelBundle
from moodprint.pipeline.segment_processor import SegmentProcessor
from moodprint.stamp import Stamper
from moodprint_training.data import augmentation, corpora
from moodprint_training.data.scenes import trim_silence
from moodprint_training.vad.music import generate_music, generate_taps
from tests.support.speech import join_text, make_silence, run_analyzer, select_events


@pytest.fixture(scope="module")
def demo_audio(demo_recording):
    return read_audio(demo_recording)


@pytest.fixture(scope="module")
def demo_events(model_bundle, demo_audio):
    return run_analyzer(model_bundle, demo_audio)


@pytest.fixture(scope="module")
def turn_audio(demo_events, demo_audio):
    """Each turn's words and audio, with no pause around it."""
    return {
        t.text: trim_silence(demo_audio[round(t.start * SAMPLE_RATE) : round(t.end * SAMPLE_RATE)])
        for t in select_events(Turn, demo_events)
    }


def find_turn_audio(turn_audio, words):
    return next(audio for text, audio in turn_audio.items() if words in text)


@pytest.fixture(scope="module")
def sentence(turn_audio):
    return find_turn_audio(turn_audio, "three young trees")


def test_conversation_gives_words_speakers_emotions_and_footprints(demo_events):
    assert all(
        words in join_text(demo_events) for words in ("garden project", "apple tree", "much better now")
    )
    assert (
        len([s for s in select_events(Speaker, demo_events) if not s.merged_into])
        - sum(bool(s.merged_into) for s in select_events(Speaker, demo_events))
        == 2
    )
    for turn, following in pairwise(demo_events):
        if isinstance(turn, Turn):
            assert isinstance(following, Footprint)
            assert following.speaker == turn.speaker
            assert turn.language == "en"
            for emotion in (turn.emotion, turn.voice, following.emotion):
                assert tuple(emotion.scores) == EMOTIONS
                assert sum(emotion.scores.values()) == pytest.approx(1)
            assert len(turn.word_starts) == len(turn.text.split())
            assert [turn.start, *turn.word_starts, turn.end] == sorted(
                [turn.start, *turn.word_starts, turn.end]
            )


def test_words_are_timed_to_their_audio(model_bundle, sentence, turn_audio):
    turns = select_events(
        Turn,
        run_analyzer(
            model_bundle,
            np.r_[make_silence(1), sentence, make_silence(0.1), find_turn_audio(turn_audio, "Thank you")],
        ),
    )
    starts = {
        word: start
        for turn in turns
        for word, start in zip(turn.text.lower().split(), turn.word_starts, strict=True)
    }
    assert (starts["we"], starts["thank"]) == pytest.approx((1, 1.1 + len(sentence) / SAMPLE_RATE), abs=0.3)


@settings(derandomize=True, max_examples=3, deadline=None)
@given(cuts=st.lists(st.integers(0, 11 * SAMPLE_RATE), min_size=1, max_size=200), live=st.booleans())
def test_events_do_not_depend_on_the_blocks(model_bundle, demo_audio, cuts, live):
    audio = demo_audio[: 11 * SAMPLE_RATE]
    events = run_analyzer(model_bundle, *np.split(audio, sorted(cuts)), partials=live, live=live)
    assert [event for event in events if event.logged] == run_analyzer(model_bundle, audio, live=live)


def test_last_word_of_a_file_is_kept(model_bundle, sentence):
    assert join_text(run_analyzer(model_bundle, sentence)).rstrip(".!").endswith("in the spring")


@pytest.mark.parametrize("seconds", [0, 0.01, 0.3])
def test_speech_fragment_gives_at_most_a_word_or_two(model_bundle, sentence, seconds):
    assert len(join_text(run_analyzer(model_bundle, sentence[: round(seconds * SAMPLE_RATE)])).split()) <= (
        3 if seconds > 0.1 else 0
    )


def test_ten_silent_minutes_give_nothing(model_bundle):
    noise = np.random.default_rng(0).normal(0, 1e-3, 300 * SAMPLE_RATE)
    assert run_analyzer(model_bundle, make_silence(300), noise) == []


@pytest.mark.parametrize("sound", [generate_music, generate_taps, augmentation.generate_coloured_noise])
def test_music_typing_and_noise_give_nothing(model_bundle, sound):
    for seed in range(1000, 1003):
        audio = sound(8 * SAMPLE_RATE, np.random.default_rng(seed))
        assert (
            run_analyzer(model_bundle, make_silence(1), 0.05 * audio / augmentation.compute_rms(audio)) == []
        )


def test_minute_of_continuous_speech_is_cut_and_captioned_in_full(model_bundle, turn_audio, demo_events):
    audio = np.tile(np.concatenate(list(turn_audio.values())), 3)
    turns = select_events(Turn, run_analyzer(model_bundle, audio))
    assert all(turn.end - turn.start < 20 for turn in turns)
    assert sum(turn.end - turn.start for turn in turns) == pytest.approx(len(audio) / SAMPLE_RATE, rel=0.05)
    assert len(audio) > 60 * SAMPLE_RATE
    assert len(join_text(turns).split()) == pytest.approx(3 * len(join_text(demo_events).split()), rel=0.07)


def test_word_repeated_thirty_times_causes_no_loop(model_bundle, sentence):
    word = sentence[-round(0.55 * SAMPLE_RATE) :]
    words = join_text(run_analyzer(model_bundle, np.tile(np.r_[word, make_silence(0.1)], 30)))
    assert words.count("spring") >= 3
    assert len(words.split()) <= 40


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda audio: audio + 0.4,
        lambda audio: np.clip(20 * audio, -1, 1),
        lambda audio: audio / 300,
        lambda audio: (audio * 32767).astype(np.int16),
        lambda audio: np.r_[[np.nan] * 999, [np.inf, -np.inf, 1e38], make_silence(1), audio],
    ],
    ids=["offset", "clipped", "quiet", "integers", "not numbers"],
)
def test_corrupted_audio_is_still_captioned(model_bundle, sentence, corrupt):
    with warnings.catch_warnings(action="error"):
        assert "three young trees" in join_text(
            run_analyzer(model_bundle, corrupt(np.r_[make_silence(0.5), sentence]))
        )


def test_skipped_audio_closes_the_turn_and_keeps_the_times_right(model_bundle, sentence):
    analyzer = Analyzer(model_bundle=model_bundle)
    analyzer.feed(sentence)
    assert analyzer.is_segment_open
    assert len(select_events(Turn, analyzer.skip(100))) == 1
    (turn,) = select_events(Turn, analyzer.feed(sentence) + analyzer.flush())
    assert turn.start == pytest.approx(len(sentence) / SAMPLE_RATE + 100, abs=0.1)


@pytest.mark.parametrize(("live", "order"), [(False, [0, 1]), (True, [1, 0])])
def test_channels_come_in_time_order(model_bundle, sentence, demo_audio, live, order):
    long, short = np.tile(sentence, 3), np.r_[make_silence(1), demo_audio[: 5 * SAMPLE_RATE]]
    audio = np.stack([long, np.pad(short, (0, len(long) - len(short)))], axis=1)
    analyzer = Analyzer(
        Settings(channels="split", caption_model="base"), channels=2, model_bundle=model_bundle, live=live
    )
    turns = select_events(Turn, analyzer.feed(audio) + analyzer.finish())
    assert list(dict.fromkeys(turn.channel for turn in turns)) == order


def test_samples_of_the_wrong_shape_are_refused(model_bundle):
    with pytest.raises(MoodprintError, match="shape"):
        Analyzer(model_bundle=model_bundle).feed(np.zeros((2, SAMPLE_RATE)))


def test_influence_names_turns_by_their_published_seq(model_bundle, demo_audio):
    stamp = Stamper()
    stamp(Status("listening", True))
    events = [stamp(event) for event in run_analyzer(model_bundle, demo_audio[: 15 * SAMPLE_RATE])]
    for footprint in select_events(Footprint, events):
        assert footprint.influence
        assert set(footprint.influence) <= {
            turn.seq for turn in select_events(Turn, events) if turn.seq < footprint.seq
        }


def test_laugh_beside_speech_has_its_own_event_and_times(model_bundle, sentence, data):
    laughs = [
        trim_silence(r.load_audio())
        for r in corpora.load_corpus(data, "emogator", "test")
        if r.label == "Amusement"
    ]
    laugh_count = 0
    for laugh in [laugh for laugh in laughs if len(laugh) > SAMPLE_RATE][:30:3]:
        events = run_analyzer(
            model_bundle,
            np.r_[sentence, laugh * (augmentation.compute_rms(sentence) / augmentation.compute_rms(laugh))],
        )
        assert "three young trees" in join_text(events)
        for burst in select_events(Burst, events):
            assert tuple(burst.emotion.scores) == BURST_EMOTIONS
            laugh_count += burst.kind == "laugh" and abs(burst.start - len(sentence) / SAMPLE_RATE) < 0.5
    assert laugh_count >= 7


def test_coughs_are_neutral_and_make_no_speaker_or_footprint(model_bundle, sentence, data):
    coughs = [
        r.load_audio() for r in corpora.load_corpus(data, "deeply_nonverbal", "test") if r.label == "coughing"
    ]
    events = run_analyzer(model_bundle, sentence, *(np.r_[make_silence(1), cough] for cough in coughs))
    non_emotional = [
        burst
        for burst in select_events(Burst, events)
        if burst.kind in ("cough", "sneeze", "throat-clearing")
    ]
    assert len(non_emotional) >= len(coughs) / 2
    assert {burst.emotion.label for burst in non_emotional} == {"neutral"}
    assert len(select_events(Speaker, events)) == 1
    assert not any(
        isinstance(after, Footprint) for event, after in pairwise(events) if event in non_emotional
    )


def test_turns_that_share_a_segment_keep_their_own_words_and_times(model_bundle, turn_audio):
    first, _, second, *_ = turn_audio.values()  # one voice
    one, other = select_events(
        Turn,
        run_analyzer(model_bundle, make_silence(0.5), first, make_silence(1.1), second, make_silence(0.5)),
    )
    assert one.text.startswith("Good morning") and one.text.lower().endswith("project?")
    assert other.text.startswith("Congratulations") and other.speaker == one.speaker
    assert other.start - one.end > 0.4


def test_merge_is_followed_by_the_footprint_of_both(model_bundle, demo_audio):
    analyzer = Analyzer(model_bundle=model_bundle)
    events = analyzer.feed(demo_audio) + analyzer.flush()
    other = {turn.seq for turn in select_events(Turn, events) if turn.speaker == "s2"}
    merge, footprint = analyzer.merge("s2", "s1")
    assert (merge.merged_into, footprint.speaker) == ("s1", "s1")
    assert other & set(footprint.influence)


def test_with_a_viewer_a_turn_is_analysed_during_its_closing_pause(model_bundle, sentence, monkeypatch):
    analyzer, process_segment, positions = (
        Analyzer(model_bundle=model_bundle, live=True),
        SegmentProcessor.process_segment,
        [],
    )
    monkeypatch.setattr(
        SegmentProcessor,
        "process_segment",
        lambda *arguments: positions.append(analyzer.position) or process_segment(*arguments),
    )
    audio = np.r_[sentence, make_silence(1)]
    blocks = np.split(audio, range(0, len(audio), 640))
    (published,) = [
        analyzer.position for block in blocks if select_events(Turn, analyzer.feed(block, partials=True))
    ]
    assert positions == [pytest.approx(published - 0.08)]


def test_failed_segment_is_reported_and_the_next_is_analysed(model_bundle, sentence, monkeypatch, caplog):
    def fail_once(*arguments):
        monkeypatch.undo()
        raise ZeroDivisionError

    monkeypatch.setattr(SegmentProcessor, "process_segment", fail_once)
    analyzer = Analyzer(model_bundle=model_bundle)
    (turn,) = select_events(
        Turn, analyzer.feed(np.r_[sentence, make_silence(2), sentence]) + analyzer.finish()
    )
    assert turn.start > len(sentence) / SAMPLE_RATE
    assert analyzer.failed_segments == [pytest.approx((0, len(sentence) / SAMPLE_RATE), abs=0.5)]
    assert "could not be analysed" in caplog.text


def test_fixed_language_is_kept_and_an_unknown_one_refused(sentence):
    (turn,) = select_events(
        Turn, run_analyzer(ModelBundle(Settings(caption_model="base", language="de")), sentence)
    )
    assert (turn.language, turn.words) == ("de", None)
    with pytest.raises(MoodprintError, match="no language 'xx'"):
        ModelBundle(Settings(caption_model="base", language="xx"))


def test_small_model_changes_the_captions_and_not_the_voice_scores(model_bundle, sentence):
    small_bundle = ModelBundle(Settings(caption_model="small"))
    (turn,), (base_turn,) = (
        select_events(Turn, run_analyzer(bundle, sentence)) for bundle in (small_bundle, model_bundle)
    )
    assert small_bundle.versions["captions"].startswith("whisper-small")
    assert "three young trees" in turn.text
    assert turn.voice == base_turn.voice
