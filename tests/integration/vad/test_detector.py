import numpy as np
import pytest

from moodprint.audio.constants import SAMPLE_RATE, VAD_FRAME_SAMPLES
from moodprint.vad.channel_frontend import ChannelFrontend
from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_models.onnx_session import open_session
from moodprint_training.data import corpora, scenes


@pytest.mark.parametrize("silence_seconds", [0, 0.8])
def test_bursts_open_a_segment_after_digital_silence(data, silence_seconds):
    session = open_session(WEIGHTS_DIRECTORY / "gate.onnx")
    is_detected = []
    for recording in corpora.load_corpus(data, "deeply_nonverbal", "test"):
        if recording.label in ("coughing", "sighing"):
            audio = np.pad(scenes.trim_silence(recording.load_audio()), int(silence_seconds * SAMPLE_RATE))
            frontend = ChannelFrontend(session, offline=True)
            segments = list(frontend.process_frames(np.pad(audio, (0, -len(audio) % VAD_FRAME_SAMPLES))))
            is_detected.append(any([*segments, frontend.segmenter.close()]))
    assert np.mean(is_detected) >= 0.85
