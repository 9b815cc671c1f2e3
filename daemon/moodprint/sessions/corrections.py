"""The corrections that a user can make to a session, and the events that each one logs.

A correction's tag is the name of its `moodprint sessions` command. `target` is the `seq` of a turn or burst.
"""

from itertools import count, dropwhile
from typing import Any

import msgspec

from moodprint.emotion.labels import BURST_EMOTIONS, EMOTIONS, build_emotion
from moodprint.errors import MoodprintError
from moodprint.events import Burst, Emotion, Revision, Speaker, Turn
from moodprint.io.csv_reader import normalize_keyword
from moodprint.io.sanitize import normalize_text, validate_name
from moodprint.sessions import turn_editing
from moodprint.sessions.speaker_registry import SpeakerRegistry

MAX_TEXT_CHARACTERS = 20_000  # keeps a revision far below the log's line limit

type EntriesBySeq = dict[int, Turn | Burst]
"""A session's revised turns and bursts, in order of start time."""
type CorrectionEvents = list[Revision | Speaker]


class BaseCorrection(msgspec.Struct, tag_field="action", forbid_unknown_fields=True):
    @property
    def action(self) -> str:
        return str(self.__struct_config__.tag)


class SetText(BaseCorrection, tag="text"):
    """Replace the words from `start_index` up to `end_index`; by default, all of them."""

    target: int
    text: str
    start_index: int = 0
    end_index: int | None = None

    def build_events(self, entries: EntriesBySeq, speakers: SpeakerRegistry) -> CorrectionEvents:
        turn = get_turn(entries, self.target)
        word_count = len(turn.text.split())
        end_index = word_count if self.end_index is None else self.end_index
        if not 0 <= self.start_index <= end_index <= word_count:
            raise MoodprintError(
                f"words {self.start_index} to {end_index} are out of range: turn {turn.seq} has {word_count}"
            )
        if len(self.text) > MAX_TEXT_CHARACTERS:
            raise MoodprintError(f"the text has more than {MAX_TEXT_CHARACTERS:,} characters")
        words = normalize_text(self.text).split()
        return [_revise(turn, **turn_editing.replace_words(turn, self.start_index, end_index, words))]


class MoveEntry(BaseCorrection, tag="move"):
    """Assign a turn or burst to `speaker`: an id or a name. With `create`, it is a new speaker's name."""

    target: int
    speaker: str
    create: bool = False

    def build_events(self, entries: EntriesBySeq, speakers: SpeakerRegistry) -> CorrectionEvents:
        entry = get_entry(entries, self.target)
        if not self.create:
            return [_revise(entry, speaker=find_speaker_id(speakers, self.speaker))]
        speaker = next(f"s{number}" for number in count(1) if f"s{number}" not in speakers.latest_events)
        name = _validate_unused_name(speakers, self.speaker, speaker)
        return [Speaker(speaker, name), _revise(entry, speaker=speaker)]


class SplitTurn(BaseCorrection, tag="split"):
    """Start a new turn at the word with index `word_index`."""

    target: int
    word_index: int

    def build_events(self, entries: EntriesBySeq, speakers: SpeakerRegistry) -> CorrectionEvents:
        turn = get_turn(entries, self.target)
        if not 0 < self.word_index < (word_count := len(turn.text.split())):
            raise MoodprintError(f"both parts need a word, and turn {turn.seq} has {word_count} in all")
        first_fields, second_fields = turn_editing.split_turn(turn, self.word_index)
        return [_revise(turn, split=True, **second_fields), _revise(turn, **first_fields)]


class JoinTurns(BaseCorrection, tag="join"):
    """Append the next turn of the same channel to this one, whose speaker it takes."""

    target: int

    def build_events(self, entries: EntriesBySeq, speakers: SpeakerRegistry) -> CorrectionEvents:
        turn = get_turn(entries, self.target)
        for other in dropwhile(lambda entry: entry is not turn, entries.values()):
            if other is not turn and isinstance(other, Turn) and other.channel == turn.channel:
                return [_revise(turn, **turn_editing.join_turns(turn, other)), _revise(other, removed=True)]
        raise MoodprintError(f"turn {turn.seq} is the last one of its channel")


class SetEmotion(BaseCorrection, tag="emotion"):
    target: int
    label: str

    def build_events(self, entries: EntriesBySeq, speakers: SpeakerRegistry) -> CorrectionEvents:
        entry = get_entry(entries, self.target)
        return [_revise(entry, emotion=_build_user_emotion(entry, self.label.lower()))]


class SetBurstKind(BaseCorrection, tag="burst"):
    target: int
    kind: str

    def build_events(self, entries: EntriesBySeq, speakers: SpeakerRegistry) -> CorrectionEvents:
        from moodprint.emotion.vocal_burst import BURST_KINDS, NON_EMOTIONAL_KINDS  # imports onnxruntime

        if not isinstance(burst := get_entry(entries, self.target), Burst):
            raise MoodprintError(f"entry {self.target} is a turn, not a burst")
        if (kind := self.kind.lower()) not in BURST_KINDS:
            raise MoodprintError(f"{self.kind} is not a burst kind; choose from {', '.join(BURST_KINDS)}")
        if kind in NON_EMOTIONAL_KINDS:
            return [_revise(burst, kind=kind, emotion=_build_user_emotion(burst, "neutral"))]
        return [_revise(burst, kind=kind)]


class RemoveEntry(BaseCorrection, tag="remove"):
    target: int

    def build_events(self, entries: EntriesBySeq, speakers: SpeakerRegistry) -> CorrectionEvents:
        return [_revise(get_entry(entries, self.target), removed=True)]


class NameSpeaker(BaseCorrection, tag="name"):
    speaker: str
    name: str

    def build_events(self, entries: EntriesBySeq, speakers: SpeakerRegistry) -> CorrectionEvents:
        speaker = find_speaker_id(speakers, self.speaker)
        return [Speaker(speaker, _validate_unused_name(speakers, self.name, speaker))]


class MergeSpeakers(BaseCorrection, tag="merge"):
    speaker: str
    into: str

    def build_events(self, entries: EntriesBySeq, speakers: SpeakerRegistry) -> CorrectionEvents:
        speaker, into = find_speaker_id(speakers, self.speaker), find_speaker_id(speakers, self.into)
        if speaker == into:
            raise MoodprintError(f"both are {speakers.get_name(into)}")
        return [Speaker(speaker, speakers.get_name(speaker), merged_into=into)]


class Undo(BaseCorrection, tag="undo"):
    """Revert the latest correction that is not yet undone."""


Correction = (
    SetText
    | MoveEntry
    | SplitTurn
    | JoinTurns
    | SetEmotion
    | SetBurstKind
    | RemoveEntry
    | NameSpeaker
    | MergeSpeakers
    | Undo
)


def get_entry(entries: EntriesBySeq, seq: int) -> Turn | Burst:
    if seq not in entries:
        raise MoodprintError(f"the session has no entry {seq}; `moodprint sessions entries` lists them")
    return entries[seq]


def get_turn(entries: EntriesBySeq, seq: int) -> Turn:
    if not isinstance(turn := get_entry(entries, seq), Turn):
        raise MoodprintError(f"entry {seq} is a burst, not a turn")
    return turn


def find_speaker_id(speakers: SpeakerRegistry, reference: str) -> str:
    """Return the resolved id for `reference`: an id, a current name, or the n of "Speaker n"."""
    if (speaker := speakers.resolve_id(reference)) in speakers.names:
        return speaker
    keywords = normalize_keyword(reference), normalize_keyword(f"Speaker {reference}")
    matches = [speaker for speaker, name in speakers.names.items() if normalize_keyword(name) in keywords]
    if len(matches) != 1:
        known_speakers = ", ".join(f"{speaker} ({name})" for speaker, name in speakers.names.items())
        raise MoodprintError(
            f"{'several speakers are' if matches else 'no speaker is'} called {reference}; "
            f"the session has {known_speakers or 'none'}"
        )
    return matches[0]


def _validate_unused_name(speakers: SpeakerRegistry, name: str, speaker: str) -> str:
    name = validate_name(name)
    for other, other_name in speakers.names.items():
        if other != speaker and normalize_keyword(other_name) == normalize_keyword(name):
            raise MoodprintError(
                f"{other} is called {other_name} already; `moodprint sessions merge` makes them one"
            )
    return name


def _build_user_emotion(entry: Turn | Burst, label: str) -> Emotion:
    """Return `label` with probability 1. It keeps the intensity of an entry that already has that label."""
    labels = EMOTIONS if isinstance(entry, Turn) else BURST_EMOTIONS
    if label not in labels:
        raise MoodprintError(f"{label} is not an emotion of a {entry.type}; choose from {', '.join(labels)}")
    intensity = entry.emotion.intensity if entry.emotion.label == label else float(label != "neutral")
    return build_emotion([other == label for other in labels], intensity, labels, entry.emotion.extra)


def _revise(entry: Turn | Burst, **fields: Any) -> Revision:
    return Revision(entry.seq, "user", **fields)
