"""A progress bar on standard error, if that is a terminal."""

import sys
from typing import TYPE_CHECKING, Self

from moodprint.io.sanitize import remove_control_characters

if TYPE_CHECKING:
    from rich.progress import Progress


class ProgressBar:
    """Appears at the first `update_progress`, after any model download, and is erased on exit."""

    def __init__(self) -> None:
        self._progress: Progress | None = None
        self._title = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._hide_bar()

    def start_task(self, title: str) -> None:
        self._hide_bar()
        self._progress, self._title = None, remove_control_characters(title)

    def update_progress(self, completed: float, total: float | None) -> None:
        if self._progress is None:
            if not sys.stderr.isatty():
                return
            self._progress = _create_progress()
            self._progress.add_task(self._title, total=total)
        self._progress.update(self._progress.task_ids[0], completed=completed)
        self._progress.start()

    def print_message(self, message: str) -> None:
        self._hide_bar()
        print(remove_control_characters(message), file=sys.stderr)

    def hide_for_stdout(self) -> None:
        """Call before writing to standard output, which may be the same terminal."""
        if sys.stdout.isatty():
            self._hide_bar()

    def _hide_bar(self) -> None:
        if self._progress:
            self._progress.stop()


def _create_progress() -> Progress:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        redirect_stderr=False,
    )
