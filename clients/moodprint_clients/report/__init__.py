"""The HTML report on one session."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePath

from moodprint.events import Event, Turn
from moodprint.sessions.session_reader import Session, TranscriptEntry
from moodprint.settings import Settings
from moodprint_clients.report import charts, dynamics, transcript
from moodprint_clients.report.rendering import render_template
from moodprint_clients.report.sections import build_sections, find_peak_section

MAX_CHARTED_SPEAKERS = 8  # the talk time table lists all speakers
TURNS_PER_EXTRA_LABEL = 3


def render_report(
    source: Path | Iterable[Event], settings: Settings | None = None, *, reread: bool = False
) -> str:
    """Render a log or its events. `reread` replaces the logged emotions by the bidirectional model's."""
    session = Session(source)
    session_entries, final_footprints = list(session.iter_entries()), session.footprints
    logged_turns = [entry.event for entry in session_entries if isinstance(entry.event, Turn)]
    if reread := reread and bool(logged_turns):
        session_entries, final_footprints = _rescore_entries(session, session_entries, settings), {}
    entries = transcript.build_entries(session_entries)
    turns = [entry for entry in entries if not entry.kind]
    speakers = transcript.summarize_speakers(entries, final_footprints)
    sections = build_sections(turns)
    return render_template(
        "report.html",
        title=PurePath(session.start.source).name or session.start.source,
        session=session,
        duration=max(session.duration, 1.0),
        reread=reread,
        is_text_only=bool(logged_turns) and all(turn.voice is None for turn in logged_turns),
        entries=entries,
        entries_by_seq={entry.seq: entry for entry in entries},
        turns=turns,
        speakers=speakers,
        charted_speakers=speakers[:MAX_CHARTED_SPEAKERS],
        sections=sections,
        sections_by_first_seq={section.first_turn.seq: section for section in sections if len(sections) > 1},
        find_peak_section=find_peak_section,
        turning_points=dynamics.find_turning_points(speakers, entries),
        mirroring_pairs=dynamics.compute_mirroring(speakers, turns),
        longest_runs=transcript.find_longest_runs(turns),
        bursts_by_kind=transcript.group_bursts(entries),
        extra_label_turns=_rank_extra_labels(turns),
        charts=charts,
        transcript=transcript,
    )


def _rescore_entries(
    session: Session, entries: list[TranscriptEntry], settings: Settings | None
) -> list[TranscriptEntry]:
    from moodprint.footprints.rescoring import SessionRescorer  # imports onnxruntime

    events = [entry.event for entry in entries]
    fixed_seqs = {event.seq for event in events if session.revisions.is_set_by_user(event.seq, "emotion")}
    results = SessionRescorer(settings or Settings()).rescore_entries(events, fixed_seqs, bidirectional=True)
    return [
        TranscriptEntry(event, entry.name, footprint)
        for entry, (event, footprint) in zip(entries, results, strict=True)
    ]


def _rank_extra_labels(turns: list[transcript.ReportEntry]) -> dict[str, list[transcript.ReportEntry]]:
    """Return the highest-scoring turns for each label that the user added."""
    turns_by_label = defaultdict(list)
    for turn in turns:
        for label in turn.emotion.extra:
            turns_by_label[label].append(turn)
    return {
        label: sorted(scored_turns, key=lambda turn: -turn.emotion.extra[label])[:TURNS_PER_EXTRA_LABEL]
        for label, scored_turns in turns_by_label.items()
    }
