"""The live view in a terminal: final lines scroll above a panel that is redrawn in place."""

from collections import deque
from dataclasses import asdict, replace
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.rule import Rule
from rich.text import Text

from moodprint.events import Burst, Footprint, Partial, Revision, SessionStart, Speaker, Status, Turn
from moodprint.publish.remote import describe_status
from moodprint_clients.client import Disconnected, Gap, Message
from moodprint_clients.looks import evident
from moodprint_clients.terminal.caption_text import DisplayOptions, render_caption
from moodprint_clients.terminal.live_session import LiveSession
from moodprint_clients.terminal.status_panel import (
    DISCONNECTED_MESSAGE,
    InputMonitor,
    render_badge,
    render_footprints,
)
from moodprint_clients.text import (
    TIMESTAMP_WIDTH,
    format_duration,
    format_footprint,
    format_transcript_line,
    safe,
)

MAX_PENDING_ITEM_COUNT = 1000  # of history: about the size of a terminal's scrollback
MAX_CORRECTION_COUNT = 5  # shown in a terminal for one batch of revisions; the rest are counted
MAX_PARTIAL_LINE_COUNT = 3  # a panel that is taller than the screen cannot be redrawn
MIN_TEXT_WIDTH = 10


class LiveView:
    """Shows events on standard output, as plain lines if that is not a terminal. Not thread-safe."""

    def __init__(self, console: Console | None = None, options: DisplayOptions | None = None) -> None:
        self._console = console or Console()
        self._live = Live(console=self._console, auto_refresh=False)
        self.is_plain = not (self._console.is_terminal and self._console.is_interactive)
        options = options or DisplayOptions()
        defaults = {name: not self.is_plain for name, value in asdict(options).items() if value is None}
        self._options = replace(options, **defaults)  # type: ignore[arg-type]
        self._session = LiveSession()
        self._monitor = InputMonitor("starting")
        # Notes, and captions by session and `seq`. A caption is rendered when it is printed, so that history
        # appears with its revisions applied.
        self._pending_items: deque[Text | tuple[LiveSession, int]] = deque(maxlen=MAX_PENDING_ITEM_COUNT)
        self._last_printed_seq = 0
        self._corrected_seqs: dict[int, None] = {}  # an ordered set
        self._partials: dict[int, str] = {}
        self._footprint_labels: dict[str, str] = {}  # as last printed to a pipe
        self._last_state = ""

    def __enter__(self) -> Self:
        if not self.is_plain:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.is_plain:
            self._flush_corrections()
            self._draw(Group(*render_footprints(self._session)))
            self._live.stop()

    def show_message(self, message: Message, *, defer: bool = False) -> None:
        """With `defer`, a terminal is not redrawn until the next call without it. Use it for history."""
        if isinstance(message, Revision):
            return self._handle_revision(message)
        if not isinstance(message, Footprint):  # a batch of revisions may have footprints between them
            self._flush_corrections()
        match message:
            case SessionStart():
                self._session = LiveSession(label_microphone=message.call and bool(self._options.you))
                self._partials, self._footprint_labels, self._last_printed_seq = {}, {}, 0
                self._add_note(f"session {message.session}")
            case Partial(channel=channel, text=text):
                self._partials[channel] = safe(text)
            case Turn() | Burst():
                self._handle_caption(message)
            case Footprint():
                self._handle_footprint(message)
            case Speaker():
                self._handle_speaker(message)
            case Status():
                self._monitor.apply_status(message)
                if message.logged:
                    self._report_state(describe_status(message))
            case Gap(missed=missed):
                self._add_note(f"{len(missed)} events were missed")
            case Disconnected():
                self._monitor, self._partials = InputMonitor(DISCONNECTED_MESSAGE), {}
                self._report_state(DISCONNECTED_MESSAGE)
        if not (self.is_plain or defer):
            footprints = render_footprints(self._session)
            self._draw(
                Group(*self._render_partials(), Rule(style="dim"), *footprints, self._monitor.render())
            )

    def _handle_caption(self, event: Turn | Burst) -> None:
        self._session.apply_event(event)
        if isinstance(event, Turn):
            self._partials.pop(event.channel, None)
        if self.is_plain:
            self._print_line(self._format_plain_line(event))
        else:
            self._pending_items.append((self._session, event.seq))

    def _handle_revision(self, event: Revision) -> None:
        """A printed line cannot be changed, so a revision that affects it is printed as a correction."""
        previous_lines = self._format_plain_lines(event.target)
        self._session.apply_event(event)
        if (lines := self._format_plain_lines(event.target)) == previous_lines:
            return
        if not lines:
            self._add_note(f"removed: {previous_lines[0]}")
        elif self.is_plain:
            self._add_note(f"corrected: {' '.join(lines)}")
        elif event.target <= self._last_printed_seq:
            self._corrected_seqs[event.target] = None

    def _flush_corrections(self) -> None:
        seqs, self._corrected_seqs = sorted(self._corrected_seqs), {}
        if len(seqs) > MAX_CORRECTION_COUNT:
            self._add_note(f"{len(seqs)} earlier lines were corrected; the last {MAX_CORRECTION_COUNT}:")
        for seq in seqs[-MAX_CORRECTION_COUNT:]:
            self._add_note(f"corrected: {' '.join(self._format_plain_lines(seq))}")

    def _handle_footprint(self, event: Footprint) -> None:
        self._session.apply_event(event)
        speaker = self._session.speakers.resolve_id(event.speaker)
        if self.is_plain and self._footprint_labels.get(speaker) != event.emotion.label:
            self._footprint_labels[speaker] = event.emotion.label
            self._add_note(
                f"footprint of {self._session.get_name(speaker)}: {format_footprint(event.emotion)}"
            )

    def _handle_speaker(self, event: Speaker) -> None:
        previous_event = self._session.speakers.latest_events.get(event.speaker)
        previous_name = self._session.get_name(event.speaker)
        self._session.apply_event(event)
        name = self._session.get_name(event.speaker)
        if previous_event and previous_event.merged_into and not event.merged_into:
            self._add_note(f"{name} is no longer merged with {previous_name}")
        elif previous_event and name != previous_name:
            self._add_note(f"{previous_name} is now {name}")

    def _report_state(self, state: str) -> None:
        """The panel shows the current state, so a terminal gets a line only for a change."""
        if state != self._last_state and (self.is_plain or self._last_state):
            self._add_note(state)
        self._last_state = state

    def _add_note(self, text: str) -> None:
        line = f"{'':>{TIMESTAMP_WIDTH}}  ({safe(text)})"
        if self.is_plain:
            self._print_line(line)
        else:
            self._pending_items.append(Text(line, "dim"))

    def _format_plain_line(self, event: Turn | Burst) -> str:
        name = self._session.get_name(event.speaker) if event.speaker else None
        return format_transcript_line(event, name, render_caption(event, self._options, is_plain=True).plain)

    def _format_plain_lines(self, seq: int) -> list[str]:
        return [self._format_plain_line(event).strip() for event in self._session.get_captions(seq)]

    def _print_line(self, line: str) -> None:
        print(line, file=self._console.file, flush=True)

    def _draw(self, panel: RenderableType) -> None:
        self._live.update(panel)
        lines = []
        while self._pending_items:
            item = self._pending_items.popleft()
            lines += [item] if isinstance(item, Text) else self._render_captions(*item)
        if lines:
            self._console.print(Group(*lines))  # this also redraws the panel
        else:
            self._live.refresh()

    def _render_captions(self, session: LiveSession, seq: int) -> list[Text]:
        if session is self._session:
            self._last_printed_seq = seq
        lines = []
        for event in session.get_captions(seq):
            text = Text.assemble(
                (f"{safe(session.get_name(event.speaker))}: " if event.speaker else "", "bold")
            )
            text.append(render_caption(event, self._options, is_plain=False))
            if label := evident(event.emotion):
                text.append(" ").append(render_badge(label))
            lines += self._wrap_text(format_duration(event.start), text)
        return lines

    def _render_partials(self) -> list[Text]:
        partials = [Text(text, "dim") for text in self._partials.values() if text]
        return [line for text in partials for line in self._wrap_text("…", text)[-MAX_PARTIAL_LINE_COUNT:]]

    def _wrap_text(self, prefix: str, text: Text) -> list[Text]:
        """Wrap `text` with a hanging indent, which holds `prefix` on the first line."""
        lines = text.wrap(self._console, max(self._console.width - TIMESTAMP_WIDTH - 3, MIN_TEXT_WIDTH))
        return [
            Text.assemble((f"{'' if index else prefix:>{TIMESTAMP_WIDTH}}  ", "dim"), line)
            for index, line in enumerate(lines)
        ]
