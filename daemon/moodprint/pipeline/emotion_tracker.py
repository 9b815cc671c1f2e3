"""The emotional state of a conversation: prosody baselines, fusion and footprints."""

from collections.abc import Mapping

from moodprint.emotion.prosody import ProsodyNormalizer
from moodprint.emotion.vocal_burst import NON_EMOTIONAL_KINDS
from moodprint.events import Burst, Event, Footprint, Turn
from moodprint.footprints.conversation_models import ConversationModels
from moodprint.footprints.features import build_turn_features
from moodprint.footprints.tracker import FootprintTracker
from moodprint.pipeline.results import Utterance, VocalBurst


class EmotionTracker:
    """Builds the turn, burst and footprint events of results whose speaker is known."""

    def __init__(self, models: ConversationModels) -> None:
        self._prosody_normalizer = ProsodyNormalizer()
        self._footprint_tracker = FootprintTracker(models)

    def add_utterance(
        self, utterance: Utterance, speaker: str, channel: int, turn_number: int
    ) -> list[Event]:
        voice, text_features = utterance.speech_emotion.emotion, utterance.text_features
        start, end = round(utterance.start, 3), round(utterance.end, 3)
        prosody = None
        if utterance.prosody:
            prosody = self._prosody_normalizer.normalize_measurement(speaker, utterance.prosody)
        features = build_turn_features(voice, text_features, end - start, prosody)
        turn = Turn(
            seq=turn_number,
            channel=channel,
            start=start,
            end=end,
            speaker=speaker,
            text=utterance.text,
            language=utterance.language,
            emotion=self._footprint_tracker.add_turn(speaker, turn_number, features, voice, text_features),
            voice=voice,
            words=text_features.emotion if text_features else None,
            word_starts=[round(word_start, 2) for word_start in utterance.word_starts],
            word_confidences=[round(float(confidence), 2) for confidence in utterance.word_confidences],
            prosody=prosody,
        )
        return [turn, self._footprint_tracker.compute_footprint(speaker)]

    def add_burst(self, burst: VocalBurst, speaker: str | None, channel: int) -> list[Event]:
        event = Burst(channel, round(burst.start, 3), round(burst.end, 3), speaker, burst.kind, burst.emotion)
        if speaker is None or burst.kind in NON_EMOTIONAL_KINDS:
            return [event]
        self._footprint_tracker.add_burst(speaker, burst.emotion)
        return [event, self._footprint_tracker.compute_footprint(speaker)]

    def merge_speakers(self, speaker: str, into: str) -> Footprint:
        self._prosody_normalizer.merge_speakers(speaker, into)
        self._footprint_tracker.merge_speakers(speaker, into)
        return self._footprint_tracker.compute_footprint(into)

    def reassign_speakers(self, speakers_by_turn_number: Mapping[int, str]) -> list[Footprint]:
        """Move earlier turns to other speakers, and return the footprints of the affected speakers.

        Turns older than `MAX_HISTORY_LENGTH` are ignored. A speaker who is left without turns has none.
        """
        speakers = self._footprint_tracker.reassign_turns(speakers_by_turn_number)
        return [self._footprint_tracker.compute_footprint(speaker) for speaker in speakers]
