"""The readable transcript, with emotions and footprints."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from moodprint.events import Turn
from moodprint.io.sanitize import remove_control_characters
from moodprint.io.transcripts.text_export import FOOTPRINT_CHANGE_PREFIX, FOOTPRINT_HEADING, NO_SPEECH_NOTICE
from moodprint.sessions.session_reader import Session
from moodprint_clients.text import format_duration, format_footprint, format_transcript_line


def format_transcript(session: Session, is_first: bool) -> Iterator[str]:
    """A footprint is shown where its label changes, and each speaker's final one at the end."""
    separator = "" if is_first else "\n"
    source = remove_control_characters(session.start.source)
    yield f"{separator}{source} ({format_duration(session.duration)})\n\n"
    footprint_labels: dict[str, str] = {}
    talk_seconds: dict[str, float] = defaultdict(float)
    turn_counts: Counter[str] = Counter()
    for event, name, footprint in session.iter_entries():
        yield format_transcript_line(event, name) + "\n"
        if isinstance(event, Turn):
            talk_seconds[event.speaker] += event.end - event.start
            turn_counts[event.speaker] += 1
        if (
            footprint
            and name
            and footprint.emotion.label != footprint_labels.get(footprint.speaker, "neutral")
        ):
            footprint_labels[footprint.speaker] = footprint.emotion.label
            change = f"{remove_control_characters(name)} is now {format_footprint(footprint.emotion)}"
            yield f"{'':11}{FOOTPRINT_CHANGE_PREFIX}{change}\n"
    if not turn_counts:
        yield f"{NO_SPEECH_NOTICE}\n"
        return
    yield f"\n{FOOTPRINT_HEADING}\n"
    names = {
        speaker: remove_control_characters(session.speakers.get_name(speaker)) for speaker in turn_counts
    }
    name_width = max(map(len, names.values()))
    final_footprints = session.footprints
    for speaker, name in names.items():
        description = format_footprint(final_footprints[speaker]) if speaker in final_footprints else "none"
        count = f"{turn_counts[speaker]} turn{'s' * (turn_counts[speaker] != 1)}"
        yield f"  {name:{name_width}}  {description}  ({count}, {format_duration(talk_seconds[speaker])})\n"
