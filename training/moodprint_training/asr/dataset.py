"""Recordings with reference text."""

from pathlib import Path
from typing import NamedTuple

from moodprint_training.data import corpora
from moodprint_training.data.corpora import Recording

TEST_CORPORA = ("librispeech_text", "harper_valley", "speech_accent", "fleurs")


class TranscribedRecording(NamedTuple):
    recording: Recording
    reference: str
    language: str


def load_transcribed(data_directory: Path, corpus: str, split: str) -> list[TranscribedRecording]:
    """A conversation's reference is the text of all its turns, in order of start time."""
    examples = []
    for recording in corpora.load_corpus(data_directory, corpus, split):
        parts = corpora.load_turns(recording) if recording.columns.get("turns") else [recording]
        text = " ".join(part.columns.get("text", "") for part in sorted(parts, key=lambda part: part.start))
        if text.strip():
            examples.append(TranscribedRecording(recording, text, recording.columns.get("language") or "en"))
    return examples
