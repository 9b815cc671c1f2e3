"""The padding embedding: the mean output of Whisper's encoder at padded positions."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint.audio.file_reader import read_audio
from moodprint.audio.mel import compute_whisper_features
from moodprint.encoders.whisper import FRAME_RATE, normalize_and_pad
from moodprint_models.conversion.whisper import POSITION_COUNT, WhisperConverter
from moodprint_models.download import download_files
from moodprint_models.onnx_session import open_session
from moodprint_models.registry import MODEL_SPECS

POOLED_POSITION_COUNT = 30
RECORDING_COUNT = 16


def compute_padding_embedding(size: str, speech_paths: Sequence[Path], seed: int) -> Float32Array:
    """Return [pooled positions, width], from the float encoder on 0.4 to 8 s of speech padded to 30 s."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = download_files(MODEL_SPECS[f"whisper-{size}"], Path(temporary_directory))
        converter = WhisperConverter(directory, int8=False)
        converter.save_encoder(directory / "encoder.onnx")
        encoder = open_session(directory / "encoder.onnx")
        totals, counts = np.zeros((POSITION_COUNT, converter.width)), np.zeros((POSITION_COUNT, 1))
        indices = np.random.default_rng(seed).choice(len(speech_paths), RECORDING_COUNT, replace=False)
        for index, seconds in zip(indices, np.geomspace(0.4, 8, RECORDING_COUNT), strict=True):
            audio = normalize_and_pad(
                read_audio(speech_paths[index])[SAMPLE_RATE // 2 :][: int(seconds * SAMPLE_RATE)]
            )
            mel = compute_whisper_features(np.pad(audio, (0, 30 * SAMPLE_RATE - len(audio))))
            (output,) = encoder.run(["output"], {"mel": mel[None]})
            first_padded_frame = len(audio) * FRAME_RATE // SAMPLE_RATE
            totals[first_padded_frame:] += output[0, first_padded_frame:]
            counts[first_padded_frame:] += 1
    means = (totals / counts.clip(1)).reshape(-1, POOLED_POSITION_COUNT, converter.width)
    observed_counts = counts.clip(0, 1).reshape(-1, POOLED_POSITION_COUNT, 1).sum(1)
    return (means.sum(1) / observed_counts.clip(1)).astype(np.float32)
