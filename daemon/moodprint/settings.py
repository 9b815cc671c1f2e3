"""Every setting, defined once for the TOML file, the environment and the flags."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import msgspec
from msgspec import Meta

from moodprint import paths
from moodprint.emotion.labels import EMOTIONS
from moodprint.errors import MoodprintError

SETTINGS_FORMAT_VERSION = 1
ENVIRONMENT_PREFIX = "MOODPRINT_"
# The lists from all sources are concatenated, so that a flag never unmasks a word from the settings file.
CUMULATIVE_SETTING_NAMES = {"mask", "mask_profanity"}
LANGUAGE_ALIASES = {"nb": "no", "fil": "tl", "jv": "jw", "cmn": "zh", "iw": "he", "in": "id"}
"""BCP 47 primary subtags that differ from the recognisers' language codes."""


def _describe_setting(description: str, placeholder: str = "") -> Meta:
    return Meta(description=description, title=placeholder)


class Settings(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """`Settings()` holds the defaults; `load_settings()` adds the user's file and environment."""

    language: Annotated[
        str | None, _describe_setting("The spoken language, such as en or en-US; detected if unset.", "CODE")
    ] = None
    captions: Annotated[bool, _describe_setting("Transcribe the speech.")] = True
    caption_model: Annotated[
        Literal["parakeet", "base", "small"],
        _describe_setting("The speech recogniser; base and small are Whisper and need less memory."),
    ] = "parakeet"
    vocabulary: Annotated[tuple[str, ...], _describe_setting("Names and jargon to expect.", "WORD,...")] = ()
    speech_model: Annotated[
        str, _describe_setting("tua, sdcn, or the path of a trained or adapted model.", "MODEL")
    ] = "tua"
    burst_model: Annotated[
        str, _describe_setting("default, woa-bpnn, or the path of a trained model.", "MODEL")
    ] = "default"
    footprint_model: Annotated[
        str | None, _describe_setting("The directory of a trained footprint model.", "DIR")
    ] = None
    speakers: Annotated[
        Annotated[int, Meta(ge=1)] | None, _describe_setting("The maximum number of speakers.", "N")
    ] = None
    channels: Annotated[
        Literal["mix", "split"], _describe_setting("With split, each channel is one speaker.")
    ] = "mix"
    labels: Annotated[
        dict[str, str], _describe_setting("An additional emotion to score.", "NAME=DESCRIPTION")
    ] = {}
    models: Annotated[str | None, _describe_setting("The directory of the downloaded models.", "DIR")] = None

    device: Annotated[
        str | None, _describe_setting("The microphone, as `moodprint devices` names it.", "NAME")
    ] = None
    call: Annotated[bool, _describe_setting("Also capture the desktop's audio, as a second channel.")] = False
    log: Annotated[bool, _describe_setting("Keep each session's transcript on disk.")] = True
    keep_days: Annotated[
        Annotated[float, Meta(gt=0)] | None, _describe_setting("Delete sessions older than this.", "DAYS")
    ] = None
    silence_minutes: Annotated[
        float, Meta(gt=0), _describe_setting("Begin a new session after a silence this long.", "MINUTES")
    ] = 30.0
    host: Annotated[
        str,
        Meta(min_length=1),
        _describe_setting("The address to serve on; only loopback is private.", "ADDRESS"),
    ] = "127.0.0.1"
    port: Annotated[
        Annotated[int, Meta(ge=0, le=65535)] | None,
        _describe_setting("The port; chosen once and kept if unset.", "N"),
    ] = None
    allow_hosts: Annotated[
        tuple[str, ...], _describe_setting("Additional host names of this machine.", "NAME,...")
    ] = ()
    allow_origins: Annotated[
        tuple[str, ...], _describe_setting("Other sites that may use a token.", "URL,...")
    ] = ()
    mask: Annotated[tuple[str, ...], _describe_setting("Words that the overlay hides.", "WORD,...")] = ()
    mask_profanity: Annotated[
        tuple[str, ...], _describe_setting("Languages whose profanity the overlay hides.", "english,...")
    ] = ()
    highlight: Annotated[
        tuple[str, ...], _describe_setting("Words that viewers highlight, such as your name.", "WORD,...")
    ] = ()

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "language", normalize_language(self.language))


def normalize_language(tag: str | None) -> str | None:
    """Convert a BCP 47 tag or a locale name (`en-US`, `pt_BR.UTF-8`) to a language code; `auto` to None."""
    code = re.split(r"[-_.@]", (tag or "").strip().lower())[0]
    return None if code in ("", "auto") else LANGUAGE_ALIASES.get(code, code)


SETTING_NAMES: tuple[str, ...] = Settings.__struct_fields__
ANALYSIS_SETTING_NAMES = SETTING_NAMES[: SETTING_NAMES.index("device")]
"""The settings that apply to file analysis as well as to the daemon."""


class SettingField(NamedTuple):
    annotation: Any
    kind: Any  # bool, tuple, dict, Literal or the like
    description: str
    placeholder: str


@cache
def get_field(name: str) -> SettingField:
    annotation = Settings.__annotations__[name]
    inner, *_, metadata = get_args(annotation)
    kind = get_origin(inner) or inner
    placeholder = "|".join(get_args(inner)) if kind is Literal else metadata.title
    return SettingField(annotation, kind, metadata.description, placeholder)


def load_settings(**flags: Any) -> Settings:
    """Merge the settings file, the environment and `flags`, in rising precedence. None means unset."""
    entries = [*_read_settings_file(paths.get_settings_path()), *_read_environment(os.environ)]
    entries += [
        (f"--{name.replace('_', '-')}", name, value) for name, value in flags.items() if value is not None
    ]
    values: dict[str, Any] = {}
    for origin, name, raw_value in entries:
        value = _validate_setting(origin, name, raw_value)
        values[name] = (*values.get(name, ()), *value) if name in CUMULATIVE_SETTING_NAMES else value
    return Settings(**values)


def _read_settings_file(path: Path) -> Iterator[tuple[str, str, Any]]:
    try:
        table = msgspec.toml.decode(path.read_text(json.detect_encoding(path.read_bytes())))
    except FileNotFoundError, NotADirectoryError:
        return
    except OSError as error:
        raise MoodprintError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise MoodprintError(f"cannot read {path}: save it as UTF-8") from error
    except msgspec.DecodeError as error:
        raise MoodprintError(f"{path} is not valid TOML: {error}") from error
    if str(version := table.pop("version", SETTINGS_FORMAT_VERSION)) != str(SETTINGS_FORMAT_VERSION):
        raise MoodprintError(
            f"{path} has version {version!r}, and this release reads version {SETTINGS_FORMAT_VERSION}"
        )
    names = [key.lower().replace("-", "_") for key in table]
    for name, (key, value) in zip(names, table.items(), strict=True):
        if names.count(name) > 1:
            raise MoodprintError(f"{path} sets {name} twice")
        yield f"{key!r} in {path}", name, value


def _read_environment(environment: Mapping[str, str]) -> Iterator[tuple[str, str, Any]]:
    for key, value in environment.items():
        name = key.removeprefix(ENVIRONMENT_PREFIX).lower()
        # Other programs may use the prefix too, so only a near match counts as a misspelt setting.
        if (
            key.startswith(ENVIRONMENT_PREFIX)
            and value
            and (name in SETTING_NAMES or _find_similar_names(name, 0.85))
        ):
            yield key, name, value


def _find_similar_names(name: str, cutoff: float) -> list[str]:
    from difflib import get_close_matches

    return get_close_matches(name, SETTING_NAMES, n=1, cutoff=cutoff)


def _validate_setting(origin: str, name: str, value: Any) -> Any:
    if name not in SETTING_NAMES:
        hint = "".join(f"; did you mean {similar_name}?" for similar_name in _find_similar_names(name, 0.6))
        raise MoodprintError(f"{origin} is not a setting{hint}")
    field = get_field(name)
    try:
        converted = msgspec.convert(_normalize_value(name, value), field.annotation, strict=False)
        return _validate_labels(converted) if name == "labels" else converted
    except ValueError as error:
        cause = (
            f"choose one of {field.placeholder.replace('|', ', ')}" if field.kind is Literal else str(error)
        )
        raise MoodprintError(f"{origin} cannot be {value!r}: {cause[0].lower()}{cause[1:]}") from error


def _validate_labels(labels: dict[str, str]) -> dict[str, str]:
    for label, description in labels.items():
        if not label.strip() or not description.strip():
            raise ValueError("each label needs a name and a description")
        if label.lower() in EMOTIONS:
            raise ValueError(f"{label} is scored already")
    return labels


def _normalize_value(name: str, value: Any) -> Any:
    """Normalise typed input: letter case, comma-separated lists, `~`, and yes/no booleans."""
    kind = get_field(name).kind
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        return value
    if kind is tuple:
        return [item.strip() for text in texts for item in text.split(",") if item.strip()]
    if kind is dict:
        pairs = [part.partition("=") for text in texts for part in re.split(r";(?=[^;]*=)", text)]
        return {label.strip(): description.strip() for label, _, description in pairs}
    if not isinstance(value, str):
        return value
    keyword = value.strip().lower()
    if kind is bool:
        return {"yes": True, "on": True, "no": False, "off": False}.get(keyword, keyword)
    if kind is Literal or keyword in ("tua", "sdcn", "woa-bpnn"):
        return keyword
    return os.path.expanduser(value.strip())  # noqa: PTH111 (a Path would rewrite a device's name)
