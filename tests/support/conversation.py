"""Synthetic turns for the tests of the conversation models."""

from moodprint.emotion.labels import EMOTIONS, build_emotion
from moodprint.events import Turn
from moodprint.footprints.features import build_turn_features
from moodprint.footprints.tracker import FootprintTracker

NEUTRAL_TEXTS = [
    "The train leaves from platform four.",
    "I have put the folder on your desk.",
    "We could look at the second page next.",
    "The shop opens at nine on weekdays.",
    "It takes about twenty minutes by bus.",
]
TURN_SECONDS = 2.5


def build_voice(label, probability=0.85, intensity=0.6, labels=EMOTIONS):
    remainder = (1 - probability) / (len(labels) - 1)
    return build_emotion([probability if name == label else remainder for name in labels], intensity, labels)


def build_neutral_lines(count, speakers="ab"):
    return [
        (speakers[index % len(speakers)], build_voice("neutral", 0.9, 0.04), NEUTRAL_TEXTS[index % 5])
        for index in range(count)
    ]


def run_conversation(models, lines, tracker=None):
    """Return a turn and a footprint for each (speaker, voice, text). Turn n has the seq 2n + 1."""
    tracker, events = tracker or FootprintTracker(models), []
    for index, (speaker, voice, text) in enumerate(lines):
        text_features, seq, start = models.encode_text(text, "en"), 2 * index + 1, index * TURN_SECONDS
        features = build_turn_features(voice, text_features, TURN_SECONDS)
        emotion = tracker.add_turn(speaker, seq, features, voice, text_features)
        words = text_features.emotion if text_features else None
        footprint = tracker.compute_footprint(speaker)
        footprint.seq = seq + 1
        events.append(
            Turn(0, start, start + TURN_SECONDS, speaker, text, "en", emotion, voice, words, seq=seq)
        )
        events.append(footprint)
    return events
