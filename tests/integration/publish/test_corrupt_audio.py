"""Corrupt samples from a device, through the service and the real models."""

import jiwer
import numpy as np
import pytest

from moodprint.audio.file_reader import read_audio
from moodprint.publish.service import Service
from moodprint.settings import Settings
from tests.support.fixtures import DEMO_FIRST_SENTENCE, UnpacedSource, normalize_words

SETTINGS = Settings(port=0, caption_model="base", log=False)
CORRUPTIONS = {
    "NaN": lambda audio: np.where(np.arange(len(audio)) % 999, audio, np.nan),
    "infinity": lambda audio: np.where(np.arange(len(audio)) % 999, audio, np.inf),
    "clipping": lambda audio: np.clip(audio * 300, -1, 1),
    "DC offset": lambda audio: audio + 0.6,
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_segment_after_corrupt_audio_is_transcribed(model_bundle, demo_recording, corruption):
    speech, events = np.pad(read_audio(demo_recording)[:80_000], (0, 16_000)), []
    audio = np.concatenate([CORRUPTIONS[corruption](speech), np.zeros(32_000), speech], dtype=np.float32)
    with Service(SETTINGS, UnpacedSource(np.split(audio, 70)), model_bundle=model_bundle) as service:
        service.run(lambda event, line: events.append(event))
    text = " ".join(event.text for event in events if event.type == "turn" and event.start > 7.5)
    assert jiwer.wer(DEMO_FIRST_SENTENCE, normalize_words(text)) < 0.2
    levels = [event.level for event in events if event.type == "status" and event.level is not None]
    assert levels
    assert all(-100 <= level <= 0 for level in levels)
