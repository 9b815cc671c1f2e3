"""Accumulates `revision` events, and applies them to turns and bursts."""

from collections import defaultdict
from typing import Any

from msgspec import UNSET, structs

from moodprint.events import Base, Burst, Edit, Revision, Turn

REVISABLE_FIELDS = tuple(
    name
    for name in Revision.__struct_fields__
    if name not in (*Base.__struct_fields__, "target", "source", "split")
)
PER_WORD_FIELDS = ("word_starts", "word_confidences")


class RevisionIndex:
    """The last revision of a field wins, but a model never overrides a field that a user has set."""

    def __init__(self) -> None:
        self._changes: dict[int, dict[str, Any]] = defaultdict(dict)
        # By target and field: the `seq` of each edit that set it, or 0 for a revision outside any edit.
        self._user_edits: dict[int, dict[str, frozenset[int]]] = defaultdict(dict)
        self._split_parts: dict[int, list[int]] = defaultdict(list)
        self._current_edit: Edit | None = None
        self._undone_edits: set[int] = set()

    def apply_event(self, event: Revision | Edit) -> None:
        if isinstance(event, Edit):
            self._current_edit = event
            if event.undoes is not None:
                self._undone_edits |= {event.undoes, event.seq}
            return
        target = event.target
        if event.split:
            self._split_parts[target].append(event.seq)
            self._changes[event.seq] = dict(self._changes[target])
            self._user_edits[event.seq] = dict(self._user_edits[target])
            target = event.seq
        changes = {name: value for name in REVISABLE_FIELDS if (value := getattr(event, name)) is not UNSET}
        if event.source == "user":
            edit_seq = self._current_edit.seq if self._current_edit else 0
            user_edits = self._user_edits[target]
            user_edits |= {name: user_edits.get(name, frozenset()) | {edit_seq} for name in changes}
        else:
            protected_fields = {name for name in changes if self.is_set_by_user(target, name)}
            if self.is_set_by_user(target, "text"):
                protected_fields.update(PER_WORD_FIELDS)
            changes = {name: value for name, value in changes.items() if name not in protected_fields}
        self._changes[target] |= changes

    def is_set_by_user(self, seq: int, field_name: str) -> bool:
        """Whether a user revision that is not undone has set this field of the turn or burst `seq`."""
        edit_seqs = self._user_edits.get(seq, {}).get(field_name)
        return bool(edit_seqs and edit_seqs - self._undone_edits)

    def revise_event(self, event: Turn | Burst) -> list[Turn | Burst]:
        """Return the current form of a logged `event`: empty if it was removed, several if it was split."""
        if event.seq not in self._changes:
            return [event]
        parts = []
        pending_seqs = [event.seq]
        for seq in pending_seqs:
            pending_seqs += self._split_parts.get(seq, ())
            if not self._changes[seq].get("removed"):
                parts.append(_apply_changes(event, self._changes[seq] | {"seq": seq}))
        return parts


def _apply_changes(event: Turn | Burst, changes: dict[str, Any]) -> Turn | Burst:
    """Return a changed copy of `event`. Per-word data that no longer match the word count are dropped."""
    revised = structs.replace(event, **{k: v for k, v in changes.items() if k in event.__struct_fields__})
    if isinstance(revised, Turn) and isinstance(event, Turn) and "text" in changes:
        word_count = len(revised.text.split())
        for name in PER_WORD_FIELDS:
            if len(getattr(revised, name)) != word_count:
                setattr(revised, name, [])
        if revised.prosody and "prosody" not in changes and word_count != len(event.text.split()):
            revised.prosody = structs.replace(revised.prosody, emphasis=[])
    return revised
