"""Conversations as the pipeline segments them, live and in files, for fitting the calibration.

By default no encoder runs, and the words are the placeholders of an analysis without captions.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from moodprint.asr.language_id import LanguageTracker
from moodprint.asr.protocol import Word
from moodprint.audio.constants import SPEECH, VAD_FRAME_SAMPLES, Span
from moodprint.audio.segment import Segment
from moodprint.diarization.embedding import CumulativeEmbeddings, SpeakerEmbedding, SpeakerEmbeddingExtractor
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.encoders.encoding_cache import EncodingCache
from moodprint.io.csv_reader import read_table
from moodprint.pipeline.model_bundle import ModelBundle
from moodprint.pipeline.segment_processor import SegmentProcessor
from moodprint.pipeline.word_assignment import assign_words_to_turns, create_placeholder_words
from moodprint.vad.channel_frontend import ChannelFrontend
from moodprint_models.onnx_session import Session
from moodprint_training.data import corpora, scenes
from moodprint_training.data.augmentation import Augmenter
from moodprint_training.data.scenes import ReferenceTurn, Scene
from moodprint_training.speaker_embedding import simulation
from moodprint_training.speaker_embedding.dataset import split_corpus

MIN_GUEST_SECONDS = 2.0


class ObservedSegment(NamedTuple):
    segment: Segment
    frames: CumulativeEmbeddings
    gaps: list[Span]  # the candidates for a speaker change
    changes: list[int]  # the indices of the gaps at which the reference speaker changes
    words: Sequence[Word]


class ObservedScene(NamedTuple):
    domain: str
    reference: Sequence[ReferenceTurn]
    segments: list[ObservedSegment]


class ObservedTurn(NamedTuple):
    embedding: SpeakerEmbedding
    overlaps: dict[str, float]  # seconds, by reference speaker

    @property
    def speaker(self) -> str:
        return max(self.overlaps, key=self.overlaps.__getitem__)


class ObservedSession(NamedTuple):
    domain: str
    turns: list[ObservedTurn]


def load_calls(data: Path, split: str, count: int) -> Iterator[Scene]:
    """Yield Harper Valley calls whose speakers have corpus-wide ids."""
    rows = read_table(
        data / "harper_valley" / corpora.MANIFEST_NAME, dict.fromkeys(("path", "agent", "caller"), ())
    )
    ids_by_name = {row["path"]: row for row in rows}
    for call in corpora.load_corpus(data, "harper_valley", split)[:count]:
        scene, ids = scenes.load_recorded_scene(call), ids_by_name[call.path.name]
        yield replace(
            scene, turns=[replace(t, speaker=ids[t.speaker.rpartition("/")[2]]) for t in scene.turns]
        )


def generate_scenes(data: Path, count: int, rng: Generator) -> Iterator[tuple[str, Scene]]:
    """Yield (domain, scene): up to `count` real calls, and other domains in proportion."""
    yield from (("calls", scene) for scene in load_calls(data, "train", count))
    for row in corpora.load_corpus(data, "conversations", "train"):
        yield "meetings" if row.columns["source"] == "ami" else "other calls", scenes.load_recorded_scene(row)
    for row in corpora.load_corpus(data, "meld_audio", "train")[:count]:
        yield "television", scenes.load_recorded_scene(row)
    augmenter = Augmenter(data)
    actors, readers, learners = (
        split_corpus(data, c)[1] for c in ("crema_d", "librispeech_voices", "speechocean")
    )
    for index in range(count):
        yield "actors", simulation.simulate_pair(actors, rng)
        gaps = (0.0, 0.3) if index % 4 == 3 else (0.3, 1.0)
        pool = (actors, readers, readers, actors, learners)[index % 5]
        yield "rooms", simulation.simulate_meeting(pool, int(rng.integers(2, 7)), augmenter, rng, gaps)
        interview = simulation.simulate_interview(
            (readers, readers, actors)[index % 3], rng, (0.0, 0.7) if index % 3 == 2 else (-0.05, 0.05)
        )
        yield "interviews", scenes.simulate_room(interview, augmenter, rng, 25) if index % 2 else interview
        for pool in (readers, (learners, actors)[index % 2]):
            yield "monologues", simulation.simulate_monologue(pool, rng)
        if index % 3 == 0:
            yield "guests", simulation.simulate_pair_with_guest(actors, rng)[0]
        if index % 16 == 0:
            yield "long", simulation.simulate_pair(actors, rng, 40)
            yield "long", simulation.simulate_meeting(actors, 3, augmenter, rng, turn_count=25)


def measure_overlaps(reference: Sequence[ReferenceTurn], start: float, end: float) -> dict[str, float]:
    overlaps: dict[str, float] = {}
    for turn in reference:
        if (seconds := min(end, turn.end) - max(start, turn.start)) > 0:
            overlaps[turn.speaker] = overlaps.get(turn.speaker, 0) + seconds
    return overlaps


def observe_segment(
    segment: Segment,
    words: Sequence[Word],
    reference: Sequence[ReferenceTurn],
    extractor: SpeakerEmbeddingExtractor,
) -> ObservedSegment:
    gaps: list[Span] = []

    def record_gaps(candidates: Sequence[Span]) -> list[int]:
        gaps.extend(candidates)
        return []

    assign_words_to_turns(segment, words, record_gaps)
    changes: list[int] = []
    speaker = None
    for index, word in enumerate(words):
        overlaps = measure_overlaps(reference, segment.start + word.start, segment.start + word.end)
        if overlaps and overlaps.get(speaker or "", 0) < max(overlaps.values()):
            changes += [index - 1] if speaker else []
            speaker = max(overlaps, key=overlaps.__getitem__)
    frames = extractor.extract_frames(EncodedAudio(segment.equalize_phrases()))
    return ObservedSegment(replace(segment, audio=segment.audio[:0].copy()), frames, gaps, changes, words)


def find_placeholder_words(segment: Segment) -> list[Word]:
    return create_placeholder_words(segment, (0, np.inf))


def transcribe_words(models: ModelBundle, segment: Segment) -> Sequence[Word]:
    assert models.transcriber
    encodings = EncodingCache(segment.audio, models.get_encoder, {})
    probabilities = SegmentProcessor(models).classify_frames(segment, encodings)
    return models.transcriber.transcribe_segment(encodings, probabilities[:, SPEECH], LanguageTracker())[
        0
    ].words


def observe_scene(
    domain: str,
    scene: Scene,
    offline: bool,
    vad_session: Session,
    extractor: SpeakerEmbeddingExtractor,
    find_words: Callable[[Segment], Sequence[Word]] = find_placeholder_words,
) -> ObservedScene:
    frontend = ChannelFrontend(vad_session, offline=offline)
    audio = scene.audio[: len(scene.audio) // VAD_FRAME_SAMPLES * VAD_FRAME_SAMPLES]
    segments = filter(None, [*frontend.process_frames(audio), frontend.segmenter.close()])
    observed = [
        observe_segment(s, words, scene.turns, extractor) for s in segments if (words := find_words(s))
    ]
    return ObservedScene(domain, scene.turns, observed)


def add_guest_turn(
    turns: list[ObservedTurn], sessions: Sequence[ObservedSession], rng: Generator
) -> list[ObservedTurn]:
    """Insert one turn of another speaker, or the classifier learns that a lone turn is never a speaker."""
    speakers = {turn.speaker for turn in turns}
    guest_turns = [
        turn
        for session in sessions
        for turn in session.turns
        if turn.speaker not in speakers and turn.embedding.seconds >= MIN_GUEST_SECONDS
    ]
    index = rng.integers(len(turns))
    return [*turns[:index], guest_turns[rng.integers(len(guest_turns))], *turns[index:]]


def derive_sessions(sessions: Sequence[ObservedSession], rng: Generator) -> list[ObservedSession]:
    """Return monologues, and long sessions concatenated from the calls that one speaker takes part in."""
    derived = []
    for domain, turns in sessions:
        speaker = turns[rng.integers(len(turns))].speaker
        if domain == "calls" and rng.random() < 0.3:
            calls = [
                s.turns for s in sessions if s.domain == domain and any(t.speaker == speaker for t in s.turns)
            ]
            turns = [turn for index in rng.permutation(len(calls))[:5] for turn in calls[index]]
            derived.append(ObservedSession("long", turns))
            derived.append(ObservedSession("long", add_guest_turn(turns, sessions, rng)))
        if domain != "television" and rng.random() < (0.5 if domain == "long" else 0.15):
            derived.append(ObservedSession("monologues", [turn for turn in turns if turn.speaker == speaker]))
    return derived
