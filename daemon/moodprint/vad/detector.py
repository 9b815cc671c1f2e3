"""The streaming voice activity detector, which classifies each 40 ms as speech, a vocal burst or neither."""

import numpy as np

from moodprint.audio.constants import Float32Array
from moodprint.audio.mel import HOP_SAMPLES, WINDOW_SAMPLES, compute_log_mel
from moodprint_models.onnx_session import Session

MEL_FRAMES_PER_VAD_FRAME = 4
CONTEXT_MEL_FRAMES = 36  # earlier log-mel frames that the network reads
CONTEXT_SAMPLES = WINDOW_SAMPLES - HOP_SAMPLES  # earlier samples that a VAD frame's first window covers


class VoiceActivityDetector:
    """The VAD state of one channel. `session` has no state, so channels share it.

    A stream begins as if it followed digital silence.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._state = np.zeros(session.get_inputs()[1].shape, np.float32)
        self._samples: Float32Array = np.zeros(CONTEXT_SAMPLES, np.float32)
        self._mel: Float32Array = compute_log_mel(
            np.zeros(CONTEXT_SAMPLES + CONTEXT_MEL_FRAMES * HOP_SAMPLES, np.float32)
        )

    def __call__(self, audio: Float32Array) -> Float32Array:
        """Return [frames, 3] probabilities of OTHER, SPEECH and BURST. `audio` is whole VAD frames."""
        audio = np.concatenate([self._samples, audio])
        mel = np.concatenate([self._mel, compute_log_mel(audio)])
        self._samples, self._mel = audio[-CONTEXT_SAMPLES:], mel[-CONTEXT_MEL_FRAMES:]
        probabilities, self._state = self._session.run(None, {"mel": mel[None], "state": self._state})
        return probabilities[0]
