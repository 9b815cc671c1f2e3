"""Generates a command-line flag for each setting that a command uses."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from moodprint.settings import Settings, get_field, load_settings

Command = Callable[..., None]


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Replace a command's `settings` parameter with flags that override the environment and the file."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(**arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in names}
            command(settings=load_settings(**{k: v for k, v in flags.items() if v != []}), **arguments)

        command_parameters = [
            p for p in inspect.signature(command, eval_str=True).parameters.values() if p.name != "settings"
        ]
        parameters = [*command_parameters, *map(_build_flag_parameter, names)]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def _build_flag_parameter(name: str) -> inspect.Parameter:
    field, default = get_field(name), getattr(Settings(), name)
    flag = "--" + name.replace("_", "-")
    help_text = field.description
    value_type: Any = str  # `load_settings` validates, so that every source reports the same errors
    if field.kind is bool:
        value_type, help_text = bool, f"{help_text}  [default: {'on' if default else 'off'}]"
        flag_names = [f"{flag}/--no-{flag[2:]}"]
    elif field.kind in (tuple, dict):
        value_type, flag_names = list[str], [flag, "--label"] if name == "labels" else [flag]
    else:
        help_text, flag_names = f"{help_text}  [default: {default}]" if default else help_text, [flag]
    option = typer.Option(*flag_names, help=help_text, metavar=field.placeholder or None, show_default=False)
    annotation = Annotated[value_type | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
