"""The commands that train the VAD, the burst models and Whisper's padding embedding."""

from pathlib import Path
from typing import Annotated

import typer

from moodprint.emotion import vocal_burst
from moodprint.encoders.heads import get_head_filename
from moodprint.vad import frame_classifier
from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_training.data import corpora
from moodprint_training.encoder_option import Encoder, EncoderOption

app = typer.Typer()

DataOption = Annotated[Path, typer.Option(help="The directory of corpora.")]
OutputOption = Annotated[
    Path, typer.Option(help="The directory to write the model to.", show_default="the package's")
]


@app.command("gate")
def train_vad_model(
    data: DataOption = corpora.DEFAULT_DATA_DIRECTORY,
    output: OutputOption = WEIGHTS_DIRECTORY,
    seed: int = 0,
    batches: int = 8000,
) -> None:
    """Train the voice activity detector."""
    from moodprint_training.vad.train import train_vad

    train_vad(data, output / "gate.onnx", seed, batches)


@app.command("bursts")
def train_burst_models(
    data: DataOption = corpora.DEFAULT_DATA_DIRECTORY,
    output: OutputOption = WEIGHTS_DIRECTORY,
    encoder: EncoderOption = Encoder.parakeet,
    frames_only: Annotated[bool, typer.Option("--frames-only", help="Only the frame classifier.")] = False,
    seed: int = 0,
) -> None:
    """Train the frame classifier, and the heads for a burst's kind and emotion."""
    from moodprint_training.bursts.burst_training import train_burst_classifier
    from moodprint_training.bursts.frame_training import train_frame_classifier

    frame_path = output / get_head_filename(frame_classifier.HEAD_NAME, encoder.value)
    train_frame_classifier(data, encoder.value, frame_path, seed)
    if not frames_only:
        burst_path = output / get_head_filename(vocal_burst.HEAD_NAME, encoder.value)
        train_burst_classifier(data, encoder.value, burst_path, seed)


@app.command("tail")
def build_padding_embedding(
    size: str = "base",
    data: DataOption = corpora.DEFAULT_DATA_DIRECTORY,
    output: OutputOption = WEIGHTS_DIRECTORY,
    seed: int = 0,
) -> None:
    """Compute the padding embedding of Whisper-base or Whisper-small."""
    import numpy as np

    from moodprint_training.asr.padding_embedding import compute_padding_embedding

    speech = [recording.path for recording in corpora.load_corpus(data, "librispeech_voices", "train")]
    np.save(output / f"tail-{size}.npy", compute_padding_embedding(size, speech, seed).astype(np.float16))
