"""Every name, parameter, command, flag, setting and event field of release 0.1.0 still exists."""

import annotationlib
import inspect
import json
import pkgutil
from pathlib import Path

import msgspec
import pytest
import typer

import moodprint
from moodprint import events
from moodprint_clients import cli, looks
from tests.support.fixtures import run_cli

RELEASE_DIRECTORY = Path(__file__).with_name("release_0_1_0")

# The documented parameters, in their documented order.
CALLABLE_PARAMETERS = {
    "moodprint:analyze": "path settings",
    "moodprint:analyze_many": "paths folder settings executor done",
    "moodprint:Analyzer": "settings channels live",
    "moodprint:Analyzer.feed": "samples partials",
    "moodprint:Analyzer.skip": "seconds",
    "moodprint:Analyzer.flush": "",
    "moodprint:Analyzer.finish": "",
    "moodprint:Analyzer.rename": "speaker name",
    "moodprint:Analyzer.merge": "speaker into",
    "moodprint.batch:stream": "path settings progress",
    "moodprint.batch:Result": "source log problem skipped",
    "moodprint.written:stream_text": "path settings",
    "moodprint.settings:load_settings": "",
    "moodprint.stamp:Stamper": "",
    "moodprint.events:encode": "",
    "moodprint.events:decode": "",
    "moodprint_clients.client:Client": "address partials history reconnect",
    "moodprint_clients.client:Client.__iter__": "",
    "moodprint_clients.client:Client.__aiter__": "",
    "moodprint_clients.client:Client.status": "",
    "moodprint_clients.client:Client.pause": "",
    "moodprint_clients.client:Client.resume": "",
    "moodprint_clients.client:Client.name": "speaker name",
    "moodprint_clients.client:Client.merge": "speaker into",
    "moodprint_clients.client:Disconnected": "",
    "moodprint_clients.client:Gap": "session missed",
    "moodprint_clients.looks:evident": "",
    "moodprint_clients.text:safe": "",
}
TRAINING_FLAGS = {
    **dict.fromkeys(["gate", "bursts", "voiceprints", "words"], "--data --output --seed"),
    **dict.fromkeys(["tua-study", "ablation", "zero-shot"], "--data"),
    "tail": "--size --data --output --seed",
    "tua": "--corpora --data --output -o --seed",
    "adapt": "--output -o --force --counts-as --base --pool --corpora --seed",
    "prepare": "-o",
    "evaluate": "--data --only -o --speech-model --burst-model --split",
    "footprints": "--dialogues --data --output --seed",
    "sdcn": "-o --manifest --plots --members --population --iterations --seed",
    "woa-bpnn": "-o --manifest --plots --population --iterations --weight-population --weight-iterations",
    "compare": "--seeds",
}
SETTING_DEFAULTS = {
    **dict.fromkeys(["language", "footprint_model", "speakers", "models", "device", "keep_days", "port"]),
    **dict.fromkeys(["vocabulary", "allow_hosts", "allow_origins", "mask"], ()),
    "captions": True,
    "speech_model": "tua",
    "burst_model": "default",
    "channels": "mix",
    "labels": {},
    "call": False,
    "log": True,
    "silence_minutes": 30,
    "host": "127.0.0.1",
}


def get_flags(app, command_line):
    command = typer.main.get_command(app)
    for name in command_line.split():
        command = command.get_command(None, name)
        assert command, f"the command {command_line!r} is missing"
    return {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}


@pytest.mark.parametrize(("name", "parameters"), CALLABLE_PARAMETERS.items())
def test_callable_keeps_its_parameters(name, parameters):
    expected = parameters.split()
    signature = inspect.signature(pkgutil.resolve_name(name), annotation_format=annotationlib.Format.STRING)
    assert [parameter for parameter in signature.parameters if parameter in expected] == expected


def test_names_used_by_the_examples():
    assert issubclass(moodprint.MoodprintError, Exception)
    assert len(bytes.fromhex(looks.EMOTION_COLOURS["happy"].on_dark.removeprefix("#"))) == 3
    tags = [kind.__struct_config__.tag for kind in (events.Turn, events.Burst, events.Speaker, events.Status)]
    assert tags == ["turn", "burst", "speaker", "status"]


def test_settings_keep_their_keys_and_defaults():
    assert msgspec.structs.asdict(moodprint.Settings()).items() >= SETTING_DEFAULTS.items()


def test_commands_keep_their_flags():
    for command_line, flags in json.loads((RELEASE_DIRECTORY / "commands.json").read_text()).items():
        assert set(flags) - get_flags(cli.app, command_line) == set(), command_line


def test_training_commands_keep_their_flags():
    from moodprint_training.cli import create_app

    app = create_app()
    for command_line, flags in TRAINING_FLAGS.items():
        assert set(flags.split()) - get_flags(app, command_line) == set(), command_line


def test_installed_units_can_run_the_cli_module():
    assert run_cli("--version", check=True).stdout.startswith("moodprint ")


def test_event_types_keep_their_fields_and_require_no_new_ones():
    released, current = (
        json.loads((directory / "events.schema.json").read_text())["$defs"]
        for directory in (RELEASE_DIRECTORY, Path(__file__).parents[2] / "docs")
    )
    for name, definition in released.items():
        assert definition["properties"].keys() <= current[name]["properties"].keys(), name
        assert set(current[name]["required"]) <= set(definition["required"]), name
