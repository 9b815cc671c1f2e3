"""What the classifier heads on an encoder share: their files, the encoder check and the spectral inputs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint.audio.mel import HOP_SAMPLES, WINDOW_SAMPLES, compute_log_mel
from moodprint.encoders.encoded_audio import EncodedAudio, pool_frames
from moodprint.encoders.protocol import PARAKEET_ENCODER_ID, WHISPER_ENCODER_ID, get_encoder_id
from moodprint.errors import MoodprintError
from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_models.onnx_session import get_metadata, open_session

ENCODER_IDS = (PARAKEET_ENCODER_ID, WHISPER_ENCODER_ID)
HEAD_FRAME_RATE = 12.5  # frames per second of every head's frame input
DYNAMIC_RANGE_BELS = 6.0  # log-mel values further below the peak are clipped


def get_head_filename(name: str, encoder_id: str) -> str:
    return f"{name}.onnx" if encoder_id == WHISPER_ENCODER_ID else f"{name}-{encoder_id}.onnx"


def get_bundled_head_path(name: str, encoder_id: str) -> Path:
    """Return the bundled head `name` for `encoder_id`, or the Whisper-base one if there is none."""
    path = WEIGHTS_DIRECTORY / get_head_filename(name, encoder_id)
    return path if path.exists() else WEIGHTS_DIRECTORY / get_head_filename(name, WHISPER_ENCODER_ID)


class EncoderHead:
    """An ONNX model that reads the hidden states of one encoder."""

    def __init__(self, path: Path) -> None:
        self.path, self._session = path, open_session(path)
        self._metadata = get_metadata(self._session)
        self.encoder_id = get_encoder_id(self._metadata)
        if self.encoder_id not in ENCODER_IDS:
            raise MoodprintError(
                f"{path} reads the unknown encoder {self.encoder_id!r}: upgrade moodprint to use it"
            )

    def check_encoder(self, encoded: EncodedAudio) -> None:
        if encoded.encoder_id != self.encoder_id:
            raise MoodprintError(f"{self.path} reads {self.encoder_id!r}, not {encoded.encoder_id!r}")


def compute_relative_log_mel(audio: Float32Array) -> Float32Array:
    """Return [frames, bands] log-mel values relative to the peak, so that the gain has no effect."""
    log_mel = compute_log_mel(np.pad(audio, (0, max(0, WINDOW_SAMPLES - len(audio)))))
    return np.maximum(log_mel - log_mel.max(), -DYNAMIC_RANGE_BELS)


def summarize_spectrum(log_mel: Float32Array) -> Float32Array:
    """Return each band's mean and standard deviation over the louder half of the frames.

    Parakeet normalises each band over its input, which removes both.
    """
    levels = log_mel.max(axis=1)
    loud_frames = log_mel[levels >= np.median(levels)]
    return np.concatenate([loud_frames.mean(axis=0), loud_frames.std(axis=0)])


def stack_frames(
    encoded: EncodedAudio, layer_indices: Sequence[int], log_mel: Float32Array | None = None
) -> Float32Array:
    """Return [frames, channels] at HEAD_FRAME_RATE: the given layers, followed by `log_mel` if given."""
    frames = np.concatenate([encoded.layers[index] for index in layer_indices], axis=1)
    frames = pool_frames(frames, round(encoded.frame_rate / HEAD_FRAME_RATE))
    if log_mel is None:
        return frames
    bands = pool_frames(log_mel, round(SAMPLE_RATE / HOP_SAMPLES / HEAD_FRAME_RATE))
    return np.concatenate([frames, bands[np.arange(len(frames)).clip(max=len(bands) - 1)]], axis=1)
