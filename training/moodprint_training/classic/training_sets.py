"""The training and test sets of the bundled classic engines, and those from a user's manifest."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path

from moodprint.emotion.labels import EMOTIONS
from moodprint.errors import MoodprintError
from moodprint_training.bursts.examples import EMOTION_BY_CLASS
from moodprint_training.classic.dataset import (
    AUXILIARY_LABEL_PREFIX,
    FeatureDataset,
    extract_dataset,
    perturb_voice,
)
from moodprint_training.data import corpora
from moodprint_training.data.augmentation import Augmenter
from moodprint_training.data.corpora import Recording
from moodprint_training.tua import pool

MIN_SPEAKER_COUNT = 4
NEUTRAL_PRIOR = 2.0  # the bundled SDCN's class prior for neutral, relative to the other labels


def load_acted_speech(data_directory: Path, names: Sequence[str], split: str) -> list[Recording]:
    return [
        recording
        for recording in pool.load_pool(data_directory, names)
        if recording.split == split and recording.label in EMOTIONS
    ]


def load_neutral_speech(data_directory: Path, split: str) -> list[Recording]:
    """Return ordinary speech labelled neutral, cropped so that duration does not reveal the label."""
    conversational = [
        recording
        for recording in pool.load_pool(data_directory, ["conversations"])
        if recording.split == split
    ]
    read_speech = [
        recording
        for recording in pool.load_pool(data_directory, ["librispeech_voices"])
        if recording.split == split
    ]
    excerpts = [
        replace(recording, end=min(recording.end or 0, recording.start + 4)) for recording in conversational
    ]
    return excerpts + [replace(recording, end=1.5 + index % 4) for index, recording in enumerate(read_speech)]


def build_speech_dataset(data_directory: Path) -> FeatureDataset:
    """Build the bundled SDCN's training set."""
    crema_d, other_acted = (
        load_acted_speech(data_directory, ["crema_d"], "train"),
        load_acted_speech(data_directory, ["ravdess", "nemo", "emodb"], "train"),
    )
    conversational = load_neutral_speech(data_directory, "train")
    noisy = extract_dataset(
        "sdcn", crema_d[::5] + other_acted[::3] + conversational, 1, Augmenter(data_directory), "-channel"
    )
    return extract_dataset("sdcn", crema_d + other_acted + conversational) + noisy


def load_bursts(data_directory: Path, split: str) -> list[Recording]:
    return corpora.map_labels(corpora.load_corpus(data_directory, "emogator", split), EMOTION_BY_CLASS)


def build_burst_dataset(data_directory: Path) -> FeatureDataset:
    """Build the bundled WOA-BPNN's training set. EmoGator's other 21 classes are an auxiliary task."""
    auxiliary_recordings = [
        recording
        for recording in corpora.load_corpus(data_directory, "emogator", "train")
        if recording.label not in EMOTION_BY_CLASS
    ]
    auxiliary_dataset = extract_dataset(
        "is09",
        [
            replace(recording, label=AUXILIARY_LABEL_PREFIX + recording.label)
            for recording in auxiliary_recordings
        ],
    )
    return (
        extract_with_augmentation("is09", load_bursts(data_directory, "train"), data_directory)
        + auxiliary_dataset
    )


def extract_with_augmentation(
    feature_set: str, recordings: Sequence[Recording], data_directory: Path | None
) -> FeatureDataset:
    """Extract each recording's original, a perturbed voice, and a copy through a random channel."""
    parts = [
        extract_dataset(feature_set, recordings),
        extract_dataset(feature_set, recordings, 1, perturb_voice, "-voice"),
        extract_dataset(
            feature_set,
            recordings,
            1,
            Augmenter(data_directory),
            "-channel" if data_directory else "-synthetic-channel",
        ),
    ]
    return reduce(add, parts)


def load_user_splits(manifest: Path, seed: int) -> tuple[list[Recording], list[Recording]]:
    """Return (training, test). If `manifest` has no test split, a fifth of its speakers form one."""
    labelled = [recording for recording in corpora.read_manifest(manifest) if recording.label]
    recordings = pool.unify_recordings(labelled, pool.read_label_map(manifest.parent))
    if not recordings:
        raise MoodprintError(f"{manifest}: no labelled clips; it needs the columns path, label and speaker")
    if path_without_speaker := next(
        (recording.path for recording in recordings if not recording.speaker), None
    ):
        raise MoodprintError(
            f"{manifest}: {path_without_speaker.name} has no speaker, and tuning holds speakers out"
        )
    if missing_path := next(
        (recording.path for recording in recordings if not recording.path.is_file()), None
    ):
        raise MoodprintError(f"{manifest}: {missing_path} does not exist")
    test = [recording for recording in recordings if recording.split == "test"]
    training = [recording for recording in recordings if recording.split != "test"]
    if not test:
        training, test = corpora.split_validation(recordings, 0.2, seed)
    speakers = {recording.speaker for recording in training}
    if shared_speakers := sorted(speakers & {recording.speaker for recording in test}):
        raise MoodprintError(
            f"{manifest}: speaker {shared_speakers[0]} is in both the training and the test split"
        )
    if len(speakers) < MIN_SPEAKER_COUNT:
        raise MoodprintError(
            f"{manifest}: needs {MIN_SPEAKER_COUNT} speakers outside the test split, and has {len(speakers)}"
        )
    speaker_counts = Counter(
        label for label, _ in {(recording.label, recording.speaker) for recording in training}
    )
    if sum(count >= MIN_SPEAKER_COUNT for count in speaker_counts.values()) < 2:
        raise MoodprintError(f"{manifest}: needs two labels with {MIN_SPEAKER_COUNT} training speakers each")
    return training, test
