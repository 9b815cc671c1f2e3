"""Compare the echo suppressor with WebRTC's AEC3, by the WER of the microphone channel after each.

A leaked far-end word is an insertion, and a suppressed near-end word is a deletion.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import jiwer
import numpy as np
from pywebrtc_audio import EchoCanceller
from scipy import linalg
from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

import moodprint
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.echo_suppression import EchoFilter
from moodprint.events import Turn
from moodprint.pipeline.model_bundle import ModelBundle
from moodprint_training.data import augmentation, corpora

ECHO_PATHS = {  # (delay in seconds, gain in dB)
    "headphones": (0.0, -200),
    "laptop speaker": (0.05, 0),
    "Bluetooth speaker": (0.25, -10),
}
CANCELLERS = {
    "none": lambda microphone, far: microphone,
    "moodprint": lambda microphone, far: EchoFilter()(np.column_stack([microphone, far]))[:, 0],
    "WebRTC": lambda microphone, far: EchoCanceller(SAMPLE_RATE).process(microphone, far),
}
CLOCK_DRIFT = 50e-6
FAR_TURN_SAMPLES = 3 * SAMPLE_RATE


def normalize_level(audio: np.ndarray) -> np.ndarray:
    return audio * (0.15 / np.percentile(np.abs(audio), 99))


def load_scenes(data_directory: Path, count: int) -> Iterator[tuple[str, np.ndarray, np.ndarray, str]]:
    """Yield (kind, near-end audio, far-end audio, near-end text)."""
    utterances = corpora.load_corpus(data_directory, "librispeech_text")
    voices = corpora.load_corpus(data_directory, "librispeech_voices", "train")
    for index in range(count):
        selected = utterances[index * 7 :][:3]
        text = " ".join(utterance.columns["text"] for utterance in selected)
        near_turns = [normalize_level(utterance.load_audio()) for utterance in selected]
        near = np.concatenate(near_turns)
        far = np.resize(normalize_level(voices[index].load_audio()), len(near))
        yield "double talk", near, far, text  # both sides speak throughout, from the first sample
        far_turns = np.resize(far, (len(near_turns), FAR_TURN_SAMPLES))
        pairs = zip(far_turns, near_turns, strict=True)
        sides = np.hstack([linalg.block_diag(far_turn, near_turn) for far_turn, near_turn in pairs])
        yield "alternating", sides[1], sides[0], text


def simulate_microphone(near: np.ndarray, far: np.ndarray, path: str, rng: np.random.Generator) -> np.ndarray:
    delay_seconds, gain_db = ECHO_PATHS[path]
    distorted = augmentation.apply_random_eq(np.tanh(5 * far) / 5, rng)
    drifted = augmentation.change_speed(distorted, 1 + CLOCK_DRIFT)
    echo = augmentation.reverberate(drifted, augmentation.generate_impulse_response(rng))
    echo = np.pad(echo * far.std() / echo.std(), (round(delay_seconds * SAMPLE_RATE), SAMPLE_RATE))
    noise = 5e-4 * rng.standard_normal(len(near))
    return (near + echo[: len(near)] * 10 ** (gain_db / 20) + noise).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=corpora.DEFAULT_DATA_DIRECTORY)
    parser.add_argument("--count", type=int, default=3, help="scenes of each kind")
    options = parser.parse_args()
    settings, normalize_text = (
        moodprint.Settings(language="en", caption_model="base"),
        EnglishTextNormalizer({}),
    )
    models, scenes = ModelBundle(settings), list(load_scenes(options.data, options.count))

    def transcribe_audio(audio: np.ndarray) -> str:
        analyzer = moodprint.Analyzer(settings, model_bundle=models)
        events = [*analyzer.feed(audio), *analyzer.finish()]
        return normalize_text(" ".join(event.text for event in events if isinstance(event, Turn)))

    print("| Echo path | Scenes | Canceller | WER | Insertions | Deletions | CPU s/s |\n" + "|---" * 7 + "|")
    for path in ECHO_PATHS:
        for kind in ("alternating", "double talk"):
            for name, cancel_echo in CANCELLERS.items():
                rng, references, hypotheses, cpu_loads = np.random.default_rng(0), [], [], []
                for _, near, far, text in (scene for scene in scenes if scene[0] == kind):
                    microphone = simulate_microphone(near, far, path, rng)
                    start = time.process_time()
                    output = cancel_echo(microphone, far)
                    cpu_loads.append((time.process_time() - start) * SAMPLE_RATE / len(near))
                    references.append(normalize_text(text))
                    hypotheses.append(transcribe_audio(output))
                result = jiwer.process_words(references, hypotheses)
                cells = [path, kind, name, f"{100 * result.wer:.1f}", result.insertions, result.deletions]
                print(f"| {' | '.join(map(str, cells))} | {np.mean(cpu_loads):.3f} |", flush=True)


if __name__ == "__main__":
    main()
