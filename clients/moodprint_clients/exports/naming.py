"""Distinct names for several inputs and for several speakers."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from moodprint.io.sanitize import normalize_text
from moodprint.sessions.session_reader import Session


def build_relative_names(paths: Iterable[str], directories: Iterable[str] = ()) -> dict[str, Path]:
    """Return each path relative to the common ancestor of `paths` and `directories`.

    The suffix is removed, unless only the suffix distinguishes two files.
    """
    absolute_paths = {path: Path(os.path.abspath(path)) for path in paths}  # noqa: PTH100 (keeps symbolic links)
    if not absolute_paths:
        return {}
    parents = [path.parent for path in absolute_paths.values()]
    root = os.path.commonpath([*parents, *map(os.path.abspath, directories)])
    stem_counts = Counter(path.parent / path.stem for path in set(absolute_paths.values()))
    return {
        key: (path if stem_counts[path.parent / path.stem] > 1 else path.parent / path.stem).relative_to(root)
        for key, path in absolute_paths.items()
    }


def build_speaker_labels(
    session: Session, format_name: Callable[[str], str] = normalize_text
) -> dict[str, str]:
    """Return a label for each speaker id. If two have one name, the later label ends with the id."""
    labels: dict[str, str] = {}
    for event, name, _ in session.iter_entries():
        if event.speaker and event.speaker not in labels:
            label = format_name(name or event.speaker)
            labels[event.speaker] = (
                format_name(f"{name} {event.speaker}") if label in labels.values() else label
            )
    return labels
