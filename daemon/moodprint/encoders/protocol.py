"""The interface of an audio encoder, and the check that a head matches one."""

from collections.abc import Mapping
from typing import Any, Protocol

from moodprint.audio.constants import Float32Array
from moodprint.encoders.encoded_audio import EncodedAudio

WHISPER_ENCODER_ID = "whisper-base"
PARAKEET_ENCODER_ID = "parakeet"


class FeatureEncoder(Protocol):
    encoder_id: str

    def encode_audio(self, audio: Float32Array, context: Any = None) -> EncodedAudio:
        """Encode `audio` [samples]. `context` is that of the result for the preceding audio."""


def get_encoder_id(metadata: Mapping[str, str]) -> str:
    """Return the encoder that a head's ONNX `metadata` names. A file that names none reads Whisper-base."""
    return metadata.get("encoder_id", WHISPER_ENCODER_ID)
