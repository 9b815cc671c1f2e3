"""Recomputing the emotions and footprints of logged turns and bursts."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec import structs

from moodprint.audio.constants import Float32Array
from moodprint.emotion.labels import get_scores
from moodprint.emotion.text import TEXT_FEATURE_DIM, TEXT_SCORES, TextFeatures
from moodprint.events import Burst, Emotion, Footprint, Turn
from moodprint.footprints.context_model import RecurrentState, StepOutput
from moodprint.footprints.conversation_models import ConversationModels
from moodprint.footprints.features import build_burst_features, build_turn_features
from moodprint.footprints.tracker import FootprintTracker
from moodprint.settings import Settings

TEXT_CACHE_SIZE = 16_384

type Entry = Turn | Burst


class StepInput(NamedTuple):
    speaker: str
    turn_number: int | None
    features: Float32Array
    text_features: TextFeatures | None


class SessionRescorer:
    """Its methods take consecutive entries of a session, with speaker merges and revisions applied."""

    def __init__(self, settings: Settings) -> None:
        self._models = ConversationModels(structs.replace(settings, captions=False))  # MiniLM loads lazily
        self._encode_text = lru_cache(TEXT_CACHE_SIZE)(self._models.encode_text)
        # Added labels and users' classifiers depend on text features that a log does not hold.
        self._requires_text = bool(settings.labels or settings.footprint_model)

    def rescore_entries(
        self, entries: Sequence[Entry], fixed_seqs: Container[int] = frozenset(), bidirectional: bool = False
    ) -> list[tuple[Entry, Footprint | None]]:
        """Return each entry with new `emotion` and `words`, and its speaker's footprint after it.

        A turn whose `seq` is in `fixed_seqs` keeps its `emotion`. A burst without a speaker has no footprint.
        """
        return self._replay_entries(entries, fixed_seqs, bidirectional, encode_text=True)

    def compute_footprints(self, entries: Sequence[Entry]) -> list[Footprint | None]:
        """Return the footprint after each entry, from the emotions as given. It does not run MiniLM."""
        fixed_seqs = {entry.seq for entry in entries}
        return [
            footprint
            for _, footprint in self._replay_entries(entries, fixed_seqs, False, self._requires_text)
        ]

    def _replay_entries(
        self, entries: Sequence[Entry], fixed_seqs: Container[int], bidirectional: bool, encode_text: bool
    ) -> list[tuple[Entry, Footprint | None]]:
        inputs = {
            index: step_input
            for index, entry in enumerate(entries)
            if (step_input := self._build_input(entry, encode_text))
        }
        steps = self._run_network(inputs, bidirectional)
        tracker = FootprintTracker(self._models)
        results: list[tuple[Entry, Footprint | None]] = []
        for index, entry in enumerate(entries):
            if isinstance(entry, Turn):
                *_, features, text_features = inputs[index]
                emotion = tracker.add_turn(
                    entry.speaker,
                    entry.seq,
                    features,
                    entry.voice,
                    text_features,
                    step=steps[index],
                    fixed_emotion=entry.emotion if entry.seq in fixed_seqs else None,
                )
                if encode_text:
                    words = text_features.emotion if text_features else None
                    entry = structs.replace(entry, emotion=_merge_extra(emotion, entry.emotion), words=words)
            elif entry.speaker:
                tracker.add_burst(entry.speaker, entry.emotion, step=steps.get(index))
            results.append((entry, tracker.compute_footprint(entry.speaker) if entry.speaker else None))
        return results

    def _build_input(self, entry: Entry, encode_text: bool) -> StepInput | None:
        if isinstance(entry, Burst):
            features = build_burst_features(entry.emotion)
            return (
                StepInput(entry.speaker, None, features, None)
                if entry.speaker and features is not None
                else None
            )
        text_features = None
        if encode_text:
            text_features = self._encode_text(entry.text, "en" if entry.words else entry.language)
        elif entry.words:  # the network is also trained on the scores alone
            text_features = TextFeatures(np.zeros(TEXT_FEATURE_DIM, np.float32))
            text_features.values[TEXT_SCORES] = get_scores(entry.words)
        features = build_turn_features(entry.voice, text_features, entry.end - entry.start, entry.prosody)
        return StepInput(entry.speaker, entry.seq, features, text_features)

    def _run_network(self, inputs: dict[int, StepInput], bidirectional: bool) -> dict[int, StepOutput]:
        """With `bidirectional`, the scores are those of both directions together (equations 3 to 5)."""
        forward = RecurrentState(self._models.forward_session)
        steps = {index: forward.run_step(*step_input[:3]) for index, step_input in inputs.items()}
        if bidirectional:
            backward = RecurrentState(self._models.backward_session)
            for index, (speaker, _, features, _) in reversed(inputs.items()):
                output = backward.run_step(speaker, None, features, steps[index].context)
                steps[index] = replace(output, state=steps[index].state, attention=steps[index].attention)
        return steps


def _merge_extra(emotion: Emotion, logged_emotion: Emotion) -> Emotion:
    """Keep the logged score of an added label that is no longer in the settings."""
    return structs.replace(emotion, extra=logged_emotion.extra | emotion.extra)
