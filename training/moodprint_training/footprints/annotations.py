"""Reading a user's table of dialogues with annotated footprints."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from moodprint.emotion.labels import EMOTIONS
from moodprint.io.csv_reader import Columns, Row, normalize_keyword, read_table
from moodprint_training.footprints.dialogues import UNKNOWN, Dialogue, build_dialogue
from moodprint_training.tua.pool import unify_label

REQUIRED_COLUMNS: Columns = {
    "dialogue": ("dialogue id", "dialog", "dialog id", "conversation", "conversation id", "session"),
    "speaker": ("name", "who", "person"),
    "text": ("utterance", "words", "caption"),
    "footprint": ("emotional footprint", "emotion footprint"),
}
MAX_TURN_COUNT = 1000


def read_dialogues(path: Path) -> list[Dialogue]:
    """Read one turn per row. An empty dialogue cell repeats the previous one, as merged cells are saved."""
    rows_by_dialogue: dict[str, list[Row]] = defaultdict(list)
    name = ""
    for row in read_table(path, REQUIRED_COLUMNS):
        name = normalize_keyword(row["dialogue"]) or name
        for column, cell in (("dialogue", name), ("speaker", row["speaker"]), ("text", row["text"])):
            if not cell:
                raise row.build_error(f"the {column} is missing")
        rows_by_dialogue[name].append(row)
        if len(rows_by_dialogue[name]) > MAX_TURN_COUNT:
            raise row.build_error(f"a dialogue may have at most {MAX_TURN_COUNT} turns")
    dialogues = []
    for rows in rows_by_dialogue.values():
        names = [normalize_keyword(row["speaker"]) for row in rows]
        dialogue = build_dialogue([row["text"] for row in rows], names, [UNKNOWN] * len(rows))
        dialogues.append(replace(dialogue, footprints=[_parse_footprint(row) for row in rows]))
    return [dialogue for dialogue in dialogues if max(dialogue.footprints) != UNKNOWN]


def _parse_footprint(row: Row) -> int:
    if not (label := unify_label(row["footprint"])):
        return UNKNOWN
    if label not in (*EMOTIONS, "no emotion"):
        raise row.build_error(f"the footprint {row['footprint']!r} is none of {', '.join(EMOTIONS)}")
    return EMOTIONS.index(label) if label in EMOTIONS else 0
