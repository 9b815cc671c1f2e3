"""Captions, speakers, tone of voice and emotional footprints, from audio, offline."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from moodprint.batch import analyze, analyze_many
    from moodprint.errors import MoodprintError
    from moodprint.pipeline.analyzer import Analyzer
    from moodprint.sessions.session_tables import read_session
    from moodprint.settings import Settings

__all__ = ["Analyzer", "MoodprintError", "Settings", "analyze", "analyze_many", "read_session"]

# Imported on first use, so that a command which needs no model loads no model code.
_MODULE_BY_NAME = {
    "Analyzer": "pipeline.analyzer",
    "MoodprintError": "errors",
    "Settings": "settings",
    "analyze": "batch",
    "analyze_many": "batch",
    "read_session": "sessions.session_tables",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'moodprint' has no attribute {name!r}")
    return getattr(import_module(f"moodprint.{_MODULE_BY_NAME[name]}"), name)
