"""Assigning speakers to segment results, and converting them to events."""

import math
from collections import deque

from moodprint.diarization.diarizer import Diarizer, SpeakerUpdates
from moodprint.diarization.enrollment import get_enrollment_path
from moodprint.diarization.identification import SpeakerIdentifier
from moodprint.diarization.online_clustering import TurnRecord
from moodprint.events import Event, Revision, Speaker
from moodprint.pipeline.emotion_tracker import EmotionTracker
from moodprint.pipeline.model_bundle import ModelBundle
from moodprint.pipeline.results import Utterance, VocalBurst
from moodprint.settings import Settings

FILE_LOOKAHEAD_SECONDS = 120.0


class Conversation:
    def __init__(self, settings: Settings, models: ModelBundle, lookahead: bool = False) -> None:
        """With `lookahead`, results are delayed by FILE_LOOKAHEAD_SECONDS, so that few are revised."""
        self._diarizer = Diarizer(settings, lookahead, SpeakerIdentifier(get_enrollment_path()))
        self._emotions = EmotionTracker(models.conversation_models)
        has_known_speakers = settings.channels == "split" or settings.speakers == 1
        self._delay_seconds = FILE_LOOKAHEAD_SECONDS if lookahead and not has_known_speakers else 0.0
        self._pending_results: deque[tuple[int, Utterance | VocalBurst, TurnRecord | None]] = deque()

    def add_result(self, channel: int, result: Utterance | VocalBurst) -> list[Event]:
        is_turn = isinstance(result, Utterance)
        record = self._diarizer.add_turn(result.speaker_embedding, channel) if is_turn else None
        self._pending_results.append((channel, result, record))
        return self._publish_results(result.end - self._delay_seconds)

    def finish(self) -> list[Event]:
        return self._apply_updates(self._diarizer.finish()) + self._publish_results(math.inf)

    def rename_speaker(self, speaker: str, name: str) -> list[Event]:
        return self._apply_updates(self._diarizer.rename_speaker(speaker, name))

    def merge_speakers(self, speaker: str, into: str) -> list[Event]:
        return self._apply_updates(self._diarizer.merge_speakers(speaker, into))

    def unmerge_speaker(self, speaker: str) -> list[Event]:
        return [*self._diarizer.unmerge_speaker(speaker), *self._reassign_turns()]

    def _publish_results(self, latest_end: float) -> list[Event]:
        events: list[Event] = []
        while self._pending_results and self._pending_results[0][1].end <= latest_end:
            match self._pending_results.popleft():
                case channel, Utterance() as utterance, TurnRecord() as record:
                    speaker, updates = self._diarizer.publish_turn(record)
                    events += self._apply_updates(updates)
                    events += self._emotions.add_utterance(utterance, speaker, channel, record.number)
                case channel, VocalBurst() as burst, _:
                    burst_speaker = self._diarizer.match_burst(burst.speaker_embedding, channel)
                    events += self._emotions.add_burst(burst, burst_speaker, channel)
        return events

    def _apply_updates(self, updates: SpeakerUpdates) -> list[Event]:
        """Return `updates`, with the recomputed footprints of the speakers whose turns they change."""
        events: list[Event] = []
        for update in updates:
            events.append(update)
            if isinstance(update, Speaker) and update.merged_into:
                events.append(self._emotions.merge_speakers(update.speaker, update.merged_into))
        if any(isinstance(update, Revision) for update in updates):
            events += self._reassign_turns()
        return events

    def _reassign_turns(self) -> list[Event]:
        return [*self._emotions.reassign_speakers(self._diarizer.get_turn_speakers())]
