"""Parakeet's decoder neither invents nor skips words."""

import numpy as np
import pytest

from moodprint.asr.continuation import remove_continuation
from moodprint.asr.parakeet import BLANK_TOKEN, ParakeetRecognizer
from moodprint.asr.protocol import Word
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint_models import cache
from moodprint_models.parakeet_dimensions import DECODER_WIDTH
from moodprint_training.asr.scoring import normalize_text
from moodprint_training.data import corpora
from tests.support.speech import join_text, make_silence, run_analyzer


@pytest.fixture
def recognizer():
    return ParakeetRecognizer(cache.prepare_model("parakeet"))


class LoopingJoint:
    """Always predicts one token, with a duration of zero frames."""

    def __init__(self, token_id):
        self.logits = np.zeros((1, BLANK_TOKEN + 6), np.float32)
        self.logits[0, [token_id, BLANK_TOKEN + 1]] = 30

    def run(self, output_names, inputs):
        return [self.logits]


def test_word_is_not_repeated_within_a_frame(recognizer):
    recognizer._joint = LoopingJoint(next(filter(recognizer.word_builder.is_word_start, range(400, 500))))
    encoded = EncodedAudio(np.zeros(0, np.float32), output=np.zeros((2, DECODER_WIDTH), np.float32))
    words = recognizer.transcribe_audio(encoded, "en", np.ones(2, np.float32)).words
    assert [word.start for word in words] == [0, 0.08]


@pytest.mark.parametrize(
    ("text", "start", "probability", "is_kept"),
    [("and", 1.84, 0.3, False), ("you.", 1.76, 0.99, True), ("Postick.", 1.2, 0.3, True)],
)
def test_only_an_uncertain_last_word_without_speech_is_removed(recognizer, text, start, probability, is_kept):
    words = [Word("So", 0.0, 0.2, 0.9, [-0.01]), Word(text, start, start + 0.08, 0.5, [np.log(probability)])]
    result = remove_continuation(words, np.ones(25, np.float32), recognizer.continuation_weights)
    assert result == (words if is_kept else words[:1])


def test_live_turn_that_ends_within_a_sentence_is_not_continued(parakeet_bundle, data):
    audio = corpora.load_corpus(data, "librispeech_voices", "train")[11].load_audio()
    text = normalize_text(join_text(run_analyzer(parakeet_bundle, audio, live=True)))
    assert "signature the next morning dawned dull and cloudy during the night" in text


@pytest.mark.parametrize("live", [False, True])
def test_speaker_who_follows_another_recording_is_transcribed(parakeet_bundle, data, live):
    recordings = corpora.load_corpus(data, "librispeech_voices", "train")[40:43]
    clips = [np.r_[recording.load_audio()[: 6 * SAMPLE_RATE], make_silence(1)] for recording in recordings]
    text = normalize_text(join_text(run_analyzer(parakeet_bundle, *clips, live=live)))
    assert "the summer passed away and the bleak fall came" in text
    assert "requires heroic courage to face fruitless effort" in text


def test_speech_between_digital_silences_is_transcribed(parakeet_bundle, data):
    audio = corpora.load_corpus(data, "meld_audio", "train")[2].load_audio()[: 12 * SAMPLE_RATE]
    text = join_text(run_analyzer(parakeet_bundle, audio))
    assert "something that sucks" in text and "closing down the bar" in text


def test_noise_at_the_start_of_a_call_is_no_sentence(parakeet_bundle, data):
    audio = corpora.load_corpus(data, "harper_valley", "train")[13].load_audio()[: 6 * SAMPLE_RATE]
    assert join_text(run_analyzer(parakeet_bundle, audio, live=True)).strip().startswith("hello")
