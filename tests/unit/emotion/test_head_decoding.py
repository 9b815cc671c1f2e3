import numpy as np
import pytest

from moodprint.emotion.labels import BURST_EMOTIONS, EMOTIONS
from moodprint.emotion.speech import LabelSpace
from moodprint.emotion.vocal_burst import BURST_KINDS, COMPATIBLE_EMOTIONS, decode_kind_and_emotion


def build_scores(labels, **scores):
    return np.array([scores.get(label, 0) for label in labels], np.float32)


def test_additional_classes_add_to_their_parent_or_are_dropped():
    labels = [*EMOTIONS, "calm", "smug", "other"]
    label_space = LabelSpace(labels, [0.0] * 10, {"calm": "neutral", "smug": "happy"}, ["smug"])
    logits = np.log([0.1, 0.1, 0.1, 1e-9, 1e-9, 1e-9, 1e-9, 0.1, 0.4, 0.2])
    emotion = label_space.build_result(logits, 0.8).emotion
    assert [emotion.scores[label] for label in EMOTIONS[:3]] == [0.25, 0.625, 0.125]
    assert emotion.extra == {"smug": 0.4} and emotion.intensity == 0.6


@pytest.mark.parametrize("competing_emotion", ["sad", "brave"])
def test_laugh_with_uncertain_emotion_is_happy(competing_emotion):
    kind, emotion = decode_kind_and_emotion(
        build_scores(BURST_KINDS, laugh=0.8, cry=0.1, other=0.1),
        build_scores(BURST_EMOTIONS, happy=0.4, **{competing_emotion: 0.6}),
    )
    assert (kind, emotion.label) == ("laugh", "happy")


def test_laugh_with_confident_triumph_is_brave():
    kind, emotion = decode_kind_and_emotion(
        build_scores(BURST_KINDS, laugh=1), build_scores(BURST_EMOTIONS, happy=0.05, brave=0.95)
    )
    assert (kind, emotion.label) == ("laugh", "brave")


def test_incompatible_emotion_needs_five_times_the_probability():
    rng, incompatible_count = np.random.default_rng(0), 0
    for kind_scores, emotion_scores in rng.dirichlet(np.full(9, 0.1), (300, 2)):
        kind, emotion = decode_kind_and_emotion(kind_scores, emotion_scores)
        assert sum(emotion.scores.values()) == pytest.approx(1)
        if emotion.label not in (compatible := COMPATIBLE_EMOTIONS.get(kind, BURST_EMOTIONS)):
            scores = dict(zip(BURST_EMOTIONS, emotion_scores, strict=True))
            assert scores[emotion.label] > 4.99 * max(scores[label] for label in compatible)
            incompatible_count += 1
    assert incompatible_count > 0
