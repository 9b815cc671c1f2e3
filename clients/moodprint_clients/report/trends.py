"""The HTML report on named speakers over many sessions."""

import math
import multiprocessing
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from statistics import fmean
from typing import cast

import msgspec

from moodprint.errors import MoodprintError
from moodprint.events import Emotion, SessionStart
from moodprint.io.csv_reader import normalize_keyword
from moodprint.sessions import session_store
from moodprint.sessions.session_scanner import ScannedTurn, scan_session
from moodprint_clients.looks import evident
from moodprint_clients.report import charts
from moodprint_clients.report.rendering import render_template
from moodprint_clients.report.transcript import (
    MIN_DURATION_SECONDS,
    NEUTRAL,
    compute_shares,
    compute_words_per_minute,
    count_words,
)

DEFAULT_NAME_PATTERN = re.compile(r"Speaker \d+")
DAYS_PER_UNIT = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30, "year": 365}
PERIOD_FORMATS = {"day": "%Y-%m-%d", "week": "%G week %V", "month": "%B %Y"}
MAX_COLUMN_COUNT = 60
SESSIONS_PER_TASK = 250  # of a worker process
MIN_SHARE_CHANGE = 0.05
PROSODY_SERIES = {  # by field of SessionStatistics
    "words_per_minute": ("Pace", "words a minute"),
    "loudness_deviation": ("Loudness variation", "dB"),
    "pitch_deviation": ("Pitch variation", "semitones"),
}


class SessionStatistics(msgspec.Struct, gc=False):
    """One speaker in one session."""

    session: str
    time: float
    source: str
    speaking_seconds: float
    seconds_by_label: dict[str, float]
    footprint_label: str | None
    words_per_minute: float | None
    loudness_deviation: float | None  # root mean square of the turns' distance from the speaker's baseline
    pitch_deviation: float | None


@dataclass
class SpeakerTrend:
    name: str
    sessions: list[SessionStatistics] = field(default_factory=list)  # oldest first

    @property
    def speaking_seconds(self) -> float:
        return sum(session.speaking_seconds for session in self.sessions)

    def count_footprints(self) -> list[tuple[str, int]]:
        return Counter(item.footprint_label for item in self.sessions if item.footprint_label).most_common()

    def find_largest_change(self) -> tuple[str, float, float] | None:
        """Return the label whose share differs most between the two halves of `sessions`, and both shares."""
        if (middle := len(self.sessions) // 2) < 2:
            return None
        earlier, later = pool_shares(self.sessions[:middle]), pool_shares(self.sessions[middle:])
        labels = charts.POSITIVE_LABELS + charts.NEGATIVE_LABELS
        changes = [(label, earlier.get(label, 0.0), later.get(label, 0.0)) for label in labels]
        change = max(changes, key=lambda change: abs(change[2] - change[1]))
        return change if abs(change[2] - change[1]) >= MIN_SHARE_CHANGE else None

    def group_columns(self) -> tuple[str, list[list[SessionStatistics]]]:
        """Return the shortest period that gives at most MAX_COLUMN_COUNT columns, and each one's sessions."""
        if len(self.sessions) <= MAX_COLUMN_COUNT:
            return "session", [[session] for session in self.sessions]
        for period, date_format in PERIOD_FORMATS.items():  # noqa: B007
            groups = defaultdict(list)
            for session in self.sessions:
                groups[time.strftime(date_format, time.localtime(session.time))].append(session)
            if len(groups) <= MAX_COLUMN_COUNT:
                break
        return period, list(groups.values())


def pool_shares(sessions: list[SessionStatistics]) -> dict[str, float]:
    return compute_shares(item for session in sessions for item in session.seconds_by_label.items())


def compute_axis_limit(column_shares: list[dict[str, float]]) -> float:
    stacks = (charts.POSITIVE_LABELS, charts.NEGATIVE_LABELS)
    return charts.round_axis_limit(
        max(sum(shares.get(label, 0.0) for label in labels) for shares in column_shares for labels in stacks)
    )


def build_prosody_charts(columns: list[list[SessionStatistics]]) -> Iterator[charts.LineChart]:
    """Yield a chart of the mean per column, for each prosody series that has a value."""
    for name, (title, unit) in PROSODY_SERIES.items():
        means = {
            (index + 0.5) / len(columns): fmean(values)
            for index, column in enumerate(columns)
            if (values := [value for session in column if (value := getattr(session, name)) is not None])
        }
        if means:
            yield charts.build_line_chart(title, unit, list(means), list(means.values()))


def parse_since(argument: str) -> float:
    """Return Unix seconds for a span before now, such as "30d" or "2 weeks", or for an ISO date."""
    text = " ".join(argument.lower().split()).removesuffix(" ago")
    try:
        # A bare "m" is refused, since it could mean minutes or months.
        if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([hdwy]|mo|hour|day|week|month|year)s?", text):
            unit_days = next(days for unit, days in DAYS_PER_UNIT.items() if unit.startswith(match[2]))
            return (datetime.now() - timedelta(float(match[1]) * unit_days)).timestamp()
        if text in ("today", "yesterday"):
            midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
            return (midnight - timedelta(text == "yesterday")).timestamp()
        return datetime.fromisoformat(text.upper()).timestamp()
    except ValueError, OverflowError:
        raise MoodprintError(
            f"--since {argument}: give a span such as 30d, 2w or 6mo, or a date as YYYY-MM-DD"
        ) from None


def render_trends(since: float) -> str:
    """Render the sessions that started at or after `since`. Equal names are one person in all of them."""
    stored_sessions = session_store.list_session_starts()
    recent_sessions = [(start, path) for start, path in reversed(stored_sessions) if start.time >= since]
    trends: dict[str, SpeakerTrend] = {}
    damaged_ids = []
    named_count = 0
    for (_, path), statistics_by_name in zip(recent_sessions, _scan_sessions(recent_sessions), strict=True):
        if statistics_by_name is None:
            damaged_ids.append(path.stem)
            continue
        named_count += bool(statistics_by_name)
        for name, statistics in statistics_by_name.items():
            trends.setdefault(normalize_keyword(name), SpeakerTrend(name)).sessions.append(statistics)
    return render_template(
        "trends.html",
        title="Trends",
        since=since,
        session_count=len(recent_sessions),
        named_count=named_count,
        latest_time=stored_sessions[0][0].time if stored_sessions else None,
        damaged_ids=damaged_ids,
        trends=sorted(trends.values(), key=lambda trend: (-len(trend.sessions), -trend.speaking_seconds)),
        pool_shares=pool_shares,
        compute_axis_limit=compute_axis_limit,
        build_prosody_charts=build_prosody_charts,
        charts=charts,
        map=map,
    )


def _scan_sessions(sessions: list[session_store.StoredSession]) -> list[dict[str, SessionStatistics] | None]:
    if len(sessions) <= SESSIONS_PER_TASK:
        return list(map(_compute_session_statistics, sessions))
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("fork")) as executor:
        return list(executor.map(_compute_session_statistics, sessions, chunksize=SESSIONS_PER_TASK))


def _compute_session_statistics(session: session_store.StoredSession) -> dict[str, SessionStatistics] | None:
    """Return the statistics of each named speaker, or None if the log is damaged."""
    start, path = session
    try:
        scan = scan_session(path)
    except MoodprintError:
        return None
    ids_by_name = defaultdict(list)  # one name can have two ids, as on the channels of a call
    for speaker in scan.turns:
        if not DEFAULT_NAME_PATTERN.fullmatch(name := scan.speakers.get_name(speaker)):
            ids_by_name[normalize_keyword(name)].append(speaker)
    statistics_by_name = {}
    for speaker_ids in ids_by_name.values():
        turns = [turn for speaker in speaker_ids for turn in scan.turns[speaker]]
        main_speaker = max(speaker_ids, key=lambda speaker: len(scan.turns[speaker]))
        footprint = scan.footprints.get(main_speaker)
        statistics_by_name[scan.speakers.get_name(main_speaker)] = _summarize_turns(
            start, path, turns, footprint.label if footprint else None
        )
    return statistics_by_name


def _summarize_turns(
    start: SessionStart, path: Path, turns: list[ScannedTurn], footprint_label: str | None
) -> SessionStatistics:
    durations = [max(turn.end - turn.start, MIN_DURATION_SECONDS) for turn in turns]
    seconds_by_label: dict[str, float] = defaultdict(float)
    for turn, duration in zip(turns, durations, strict=True):
        # `evident` reads only `label` and `scores`, and `scores` is decoded on access.
        label = turn.emotion.label != NEUTRAL and evident(cast(Emotion, turn.emotion))
        seconds_by_label[label or NEUTRAL] += duration
    prosodies = [turn.prosody for turn in turns if turn.prosody]
    return SessionStatistics(
        session=path.stem,
        time=start.time,
        source=start.source,
        speaking_seconds=sum(durations),
        seconds_by_label=seconds_by_label,
        footprint_label=footprint_label,
        words_per_minute=compute_words_per_minute(
            zip([count_words(turn.text) for turn in turns], durations, strict=True)
        ),
        loudness_deviation=_compute_rms([prosody.loudness_db for prosody in prosodies]),
        pitch_deviation=_compute_rms(
            [item.pitch_semitones for item in prosodies if item.pitch_semitones is not None]
        ),
    )


def _compute_rms(values: list[float]) -> float | None:
    return math.hypot(*values) / math.sqrt(len(values)) if values else None
