"""SVG path data for the charts. Each view box is CHART_WIDTH by 100 units, and the page scales it.

Time is divided into a fixed number of bins, so the size of a chart does not depend on the session's length.
"""

import math
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from moodprint.emotion.labels import CIRCUMPLEX, EMOTIONS
from moodprint_clients.report.transcript import NEUTRAL, ReportEntry, SpeakerSummary

CHART_WIDTH = 1000
BIN_COUNT = 500
PROSODY_BIN_COUNT = 50
SMOOTHING_SIGMA_BINS = 5
MIN_SPEAKING_SHARE = (
    0.25  # lower bound of the denominator, so that one word in a silence does not fill the chart
)
TICK_STEPS_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200)
MAX_TICK_COUNT = 6
POSITIVE_LABELS = [label for label in EMOTIONS if CIRCUMPLEX[label][0] > 0]
NEGATIVE_LABELS = [label for label in EMOTIONS if CIRCUMPLEX[label][0] < 0]

type PathsByLabel = dict[str, str]


class StreamChart(NamedTuple):
    paths: PathsByLabel
    max_share: float  # the axis limit, in both directions


class LineChart(NamedTuple):
    title: str
    unit: str
    path: str
    minimum: float
    maximum: float


def build_stream_chart(turns: list[ReportEntry], duration: float) -> StreamChart:
    """Stack each emotion's smoothed share of the talk: positive valence above the axis, negative below."""
    offsets = np.arange(-3 * SMOOTHING_SIGMA_BINS, 3 * SMOOTHING_SIGMA_BINS + 1)
    kernel = np.exp(-0.5 * (offsets / SMOOTHING_SIGMA_BINS) ** 2)
    smoothed = {
        label: np.convolve(coverage, kernel / kernel.sum(), "same")
        for label, coverage in _compute_coverage(turns, duration).items()
    }
    speaking_share = np.maximum(sum(smoothed.values()), MIN_SPEAKING_SHARE)
    stacks = {
        direction: {label: smoothed[label] / speaking_share for label in labels if smoothed[label].any()}
        for direction, labels in ((-1, POSITIVE_LABELS), (1, NEGATIVE_LABELS))
    }
    max_share = round_axis_limit(max(float(np.max(sum(stack.values()))) for stack in stacks.values()))
    x_values = np.linspace(0, CHART_WIDTH, BIN_COUNT)
    paths = {}
    for direction, stack in stacks.items():
        inner_edge = np.full(BIN_COUNT, 50.0)
        for label, share in stack.items():
            outer_edge = inner_edge + direction * 50 * share / max_share
            paths[label] = (
                _format_polyline([*x_values, *x_values[::-1]], [*outer_edge, *inner_edge[::-1]]) + "Z"
            )
            inner_edge = outer_edge
    return StreamChart(paths, max_share)


def build_activity_lane(turns: list[ReportEntry], duration: float) -> PathsByLabel:
    """Draw a bar per bin, with the dominant emotion as its label and the share of speech as its height."""
    coverage = np.array(list(_compute_coverage(turns, duration).values()))
    heights = np.ceil(4 * coverage.sum(0).clip(0, 1).round(3)) * 25
    return _build_bars(zip((EMOTIONS[index] for index in coverage.argmax(0)), heights, strict=True))


def build_footprint_chart(speaker: SpeakerSummary, duration: float) -> PathsByLabel:
    """Draw the footprint at the end of each bin, with its intensity as the height."""
    history = speaker.footprint_history
    bin_ends = np.arange(1, BIN_COUNT + 1) * duration / BIN_COUNT
    indices = np.searchsorted([entry.start for entry, _ in history], bin_ends, side="right")
    bars = [(NEUTRAL, 0.0)] + [
        (footprint.label, 4.0 if footprint.label == NEUTRAL else max(8.0, 100 * footprint.intensity))
        for _, footprint in history
    ]
    return _build_bars(bars[index] for index in indices)


def build_prosody_charts(turns: list[ReportEntry], duration: float) -> list[LineChart]:
    """Draw loudness, pitch and speaking rate over time, each as a mean per bin weighted by turn duration."""
    series = {
        ("Loudness", "dB"): [turn.prosody and turn.prosody.loudness_db for turn in turns],
        ("Pitch", "semitones"): [turn.prosody and turn.prosody.pitch_semitones for turn in turns],
        ("Pace", "words a minute"): [
            turn.word_count and 60 * turn.word_count / turn.duration for turn in turns
        ],
    }
    centres = np.array([(turn.start + turn.end) / 2 for turn in turns])
    bins = (centres / duration * PROSODY_BIN_COUNT).astype(int).clip(0, PROSODY_BIN_COUNT - 1)
    durations = np.array([turn.duration for turn in turns])
    line_charts = []
    for (title, unit), optional_values in series.items():
        values = np.array(optional_values, float)  # None becomes NaN
        weights = np.bincount(bins, durations * ~np.isnan(values))
        if len(filled_bins := np.flatnonzero(weights)) < 2:
            continue
        means = np.bincount(bins, durations * np.nan_to_num(values))[filled_bins] / weights[filled_bins]
        line_charts.append(build_line_chart(title, unit, (filled_bins + 0.5) / PROSODY_BIN_COUNT, means))
    return line_charts


def build_line_chart(title: str, unit: str, positions: ArrayLike, values: ArrayLike) -> LineChart:
    """Connect `values` at `positions` from 0 to 1. A range of less than one unit is not stretched."""
    y_values = np.asarray(values)
    minimum, maximum = float(y_values.min()), float(y_values.max())
    y_values = 50 - 90 * (y_values - (minimum + maximum) / 2) / max(maximum - minimum, 1.0)
    path = _format_polyline(np.asarray(positions) * CHART_WIDTH, y_values) + "h.01"  # one value is a dot
    return LineChart(title, unit, path, minimum, maximum)


def build_markers(entries: Iterable[ReportEntry], duration: float) -> str:
    """Draw a dot for each bin in which one of `entries` starts."""
    bins = sorted({round(entry.start / duration * BIN_COUNT) for entry in entries})
    return "".join(f"M{index * CHART_WIDTH / BIN_COUNT:g},50h.01" for index in bins)


def round_axis_limit(share: float) -> float:
    """Round `share` up to 0.25, 0.5, 0.75 or 1."""
    return min(4, max(1, math.ceil(4 * share))) / 4


def compute_ticks(duration: float) -> list[float]:
    """Return at most MAX_TICK_COUNT round times. None is so near the end that its label would overflow."""
    largest_step = TICK_STEPS_SECONDS[-1]
    step = next(
        (step for step in TICK_STEPS_SECONDS if duration / step <= MAX_TICK_COUNT),
        largest_step * math.ceil(duration / (MAX_TICK_COUNT * largest_step)),
    )
    return [float(time) for time in range(0, math.ceil(0.93 * duration), step)]


def _compute_coverage(turns: list[ReportEntry], duration: float) -> dict[str, np.ndarray]:
    """Return, by label, the fraction of each bin that turns with that label cover."""
    coverage = {label: np.zeros(BIN_COUNT) for label in EMOTIONS}
    for turn in turns:
        start, end = (min(max(time / duration, 0), 1) * BIN_COUNT for time in (turn.start, turn.end))
        row = coverage.get(turn.label, coverage[NEUTRAL])
        for index in range(int(start), math.ceil(end)):
            row[index] += min(end, index + 1) - max(start, index)
    return coverage


def _build_bars(bars: Iterable[tuple[str, float]]) -> PathsByLabel:
    """Draw one (label, height) per bin. Equal neighbours become one rectangle."""
    paths: PathsByLabel = {}
    x = 0.0
    for (label, height), run in groupby(bars):
        width = len(list(run)) * CHART_WIDTH / BIN_COUNT
        if height:
            paths[label] = paths.get(label, "") + f"M{x:g},100v-{height:.0f}h{width:g}V100Z"
        x += width
    return paths


def _format_polyline(x_values: Iterable[float], y_values: Iterable[float]) -> str:
    return "M" + " ".join(f"{x:.0f},{y:.1f}" for x, y in zip(x_values, y_values, strict=True))
