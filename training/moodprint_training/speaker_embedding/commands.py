"""The command `moodprint-train voiceprints`."""

from pathlib import Path
from typing import Annotated

import typer

from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_training.data.corpora import DEFAULT_DATA_DIRECTORY

app = typer.Typer()


@app.command("voiceprints")
def train_speaker_models(
    data: Annotated[Path, typer.Option(help="The directory of corpora.")] = DEFAULT_DATA_DIRECTORY,
    output: Annotated[
        Path, typer.Option(help="The directory for voiceprint.onnx and diarization.json.")
    ] = WEIGHTS_DIRECTORY,
    seed: int = 0,
    steps: Annotated[int, typer.Option(min=0, help="0 keeps the network in --output.")] = 5000,
    scenes: Annotated[int, typer.Option(min=4, help="Conversations per domain for the calibration.")] = 36,
) -> None:
    """Train the speaker embedding, and then fit change detection, clustering and identification."""
    from moodprint.diarization.calibration import CALIBRATION_PATH
    from moodprint.diarization.embedding import MODEL_PATH, MelEmbeddingExtractor
    from moodprint_training.speaker_embedding import dataset
    from moodprint_training.speaker_embedding.calibrate import calibrate_diarization
    from moodprint_training.speaker_embedding.model import export_network
    from moodprint_training.speaker_embedding.train import Trainer, TrainingConfig

    model_path = output / MODEL_PATH.name
    if steps:
        speakers = [dataset.load_speaker(recordings) for recordings in dataset.select_recordings(data)]
        trainer = Trainer(speakers, dataset.load_noise(data), TrainingConfig(steps), seed)
        export_network(trainer.fit_network(print), model_path)
    calibrate_diarization(
        data, MelEmbeddingExtractor(model_path), output / CALIBRATION_PATH.name, seed, scenes, print
    )
