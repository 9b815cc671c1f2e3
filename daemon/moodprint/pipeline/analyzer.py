"""The synchronous core for live audio and files: samples in, events out. It has no threads and no clock."""

import logging
import math

import numpy as np
from numpy.typing import ArrayLike

from moodprint.audio.constants import SAMPLE_RATE, VAD_FRAME_SAMPLES, Float32Array, Span
from moodprint.audio.echo_suppression import create_echo_filter
from moodprint.audio.segment import Segment
from moodprint.blas_threads import limit_blas_threads
from moodprint.errors import MoodprintError
from moodprint.events import Event, Partial
from moodprint.pipeline.channel_state import ChannelState
from moodprint.pipeline.conversation import Conversation
from moodprint.pipeline.model_bundle import ModelBundle
from moodprint.pipeline.partials import PartialTranscriber
from moodprint.pipeline.results import Utterance, VocalBurst
from moodprint.pipeline.segment_processor import SegmentOutput, SegmentProcessor
from moodprint.settings import Settings
from moodprint.vad.channel_frontend import ChannelFrontend

MAX_BLOCK_SAMPLES = 250 * VAD_FRAME_SAMPLES  # bounds the memory of one `feed` call
MAX_SAMPLE_MAGNITUDE = 1e6  # samples with a larger magnitude, and NaN, are treated as corrupt and set to 0
MAX_PARTIAL_SILENT_FRAMES = 2  # later in a pause, a partial would delay the final pass

logger = logging.getLogger("moodprint")


class Analyzer:
    """One conversation. Use it from one thread at a time.

    Its events have no session or time, and their `seq` is provisional: see `moodprint.stamp.Stamper`.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        channels: int = 1,
        model_bundle: ModelBundle | None = None,
        live: bool = False,
        lookahead: bool = False,
    ) -> None:
        """If `live`, each turn is returned as early as possible. Otherwise segments are longer, which
        lowers the WER, and the turns of all channels are returned in order of start time.

        With `lookahead`, events are delayed by two minutes of audio or until `finish`, so that their
        speakers rarely need a revision.
        """
        self._models = model_bundle or ModelBundle(settings)
        settings = settings or self._models.settings
        has_one_speaker = settings.channels == "split" or settings.speakers == 1
        self._processor = SegmentProcessor(self._models, detect_changes=not has_one_speaker)
        self._conversation = Conversation(settings, self._models, lookahead)
        self._live = live
        self._echo_filter = create_echo_filter(settings, channels)
        self._sample_count = 0
        self._channels = [ChannelState(self._create_frontend()) for _ in range(channels)]
        self._remainder: Float32Array = np.zeros((0, channels), np.float32)  # less than one VAD frame
        self._pending_results: list[tuple[int, Utterance | VocalBurst]] = []
        self.failed_segments: list[Span] = []
        """The start and end of each segment whose analysis raised an exception."""

    @property
    def position(self) -> float:
        """Seconds of audio so far, fed or skipped."""
        return self._sample_count / SAMPLE_RATE

    @property
    def is_segment_open(self) -> bool:
        """While this is true, smaller blocks reduce the latency of the next turn."""
        return any(state.frontend.segmenter.is_open for state in self._channels)

    @limit_blas_threads()
    def feed(self, samples: ArrayLike, partials: bool = False) -> list[Event]:
        """Take 16 kHz samples, [n] or [n, channels], and return the events that they complete."""
        audio = np.asarray(samples)
        audio = audio[:, None] if audio.ndim == 1 else audio
        if audio.shape[1:] != (len(self._channels),):
            raise MoodprintError(
                f"expected samples of shape [n, {len(self._channels)}], not {list(audio.shape)}"
            )
        events = []
        for offset in range(0, len(audio), MAX_BLOCK_SAMPLES):
            block = audio[offset : offset + MAX_BLOCK_SAMPLES]
            block = np.where(np.abs(block) < MAX_SAMPLE_MAGNITUDE, block, 0)
            events += self._process_block(block.astype(np.float32, copy=False))
        for channel, state in enumerate(self._channels if partials else []):
            events += self._update_partial(channel, state)
        return events

    @limit_blas_threads()
    def flush(self) -> list[Event]:
        """Close the open segments and discard all retained audio. Feeding may continue afterwards."""
        events = self._process_closed([state.frontend.segmenter.close() for state in self._channels])
        events += [event for state in self._channels for event in _clear_partial(state)]
        self._channels = [
            ChannelState(self._create_frontend(), state.language_tracker) for state in self._channels
        ]
        self._remainder = self._remainder[:0]
        return events + self._release_results(math.inf)

    def skip(self, seconds: float) -> list[Event]:
        """Account for lost audio, so that later times stay right."""
        self._sample_count += round(seconds * SAMPLE_RATE)
        return self.flush()

    @limit_blas_threads()
    def finish(self) -> list[Event]:
        """End the conversation: flush, and cluster the speakers once more."""
        return self.flush() + self._conversation.finish()

    def rename(self, speaker: str, name: str) -> list[Event]:
        return self._conversation.rename_speaker(speaker, name)

    def merge(self, speaker: str, into: str) -> list[Event]:
        return self._conversation.merge_speakers(speaker, into)

    def unmerge(self, speaker: str) -> list[Event]:
        """Revert the `merge` of `speaker`."""
        return self._conversation.unmerge_speaker(speaker)

    def _create_frontend(self) -> ChannelFrontend:
        return ChannelFrontend(self._models.vad_session, self.position, offline=not self._live)

    def _process_block(self, block: Float32Array) -> list[Event]:
        self._sample_count += len(block)
        audio = np.concatenate([self._remainder, self._echo_filter(block)])
        audio, self._remainder = np.split(audio, [len(audio) // VAD_FRAME_SAMPLES * VAD_FRAME_SAMPLES])
        if not len(audio):
            return []
        events = []
        frames = [
            state.frontend.process_frames(audio[:, channel]) for channel, state in enumerate(self._channels)
        ]
        for segments in zip(*frames, strict=True):
            if any(segments) or self._pending_results:
                events += self._process_closed(list(segments))
        for state in self._channels:
            state.expire_context(state.frontend.segmenter.start)
        return events

    def _process_closed(self, segments: list[Segment | None]) -> list[Event]:
        """Process each channel's closed segment, and return the pending events in order of start time."""
        events: list[Event] = []
        for channel, (state, segment) in enumerate(zip(self._channels, segments, strict=True)):
            if segment is None:
                continue
            output = self._process_segment(state, segment)
            state.tentative_output = state.partial_transcriber = None
            if output is None:
                self.failed_segments.append((round(segment.start, 3), round(segment.end, 3)))
            else:
                state.encoder_contexts, state.language_tracker = (
                    output.encoder_contexts,
                    output.language_tracker,
                )
                self._pending_results += [(channel, result) for result in output.results]
                if any(isinstance(result, Utterance) for result in output.results):
                    state.last_speech_end, state.shown_partial = (
                        segment.end,
                        None,
                    )  # a turn replaces the partial
            events += _clear_partial(state)
        is_ordered = len(self._channels) > 1 and not self._live
        earliest_open_start = min(state.frontend.segmenter.start for state in self._channels)
        return events + self._release_results(earliest_open_start if is_ordered else math.inf)

    def _process_segment(self, state: ChannelState, segment: Segment) -> SegmentOutput | None:
        """Return None after a failure. The output is cached, as most tentative segments close unchanged."""
        span = segment.start, segment.end
        if state.tentative_output is None or state.tentative_output[0] != span:
            state.expire_context(segment.start)
            state.tentative_output = span, None
            try:
                output = self._processor.process_segment(
                    segment, state.encoder_contexts, state.language_tracker
                )
                state.tentative_output = span, output
            except Exception:  # one failed segment must not end a live session
                logger.exception("the segment at %.1f s could not be analysed", segment.start)
        return state.tentative_output[1]

    def _release_results(self, latest_start: float) -> list[Event]:
        self._pending_results.sort(key=lambda entry: entry[1].start)
        events = []
        while self._pending_results and self._pending_results[0][1].start <= latest_start:
            events += self._conversation.add_result(*self._pending_results.pop(0))
        return events

    def _update_partial(self, channel: int, state: ChannelState) -> list[Event]:
        segmenter, transcriber = state.frontend.segmenter, self._models.transcriber
        if self._live and (segment := segmenter.get_tentative_segment()):
            self._process_segment(state, segment)  # a viewer is waiting, so use the closing pause
        if (
            not transcriber
            or not segmenter.is_open
            or segmenter.silent_frame_count > MAX_PARTIAL_SILENT_FRAMES
        ):
            return []
        if state.partial_transcriber is None or state.partial_transcriber.start != segmenter.start:
            state.partial_transcriber = PartialTranscriber(
                self._models, transcriber, segmenter.start, state.encoder_contexts
            )
        if not state.partial_transcriber.is_due(segmenter.seconds):
            return []
        segment = segmenter.get_open_segment()
        if not (text := state.partial_transcriber.transcribe_partial(segment, state.language_tracker)):
            return []
        state.shown_partial = Partial(channel, round(segment.start, 3), round(segment.end, 3), text)
        return [state.shown_partial]


def _clear_partial(state: ChannelState) -> list[Event]:
    previous_partial, state.shown_partial = state.shown_partial, None
    return (
        [Partial(previous_partial.channel, previous_partial.start, previous_partial.end, "")]
        if previous_partial
        else []
    )
