"""Cutting and encoding training audio as the pipeline does."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np

from moodprint.audio.constants import SAMPLE_RATE, VAD_FRAME_SAMPLES, Float32Array
from moodprint.audio.segment import Segment
from moodprint.encoders import parakeet
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.encoders.protocol import FeatureEncoder
from moodprint.vad.channel_frontend import ChannelFrontend
from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_models.onnx_session import Session, open_session


@cache
def _get_vad_session() -> Session:
    return open_session(WEIGHTS_DIRECTORY / "gate.onnx")


def find_segments(audio: Float32Array, offline: bool = True) -> list[Segment]:
    """Return the segments that the VAD and the segmenter find in `audio`."""
    frontend = ChannelFrontend(_get_vad_session(), 0.0, offline)
    padded = np.pad(audio, (0, -len(audio) % VAD_FRAME_SAMPLES))
    return [segment for segment in (*frontend.process_frames(padded), frontend.segmenter.close()) if segment]


def trim_to_segments(audio: Float32Array) -> Float32Array:
    """Return `audio` from its first segment to its last, or all of it if it has none."""
    if not (segments := find_segments(audio)):
        return audio
    return audio[round(segments[0].start * SAMPLE_RATE) : round(segments[-1].end * SAMPLE_RATE)]


def encode_isolated(encoder: FeatureEncoder, audios: Sequence[Float32Array]) -> list[EncodedAudio]:
    if isinstance(encoder, parakeet.ParakeetEncoder):
        return encoder.encode_batch(audios)
    return [encoder.encode_audio(audio) for audio in audios]


def encode_consecutive(encoder: FeatureEncoder, audios: Iterable[Float32Array]) -> Iterator[EncodedAudio]:
    """Encode the segments of one conversation. Parakeet attends to the earlier ones."""
    context = None
    for audio in audios:
        yield (encoded := encoder.encode_audio(audio, context))
        context = encoded.context
