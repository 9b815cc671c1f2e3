"""Estimating emotions and footprints from a transcript, without its recording."""

import os
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from moodprint.audio.constants import Span
from moodprint.batch import END_OF_FILE_REASON, FilePath, ProgressCallback
from moodprint.blas_threads import iterate_with_blas_limit
from moodprint.errors import MoodprintError
from moodprint.events import Event, SessionEnd, SessionStart, Speaker, Turn
from moodprint.io.transcripts.reader import read_transcripts
from moodprint.io.transcripts.types import SECONDS_PER_WORD, Transcript, TranscriptTurn
from moodprint.settings import Settings
from moodprint.stamp import Stamper

if TYPE_CHECKING:
    from moodprint.footprints.conversation_models import ConversationModels


def stream_text(
    path: FilePath, settings: Settings | None = None, *, progress: ProgressCallback | None = None
) -> Iterator[Event]:
    """Yield the events of each session in a transcript, as `batch.stream` does. Turns have no `voice`."""
    settings = settings or Settings()
    transcripts = read_transcripts(path)
    has_english = any(is_latin_script(turn.text) for transcript in transcripts for turn in transcript.turns)
    if settings.language not in (None, "en") or not has_english:
        raise MoodprintError(
            f"{os.fspath(path)}: only English words can be read; other languages need the recording "
            "(`analyze RECORDING --transcript FILE`)"
        )
    from moodprint.footprints.conversation_models import ConversationModels

    models = ConversationModels(settings)
    for transcript in transcripts:
        yield from iterate_with_blas_limit(_iter_events(transcript, models, progress))


def _iter_events(
    transcript: Transcript, models: ConversationModels, progress: ProgressCallback | None
) -> Iterator[Event]:
    from moodprint.footprints.features import build_turn_features
    from moodprint.footprints.tracker import FootprintTracker

    tracker = FootprintTracker(models)
    spans = list(_estimate_spans(transcript.turns))
    duration = max(end for _, end in spans)
    speaker_ids: dict[str, str] = {}
    stamp = Stamper()
    yield stamp(SessionStart(source=transcript.source))
    for turn_number, (turn, (start, end)) in enumerate(zip(transcript.turns, spans, strict=True), 1):
        if turn.speaker not in speaker_ids:
            speaker_ids[turn.speaker] = f"s{len(speaker_ids) + 1}"
            yield stamp(Speaker(speaker=speaker_ids[turn.speaker], name=turn.speaker))
        speaker = speaker_ids[turn.speaker]
        language = "en" if is_latin_script(turn.text) else ""
        text_features = models.encode_text(turn.text, language)
        emotion = tracker.add_turn(
            speaker, turn_number, build_turn_features(None, text_features), None, text_features
        )
        yield stamp(
            Turn(
                seq=turn_number,
                channel=0,
                start=start,
                end=end,
                speaker=speaker,
                text=turn.text,
                language=language,
                emotion=emotion,
                voice=None,
                words=text_features.emotion if text_features else None,
            )
        )
        yield stamp(tracker.compute_footprint(speaker))
        if progress:
            progress(end, duration)
    yield stamp(SessionEnd(reason=END_OF_FILE_REASON, duration=duration))


def is_latin_script(text: str) -> bool:
    """Whether at least half of the letters are ASCII."""
    letters = [character for character in text if character.isalpha()]
    return 2 * sum(letter.isascii() for letter in letters) >= len(letters)


def _estimate_spans(turns: list[TranscriptTurn]) -> Iterator[Span]:
    """Yield each turn's start and end. Missing times are estimated from the word count."""
    end = 0.0
    for turn, next_turn in pairwise([*turns, TranscriptTurn("", "")]):
        start = end if turn.start is None else turn.start
        end = start + SECONDS_PER_WORD * len(turn.text.split())
        if turn.end is not None and turn.end > start:
            end = turn.end
        elif next_turn.start is not None and start < next_turn.start < end:
            end = next_turn.start
        yield round(start, 3), round(end, 3)
