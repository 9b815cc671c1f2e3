"""The event types, independent of any transport. docs/events.md describes them for other languages."""

from collections.abc import Callable
from typing import Literal

import msgspec

VERSION = 1


class Emotion(msgspec.Struct, omit_defaults=True):
    """An estimate of how someone sounds, not of what they feel."""

    label: str
    scores: dict[str, float]  # probabilities that sum to 1
    intensity: float  # 0 to 1
    valence: float  # -1 to 1
    arousal: float  # -1 to 1
    extra: dict[str, float] = {}  # labels that the user added, each 0 to 1


class Prosody(msgspec.Struct):
    """The tone of a turn. Loudness and pitch are relative to the speaker's running baseline."""

    loudness_db: float
    pitch_semitones: float | None  # None if the turn has no voiced frames
    words_per_minute: float | None  # None if the turn has no text
    emphasis: list[int] = []  # indices into `text.split()`


class Base(msgspec.Struct, tag_field="type", kw_only=True):
    v: int = VERSION
    session: str = ""
    seq: int = 0  # counts logged events; the others repeat the last number
    time: float = 0.0  # wall clock, in Unix seconds

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def logged(self) -> bool:
        return True


class SessionStart(Base, tag="session.start"):
    """Always the first event of a session."""

    source: str
    models: dict[str, str] = {}
    call: bool = False  # channel 0 is the user's microphone, and channel 1 the other side of a call


class Partial(Base, tag="partial"):
    """The partial hypothesis. The channel's next partial or turn replaces it, and empty text clears it."""

    channel: int
    start: float
    end: float
    text: str

    @property
    def logged(self) -> bool:
        return False


class Turn(Base, tag="turn"):
    """One segment of speech by one speaker. Only a `revision` changes it."""

    channel: int
    start: float
    end: float
    speaker: str
    text: str
    language: str
    emotion: Emotion  # all the evidence
    voice: Emotion | None  # the speech model alone; null only in a session made from a transcript
    words: Emotion | None = None  # the words alone; null unless they are English
    word_starts: list[float] = []  # when each of `text.split()` begins; empty if not known
    word_confidences: list[float] = []  # 0 to 1 for each of `text.split()`; empty if not known
    prosody: Prosody | None = None  # null in a session made from a transcript


class Burst(Base, tag="burst"):
    """A vocal sound that is not speech, such as a laugh or a sigh."""

    channel: int
    start: float
    end: float
    speaker: str | None
    kind: str
    emotion: Emotion


class Revision(Base, tag="revision"):
    """A change to an earlier turn or burst. The last one wins, but a model never overrides a user."""

    target: int  # the `seq` of the turn or burst
    source: Literal["model", "user"]
    speaker: str | msgspec.UnsetType | None = msgspec.UNSET  # null only for a burst
    text: str | msgspec.UnsetType = msgspec.UNSET
    word_starts: list[float] | msgspec.UnsetType = msgspec.UNSET
    start: float | msgspec.UnsetType = msgspec.UNSET
    end: float | msgspec.UnsetType = msgspec.UNSET
    emotion: Emotion | msgspec.UnsetType = msgspec.UNSET
    words: Emotion | msgspec.UnsetType | None = msgspec.UNSET
    word_confidences: list[float] | msgspec.UnsetType = msgspec.UNSET
    prosody: Prosody | msgspec.UnsetType | None = msgspec.UNSET
    kind: str | msgspec.UnsetType = msgspec.UNSET  # of a burst
    removed: bool | msgspec.UnsetType = msgspec.UNSET  # false restores a removed target
    # If true, the fields apply to a new copy of the target, which has the `seq` of this revision.
    split: bool | msgspec.UnsetType = msgspec.UNSET


class Edit(Base, tag="edit"):
    """Starts a group of `revision`, `speaker` and `footprint` events that one correction caused."""

    action: str  # the name of the `moodprint sessions` command
    undoes: int | None = None  # the `seq` of the edit that this group reverts


class Footprint(Base, tag="footprint"):
    """The emotion that the conversation has left on a speaker so far."""

    speaker: str
    emotion: Emotion
    influence: list[int]  # `seq` of the earlier turns that weighed most
    # In a recomputed footprint, the `seq` of the turn or burst after which it holds.
    target: int | msgspec.UnsetType = msgspec.UNSET


class Speaker(Base, tag="speaker"):
    """A new speaker, a name or a merge. For a merged id, a null `merged_into` reverts the merge."""

    speaker: str
    name: str
    merged_into: str | None = None


class Status(Base, tag="status"):
    """The daemon's state. A change is logged; the heartbeat is not."""

    state: Literal["listening", "paused", "device_lost"]
    logging: bool
    device: str = ""
    level: float | None = None  # the input's recent peak, in dB below full scale
    dropped: float = 0.0  # seconds of audio lost since the last logged status
    message: str = ""
    heartbeat: bool = False

    @property
    def logged(self) -> bool:
        return not self.heartbeat


class SessionEnd(Base, tag="session.end"):
    reason: str
    duration: float = 0.0  # seconds of audio


Event = SessionStart | Partial | Turn | Burst | Revision | Edit | Footprint | Speaker | Status | SessionEnd

encode: Callable[[Event], bytes] = msgspec.json.Encoder(enc_hook=float).encode  # for NumPy's numbers
decode: Callable[[bytes | str], Event] = msgspec.json.Decoder(Event).decode
