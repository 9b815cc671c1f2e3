"""The state that the pipeline keeps for one channel."""

from dataclasses import dataclass, field

from moodprint.asr.language_id import LanguageTracker
from moodprint.audio.constants import Span
from moodprint.encoders.encoding_cache import EncoderContexts
from moodprint.events import Partial
from moodprint.pipeline.partials import PartialTranscriber
from moodprint.pipeline.segment_processor import SegmentOutput
from moodprint.vad.channel_frontend import ChannelFrontend

CONTEXT_TIMEOUT_SECONDS = 30.0  # the encoder context holds audio, so it does not outlast a long silence


@dataclass
class ChannelState:
    frontend: ChannelFrontend
    language_tracker: LanguageTracker = field(default_factory=LanguageTracker)
    encoder_contexts: EncoderContexts = field(default_factory=dict)
    last_speech_end: float = 0.0
    partial_transcriber: PartialTranscriber | None = None
    shown_partial: Partial | None = None
    tentative_output: tuple[Span, SegmentOutput | None] | None = None  # the output is None after a failure

    def expire_context(self, time: float) -> None:
        if time - self.last_speech_end > CONTEXT_TIMEOUT_SECONDS:
            self.encoder_contexts = {}
