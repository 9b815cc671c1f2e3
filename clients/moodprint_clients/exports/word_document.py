"""The transcript as a Word document."""

import io
from datetime import UTC, datetime
from pathlib import PurePath

import docx
from docx.shared import Cm, Pt, RGBColor

from moodprint.io.sanitize import remove_control_characters
from moodprint.io.transcripts.text_export import FOOTPRINT_HEADING, NO_SPEECH_NOTICE
from moodprint.sessions.session_reader import Session
from moodprint_clients.looks import evident
from moodprint_clients.text import format_caption, format_duration, format_footprint

TIME_COLUMN_WIDTH = Cm(1.8)
TIME_COLOR = RGBColor(0x5B, 0x64, 0x72)
MAX_PROPERTY_CHARACTERS = 255


def build_docx(session: Session) -> bytes:
    """Return a document with a paragraph for each turn or burst, followed by the final footprints."""
    document = docx.Document()
    title = remove_control_characters(PurePath(session.start.source).name)
    properties = document.core_properties
    properties.title, properties.author, properties.comments = (
        title[:MAX_PROPERTY_CHARACTERS],
        "moodprint",
        "",
    )
    properties.created = properties.modified = datetime.now(UTC)
    paragraph_format = document.styles["Normal"].paragraph_format
    paragraph_format.left_indent, paragraph_format.first_line_indent = TIME_COLUMN_WIDTH, -TIME_COLUMN_WIDTH
    paragraph_format.space_after = Pt(6)
    document.add_heading(f"{title} ({format_duration(session.duration)})")
    final_footprints = session.footprints
    # Inserting before this paragraph takes constant time, whereas appending searches the whole body.
    footer = document.add_heading(FOOTPRINT_HEADING if final_footprints else NO_SPEECH_NOTICE, level=2)
    for event, name, _ in session.iter_entries():
        paragraph = footer.insert_paragraph_before()
        paragraph.add_run(f"{format_duration(event.start)}\t").font.color.rgb = TIME_COLOR
        if name:
            paragraph.add_run(remove_control_characters(name)).bold = True
            label = evident(event.emotion)
            paragraph.add_run(f" ({remove_control_characters(label)}): " if label else ": ")
        paragraph.add_run(format_caption(event))
    for speaker, emotion in final_footprints.items():
        name = remove_control_characters(session.speakers.get_name(speaker))
        document.add_paragraph(f"{name}: {format_footprint(emotion)}")
    content = io.BytesIO()
    document.save(content)
    return content.getvalue()
