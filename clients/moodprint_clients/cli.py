"""The `moodprint` command. It imports only the module of the command that is invoked."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from moodprint.entry_point import run_command

COMMANDS = {
    "run": "Listen to the microphone and publish the events.",
    "demo": "Play a short conversation through the live path.",
    "analyze": "Analyse recordings or transcripts.",
    "watch": "Follow the running daemon in this terminal.",
    "status": "Show the daemon's state and addresses.",
    "overlay": "Print or save the caption overlay.",
    "pause": "Release the microphone until `resume`.",
    "resume": "Listen again after `pause`.",
    "sessions": "List, search and correct the stored sessions.",
    "review": "Listen to a session and correct it in a browser.",
    "report": "Write a session's report.",
    "export": "Write a session in another format.",
    "speakers": "Enrol, name, merge and forget voices.",
    "devices": "List the microphones.",
    "service": "Install or remove the systemd user service.",
    "doctor": "Check the device, level, models, sockets, memory and speed.",
}

# Rich's help formatter is off, because importing it would double the start-up time.
TYPER_OPTIONS: dict[str, Any] = {
    "add_completion": False,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
    "context_settings": {"help_option_names": ["-h", "--help"], "max_content_width": 110},
}


class LazyGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        command = getattr(import_module(f"moodprint_clients.commands.{cmd_name}"), cmd_name)
        parent_app = typer.Typer(**TYPER_OPTIONS)
        if isinstance(command, typer.Typer):
            parent_app.add_typer(command, name=cmd_name)
        else:
            parent_app.command(cmd_name)(command)
        return typer.main.get_group(parent_app).commands[cmd_name]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


app = typer.Typer(cls=LazyGroup, no_args_is_help=True, **TYPER_OPTIONS)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print("moodprint", version("moodprint"))
        raise typer.Exit


@app.callback()
def parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Offline captions with speakers, tone of voice and emotional footprints.

    An emotion label is an estimate of how someone sounds, not of what they feel.
    """


def _dispatch_command() -> None:
    # Status bars poll `status`, and Typer's parser imports Pydantic, which would double its run time.
    if sys.argv[1:] in (["status"], ["status", "--json"]):
        from moodprint_clients.commands.status import status

        status(as_json="--json" in sys.argv)
    else:
        app(prog_name="moodprint")


def main() -> None:
    # Set before NumPy loads: OpenBLAS would start one busy-waiting thread per core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A caption may contain characters that the locale cannot encode.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="replace")
    run_command("moodprint", _dispatch_command)


if __name__ == "__main__":
    main()
