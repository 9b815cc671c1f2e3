"""One piece of audio, encoded at most once by each encoder that something reads."""

from collections.abc import Callable, Mapping
from typing import Any

from moodprint.audio.constants import Float32Array
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.encoders.protocol import FeatureEncoder

type EncoderContexts = Mapping[str, Any]
"""Each encoder's context, by `encoder_id`."""


class EncodingCache:
    def __init__(
        self, audio: Float32Array, get_encoder: Callable[[str], FeatureEncoder], contexts: EncoderContexts
    ) -> None:
        self.audio, self.contexts, self._get_encoder = audio, contexts, get_encoder
        self._encodings: dict[str, EncodedAudio] = {}

    @property
    def next_contexts(self) -> EncoderContexts:
        """The contexts for the audio that follows."""
        return {encoder_id: encoded.context for encoder_id, encoded in self._encodings.items()}

    def get_encoding(self, encoder_id: str | None) -> EncodedAudio:
        """An `encoder_id` of None gives the samples alone."""
        if encoder_id is None:
            return EncodedAudio(self.audio)
        if encoder_id not in self._encodings:
            encoder = self._get_encoder(encoder_id)
            self._encodings[encoder_id] = encoder.encode_audio(self.audio, self.contexts.get(encoder_id))
        return self._encodings[encoder_id]

    def discard_context(self, encoder_id: str) -> bool:
        """Make `get_encoding` encode without context. Return whether there was any."""
        if self.contexts.get(encoder_id) is None:
            return False
        self.contexts = {**self.contexts, encoder_id: None}
        self._encodings.pop(encoder_id, None)
        return True
