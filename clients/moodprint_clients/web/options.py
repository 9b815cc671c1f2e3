"""The overlay's URL options. The overlay, its designer and `moodprint overlay` all read this table."""

import re
from typing import Any
from urllib.parse import urlencode

from moodprint.errors import MoodprintError

POSITIONS = ["bottom", "bottom-left", "bottom-right", "middle", "top", "top-left", "top-right"]
BOOLEAN_VALUES = {
    **dict.fromkeys(["on", "yes", "true", "1"], True),
    **dict.fromkeys(["off", "no", "false", "0"], False),
}
COLOR_PATTERN = "#?([0-9a-f]{6})"

OPTIONS: dict[str, dict[str, Any]] = {
    "theme": {"title": "Theme", "default": "dark", "choices": ["dark", "light", "outline"]},
    "position": {"title": "Position", "default": "bottom", "choices": POSITIONS},
    "emotion": {"title": "Emotion", "default": "both", "choices": ["both", "word", "icon", "off"]},
    "size": {"title": "Text size in pixels", "default": None, "min": 10, "max": 200},
    "lines": {"title": "Lines", "default": 3, "min": 1, "max": 10},
    "hold": {"title": "Seconds before fading", "default": 4, "min": 1, "max": 3600},
    "color": {"title": "Text colour", "default": None, "pattern": COLOR_PATTERN},
    "background": {"title": "Panel colour", "default": None, "pattern": COLOR_PATTERN},
    "names": {"title": "Speakers' names", "default": True},
    "partials": {"title": "Words as they are spoken", "default": True},
    "bursts": {"title": "Laughs, sighs and other sounds", "default": True},
    "doubt": {"title": "Mark doubtful words", "default": True},
    "tone": {"title": "Emphasis, raised and hushed voices", "default": True},
    "you": {"title": "“You” for the microphone in a call", "default": True},
    "highlights": {"title": "Highlight listed words", "default": True},
    "status": {"title": "Say when paused or disconnected", "default": False},
}


def append_options(url: str, arguments: list[str]) -> str:
    """Append options to `url`. Each of `arguments` is `name=value`, or several of those joined by `&`."""
    pairs = [part.lower().partition("=") for text in arguments for part in text.split("&") if part.strip()]
    values = {name.strip(): value.strip() for name, _, value in pairs}
    for name, value in values.items():
        _validate_option(name, value)
    return f"{url}&{urlencode(values)}" if values else url


def _validate_option(name: str, value: str) -> None:
    if not (option := OPTIONS.get(name)):
        raise MoodprintError(f"the overlay has no option {name!r}; it has {', '.join(OPTIONS)}")
    if "choices" in option:
        is_valid, expected = value in option["choices"], f"one of {', '.join(option['choices'])}"
    elif "min" in option:
        digits = value.removesuffix("px" if name == "size" else "")
        is_valid = digits.isascii() and digits.isdigit() and option["min"] <= float(digits) <= option["max"]
        expected = f"a whole number from {option['min']} to {option['max']}"
    elif "pattern" in option:
        is_valid, expected = bool(re.fullmatch(option["pattern"], value)), "six hex digits, such as ffe94d"
    else:
        is_valid, expected = value in BOOLEAN_VALUES, "on or off"
    if not is_valid:
        raise MoodprintError(f"overlay option {name} cannot be {value!r}: expected {expected}")
