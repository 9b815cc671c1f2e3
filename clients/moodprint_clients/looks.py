"""Colours, icons, captions and display thresholds that every viewer, report and export shares."""

from typing import NamedTuple

from moodprint.events import Emotion


class Colour(NamedTuple):
    """One hue in two shades. Each has a contrast of at least 4.5 to 1 as text on its background."""

    on_light: str
    on_dark: str


EMOTION_COLOURS = {
    "neutral": Colour("#5b6472", "#aab3c0"),
    "happy": Colour("#8a6100", "#ffd24d"),
    "sad": Colour("#1d5fc4", "#82b6ff"),
    "angry": Colour("#c42420", "#ff8f85"),
    "fearful": Colour("#7b3fc9", "#c9a6ff"),
    "disgusted": Colour("#3d7511", "#9bd965"),
    "surprised": Colour("#007079", "#55dce6"),
    "peaceful": Colour("#0b7552", "#7ee0b8"),
    "loving": Colour("#b8246f", "#ff9ccb"),
    "brave": Colour("#a84a00", "#ffab66"),
}

SPEAKER_COLOURS = [  # assigned in order of first appearance, and repeated after the last
    Colour("#0b62a8", "#8fd0ff"),
    Colour("#9c4a00", "#ffc48a"),
    Colour("#0a6e4c", "#8fe8c0"),
    Colour("#a12b86", "#f7b0e8"),
    Colour("#6b6400", "#e9e58a"),
    Colour("#5a45c8", "#c4bcff"),
    Colour("#b02a3c", "#ffadb5"),
    Colour("#3f5c66", "#b5d6dc"),
]

EMOTION_ICONS = {
    "neutral": "😐",
    "happy": "😄",
    "sad": "😢",
    "angry": "😠",
    "fearful": "😨",
    "disgusted": "🤢",
    "surprised": "😮",
    "peaceful": "😌",
    "loving": "🥰",
    "brave": "💪",
}

BURST_CAPTIONS = {
    "laugh": "laughs",
    "cry": "cries",
    "scream": "screams",
    "sigh": "sighs",
    "cough": "coughs",
    "sneeze": "sneezes",
    "gasp": "gasps",
    "groan": "groans",
    "yawn": "yawns",
    "other": "vocal sound",
}

MIN_LABEL_PROBABILITY = 0.5  # captions omit an emotion label with a lower probability
MIN_WORD_CONFIDENCE = 0.5  # viewers mark a word that is more probably wrong than right

# Viewers label a turn whose `prosody.loudness_db` reaches one of these.
HIGH_LOUDNESS_THRESHOLD_DB = 8.0
LOW_LOUDNESS_THRESHOLD_DB = -10.0

# An input that stays at or below this level for this duration has no signal. A quiet room peaks above it.
MIN_SIGNAL_DBFS = -80.0
NO_SIGNAL_TIMEOUT_SECONDS = 3.0


def evident(emotion: Emotion) -> str | None:
    """Return the label to show beside a caption, or None if it is neutral or below MIN_LABEL_PROBABILITY."""
    is_probable = emotion.scores.get(emotion.label, 0.0) >= MIN_LABEL_PROBABILITY
    return emotion.label if is_probable and emotion.label != "neutral" else None


def format_burst(kind: str) -> str:
    """Return the caption for a burst of this `kind`, such as "[laughs]"."""
    return f"[{BURST_CAPTIONS.get(kind, kind)}]"
