"""Renders a template as a self-contained HTML page."""

import base64
import hashlib
import time
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from moodprint.io.sanitize import remove_control_characters
from moodprint_clients.looks import EMOTION_COLOURS, format_burst
from moodprint_clients.text import format_duration

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")


def render_template(template: str, **values: Any) -> str:
    return _get_environment().get_template(template).render(values)


def _format_date(seconds: float, date_format: str = "%-d %B %Y, %H:%M") -> str:
    return time.strftime(date_format, time.localtime(seconds))


def _format_length(seconds: float) -> str:
    """Format a duration as "45 s", "12 min" or "1 h 05 min"."""
    if seconds < 119.5:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"


def _format_percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


@cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_duration": format_duration,
        "format_date": _format_date,
        "format_length": _format_length,
        "format_number": lambda number: f"{number + 0.0:g}",  # adding 0.0 removes the sign of -0.0
        "format_percent": _format_percent,
        "sanitize": remove_control_characters,
        "format_burst": format_burst,
        "format_count": lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
    }
    script = (TEMPLATE_DIRECTORY / "search.js").read_text(encoding="utf-8")
    environment.globals |= {
        "emotion_colours": EMOTION_COLOURS,
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return environment
