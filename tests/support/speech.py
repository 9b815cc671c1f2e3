"""Running the analyser on samples, and selecting from its events."""

import numpy as np

from moodprint import Analyzer
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.events import Turn, decode, encode


def run_analyzer(model_bundle, *blocks, partials=False, live=False):
    analyzer = Analyzer(model_bundle=model_bundle, live=live)
    events = [event for block in blocks for event in analyzer.feed(block, partials)] + analyzer.finish()
    return [decode(encode(event)) for event in events]


def select_events(event_type, events):
    return [event for event in events if isinstance(event, event_type)]


def join_text(events):
    return " ".join(turn.text for turn in select_events(Turn, events)).lower()


def make_silence(seconds):
    return np.zeros(round(seconds * SAMPLE_RATE), np.float32)
