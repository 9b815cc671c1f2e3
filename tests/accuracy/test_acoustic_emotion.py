"""Lower bounds on the bundled heads, on fixed subsets of the test splits."""

import numpy as np
import pytest

from moodprint.emotion.speech import SpeechEmotionClassifier
from moodprint.emotion.vocal_burst import VocalBurstClassifier
from moodprint.encoders.heads import ENCODER_IDS
from moodprint.vad.frame_classifier import FrameClassifier, decode_activity_regions
from moodprint_training.bursts.examples import EMOTION_BY_CLASS
from moodprint_training.data import augmentation, corpora
from moodprint_training.data.feature_cache import get_encoder
from moodprint_training.data.scenes import trim_silence
from moodprint_training.evaluation import metrics
from moodprint_training.tua import pool

pytestmark = pytest.mark.parametrize("encoder_id", ENCODER_IDS)


def score_audios(head, audios):
    return [head.score(get_encoder(head.encoder_id).encode_audio(audio)) for audio in audios]


def decode_regions(classifier, audio):
    encoded = get_encoder(classifier.encoder_id).encode_audio(audio)
    return decode_activity_regions(classifier(encoded), encoded.seconds)


@pytest.mark.parametrize("channel, min_accuracy", [(np.copy, 62), (augmentation.simulate_telephone, 52)])
def test_unweighted_accuracy_on_unseen_actors(data, encoder_id, channel, min_accuracy):
    clips = pool.unify_recordings(corpora.load_corpus(data, "crema_d", "test"))[::19]
    audios = [channel(trim_silence(clip.load_audio(), 0.2)) for clip in clips]
    predicted = [
        r.emotion.label for r in score_audios(SpeechEmotionClassifier(encoder_id=encoder_id), audios)
    ]
    assert metrics.compute_unweighted_accuracy([clip.label for clip in clips], predicted) > min_accuracy


def test_read_speech_is_neutral(data, encoder_id):
    audios = [r.load_audio()[:48_000] for r in corpora.load_corpus(data, "librispeech_voices", "test")[:25]]
    results = score_audios(SpeechEmotionClassifier(encoder_id=encoder_id), audios)
    assert np.mean([result.emotion.label == "neutral" for result in results]) >= 0.88


def test_strong_acting_has_higher_intensity(data, encoder_id):
    clips = [r for r in corpora.load_corpus(data, "ravdess", "test") if r.label in ("angry", "happy")][::3]
    audios = [trim_silence(clip.load_audio(), 0.2) for clip in clips]
    results = score_audios(SpeechEmotionClassifier(encoder_id=encoder_id), audios)
    intensities = np.array([result.emotion.intensity for result in results])
    is_strong = np.array([clip.columns["intensity"] == "strong" for clip in clips])
    assert intensities[is_strong].mean() > intensities[~is_strong].mean() + 0.1


def test_bursts_are_detected_and_classified(data, encoder_id):
    clips = corpora.map_labels(corpora.load_corpus(data, "emogator", "test"), EMOTION_BY_CLASS)[::17]
    audios = [trim_silence(clip.load_audio(), 0.2) for clip in clips]
    predicted = [
        emotion.label for emotion in score_audios(VocalBurstClassifier(encoder_id=encoder_id), audios)
    ]
    assert metrics.compute_unweighted_accuracy([clip.label for clip in clips], predicted) > 55
    classifier = FrameClassifier(encoder_id=encoder_id)
    assert np.mean([bool(decode_regions(classifier, audio).bursts) for audio in audios[::2]]) > 0.85


def test_short_replies_are_not_bursts(data, encoder_id):
    turns = [
        r for r in pool.load_pool(data, ["harper_valley"]) if r.split == "test" and r.end - r.start < 0.8
    ]
    classifier = FrameClassifier(encoder_id=encoder_id)
    regions = [decode_regions(classifier, np.pad(turn.load_audio(), 3200)) for turn in turns[:40]]
    assert len(regions) == 40
    assert np.mean([bool(region.bursts) for region in regions]) <= 0.1
