"""The whole analysis beside faster-whisper's captions alone: word error rate and CPU time.

python -m benchmarks.captions [CORPUS ...] [--systems NAME ...] [--count N] [--split train]

faster-whisper is int8, greedy and on one thread, and uses its own VAD on conversations. Every system gets
the same whole recording, mixed to mono, and finds the language itself.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import soundfile
from platformdirs import user_cache_path

import moodprint
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.file_reader import read_audio
from moodprint.events import Event, Turn
from moodprint.pipeline.model_bundle import ModelBundle
from moodprint_training.asr import scoring
from moodprint_training.asr.dataset import TEST_CORPORA, TranscribedRecording, load_transcribed
from moodprint_training.data import corpora
from moodprint_training.evaluation.metrics import compute_calibration_error
from moodprint_training.evaluation.pipeline import run_pipeline

DEFAULT_SYSTEMS = ["parakeet:file", "parakeet:live", "base:file", "base:live", "base:peer", "small:peer"]
LONG_RECORDING = "long"  # librispeech_text as one file

type System = Callable[[Path], list[Event] | str]


def load_peer(size: str, use_vad: bool) -> System:
    from faster_whisper import WhisperModel

    directory = user_cache_path("moodprint") / f"faster-whisper-{size}"
    if not (directory / "tokenizer.json").exists():
        from ctranslate2.converters import TransformersConverter

        converter = TransformersConverter(f"openai/whisper-{size}", copy_files=["tokenizer.json"])
        converter.convert(str(directory), quantization="int8", force=True)
    model = WhisperModel(str(directory), device="cpu", compute_type="int8", cpu_threads=1)
    options = {"beam_size": 1, "temperature": 0, "vad_filter": use_vad, "without_timestamps": not use_vad}
    return lambda path: " ".join(part.text for part in model.transcribe(read_audio(path), **options)[0])


@cache
def load_models(caption_model: str) -> ModelBundle:
    return ModelBundle(moodprint.Settings(caption_model=caption_model))


def load_system(name: str, use_vad: bool) -> System:
    """`name` is MODEL:MODE, where the mode is file, live, partials (live with a viewer) or peer."""
    model_name, mode = name.split(":")
    if mode == "peer":
        return load_peer(model_name, use_vad)
    models = load_models(model_name)
    if mode == "file":
        return partial(moodprint.analyze, settings=models.settings, model_bundle=models)
    return lambda path: run_pipeline(read_audio(path), models, live=True, partials=mode == "partials")


def format_row(examples: list[TranscribedRecording], outputs: list[list[Event] | str]) -> list[str]:
    turns = [[event for event in output if isinstance(event, Turn)] for output in outputs]
    texts = [
        output if isinstance(output, str) else " ".join(turn.text for turn in output_turns)
        for output, output_turns in zip(outputs, turns, strict=True)
    ]
    wer = scoring.compute_wer([e.reference for e in examples], texts, [e.language for e in examples])
    if isinstance(outputs[0], str):
        return [f"{wer:.1f}", "", "", "", ""]
    confidences, labels, language_matches = [], [], []
    for example, text, example_turns in zip(examples, texts, turns, strict=True):
        language_matches += [turn.language == example.language for turn in example_turns]
        word_confidences = [confidence for turn in example_turns for confidence in turn.word_confidences]
        if example.language == "en":
            for confidence, label in zip(
                word_confidences, scoring.label_words(example.reference, text.split()), strict=True
            ):
                if label is not None:
                    confidences.append(confidence)
                    labels.append(label)
    probabilities = np.stack([1 - np.array(confidences), confidences], axis=1)
    changed_count, shown_count = np.sum([scoring.count_changed_words(output) for output in outputs], axis=0)
    return [
        f"{wer:.1f}",
        f"{100 * np.mean(language_matches):.1f}",
        f"{scoring.compute_error_recall(confidences, labels):.0f}",
        f"{compute_calibration_error(probabilities, np.array(labels, int)):.3f}",
        f"{100 * changed_count / shown_count:.1f}" if shown_count else "",
    ]


def run_corpus(corpus: str, options: argparse.Namespace, path: Path) -> None:
    """The systems take turns on each recording, so that a change in the machine's load affects all alike."""
    is_long = corpus == LONG_RECORDING
    examples = load_transcribed(options.data, "librispeech_text" if is_long else corpus, options.split)
    examples = examples[:: max(1, len(examples) // options.count)][: options.count]
    audios = [example.recording.load_audio() for example in examples]
    if is_long:
        audios = [np.concatenate([np.pad(audio, (0, SAMPLE_RATE // 2)) for audio in audios])]
        examples = [examples[0]._replace(reference=" ".join(example.reference for example in examples))]
    use_vad = max(map(len, audios)) > 30 * SAMPLE_RATE
    systems = {name: load_system(name, use_vad) for name in options.systems}
    outputs = {name: [] for name in systems}
    cpu_seconds = dict.fromkeys(systems, 0.0)
    for example, audio in zip(examples, audios, strict=True):
        soundfile.write(path, audio, SAMPLE_RATE, subtype="FLOAT")
        for name, system in systems.items():
            start_time = time.process_time()
            outputs[name].append(output := system(path))
            cpu_seconds[name] += time.process_time() - start_time
            if options.show:
                text = " | ".join(event.text for event in output if isinstance(event, Turn)) or output
                print(f"reference: {example.reference}\n{name}: {text}")
    for name in systems:
        cpu_share = cpu_seconds[name] / sum(map(len, audios)) * SAMPLE_RATE
        cells = [corpus, str(len(examples)), name, f"{cpu_share:.3f}", *format_row(examples, outputs[name])]
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=[*TEST_CORPORA, LONG_RECORDING])
    parser.add_argument("--systems", nargs="+", default=DEFAULT_SYSTEMS)
    parser.add_argument("--count", type=int, default=1000, help="the most recordings of each corpus")
    parser.add_argument("--split", default="test")
    parser.add_argument("--show", action="store_true", help="print each transcript")
    parser.add_argument("--data", type=Path, default=corpora.DEFAULT_DATA_DIRECTORY)
    options = parser.parse_args()
    columns = ["Corpus", "Recordings", "System", "CPU-seconds per second", "WER", "Language right"]
    columns += ["Errors in the least confident tenth", "Calibration error", "Partial words changed"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    with tempfile.TemporaryDirectory() as directory:
        for corpus in options.corpora:
            run_corpus(corpus, options, Path(directory) / "recording.wav")


if __name__ == "__main__":
    main()
