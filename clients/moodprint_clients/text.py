"""Formats events as plain text that is safe to print."""

from moodprint.events import Burst, Emotion, Turn
from moodprint.io.sanitize import remove_control_characters
from moodprint_clients.looks import evident, format_burst

TIMESTAMP_WIDTH = 7


def safe(text: str) -> str:
    """Return `text` as one line without control characters. For rich, also wrap it in `Text`."""
    return remove_control_characters(text)


def format_duration(seconds: float) -> str:
    """Format a position or a duration as "4:05" or "1:04:05"."""
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def format_footprint(emotion: Emotion) -> str:
    """Format a footprint as "neutral" or "happy, intensity 0.6"."""
    if emotion.label == "neutral":
        return "neutral"
    return f"{safe(emotion.label)}, intensity {emotion.intensity:.1f}"


def format_caption(event: Turn | Burst) -> str:
    """Return the text of a turn ("[speaks]" if it has none), or the caption of a burst."""
    return safe(event.text or "[speaks]") if isinstance(event, Turn) else safe(format_burst(event.kind))


def format_transcript_line(event: Turn | Burst, name: str | None, caption: str | None = None) -> str:
    """Format `event` as "0:12  Ann (happy): That is good news." `caption` replaces the event's own text."""
    label = evident(event.emotion)
    prefix = safe(" ".join(filter(None, [name, label and f"({label})"])))
    separator = ": " if name else " " if prefix else ""
    timestamp = format_duration(event.start)
    return f"{timestamp:>{TIMESTAMP_WIDTH}}  {prefix}{separator}{caption or format_caption(event)}"
