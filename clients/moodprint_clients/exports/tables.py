"""The CSV tables of turns and bursts, and of words."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence

from moodprint.emotion.labels import BURST_EMOTIONS, EMOTIONS
from moodprint.events import Turn
from moodprint.io.sanitize import escape_cell, remove_control_characters
from moodprint.sessions.session_reader import Session, TranscriptEntry
from moodprint_clients.exports.word_timing import get_word_spans

type Cells = Mapping[str, str | float | None]

ENTRY_COLUMNS = (
    *("type", "start", "end", "channel", "speaker", "text", "language", "kind"),
    *("emotion", "intensity", "valence", "arousal", "voice", "words", "footprint", "footprint_intensity"),
    *(f"p_{label}" for label in dict.fromkeys(EMOTIONS + BURST_EMOTIONS)),
    *("extra", "turn", "loudness_db", "pitch_semitones", "words_per_minute"),
)
WORD_COLUMNS = ("turn", "speaker", "word", "start", "end", "confidence", "emphasis", "emotion")


def format_table(
    session: Session, columns: Sequence[str], rows: Iterable[Cells], has_header: bool
) -> Iterator[str]:
    """Yield CSV lines with the columns `session`, `source` and `columns`. No cell is a formula."""
    if has_header:
        yield ",".join(["session", "source", *columns]) + "\r\n"
    for cells in rows:
        values = [session.start.session, session.start.source, *map(cells.get, columns)]
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_STRINGS).writerow(
            escape_cell(remove_control_characters(value)) if isinstance(value, str) else value
            for value in values
        )
        yield line.getvalue()


def format_entry_table(session: Session, has_header: bool) -> Iterator[str]:
    return format_table(session, ENTRY_COLUMNS, map(_build_entry_cells, session.iter_entries()), has_header)


def format_word_table(session: Session, has_header: bool) -> Iterator[str]:
    rows = (
        cells
        for event, name, _ in session.iter_entries()
        if isinstance(event, Turn)
        for cells in _iter_word_cells(event, name)
    )
    return format_table(session, WORD_COLUMNS, rows, has_header)


def _build_entry_cells(entry: TranscriptEntry) -> Cells:
    event, emotion = entry.event, entry.event.emotion
    cells: dict[str, str | float | None] = {
        "type": event.type,
        "start": event.start,
        "end": event.end,
        "channel": event.channel,
        "speaker": entry.name,
        "emotion": emotion.label,
        "intensity": emotion.intensity,
        "valence": emotion.valence,
        "arousal": emotion.arousal,
        "extra": " ".join(f"{label}={score}" for label, score in emotion.extra.items()),
        **{f"p_{label}": score for label, score in emotion.scores.items()},
    }
    if isinstance(event, Turn):
        cells["turn"], cells["text"], cells["language"] = event.seq, event.text, event.language
        cells["voice"] = event.voice.label if event.voice else None
        cells["words"] = event.words.label if event.words else None
        if prosody := event.prosody:
            cells["loudness_db"], cells["pitch_semitones"] = prosody.loudness_db, prosody.pitch_semitones
            cells["words_per_minute"] = prosody.words_per_minute
    else:
        cells["kind"] = event.kind
    if entry.footprint:
        cells["footprint"] = entry.footprint.emotion.label
        cells["footprint_intensity"] = entry.footprint.emotion.intensity
    return cells


def _iter_word_cells(turn: Turn, name: str | None) -> Iterator[Cells]:
    """A time, confidence or emphasis that was not measured is an empty cell."""
    words, spans = turn.text.split(), get_word_spans(turn)
    has_confidences = len(turn.word_confidences) == len(words)
    for index, word in enumerate(words):
        yield {
            "turn": turn.seq,
            "speaker": name,
            "word": word,
            "start": round(spans[index][0], 3) if spans else None,
            "end": round(spans[index][1], 3) if spans else None,
            "confidence": turn.word_confidences[index] if has_confidences else None,
            "emphasis": int(index in turn.prosody.emphasis) if turn.prosody else None,
            "emotion": turn.emotion.label,
        }
