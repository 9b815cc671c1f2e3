"""Overload control for the analysis loop. Partials are throttled before any audio is dropped."""

import math

from moodprint.capture.clock import Clock
from moodprint.settings import Settings

MAX_PARTIAL_BACKLOG_SECONDS = 0.5  # no partial is computed while more audio than this is unread
MAX_UTILIZATION = 0.6  # fraction of wall-clock time in analysis above which partials are throttled
MAX_BUDGET_SECONDS = 3.0  # analysis time above MAX_UTILIZATION that is tolerated, as for one long turn
OVERLOAD_BACKLOG_SECONDS = 5.0
OVERLOAD_HOLD_SECONDS = 60.0  # minimum duration of the overload state, so that the status does not oscillate
LIGHT_PROFILE_ADVICE = "use the light profile (`--caption-model base`)"


class LoadMonitor:
    """A time budget that refills at MAX_UTILIZATION. Every step consumes it; only partials wait for it."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._budget_seconds, self._update_time = MAX_BUDGET_SECONDS, clock()
        self._overload_time = -math.inf

    @property
    def is_overloaded(self) -> bool:
        return self._clock() - self._overload_time < OVERLOAD_HOLD_SECONDS

    def allows_partials(self, backlog_seconds: float) -> bool:
        return backlog_seconds <= MAX_PARTIAL_BACKLOG_SECONDS and self._budget_seconds > 0

    def record_step(self, elapsed_seconds: float, backlog_seconds: float) -> None:
        """Record a step that started with `backlog_seconds` of unread audio and took `elapsed_seconds`."""
        now = self._clock()
        budget_seconds = self._budget_seconds + MAX_UTILIZATION * (now - self._update_time) - elapsed_seconds
        self._budget_seconds = min(max(budget_seconds, -MAX_BUDGET_SECONDS), MAX_BUDGET_SECONDS)
        self._update_time = now
        if budget_seconds <= 0 or backlog_seconds > OVERLOAD_BACKLOG_SECONDS:
            self._overload_time = now


def get_overload_advice(settings: Settings) -> str:
    """Return the change that reduces the CPU load the most under `settings`."""
    if settings.caption_model != "base":
        return f"close busy programs, or {LIGHT_PROFILE_ADVICE}"
    if settings.captions:
        return "close busy programs, or turn captions off (`--no-captions`)"
    return "close busy programs"
