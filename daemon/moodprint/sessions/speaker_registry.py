"""Resolves speaker ids and names from `speaker` events."""

from collections.abc import Iterable

from moodprint.events import Event, Speaker


class SpeakerRegistry:
    """The latest `speaker` event of an id defines it. One without `merged_into` reverts an earlier merge."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        """Apply the `speaker` events among `events`."""
        self.names: dict[str, str] = {}
        """Name by id, for the speakers that are not merged into another."""
        self.latest_events: dict[str, Speaker] = {}
        """The latest accepted event of every id, merged or not."""
        self._merge_targets: dict[str, str] = {}
        for event in events:
            if isinstance(event, Speaker):
                self.apply_event(event)

    def apply_event(self, event: Speaker) -> None:
        """Apply a new speaker, a name, a merge or its reversal. A merge that forms a cycle is ignored."""
        if event.merged_into is None:
            self._merge_targets.pop(event.speaker, None)
            self.names[event.speaker] = event.name
        else:
            ancestor: str | None = event.merged_into
            while ancestor is not None:
                if ancestor == event.speaker:
                    return
                ancestor = self._merge_targets.get(ancestor)
            self._merge_targets[event.speaker] = event.merged_into
            self.names.setdefault(self.resolve_id(event.speaker), self.names.pop(event.speaker, event.name))
        self.latest_events[event.speaker] = event

    def resolve_id(self, speaker: str) -> str:
        """Return the id that `speaker` has after all merges."""
        while speaker in self._merge_targets:
            speaker = self._merge_targets[speaker]
        return speaker

    def get_name(self, speaker: str) -> str:
        """Return the current name of `speaker`, or its resolved id if it has none."""
        speaker = self.resolve_id(speaker)
        return self.names.get(speaker, speaker)
