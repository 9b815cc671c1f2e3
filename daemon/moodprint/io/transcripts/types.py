"""The result of reading a transcript, in any format."""

from dataclasses import dataclass, field

UNNAMED_SPEAKER = "Speaker 1"
SECONDS_PER_WORD = 0.4  # 150 words a minute, where a transcript has no times


@dataclass
class TranscriptTurn:
    """`start` and `end` are seconds, or None if the file omits them."""

    speaker: str
    text: str
    start: float | None = None
    end: float | None = None


@dataclass
class Transcript:
    """One conversation. An export of several sessions has one for each, with its `source`."""

    source: str
    turns: list[TranscriptTurn] = field(default_factory=list)
