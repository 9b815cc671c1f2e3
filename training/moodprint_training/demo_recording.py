"""Make the synthetic conversation that `moodprint demo` plays. It needs the `demo-recording` extra.

python -m moodprint_training.demo_recording clients/moodprint_clients/demo.opus
"""

import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

from moodprint.audio.constants import SAMPLE_RATE, Float32Array

SCRIPT = (
    ("ljspeech", "Good morning! Did you hear anything back about the garden project?"),
    ("john", "Yes, the letter came today and we got the grant. I am so happy!"),
    ("ljspeech", "Congratulations, that is wonderful news!"),
    ("john", "But the old apple tree has to come down, and that makes me very sad."),
    ("ljspeech", "Oh no, I am so sorry to hear that."),
    ("john", "We could plant three young trees by the gate in the spring."),
    ("ljspeech", "What a lovely idea! I would be delighted to help."),
    ("john", "Thank you so much. I feel much better now."),
)
PAUSE_SECONDS = 0.9


def load_voice(name: str) -> PiperVoice:
    model = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    return PiperVoice.load(
        *(hf_hub_download("rhasspy/piper-voices", model + suffix) for suffix in ("", ".json"))
    )


def synthesize_conversation() -> Float32Array:
    voices = {name: load_voice(name) for name in dict(SCRIPT)}
    chunks = [pause := np.zeros(int(PAUSE_SECONDS * SAMPLE_RATE), np.float32)]
    for name, text in SCRIPT:
        sentences = [chunk.audio_float_array for chunk in voices[name].synthesize(text)]
        chunks += [
            soxr.resample(0.5 * np.concatenate(sentences), voices[name].config.sample_rate, SAMPLE_RATE),
            pause,
        ]
    return np.concatenate(chunks)


if __name__ == "__main__":
    soundfile.write(Path(sys.argv[1]), synthesize_conversation(), SAMPLE_RATE, format="OGG", subtype="OPUS")
