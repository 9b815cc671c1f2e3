"""The analysis loop's body: it feeds a live source to the `Analyzer`, and rotates sessions."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from moodprint.audio.constants import SAMPLE_RATE
from moodprint.capture.clock import Clock
from moodprint.capture.ring_buffer import BLOCK_SECONDS
from moodprint.capture.source import AudioChunk, AudioSource, convert_to_dbfs
from moodprint.events import Burst, Event, SessionEnd, SessionStart, Status, Turn
from moodprint.pipeline.analyzer import Analyzer
from moodprint.publish.heap import trim_heap
from moodprint.publish.load_monitor import MAX_PARTIAL_BACKLOG_SECONDS, LoadMonitor, get_overload_advice
from moodprint.publish.publisher import Publisher
from moodprint.publish.remote import describe_status
from moodprint.settings import Settings

HEARTBEAT_SECONDS = 0.25  # also the interval between reads while no segment is open
POLL_INTERVAL_SECONDS = 0.008  # between reads while a segment is open and its next block is due
DRAIN_TIMEOUT_SECONDS = 2.0  # for analysing the backlog at a pause or a stop; the rest is reported as dropped
FAILURE_MESSAGE_SECONDS = 60.0  # how long the status mentions a failed segment

logger = logging.getLogger("moodprint")


class StreamingSession:
    """Not thread-safe: call every method from the analysis thread."""

    def __init__(
        self,
        settings: Settings,
        source: AudioSource,
        publisher: Publisher,
        create_analyzer: Callable[[], Analyzer],
        model_versions: dict[str, str],
        *,
        is_paused: bool = False,
        clock: Clock = time.monotonic,
    ) -> None:
        self._settings, self._source, self._publisher = settings, source, publisher
        self._create_analyzer, self._model_versions = create_analyzer, model_versions
        self._is_paused, self._clock = is_paused, clock
        self._load_monitor = LoadMonitor(clock)
        self._has_received_audio = False  # since the source started; only then is a gap a loss
        self._dropped_seconds = self._peak_amplitude = self._next_heartbeat_time = 0.0
        self._failure_time = -math.inf
        self._level_dbfs: float | None = None
        self._published_fields: tuple[Any, ...] = ()
        self._begin_session()

    def run_step(self, partials: bool) -> float:
        """Analyse the audio that has arrived, and return the seconds to wait before the next step."""
        start_time, backlog_seconds = self._clock(), self._source.backlog_seconds
        partials = partials and self._load_monitor.allows_partials(backlog_seconds)
        chunk = self._source.read_chunk()
        has_audio = len(chunk.samples) > 0
        self._process_chunk(chunk, partials)
        self._load_monitor.record_step(self._clock() - start_time, backlog_seconds)
        self._publish_status(report_dropped=has_audio)
        silence_seconds = self.analyzer.position - self._last_turn_end
        if silence_seconds > self._settings.silence_minutes * 60 and not self.analyzer.is_segment_open:
            self._end_session("silence")
            self._begin_session()
        if self._source.backlog_seconds > MAX_PARTIAL_BACKLOG_SECONDS:
            return 0.0
        if not self.analyzer.is_segment_open:
            return HEARTBEAT_SECONDS
        if not has_audio:
            return POLL_INTERVAL_SECONDS
        return max(0.0, start_time + BLOCK_SECONDS - POLL_INTERVAL_SECONDS - self._clock())

    def pause(self) -> None:
        self._drain_source()
        self._is_paused, self._has_received_audio = True, False
        self._publish_status(report_dropped=True)

    def resume(self) -> None:
        if self._is_paused:
            self._source.start()
            self._is_paused = False
            self._publish_status()

    def close(self, reason: str) -> None:
        self._drain_source()
        self._end_session(reason)

    def _begin_session(self) -> None:
        self.analyzer = self._create_analyzer()
        self._last_turn_end, self._failed_segment_count, self._is_silent = 0.0, 0, True
        is_call = self._settings.call and self._source.channel_count == 2
        self._publisher.begin_session(SessionStart(self._source.name, self._model_versions, call=is_call))
        self._publish_status(force_log=True)

    def _end_session(self, reason: str) -> None:
        self._run_analysis(self.analyzer.finish)
        self._publish_status(report_dropped=True)
        event = SessionEnd(reason=reason, duration=round(self.analyzer.position, 3))
        self._publisher.end_session(event, keep_log=not self._is_silent)

    def _drain_source(self) -> None:
        """Stop the source, analyse its backlog for at most DRAIN_TIMEOUT_SECONDS, and close open segments."""
        self._source.stop()
        deadline = self._clock() + DRAIN_TIMEOUT_SECONDS
        while len((chunk := self._source.read_chunk()).samples):
            if self._clock() > deadline:
                chunk = AudioChunk(
                    chunk.samples[:0], chunk.dropped_seconds + len(chunk.samples) / SAMPLE_RATE
                )
            self._process_chunk(chunk, partials=False)
        self._run_analysis(lambda: self.analyzer.skip(chunk.dropped_seconds))

    def _process_chunk(self, chunk: AudioChunk, partials: bool) -> None:
        if chunk.dropped_seconds:
            self._dropped_seconds += chunk.dropped_seconds if self._has_received_audio else 0.0
            self._run_analysis(lambda: self.analyzer.skip(chunk.dropped_seconds))
        if len(chunk.samples):
            self._has_received_audio = True
            # `max` keeps its first argument if the second is NaN.
            self._peak_amplitude = max(self._peak_amplitude, float(np.abs(chunk.samples).max()))
            self._run_analysis(lambda: self.analyzer.feed(chunk.samples, partials=partials))

    def _run_analysis(self, operation: Callable[[], Iterable[Event]]) -> None:
        """Publish the events of `operation`. A failure is reported in the status, and the loop continues."""
        try:
            events = list(operation())
        except Exception:
            logger.exception("the audio at %.1f s could not be analysed", self.analyzer.position)
            events = []
            self._record_failure(0.0)
        for start, end in self.analyzer.failed_segments[self._failed_segment_count :]:
            self._failed_segment_count += 1
            self._record_failure(end - start)
        for event in events:
            if isinstance(event, Turn | Burst):
                self._is_silent = False
            if isinstance(event, Turn):
                self._last_turn_end = max(self._last_turn_end, event.end)
        self._publisher.publish_events(events)
        if any(isinstance(event, Turn) for event in events):
            trim_heap()

    def _record_failure(self, lost_seconds: float) -> None:
        self._dropped_seconds += lost_seconds
        self._failure_time, self._is_silent = self._clock(), False

    def _publish_status(self, *, report_dropped: bool = False, force_log: bool = False) -> None:
        """Publish a logged status after a change or a loss, and otherwise a heartbeat when one is due."""
        is_heartbeat_due = self._clock() >= self._next_heartbeat_time
        if is_heartbeat_due:
            self._next_heartbeat_time = self._clock() + HEARTBEAT_SECONDS - POLL_INTERVAL_SECONDS
            self._level_dbfs, self._peak_amplitude = convert_to_dbfs(self._peak_amplitude), 0.0
            self._publisher.flush_logs()
        status = self._build_status()
        fields = (status.state, status.logging, status.device, status.message)
        if report_dropped:
            status.dropped, self._dropped_seconds = round(self._dropped_seconds, 2), 0.0
        if fields != self._published_fields or status.dropped:
            logger.info("%s", describe_status(status))
        elif not force_log:
            status.heartbeat = True
        if is_heartbeat_due or status.logged:
            self._published_fields = fields
            self._publisher.publish_events([status])

    def _build_status(self) -> Status:
        device_error = "" if self._is_paused else self._source.error_message
        messages = [device_error, self._publisher.error_message]
        if self._load_monitor.is_overloaded:
            messages.append(
                f"the CPU is too slow, so captions are late: {get_overload_advice(self._settings)}"
            )
        if self._clock() - self._failure_time < FAILURE_MESSAGE_SECONDS:
            messages.append("a segment could not be analysed, and is missing from the transcript")
        is_listening = not self._is_paused and not device_error
        return Status(
            state="listening" if is_listening else "paused" if self._is_paused else "device_lost",
            logging=self._publisher.is_logging,
            device=self._source.name,
            level=self._level_dbfs if is_listening and self._has_received_audio else None,
            message="; ".join(filter(None, messages)),
        )
