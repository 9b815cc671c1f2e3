"""Measure the CPU time of the two openSMILE engines, or their UA on whole clips and through `analyze`."""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import moodprint
import moodprint_clients
from moodprint.audio import file_reader
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.emotion.classic.engine import ClassicEngine
from moodprint.emotion.classic.sdcn import Sdcn
from moodprint.emotion.classic.woa_bpnn import WoaBpnn
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.events import Burst, Event, Turn
from moodprint_training.classic import training_sets
from moodprint_training.data.corpora import DEFAULT_DATA_DIRECTORY, Recording
from moodprint_training.evaluation.metrics import compute_unweighted_accuracy


def measure_speed() -> None:
    speech = file_reader.read_audio(Path(moodprint_clients.__file__).with_name("demo.opus"))
    print("CPU-seconds per second of speech, including feature extraction")
    for engine in (Sdcn(), WoaBpnn()):
        engine.predict_emotion(EncodedAudio(speech[:SAMPLE_RATE]))
        for seconds in (0.5, 2, 20, 200):
            clips = np.resize(speech, (max(1, int(40 / seconds)), int(seconds * SAMPLE_RATE)))
            start = time.process_time()
            for audio in clips:
                engine.predict_emotion(EncodedAudio(audio))
            cpu_load = (time.process_time() - start) / (clips.size / SAMPLE_RATE)
            print(f"  {type(engine).__name__:8} clips of {seconds:5} s  {cpu_load:.4f}")


def measure_accuracy(
    engine: ClassicEngine,
    recordings: Sequence[Recording],
    get_label: Callable[[Event], str | None],
    settings: moodprint.Settings,
) -> None:
    """Score each file's longest labelled event. A file without one is an error in the "all files" row."""
    rows = []
    for recording in recordings:
        events = filter(get_label, moodprint.analyze(recording.path, settings))
        longest = max(events, key=lambda event: event.end - event.start, default=None)
        clip_label = engine.predict_emotion(EncodedAudio(recording.load_audio())).label
        rows.append((recording.label, clip_label, get_label(longest) if longest else ""))
    labels = np.array(rows)
    for title, subset in (("all files", labels), ("files with an event", labels[labels[:, 2] != ""])):
        clip_ua, pipeline_ua = (compute_unweighted_accuracy(subset[:, 0], subset[:, n]) for n in (1, 2))
        print(
            f"  {type(engine).__name__}, {title} ({len(subset)}): "
            f"UA {clip_ua:.1f} on whole clips, {pipeline_ua:.1f} through analyze",
            flush=True,
        )


def get_voice_label(event: Event) -> str | None:
    return event.voice.label if isinstance(event, Turn) and event.voice else None


def get_burst_label(event: Event) -> str | None:
    return event.emotion.label if isinstance(event, Burst) else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accuracy", action="store_true")
    parser.add_argument("--only", choices=["sdcn", "woa-bpnn"])
    parser.add_argument("--no-hub", action="store_true", help="use both engines, no captions and no encoder")
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA_DIRECTORY)
    options = parser.parse_args()
    if not options.accuracy:
        return measure_speed()
    sdcn, bpnn = {"speech_model": "sdcn"}, {"burst_model": "woa-bpnn"}
    if options.no_hub:
        sdcn = bpnn = sdcn | bpnn | {"captions": False}
    if options.only != "sdcn":
        recordings = training_sets.load_bursts(options.data, "test")
        measure_accuracy(WoaBpnn(), recordings, get_burst_label, moodprint.Settings(**bpnn))
    if options.only != "woa-bpnn":
        recordings = training_sets.load_acted_speech(options.data, ["crema_d"], "test")
        measure_accuracy(Sdcn(), recordings, get_voice_label, moodprint.Settings(**sdcn))


if __name__ == "__main__":
    main()
