"""An Audacity label track with the laughs, and the turning points of the report."""

from collections.abc import Iterator

from moodprint.io.sanitize import remove_control_characters
from moodprint.sessions.session_reader import Session
from moodprint_clients.report.dynamics import find_turning_points
from moodprint_clients.report.transcript import build_entries, summarize_speakers


def format_markers(session: Session) -> Iterator[str]:
    """Yield lines of start, end and label, separated by tabs."""
    entries = build_entries(session.iter_entries())
    markers = [(entry, "Laugh") for entry in entries if entry.kind == "laugh"]
    markers += [
        (point.entry, f"Turning point, {point.previous_label} to {point.label}")
        for point in find_turning_points(summarize_speakers(entries, session.footprints), entries)
    ]
    for entry, description in sorted(markers, key=lambda marker: marker[0].start):
        label = remove_control_characters(f"{description}: {entry.name}" if entry.name else description)
        yield f"{entry.start:.6f}\t{entry.end:.6f}\t{label}\n"
