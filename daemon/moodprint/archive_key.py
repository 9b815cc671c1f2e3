"""Naming an archive's log after everything that determines its content."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from moodprint.io.sanitize import decode_path
from moodprint.settings import ANALYSIS_SETTING_NAMES, Settings
from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_models.cache import compute_checksum, get_model_directory
from moodprint_models.registry import PROFILE_MODELS

MAX_STEM_CHARACTERS = 48
HASH_DIGITS = 12

type FileVersion = tuple[int, int] | None  # size and modification time; None if the file is missing


def compute_analysis_key(settings: Settings, track: int | None) -> str:
    """Return a digest of the settings and of the versions of all models. No model is loaded or downloaded."""
    values = [getattr(settings, name) for name in ANALYSIS_SETTING_NAMES if name != "models"]
    hub_versions = [get_model_directory(name).name for name in PROFILE_MODELS[settings.caption_model]]
    model_versions = hub_versions, _get_weight_checksums(), get_custom_model_versions(settings)
    return _compute_digest([values, settings.call, track, model_versions])


def build_log_name(source: Path, analysis_key: str) -> str:
    digest = _compute_digest([os.path.abspath(source), _get_file_version(source), analysis_key])  # noqa: PTH100
    return f"{decode_path(source.stem)[:MAX_STEM_CHARACTERS]}-{digest[:HASH_DIGITS]}.jsonl"


def get_custom_model_versions(settings: Settings) -> tuple[FileVersion, ...]:
    """A trained or adapted model, which is a file or a directory, can be replaced under the same path."""
    names = settings.speech_model, settings.burst_model, settings.footprint_model
    roots = [Path(name).expanduser() for name in names if name]
    return tuple(_get_file_version(path) for root in roots for path in sorted(root.glob("*")) or [root])


@cache
def _get_weight_checksums() -> list[str]:
    return [compute_checksum(path) for path in sorted(WEIGHTS_DIRECTORY.rglob("*")) if path.is_file()]


def _get_file_version(path: Path) -> FileVersion:
    with suppress(OSError):
        stat_result = path.stat()
        return stat_result.st_size, stat_result.st_mtime_ns
    return None


def _compute_digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
