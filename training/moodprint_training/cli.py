"""The `moodprint-train` command."""

import sys
from importlib import import_module

import typer

from moodprint.entry_point import run_command

COMMAND_MODULES = (
    "commands",
    "asr.commands",
    "tua.commands",
    "speaker_embedding.commands",
    "footprints.commands",
    "classic.commands",
)


def create_app() -> typer.Typer:
    app = typer.Typer(
        help="Train, adapt and evaluate moodprint's models.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for module_name in COMMAND_MODULES:
        app.add_typer(import_module(f"moodprint_training.{module_name}").app)
    return app


def _run_app() -> None:
    try:
        create_app()(prog_name="moodprint-train")
    except ModuleNotFoundError as error:
        sys.exit(f"moodprint-train: {error.name} is missing; install moodprint with its `train` extra")


def main() -> None:
    run_command("moodprint-train", _run_app)
