"""Speech detection and noise rejection through `moodprint.analyze`, beside Silero VAD."""

from collections import defaultdict
from pathlib import Path

import torch

import moodprint
from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint.events import Burst, Turn
from moodprint_training.data import corpora, scenes
from moodprint_training.data.scenes import ReferenceTurn
from moodprint_training.speaker_embedding.metrics import TurnPair, get_published_turns, score_diarization
from moodprint_training.vad import sounds


def detect_with_silero(audio: Float32Array) -> list[ReferenceTurn]:
    """Use Silero VAD's default parameters."""
    model = sounds.load_silero_model()
    from silero_vad import get_speech_timestamps

    spans = get_speech_timestamps(torch.from_numpy(audio), model)
    return [ReferenceTurn(span["start"] / SAMPLE_RATE, span["end"] / SAMPLE_RATE, "") for span in spans]


def evaluate(data: Path, split: str = "test") -> dict[str, float]:
    has_event = [
        any(isinstance(event, Turn | Burst) for event in moodprint.analyze(recording.path))
        for recording in sounds.select_noises(data, split)
    ]
    pairs: dict[str, list[TurnPair]] = defaultdict(list)
    for row in corpora.load_corpus(data, "conversations", split):
        scene, domain = (
            scenes.load_recorded_scene(row),
            "meetings" if row.columns["source"] == "ami" else "calls",
        )
        pairs[domain].append((scene.turns, get_published_turns(moodprint.analyze(row.path))))
        pairs[f"{domain}, Silero VAD"].append((scene.turns, detect_with_silero(scene.audio)))
    figures = {"noise and music clips with a turn or burst": 100 * sum(has_event) / len(has_event)}
    for name in sorted(pairs):
        scores = score_diarization(pairs[name])
        figures[f"speech missed plus false alarms, {name}"] = scores.missed + scores.false_alarm
    return figures
