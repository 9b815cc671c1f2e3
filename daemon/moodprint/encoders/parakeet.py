"""Parakeet's Conformer encoder, with earlier audio as cached attention context."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint.audio.mel import HOP_SAMPLES, compute_parakeet_log_mel
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.encoders.protocol import PARAKEET_ENCODER_ID
from moodprint_models import cache
from moodprint_models.onnx_session import open_session
from moodprint_models.parakeet_dimensions import BLOCK_COUNT, KERNEL_SIZE, WIDTH

CONVOLUTION_RADIUS = KERNEL_SIZE // 2
SUBSAMPLING_FACTOR = 8
FRAME_SAMPLES = SUBSAMPLING_FACTOR * HOP_SAMPLES
FRAME_RATE = SAMPLE_RATE / FRAME_SAMPLES
SUBSAMPLING_CHUNK_FRAMES = 32 * SUBSAMPLING_FACTOR  # bounds the memory of the first convolution
MAX_AUDIO_SECONDS = 36.0
MAX_CONTEXT_FRAMES = 125
TARGET_RMS = 0.07
RELATIVE_POWER_FLOOR = 1e-4  # of a band's mean power


@dataclass(frozen=True)
class EncoderContext:
    """What the encoder retains of earlier audio, so that it is context without being encoded again."""

    audio: Float32Array  # for the normalisation statistics
    keys_values: Sequence[Float32Array]  # of each block
    convolution_inputs: Sequence[Float32Array]


EMPTY_CONTEXT = EncoderContext(
    np.zeros(0, np.float32),
    [np.zeros((1, 0, 2 * WIDTH), np.float32)] * BLOCK_COUNT,
    [np.zeros((1, CONVOLUTION_RADIUS, WIDTH), np.float32)] * BLOCK_COUNT,
)


def pad_to_frames(audio: Float32Array) -> Float32Array:
    return (
        np.pad(audio, (0, -len(audio) % FRAME_SAMPLES), "reflect")
        if len(audio)
        else np.zeros(FRAME_SAMPLES, np.float32)
    )


def compute_features(audio: Float32Array) -> Float32Array:
    """Return the log-mel frames of `audio`, normalised per band.

    Each band has a floor. Without it, a noise gate or a codec's silence makes the model skip whole sentences.
    """
    rms = float(np.sqrt(np.mean(np.square(audio))))
    mel = compute_parakeet_log_mel(audio * np.float32(TARGET_RMS / max(rms, 1e-7)))
    mel = np.maximum(mel, np.log(np.exp(mel).mean(0) * RELATIVE_POWER_FLOOR))
    return (mel - mel.mean(0)) / (mel.std(0, ddof=1) + 1e-5)


class ParakeetEncoder:
    encoder_id = PARAKEET_ENCODER_ID

    def __init__(
        self, directory: Path | None = None, block_count: int = BLOCK_COUNT, thread_count: int = 1
    ) -> None:
        """With a `block_count` below 24 it computes only that many layers, and no `output`."""
        directory = directory or cache.prepare_model("parakeet")
        self._subsampling = open_session(directory / "subsampling.onnx", thread_count)
        self._blocks = [
            open_session(directory / f"block{index:02}.onnx", thread_count) for index in range(block_count)
        ]
        self._projection = open_session(directory / "projection.onnx") if block_count == BLOCK_COUNT else None

    def encode_audio(
        self, audio: Float32Array, context: EncoderContext | None = None, lookahead_frames: int = 0
    ) -> EncodedAudio:
        """Encode at most MAX_AUDIO_SECONDS of `audio`, as the continuation of `context`.

        The result's `context` excludes the last `lookahead_frames`, so the next call can begin with them.
        """
        context, audio = context or EMPTY_CONTEXT, audio[: int(MAX_AUDIO_SECONDS * SAMPLE_RATE)]
        samples = np.concatenate([context.audio, pad_to_frames(audio)])
        layers = [self._subsample(compute_features(samples), len(context.audio) // HOP_SAMPLES)]
        retained_frames = layers[0].shape[1] - lookahead_frames
        keys_values, convolution_inputs = [], []
        for index in range(len(self._blocks)):
            frames, new_keys_values, convolution_input = self._run_block(index, layers[-1], context)
            layers.append(frames)
            joined = np.concatenate([context.keys_values[index], new_keys_values[:, :retained_frames]], 1)
            keys_values.append(joined[:, -MAX_CONTEXT_FRAMES:].copy())
            convolution_inputs.append(convolution_input[:, retained_frames:][:, :CONVOLUTION_RADIUS].copy())
        history = samples[: len(samples) - lookahead_frames * FRAME_SAMPLES][
            -MAX_CONTEXT_FRAMES * FRAME_SAMPLES :
        ]
        return self._build_result(audio, layers, EncoderContext(history, keys_values, convolution_inputs))

    def encode_batch(self, audios: Sequence[Float32Array]) -> list[EncodedAudio]:
        """As `encode_audio` on each, but block by block, so that a block's weights stay in the CPU cache."""
        audios = [audio[: int(MAX_AUDIO_SECONDS * SAMPLE_RATE)] for audio in audios]
        stacks = [[self._subsample(compute_features(pad_to_frames(audio)))] for audio in audios]
        for index in range(len(self._blocks)):
            for layers in stacks:
                layers.append(self._run_block(index, layers[-1], EMPTY_CONTEXT)[0])
        return [self._build_result(audio, layers) for audio, layers in zip(audios, stacks, strict=True)]

    def _build_result(
        self, audio: Float32Array, layers: list[Float32Array], context: EncoderContext | None = None
    ) -> EncodedAudio:
        output = self._projection.run(None, {"frames": layers[-1]})[0][0] if self._projection else None
        return EncodedAudio(
            audio, [layer[0] for layer in layers], output, self.encoder_id, FRAME_RATE, context
        )

    def _run_block(self, index: int, frames: Float32Array, context: EncoderContext) -> list[Float32Array]:
        inputs = {
            "frames": frames,
            "attention_context": context.keys_values[index],
            "convolution_context": context.convolution_inputs[index],
        }
        return self._blocks[index].run(None, inputs)

    def _subsample(self, features: Float32Array, first_mel_frame: int = 0) -> Float32Array:
        chunks = []
        for start in range(first_mel_frame, len(features), SUBSAMPLING_CHUNK_FRAMES):
            overlap = min(start, SUBSAMPLING_FACTOR)  # covers the receptive field's left half
            mel = features[None, None, start - overlap : start + SUBSAMPLING_CHUNK_FRAMES]
            chunks.append(self._subsampling.run(None, {"mel": mel})[0][:, overlap // SUBSAMPLING_FACTOR :])
        return np.concatenate(chunks, axis=1)
