"""Speech and bursts with a label per VAD frame, and noise. The VAD and the burst heads train on them."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from moodprint.audio.constants import (
    BURST,
    OTHER,
    SAMPLE_RATE,
    SPEECH,
    VAD_FRAME_SAMPLES,
    VAD_FRAME_SECONDS,
    Float32Array,
)
from moodprint_training.data import augmentation, corpora, feature_cache
from moodprint_training.data.corpora import Recording
from moodprint_training.vad.music import generate_music, generate_taps

Labels = NDArray[np.int8]
UNKNOWN = -1

SPEECH_CORPORA = ("crema_d", "ravdess", "emodb", "eyase", "nemo", "ased", "baved", "librispeech_voices")
BURST_CORPORA = ("emogator", "deeply_nonverbal", "esc10")
MOUTH_NOISES = ("lip-popping", "lip-smacking", "teeth-chattering", "teeth-grinding", "tongue-clicking")
ESC_BURST_LABELS = ("baby cry", "person sneeze")
SILERO_CHUNK_SAMPLES = 512


@cache
def load_silero_model() -> torch.nn.Module:
    thread_count = torch.get_num_threads()
    from silero_vad import load_silero_vad

    torch.set_num_threads(thread_count)  # the import sets it to 1
    return load_silero_vad(onnx=True)


def _extract_silero_mask(recording: Recording, copy_index: int, rng: Generator) -> feature_cache.Arrays:
    audio = recording.load_audio()
    normalized = np.pad(audio * np.float32(0.05 / augmentation.compute_rms(audio)), (0, SILERO_CHUNK_SAMPLES))
    probabilities = load_silero_model().audio_forward(torch.from_numpy(normalized), SAMPLE_RATE)[0]  # type: ignore[operator]
    centres = np.arange(len(audio) // VAD_FRAME_SAMPLES) * VAD_FRAME_SAMPLES + VAD_FRAME_SAMPLES // 2
    return {"is_speech": probabilities.numpy()[centres // SILERO_CHUNK_SAMPLES] > 0.5}


def compute_silero_masks(recordings: list[Recording]) -> list[NDArray[np.bool_]]:
    """Return Silero VAD's decision for each VAD frame. The results are cached on disk."""
    results = feature_cache.extract_cached("silero-1", _extract_silero_mask, recordings)
    return [mask for arrays in results for mask in arrays.values()]


def find_loud_frames(audio: Float32Array, range_db: float) -> NDArray[np.bool_]:
    """Return a mask of the frames within `range_db` of the peak, with gaps of up to 160 ms closed."""
    frames = audio[: len(audio) // VAD_FRAME_SAMPLES * VAD_FRAME_SAMPLES].reshape(-1, VAD_FRAME_SAMPLES)
    level = 10 * np.log10(np.square(frames[:, 1:] - 0.9 * frames[:, :-1]).mean(1) + 1e-12)
    floor, peak = level.min(), level.max()
    return ndimage.grey_closing(level > max(peak - range_db, floor + 0.2 * (peak - floor)), 5)


def load_labelled_audio(recording: Recording) -> tuple[Float32Array, Labels]:
    """Return the audio in whole VAD frames, and model-labelled frame classes."""
    audio = recording.load_audio()
    labels = np.full(len(audio) // VAD_FRAME_SAMPLES, OTHER, np.int8)
    if recording.end is not None:  # one annotated turn of a conversation
        labels[:] = np.where(find_loud_frames(audio, 25), SPEECH, UNKNOWN)
    elif recording.columns.get("turns"):
        # The calls' annotations include pauses, and Silero misses the meetings' distant speakers.
        (is_speech,) = compute_silero_masks([recording])
        labels[is_speech] = UNKNOWN
        for turn in corpora.load_turns(recording):
            span = slice(round(turn.start / VAD_FRAME_SECONDS), round((turn.end or 0) / VAD_FRAME_SECONDS))
            labels[span] = np.where(
                is_speech[span] | (recording.columns.get("source") == "ami"), SPEECH, UNKNOWN
            )
    elif recording.corpus not in BURST_CORPORA:
        (is_speech,) = compute_silero_masks([recording])
        labels[is_speech | find_loud_frames(audio, 18)] = UNKNOWN
        labels[find_loud_frames(audio, 38) & (is_speech | np.roll(is_speech, -2))] = SPEECH  # Silero lags
    elif recording.label not in MOUTH_NOISES:
        labels[find_loud_frames(audio, 40)] = UNKNOWN
        labels[find_loud_frames(audio, 28)] = BURST
    return audio[: len(labels) * VAD_FRAME_SAMPLES], labels


def sample_recordings(recordings: list[Recording], count: int, rng: Generator) -> list[Recording]:
    return [recordings[index] for index in rng.permutation(len(recordings))[:count]]


def select_speech(data: Path, split: str = "train") -> list[Recording]:
    """Return a fixed selection of speech recordings, balanced by corpus."""
    rng = np.random.default_rng(0)
    recordings = [
        recording
        for corpus in SPEECH_CORPORA
        for recording in sample_recordings(corpora.load_corpus(data, corpus, split), 300, rng)
    ]
    compute_silero_masks(recordings)  # fills the cache in parallel
    return recordings


def select_typed_bursts(data: Path, split: str | None = "train") -> list[Recording]:
    """Return the recordings that are labelled with a kind of burst."""
    esc_bursts = [r for r in corpora.load_corpus(data, "esc10", split) if r.label in ESC_BURST_LABELS]
    return corpora.load_corpus(data, "deeply_nonverbal", split) + esc_bursts


def select_noises(data: Path, split: str = "train") -> list[Recording]:
    """Return the recordings that contain no voice."""
    backgrounds = [
        r for r in corpora.load_corpus(data, "backgrounds", split) if r.label in ("noise", "music")
    ]
    return backgrounds + [
        r for r in corpora.load_corpus(data, "esc10", split) if r.label not in ESC_BURST_LABELS
    ]


def change_labelled_speed(audio: Float32Array, labels: Labels, factor: float) -> tuple[Float32Array, Labels]:
    audio = augmentation.change_speed(audio, factor)
    frame_count = len(audio) // VAD_FRAME_SAMPLES
    source_frames = ((np.arange(frame_count) + 0.5) * factor).astype(int).clip(max=len(labels) - 1)
    return audio[: frame_count * VAD_FRAME_SAMPLES], labels[source_frames]


class NoiseSampler:
    """Samples audio without a voice. The corpora contain little music, so most music is synthetic."""

    def __init__(self, data: Path) -> None:
        clips = [(r.label if r.corpus == "backgrounds" else "", r.load_audio()) for r in select_noises(data)]
        self._groups = [
            [audio for label, audio in clips if label == group] for group in ("noise", "music", "")
        ]

    def __call__(self, sample_count: int, rng: Generator) -> Float32Array:
        source = rng.choice(6, p=[0.27, 0.13, 0.3, 0.18, 0.07, 0.05])
        if source >= len(self._groups):
            generators = (generate_music, generate_taps, augmentation.generate_coloured_noise)
            return generators[source - len(self._groups)](sample_count, rng)
        clips = self._groups[source]
        excerpt = augmentation.sample_excerpt(clips[rng.integers(len(clips))], 2 * sample_count, rng)
        return augmentation.change_speed(excerpt, np.exp(rng.uniform(-0.35, 0.35)))[:sample_count]
