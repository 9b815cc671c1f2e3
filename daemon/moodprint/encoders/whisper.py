"""Whisper's encoder, run at the audio's true length."""

from pathlib import Path

import numpy as np

from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint.audio.mel import HOP_SAMPLES, compute_whisper_features
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.encoders.protocol import WHISPER_ENCODER_ID
from moodprint_models import cache
from moodprint_models.onnx_session import open_session

FRAME_RATE = 50
TARGET_RMS = 0.07  # so that no head depends on the microphone's gain
PADDING_SECONDS = 0.5  # of zeros, from which the decoder infers the end of the speech
MAX_AUDIO_SECONDS = 29.0  # Whisper has positions for 30


def normalize_and_pad(audio: Float32Array) -> Float32Array:
    """Return `audio` at TARGET_RMS, followed by zeros up to a whole number of encoder frames."""
    rms = float(np.sqrt(np.mean(np.square(audio)))) if len(audio) else 0.0
    padding_samples = int(PADDING_SECONDS * SAMPLE_RATE) + -len(audio) % (2 * HOP_SAMPLES)
    return np.pad(audio * np.float32(TARGET_RMS / max(rms, 1e-7)), (0, padding_samples))


class WhisperEncoder:
    def __init__(self, directory: Path | None = None, encoder_id: str = WHISPER_ENCODER_ID) -> None:
        self.encoder_id = encoder_id
        self._session = open_session((directory or cache.prepare_model(encoder_id)) / "encoder.onnx")

    def encode_audio(self, audio: Float32Array, context: None = None) -> EncodedAudio:
        """Encode at most MAX_AUDIO_SECONDS of `audio`. This encoder keeps no context."""
        audio = audio[: int(MAX_AUDIO_SECONDS * SAMPLE_RATE)]
        *layers, output = self._session.run(
            None, {"mel": compute_whisper_features(normalize_and_pad(audio))[None]}
        )
        frame_count = max(1, -(-len(audio) * FRAME_RATE // SAMPLE_RATE))
        return EncodedAudio(
            audio, [layer[0, :frame_count] for layer in layers], output[0], self.encoder_id, FRAME_RATE
        )
