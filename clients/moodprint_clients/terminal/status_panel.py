"""The parts of the terminal view's panel: the speakers' footprints and the state of the input."""

from rich.table import Column, Table
from rich.text import Text

from moodprint.events import Status
from moodprint.publish.remote import describe_status
from moodprint_clients.looks import EMOTION_COLOURS, MIN_SIGNAL_DBFS, NO_SIGNAL_TIMEOUT_SECONDS
from moodprint_clients.terminal.live_session import LiveSession
from moodprint_clients.text import safe

MAX_SPEAKER_COUNT = 6
METER_WIDTH = 10
SPARKLINE_CHARACTERS = "▁▂▃▄▅▆▇█"
WARNING_STYLE = "bold black on yellow"
DISCONNECTED_MESSAGE = "disconnected; waiting for the daemon"


class InputMonitor:
    """Tracks `status` events, and renders the input's state and level."""

    def __init__(self, placeholder: str) -> None:
        """`placeholder` is shown until the first status."""
        self._placeholder = placeholder
        self._status: Status | None = None
        self._last_signal_time = 0.0

    def apply_status(self, status: Status) -> None:
        has_signal = status.level is not None and status.level > MIN_SIGNAL_DBFS
        if self._status is None or has_signal or status.state != "listening":
            self._last_signal_time = status.time
        self._status = status

    def render(self) -> Text:
        if (status := self._status) is None:
            return Text(f" {self._placeholder} ", WARNING_STYLE)
        if status.state != "listening":
            return Text(f" {safe(describe_status(status))} ", WARNING_STYLE)
        if status.time - self._last_signal_time >= NO_SIGNAL_TIMEOUT_SECONDS:
            return Text(f" no signal from {safe(status.device)}; it may be muted ", WARNING_STYLE)
        bar_count = (
            0 if status.level is None else round(METER_WIDTH * max(1 - status.level / MIN_SIGNAL_DBFS, 0))
        )
        remainder = f"{'·' * (METER_WIDTH - bar_count)} {safe(describe_status(status))}"
        return Text.assemble(("■" * bar_count, "green"), (remainder, "dim"))


def render_footprints(session: LiveSession) -> list[Table]:
    """Return a table of the most recent speakers, or an empty list if there are none."""
    table = Table.grid(Column(overflow="fold"), *(Column(no_wrap=True) for _ in range(3)), padding=(0, 2))
    for speaker, footprints in sorted(list(session.get_footprints().items())[-MAX_SPEAKER_COUNT:]):
        sparkline = Text()
        for footprint in footprints:
            index = round((len(SPARKLINE_CHARACTERS) - 1) * footprint.intensity)
            sparkline.append(SPARKLINE_CHARACTERS[index], _get_color(footprint.label))
        name, latest = Text(safe(session.get_name(speaker)), "bold"), footprints[-1]
        table.add_row(name, render_badge(latest.label), f"intensity {latest.intensity:.1f}", sparkline)
    return [table] if table.row_count else []


def render_badge(label: str) -> Text:
    """Black on a bright colour is legible on both light and dark terminals."""
    return Text(f" {safe(label)} ", "dim" if label == "neutral" else f"#000000 on {_get_color(label)}")


def _get_color(label: str) -> str:
    return EMOTION_COLOURS.get(label, EMOTION_COLOURS["neutral"]).on_dark
