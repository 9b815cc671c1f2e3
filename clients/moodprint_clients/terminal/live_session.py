"""The state of a running session that the terminal view shows: speakers, recent captions and footprints."""

import re
from collections import deque

from moodprint.events import Burst, Emotion, Footprint, Revision, Speaker, Turn
from moodprint.sessions.revision_index import RevisionIndex
from moodprint.sessions.speaker_registry import SpeakerRegistry

MAX_CAPTION_COUNT = 5000  # a revision of an older caption is not shown
MAX_FOOTPRINT_COUNT = 16
MICROPHONE_CHANNEL = 0
DEFAULT_NAME_PATTERN = re.compile(r"Speaker \d+")


class LiveSession:
    def __init__(self, *, label_microphone: bool = False) -> None:
        """With `label_microphone`, an unnamed speaker on the microphone's channel is called "You"."""
        self.speakers = SpeakerRegistry()
        self._label_microphone = label_microphone
        self._microphone_speakers: set[str] = set()
        self._captions: dict[int, Turn | Burst] = {}  # as logged, by `seq`
        self._revisions = RevisionIndex()
        # By speaker, the most recently updated last: each footprint with the `seq` after which it holds.
        self._footprints: dict[str, deque[tuple[int, Emotion]]] = {}

    def apply_event(self, event: Turn | Burst | Revision | Footprint | Speaker) -> None:
        match event:
            case Turn() | Burst():
                self._captions[event.seq] = event
                if len(self._captions) > MAX_CAPTION_COUNT:
                    del self._captions[next(iter(self._captions))]
                self._register_channel(event)
            case Revision() if event.target in self._captions:
                self._revisions.apply_event(event)
                for caption in self.get_captions(event.target):
                    self._register_channel(caption)
            case Footprint():
                self._add_footprint(event)
            case Speaker():
                self.speakers.apply_event(event)

    def get_captions(self, seq: int) -> list[Turn | Burst]:
        """Return the revised form of the turn or burst `seq`; empty if it is unknown or was removed."""
        return self._revisions.revise_event(self._captions[seq]) if seq in self._captions else []

    def get_footprints(self) -> dict[str, list[Emotion]]:
        """Return the recent footprints of each unmerged speaker, the most recently updated speaker last."""
        return {
            speaker: [emotion for _, emotion in footprints]
            for speaker, footprints in self._footprints.items()
            if self.speakers.resolve_id(speaker) == speaker
        }

    def get_name(self, speaker: str) -> str:
        """Return a display name that no other speaker has."""
        speaker = self.speakers.resolve_id(speaker)
        name = self._get_base_name(speaker)
        same_name_speakers = [
            other
            for other in self.speakers.latest_events
            if other in self.speakers.names and self._get_base_name(other).casefold() == name.casefold()
        ]
        return (
            f"{name} ({same_name_speakers.index(speaker) + 1})" if speaker in same_name_speakers[1:] else name
        )

    def _get_base_name(self, speaker: str) -> str:
        name = self.speakers.get_name(speaker)
        return (
            "You" if speaker in self._microphone_speakers and DEFAULT_NAME_PATTERN.fullmatch(name) else name
        )

    def _register_channel(self, caption: Turn | Burst) -> None:
        if self._label_microphone and caption.speaker and caption.channel == MICROPHONE_CHANNEL:
            self._microphone_speakers.add(caption.speaker)

    def _add_footprint(self, event: Footprint) -> None:
        """A recomputed footprint has a `target`, and replaces the speaker's footprints from that point on."""
        speaker, seq = self.speakers.resolve_id(event.speaker), event.target or event.seq
        earlier = [item for item in self._footprints.pop(speaker, ()) if item[0] < seq]
        self._footprints[speaker] = deque([*earlier, (seq, event.emotion)], maxlen=MAX_FOOTPRINT_COUNT)
