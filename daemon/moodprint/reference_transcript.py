"""Scoring a recording on the turns, speakers and words of the user's transcript.

The first pass is the usual analysis, which gives word times, bursts, channels and the language. The second
scores the audio of each transcript turn.
"""

import dataclasses
import logging
import os
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np

from moodprint import batch
from moodprint.audio.constants import SAMPLE_RATE, Float32Array, Span
from moodprint.audio.gain import normalize_gain
from moodprint.blas_threads import iterate_with_blas_limit
from moodprint.emotion.labels import build_emotion, get_scores
from moodprint.emotion.prosody import measure_prosody
from moodprint.errors import MoodprintError
from moodprint.events import Burst, Event, SessionEnd, SessionStart, Speaker, Turn
from moodprint.io.transcripts.reader import read_transcripts
from moodprint.pipeline.emotion_tracker import EmotionTracker
from moodprint.pipeline.results import Utterance, VocalBurst
from moodprint.pipeline.segment_processor import SegmentProcessor
from moodprint.pipeline.transcript_alignment import MIN_MATCH_RATE, AlignedTurn, align_turns, extract_words
from moodprint.sessions.session_reader import Session
from moodprint.settings import Settings
from moodprint.stamp import Stamper
from moodprint.written import is_latin_script

MAX_WINDOW_SAMPLES = 20 * SAMPLE_RATE  # a longer turn is scored in equal windows
MIN_WINDOW_SAMPLES = SAMPLE_RATE // 5
MISMATCH_WARNING = (
    "few of the transcript's words were recognised at their times; check that it fits the recording"
)

logger = logging.getLogger("moodprint")


def stream_with_transcript(
    recording: batch.FilePath,
    transcript: batch.FilePath,
    settings: Settings | None = None,
    *,
    track: int | None = None,
    progress: batch.ProgressCallback | None = None,
) -> Iterator[Event]:
    """Yield the events of `recording`, as `batch.stream` does, with the turns of `transcript`."""
    settings = settings or Settings()
    if recording == "-" or Path(recording).is_fifo():
        raise MoodprintError("a recording with a transcript is read twice, so it cannot be a pipe")
    transcripts = read_transcripts(transcript)
    if len(transcripts) > 1:
        raise MoodprintError(
            f"{os.fspath(transcript)} has {len(transcripts)} sessions; keep only the recording's"
        )
    first_pass = Session(batch.stream(recording, settings, track=track, progress=progress))
    recognized_turns = [entry.event for entry in first_pass.iter_entries() if isinstance(entry.event, Turn)]
    turns = align_turns(transcripts[0].turns, extract_words(recognized_turns))
    if turns is None:
        raise MoodprintError(
            f"{os.fspath(transcript)} has no times, and too few of its words were recognised in "
            f"{os.fspath(recording)} to find them; add a start time to each turn"
        )
    if turns[-1].start >= first_pass.duration:
        raise MoodprintError(
            f"{os.fspath(transcript)}: a turn starts at {turns[-1].start:.1f} s, but the recording ends at "
            f"{first_pass.duration:.1f} s"
        )
    with batch.open_recording(recording, settings, track) as audio:
        reader = SpanReader(normalize_gain(audio.iter_blocks()))
        yield from iterate_with_blas_limit(
            _iter_events(turns, first_pass, recognized_turns, reader, settings)
        )


class SpanReader:
    """Reads spans in order of start from `blocks`, and keeps only the samples from the latest start on."""

    def __init__(self, blocks: Iterator[Float32Array]) -> None:
        self._blocks = blocks
        self._buffer: list[tuple[int, Float32Array]] = []  # blocks with their first sample index
        self._end_index = 0

    def read_span(self, start: float, end: float, channel: int) -> Float32Array:
        start_index, end_index = round(start * SAMPLE_RATE), round(end * SAMPLE_RATE)
        self._buffer = [(index, block) for index, block in self._buffer if index + len(block) > start_index]
        while self._end_index < end_index and (block := next(self._blocks, None)) is not None:
            if self._end_index + len(block) > start_index:
                self._buffer.append((self._end_index, block.reshape(len(block), -1)))
            self._end_index += len(block)
        parts = [
            block[max(0, start_index - index) : max(0, end_index - index), channel]
            for index, block in self._buffer
        ]
        return np.concatenate([np.zeros(0, np.float32), *parts])


class OverlapIndex:
    """Finds the recognised turns that overlap a span. `turns` are in order of start."""

    def __init__(self, turns: list[Turn]) -> None:
        self._turns, self._starts = turns, [turn.start for turn in turns]
        self._max_ends = list(accumulate((turn.end for turn in turns), max))

    def find_overlaps(self, start: float, end: float) -> list[tuple[Turn, float]]:
        """Return each overlapping turn with the seconds of overlap."""
        candidates = self._turns[bisect_right(self._max_ends, start) : bisect_left(self._starts, end)]
        return [
            (turn, min(end, turn.end) - max(start, turn.start)) for turn in candidates if turn.end > start
        ]


def _iter_events(
    turns: list[AlignedTurn],
    first_pass: Session,
    recognized_turns: list[Turn],
    reader: SpanReader,
    settings: Settings,
) -> Iterator[Event]:
    models = batch.get_shared_models(settings)
    processor, tracker, stamp = (
        SegmentProcessor(models),
        EmotionTracker(models.conversation_models),
        Stamper(),
    )
    overlap_index = OverlapIndex(recognized_turns)
    channels, names = _match_speakers(turns, overlap_index)
    bursts = [entry.event for entry in first_pass.iter_entries() if isinstance(entry.event, Burst)]
    speaker_ids = {name: f"s{number}" for number, name in enumerate(channels, 1)}
    failed_spans: list[Span] = []
    yield stamp(SessionStart(source=first_pass.start.source, models=first_pass.start.models))
    yield from (stamp(Speaker(speaker=speaker, name=name)) for name, speaker in speaker_ids.items())
    items: list[AlignedTurn | Burst] = [*turns, *bursts]
    for number, item in enumerate(sorted(items, key=lambda item: item.start), 1):
        if isinstance(item, Burst):
            burst = VocalBurst(item.start, item.end, None, item.kind, item.emotion)  # type: ignore[arg-type]
            speaker = speaker_ids.get(names.get(item.speaker or "", ""))
            yield from map(stamp, tracker.add_burst(burst, speaker, item.channel))
            continue
        audio = reader.read_span(item.start, item.end, channels[item.speaker])
        language = settings.language or _get_language(item, overlap_index)
        try:
            utterance = _score_turn(processor, audio, item, language)
        except Exception:
            logger.exception("the turn at %.1f s could not be analysed", item.start)
            failed_spans.append((item.start, item.end))
            continue
        yield from map(
            stamp, tracker.add_utterance(utterance, speaker_ids[item.speaker], channels[item.speaker], number)
        )
    warnings = (
        [first_pass.end.reason]
        if first_pass.end and first_pass.end.reason != batch.END_OF_FILE_REASON
        else []
    )
    match_rate = sum(turn.match_count for turn in turns) / sum(len(turn.text.split()) for turn in turns)
    if settings.captions and match_rate < MIN_MATCH_RATE:
        warnings.append(MISMATCH_WARNING)
    yield stamp(
        SessionEnd(
            reason=batch.build_end_reason(failed_spans, "; ".join(warnings)), duration=first_pass.duration
        )
    )


def _match_speakers(
    turns: list[AlignedTurn], overlap_index: OverlapIndex
) -> tuple[dict[str, int], dict[str, str]]:
    """Return the channel of each name, and the name of each recognised speaker, by longest overlap."""
    channel_seconds: dict[str, dict[int, float]] = {turn.speaker: defaultdict(float) for turn in turns}
    name_seconds: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for turn in turns:
        for recognized_turn, seconds in overlap_index.find_overlaps(turn.start, turn.end):
            channel_seconds[turn.speaker][recognized_turn.channel] += seconds
            name_seconds[recognized_turn.speaker][turn.speaker] += seconds
    return (
        {name: max(seconds, key=seconds.__getitem__, default=0) for name, seconds in channel_seconds.items()},
        {speaker: max(seconds, key=seconds.__getitem__) for speaker, seconds in name_seconds.items()},
    )


def _get_language(turn: AlignedTurn, overlap_index: OverlapIndex) -> str:
    overlaps = overlap_index.find_overlaps(turn.start, turn.end)
    languages = Counter(recognized_turn.language for recognized_turn, _ in overlaps if recognized_turn.text)
    return languages.most_common(1)[0][0] if languages else "en" if is_latin_script(turn.text) else ""


def _score_turn(
    processor: SegmentProcessor, audio: Float32Array, turn: AlignedTurn, language: str
) -> Utterance:
    padded_audio = np.pad(audio, (0, max(0, MIN_WINDOW_SAMPLES - len(audio))))
    windows = np.array_split(padded_audio, -(-len(padded_audio) // MAX_WINDOW_SAMPLES))
    utterances = [
        processor.process_reference_turn(window, turn.start, turn.text, language) for window in windows
    ]
    speech_emotion = utterances[0].speech_emotion
    if len(utterances) > 1:
        emotions = [utterance.speech_emotion.emotion for utterance in utterances]
        intensity, valence, arousal = np.mean(
            [[item.intensity, item.valence, item.arousal] for item in emotions], 0
        )
        scores = np.mean([get_scores(emotion) for emotion in emotions], 0)
        mean_emotion = build_emotion(scores, float(intensity), valence=float(valence), arousal=float(arousal))
        speech_emotion = dataclasses.replace(speech_emotion, emotion=mean_emotion)
    return dataclasses.replace(
        utterances[0],
        start=turn.start,
        end=turn.start + len(audio) / SAMPLE_RATE,
        speech_emotion=speech_emotion,
        word_starts=turn.word_starts,
        prosody=measure_prosody(padded_audio, [start - turn.start for start in turn.word_starts]),
    )
