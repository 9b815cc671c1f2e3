"""`moodprint-train words`, `footprints`, `ablation` and `zero-shot`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from moodprint.encoders.protocol import PARAKEET_ENCODER_ID
from moodprint.errors import MoodprintError
from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_training.commands import DataOption, OutputOption
from moodprint_training.data.corpora import DEFAULT_DATA_DIRECTORY

app = typer.Typer()

SeedOption = Annotated[int, typer.Option(min=0)]
SCORES_ENCODER_ID = (
    PARAKEET_ENCODER_ID  # one network, trained on this speech head's scores, serves both profiles
)


def _print_metrics(metrics: Mapping[str, float]) -> None:
    for name, value in metrics.items():
        typer.echo(f"{name:<60} {value:6.2f}")


@app.command("words")
def train_text_adapter(
    data: DataOption = DEFAULT_DATA_DIRECTORY, output: OutputOption = WEIGHTS_DIRECTORY, seed: SeedOption = 0
) -> None:
    """Train MiniLM's adapter for text emotion and dialogue acts."""
    import numpy as np

    from moodprint.io.atomic_write import open_atomic
    from moodprint_models import cache
    from moodprint_training.footprints.train_text import TextTrainingConfig, load_text_corpora, train_adapter

    corpora = load_text_corpora(data, seed)
    adapter = train_adapter(cache.prepare_minilm(), corpora, TextTrainingConfig(seed=seed))
    with open_atomic(output / "words.npz", overwrite=True, mode=0o644) as file:
        np.savez_compressed(file, allow_pickle=False, **adapter)


@app.command("footprints")
def train_footprints(
    dialogues: Annotated[
        Path | None, typer.Option(help="Learn from this CSV of dialogue, speaker, text and footprint.")
    ] = None,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    output: OutputOption = WEIGHTS_DIRECTORY,
    seed: SeedOption = 0,
) -> None:
    """Train the conversation network (ABRN-ZSSC), or adapt its classifier to your own dialogues."""
    if dialogues and output == WEIGHTS_DIRECTORY:
        raise MoodprintError("--dialogues requires --output, a directory for the adapted model")
    if dialogues:
        from moodprint_training.footprints.adapt import adapt_classifier

        before, after = adapt_classifier(dialogues, output, seed)
        typer.echo(
            f"Footprint accuracy on the held-out dialogues: {before:.0f} % before, {after:.0f} % after."
        )
        typer.echo(f"To use the model, set footprint_model to {output.resolve()}")
        return

    from moodprint_training.footprints.build import build_network
    from moodprint_training.tua.held_out import load_held_out_scores

    model, metrics = build_network(data, load_held_out_scores(data, SCORES_ENCODER_ID), seed)
    model.save(output)
    _print_metrics(metrics)


@app.command("ablation")
def run_ablation(data: DataOption = DEFAULT_DATA_DIRECTORY, seed: SeedOption = 0) -> None:
    """Measure what context, attention and the backward pass add to the conversation network."""
    from moodprint_training.footprints import build
    from moodprint_training.tua.held_out import load_held_out_scores

    _print_metrics(build.run_ablation(data, load_held_out_scores(data, SCORES_ENCODER_ID), seed))


@app.command("zero-shot")
def run_zero_shot_study(data: DataOption = DEFAULT_DATA_DIRECTORY, seed: SeedOption = 0) -> None:
    """Leave each emotion out of training in turn, and score it from its description."""
    from moodprint_training.footprints import zero_shot_study

    _print_metrics(zero_shot_study.run_zero_shot_study(data, seed))
