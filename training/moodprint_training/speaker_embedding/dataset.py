"""The speakers that train the speaker embedding network, and those held out for the calibration."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from moodprint.audio.constants import SAMPLE_RATE
from moodprint_training.data.corpora import Recording, load_corpus, split_validation
from moodprint_training.data.scenes import group_by_speaker, trim_silence
from moodprint_training.speaker_embedding.batch_sampler import SPEEDS, TrainingSpeaker, compute_mel_power

# Each corpus's sampling weight, and the corpus whose speakers share its batch groups.
CORPORA = {
    "crema_d": (1.0, "crema_d"),
    "librispeech_voices": (1.3, "librispeech_voices"),
    "ravdess": (0.7, "ravdess"),
    "ased": (0.7, "ased"),
    "baved": (0.5, "baved"),
    "emodb": (1.0, "emodb"),
    "nemo": (1.0, "nemo"),
    "eyase": (1.0, "nemo"),
    "emogator": (0.3, "emogator"),
}
BURSTS_PER_SPEAKER = 14
HELD_OUT_FRACTION = 0.2


def split_corpus(data: Path, corpus: str) -> tuple[list[Recording], list[Recording]]:
    """Split the corpus's training split by speaker into (network training, held out)."""
    return split_validation(load_corpus(data, corpus, "train"), HELD_OUT_FRACTION)


def select_recordings(data: Path) -> list[list[Recording]]:
    """Return the training recordings of each speaker."""
    speech = [r for corpus in CORPORA if corpus != "emogator" for r in split_corpus(data, corpus)[0]]
    return [*group_by_speaker(speech).values()] + [
        bursts[:: max(1, len(bursts) // BURSTS_PER_SPEAKER)][:BURSTS_PER_SPEAKER]
        for bursts in group_by_speaker(load_corpus(data, "emogator", "train")).values()
    ]


def load_speaker(recordings: Sequence[Recording]) -> TrainingSpeaker:
    """Concatenate `recordings` at one level. The sampling weight grows with the root of the duration."""
    clips = [trim_silence(recording.load_audio(), 0.08) for recording in recordings]
    audio = np.concatenate([clip / (clip.std() + 1e-6) for clip in clips])
    weight, group = CORPORA[recordings[0].corpus]
    powers = [compute_mel_power(audio, speed) for speed in SPEEDS]
    return TrainingSpeaker(group, powers, weight * (len(audio) / SAMPLE_RATE) ** 0.5)


def load_noise(data: Path) -> Tensor:
    clips = [recording.load_audio() for recording in load_corpus(data, "backgrounds", "train")]
    return compute_mel_power(np.concatenate([clip / clip.std() for clip in clips]))
