"""The analysis loop, with a real ring buffer, a fake analyser and a fake clock."""

import logging
from itertools import pairwise

import numpy as np
import pytest

from moodprint import paths
from moodprint.capture.microphone import MicrophoneSource
from moodprint.capture.ring_buffer import BLOCK_SECONDS, Block
from moodprint.emotion.labels import build_emotion
from moodprint.events import Partial, Turn
from moodprint.publish.publisher import Publisher
from moodprint.publish.streaming_session import StreamingSession
from moodprint.publish.systemd_notify import RedactingFormatter
from moodprint.sessions.session_log import read_log
from moodprint.settings import Settings

NEUTRAL = build_emotion([1, 0, 0, 0, 0, 0, 0], 0)
SPEECH_BLOCK, SILENT_BLOCK = (np.full(640, value, np.float32).tobytes() for value in (0.5, 0.0))


class FakeAnalyzer:
    """Treats each run of non-zero samples as a turn, and advances the clock by the cost of its work."""

    def __init__(self, harness):
        self.harness, self.position, self.failed_segments = harness, 0.0, []
        self._segment_start, self._partial_end = None, 0.0

    @property
    def is_segment_open(self):
        return self._segment_start is not None

    def feed(self, samples, partials=False):
        events = []
        for is_speech in samples[::640, 0] > 0:
            if not is_speech:
                events += self.finish()
            elif not self.is_segment_open:
                self._segment_start = self.position
            self.position += BLOCK_SECONDS
        if partials and self.is_segment_open and self.position - self._partial_end > 0.47:
            self._partial_end = self.position
            self.harness.advance_time(0.15 * self.harness.slowdown)
            events.append(Partial(0, self._segment_start, self.position, "partial"))
        return events

    def skip(self, seconds):
        events = self.finish()
        self.position += seconds
        return events

    def finish(self):
        start, self._segment_start = self._segment_start, None
        if start is None:
            return []
        self.harness.advance_time(0.1 * (self.position - start) * self.harness.slowdown)
        if self.harness.failure == "exception":
            raise ValueError("a secret")
        if self.harness.failure == "segment":
            self.failed_segments.append((start, self.position))
            return []
        return [Turn(0, start, self.position, "s1", "final", "en", NEUTRAL, NEUTRAL)]


class StreamingHarness:
    """`slowdown` scales the analyser's cost. At 1, a turn takes a tenth of its duration."""

    def __init__(self, slowdown=1.0, **settings):
        self.slowdown, self.failure, self.now, self.publications = slowdown, None, 0.0, []
        self._speech_spans, self._block_count = [], 0
        self.source = MicrophoneSource(clock=lambda: self.now)
        self.source.supervisors[0].is_active = True
        self.source.start = lambda: None
        settings = Settings(**settings)
        publisher = Publisher(settings, [lambda event, line: self.publications.append((self.now, event))])
        self.session = StreamingSession(
            settings, self.source, publisher, lambda: FakeAnalyzer(self), {}, clock=lambda: self.now
        )

    def advance_time(self, seconds):
        self.now += seconds
        while (end_time := (self._block_count + 1) * BLOCK_SECONDS) <= self.now:
            is_speech = any(start < end_time <= end for start, end in self._speech_spans)
            block = Block(end_time, 16_000, SPEECH_BLOCK if is_speech else SILENT_BLOCK)
            self.source.supervisors[0].ring_buffer.write_block(block)
            self._block_count += 1

    def run_for(self, seconds, speech=False, partials=True):
        """With `speech`, each 5 s of the input has 4 s of speech."""
        end_time = self.now + seconds
        self._speech_spans = [(start, start + 4) for start in np.arange(self.now, end_time - 4, 5) if speech]
        while self.now < end_time:
            self.advance_time(self.session.run_step(partials) + 0.001)

    def get_events(self, event_type):
        return [
            event
            for _, event in self.publications
            if event.type == event_type and (event.logged or event_type == "partial")
        ]

    def get_turn_delays(self):
        return [time - event.end for time, event in self.publications if event.type == "turn"]

    def get_dropped_seconds(self):
        return sum(status.dropped for status in self.get_events("status"))

    def get_message(self):
        return self.get_events("status")[-1].message


def test_partials_are_computed_only_on_request():
    harness = StreamingHarness()
    harness.run_for(10, speech=True, partials=False)
    assert (len(harness.get_events("turn")), harness.get_events("partial")) == (2, [])
    harness.run_for(120, speech=True)
    assert len(harness.get_events("partial")) >= 24 * 7
    assert [status.message for status in harness.get_events("status")] == [""]


@pytest.mark.parametrize("slowdown", [3, 6, 10])
def test_slow_cpu_throttles_partials_and_keeps_every_turn(slowdown):
    harness = StreamingHarness(slowdown, caption_model="parakeet")
    harness.run_for(120, speech=True)
    assert len(harness.get_events("partial")) < 24 * 7 * 2 / slowdown
    assert "--caption-model base" in harness.get_message()
    harness.run_for(10)
    assert (len(harness.get_events("turn")), harness.get_dropped_seconds()) == (24, 0)
    assert max(harness.get_turn_delays()) < 0.55 * slowdown + 0.5
    harness.run_for(70)
    assert not harness.get_message()
    assert len(harness.get_events("status")) == 3  # the message did not oscillate


@pytest.mark.parametrize("slowdown", [15, 30])
def test_overload_has_bounded_delay_and_reports_all_dropped_audio(slowdown):
    harness = StreamingHarness(slowdown, caption_model="base")
    harness.run_for(300, speech=True)
    assert "--no-captions" in harness.get_message()
    harness.run_for(30)
    assert max(harness.get_turn_delays()) < 10 + 0.4 * slowdown + 1
    transcribed_seconds = sum(turn.end - turn.start for turn in harness.get_events("turn"))
    assert transcribed_seconds < 230
    assert transcribed_seconds + harness.get_dropped_seconds() >= 235
    assert harness.session.analyzer.position == pytest.approx(harness.now, abs=0.6)


def test_overrun_drops_all_but_the_newest_two_seconds():
    harness = StreamingHarness()
    harness.run_for(5, speech=True)
    harness.advance_time(30)
    harness.run_for(5)
    harness.run_for(5, speech=True)
    assert harness.get_dropped_seconds() == pytest.approx(28, abs=0.3)
    [(first_turn, second_turn)] = pairwise(harness.get_events("turn"))
    assert second_turn.start - first_turn.start == pytest.approx(40, abs=0.6)


def test_failed_segment_is_reported_in_a_logged_status():
    harness = StreamingHarness()
    harness.failure = "segment"
    harness.run_for(5, speech=True)
    assert "could not be analysed" in harness.get_message()
    assert harness.get_dropped_seconds() == pytest.approx(4, abs=0.1)
    harness.session.close("stopped")
    [log_path] = paths.get_sessions_directory().iterdir()
    assert any(event.type == "status" and event.dropped for event in read_log(log_path))


def test_exception_is_reported_without_its_message_and_the_loop_continues(caplog):
    harness = StreamingHarness()
    harness.failure = "exception"
    with caplog.at_level(logging.WARNING):
        harness.run_for(5, speech=True)
    assert "could not be analysed" in harness.get_message()
    harness.failure = None
    harness.run_for(70, speech=True)
    assert (len(harness.get_events("turn")), harness.get_message()) == (14, "")
    journal = "\n".join(map(RedactingFormatter().format, caplog.records))
    assert "ValueError" in journal
    assert "secret" not in journal


def test_long_silence_starts_a_new_session():
    harness = StreamingHarness(silence_minutes=0.1)
    harness.run_for(5, speech=True)
    harness.run_for(19)
    harness.run_for(5, speech=True)
    harness.session.close("stopped")
    assert [event.reason for event in harness.get_events("session.end")] == ["silence"] * 3 + ["stopped"]
    logs = [list(read_log(path)) for path in paths.get_sessions_directory().iterdir()]
    assert len(logs) == 2
    for events in logs:
        assert [event.type for event in events] == ["session.start", "status", "turn", "session.end"]
        assert [event.seq for event in events] == [1, 2, 3, 4]


@pytest.mark.parametrize("reason", ["stopped", "end of input", "error"])
def test_silent_session_is_not_kept(reason):
    harness = StreamingHarness()
    harness.run_for(5)
    assert list(paths.get_sessions_directory().iterdir())
    harness.session.close(reason)
    assert not list(paths.get_sessions_directory().iterdir())
