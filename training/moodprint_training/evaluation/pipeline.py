"""Running the whole pipeline on samples, and matching its turns with reference turns by time."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from moodprint.audio.constants import VAD_FRAME_SAMPLES, Float32Array
from moodprint.emotion.labels import EMOTIONS
from moodprint.events import Event, SessionStart
from moodprint.pipeline.analyzer import Analyzer
from moodprint.pipeline.model_bundle import ModelBundle
from moodprint.stamp import Stamper


class Interval(Protocol):
    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float | None: ...


def run_pipeline(
    audio: Float32Array, models: ModelBundle, live: bool = False, partials: bool = False
) -> list[Event]:
    """Return the stamped events of one session. With `partials`, the blocks are as small as a daemon's."""
    analyzer = Analyzer(model_bundle=models, live=live, lookahead=not live)
    blocks = np.split(audio, range(0, len(audio), 2 * VAD_FRAME_SAMPLES)) if partials else [audio]
    events = [event for block in blocks for event in analyzer.feed(block, partials)]
    return list(map(Stamper(), [SessionStart("evaluation"), *events, *analyzer.finish()]))


def compute_overlaps(interval: Interval, others: Sequence[Interval]) -> np.ndarray:
    """Return the seconds that `interval` shares with each of `others`."""
    return np.array(
        [max(0.0, min(interval.end or 0, o.end or 0) - max(interval.start, o.start)) for o in others]
    )


def find_dominant_label(overlaps: np.ndarray, labels: Sequence[int]) -> int:
    """Return the label with the largest total overlap, or neutral if nothing overlaps."""
    return int(np.bincount(np.array(labels, int), overlaps, len(EMOTIONS)).argmax())
