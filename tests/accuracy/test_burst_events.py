"""Burst events through the whole pipeline."""

from moodprint.audio.file_reader import read_audio
from moodprint.events import Burst, Turn
from moodprint_training.tua.evaluation import NEGATIVE_EMOTIONS, analyze_audio


def test_polite_call_has_no_negative_burst(data):
    events = analyze_audio(read_audio(data / "conversations/call_02e41649.opus"))
    assert sum(isinstance(event, Turn) for event in events) >= 8
    assert not [e for e in events if isinstance(e, Burst) and e.emotion.label in NEGATIVE_EMOTIONS]
