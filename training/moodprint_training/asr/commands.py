"""`moodprint-train word-confidence`."""

import json

import typer

from moodprint.io.atomic_write import write_atomic
from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_training.commands import DataOption, OutputOption
from moodprint_training.data import corpora

app = typer.Typer()


@app.command("word-confidence")
def train_word_confidence(
    data: DataOption = corpora.DEFAULT_DATA_DIRECTORY, output: OutputOption = WEIGHTS_DIRECTORY, seed: int = 0
) -> None:
    """Calibrate the word confidences of Parakeet and Whisper, and the removal of invented last words."""
    from moodprint_training.asr.confidence import fit_confidence_weights
    from moodprint_training.asr.continuation import fit_continuation_weights

    weights = {
        "parakeet": fit_confidence_weights(data, "parakeet", seed),
        "whisper": fit_confidence_weights(data, "base", seed),
        "continuation": fit_continuation_weights(data),
    }
    write_atomic(output / "word-confidence.json", f"{json.dumps(weights)}\n".encode(), mode=0o644)
