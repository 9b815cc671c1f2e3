"""Encoded training segments with frame labels: bursts, speech, both together, and noise."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import batched
from pathlib import Path

import numpy as np
from numpy.random import Generator

from moodprint.audio.constants import OTHER, VAD_FRAME_SAMPLES, Float32Array
from moodprint.audio.segment import POST_ROLL_FRAMES, PRE_ROLL_FRAMES
from moodprint.emotion import vocal_burst
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.vad import frame_classifier
from moodprint_training.data import augmentation, corpora, feature_cache, segment_encoding
from moodprint_training.data.corpora import Recording
from moodprint_training.data.feature_cache import Arrays, RecordingGroup
from moodprint_training.vad import sounds

CACHE_VERSION = 2
BLOCK_COUNT = 6  # these heads read no later block of Parakeet
MAX_EXAMPLE_FRAMES = 100  # VAD frames, as are all frame counts here
GROUP_SIZE = 10  # examples that share one encoded context
CONTEXT_PROBABILITY = 0.7  # that an augmented group follows speech
CONTEXT_SECONDS = 3.0
VOICE_LEVEL_RANGE_DB, NOISE_LEVEL_RANGE_DB = (-15, 5), (-30, 5)  # relative to the context
NOISE_GATE_PROBABILITY = 0.15  # that an augmented example has digital silence around its voice

# The EmoGator classes that correspond to BURST_EMOTIONS.
EMOTION_BY_CLASS = {
    "Amusement": "happy",
    "Sadness": "sad",
    "Anger": "angry",
    "Serenity": "peaceful",
    "Fear": "fearful",
    "Adoration": "loving",
    "Disgust": "disgusted",
    "Triumph": "brave",
    "Neutral": "neutral",
}

type LabelledAudio = tuple[Float32Array, sounds.Labels]
type Renderer = Callable[[Recording, Generator], LabelledAudio]


def _slice_frames(example: LabelledAudio, start: int, end: int) -> LabelledAudio:
    return example[0][start * VAD_FRAME_SAMPLES : end * VAD_FRAME_SAMPLES], example[1][start:end]


def _pad_frames(example: LabelledAudio, margins: np.ndarray) -> LabelledAudio:
    return np.pad(example[0], margins * VAD_FRAME_SAMPLES), np.pad(example[1], margins, constant_values=OTHER)


def _load_voiced(recording: Recording, rng: Generator, margins: Sequence[int] | np.ndarray) -> LabelledAudio:
    """Return the first to the last voiced frame with `margins`, cropped at random to MAX_EXAMPLE_FRAMES."""
    audio, labels = sounds.load_labelled_audio(recording)
    voiced = np.flatnonzero(labels > OTHER) if labels.max() > OTHER else np.arange(len(labels))
    start, end = max(0, voiced[0] - margins[0]), min(len(labels), voiced[-1] + 1 + margins[1])
    start += rng.integers(max(1, end - start - MAX_EXAMPLE_FRAMES))
    return _slice_frames((audio, labels), int(start), int(min(end, start + MAX_EXAMPLE_FRAMES)))


def _label_as_other(audio: Float32Array) -> LabelledAudio:
    frame_count = min(len(audio) // VAD_FRAME_SAMPLES, MAX_EXAMPLE_FRAMES)
    return audio[: frame_count * VAD_FRAME_SAMPLES], np.full(frame_count, OTHER, np.int8)


class ExampleFactory:
    """Each `render_` method is a `Renderer`, which `load_examples` augments, encodes and caches."""

    def __init__(self, data_directory: Path, encoder_id: str) -> None:
        self._data_directory, self._encoder_id = data_directory, encoder_id
        self._augmenter = augmentation.Augmenter(data_directory)

    @cached_property
    def _sample_noise(self) -> sounds.NoiseSampler:
        return sounds.NoiseSampler(self._data_directory)

    @cached_property
    def _context_speech(self) -> list[Recording]:
        return corpora.load_corpus(self._data_directory, "librispeech_voices", "train")

    @cached_property
    def _interrupting_bursts(self) -> list[Recording]:
        """The bursts that are inserted into speech: mostly laughs, and no class that resembles "uh-huh"."""
        acted = corpora.load_corpus(self._data_directory, "emogator", "train")
        laughs = [r for r in acted if r.label == "Amusement"]
        others = [r for r in acted if r.label in ("Sadness", "Relief", "Fear", "Pain", "Elation")]
        typed = [
            r for r in sounds.select_typed_bursts(self._data_directory) if r.label not in sounds.MOUTH_NOISES
        ]
        return laughs * 3 + others + typed

    def render_clip(self, recording: Recording, rng: Generator) -> LabelledAudio:
        return _load_voiced(recording, rng, (PRE_ROLL_FRAMES - 1, POST_ROLL_FRAMES))

    def render_word(self, recording: Recording, rng: Generator) -> LabelledAudio:
        """A short turn, or a phrase's last syllables. Without these, "hi" is classified as a sigh."""
        audio, labels = _load_voiced(recording, rng, (0, 1))
        if len(labels) > 24:
            levels = audio.reshape(-1, VAD_FRAME_SAMPLES).std(1)
            start = len(labels) - 16 + int(levels[-16:-6].argmin())
            audio, labels = _slice_frames((audio.copy(), labels), start, len(labels))
            audio[: VAD_FRAME_SAMPLES // 2] *= np.linspace(0, 1, VAD_FRAME_SAMPLES // 2, dtype=np.float32)
        return _pad_frames((audio, labels), rng.integers(3, 7, 2))

    def render_speech_with_burst(self, recording: Recording, rng: Generator) -> LabelledAudio:
        speech, speech_labels = _load_voiced(recording, rng, rng.integers(4, size=2))
        burst_recording = self._interrupting_bursts[int(rng.integers(len(self._interrupting_bursts)))]
        burst, burst_labels = _slice_frames(
            _load_voiced(burst_recording, rng, rng.integers(4, size=2)), 0, 50
        )
        gain = (
            augmentation.compute_rms(speech) / augmentation.compute_rms(burst) * 10 ** rng.uniform(-0.4, 0.3)
        )
        index = rng.choice([0, len(speech_labels), int(rng.integers(len(speech_labels)))])
        audio = np.insert(speech, index * VAD_FRAME_SAMPLES, gain * burst)
        return _pad_frames((audio, np.insert(speech_labels, index, burst_labels)), np.array([3, 3]))

    def render_noise(self, recording: Recording, rng: Generator) -> LabelledAudio:
        """`recording` only determines the seed."""
        frame_count = int(np.exp(rng.uniform(np.log(12), np.log(MAX_EXAMPLE_FRAMES))))
        return _label_as_other(self._sample_noise(frame_count * VAD_FRAME_SAMPLES, rng))

    def render_hard_negative(self, recording: Recording, rng: Generator) -> LabelledAudio:
        """A sound without a voice: a segment that the VAD falsely detects in it, or else its loudest part."""
        audio = augmentation.crop_randomly(recording.load_audio(), 8, rng)
        audio = augmentation.change_speed(audio, np.exp(rng.uniform(-0.3, 0.3)))
        if segments := segment_encoding.find_segments(audio):
            return _label_as_other(segments[rng.integers(len(segments))].audio)
        start = max(0, np.abs(audio).argmax() - rng.integers(1, 3) * PRE_ROLL_FRAMES * VAD_FRAME_SAMPLES)
        return _label_as_other(audio[start:][: rng.integers(14, 50) * VAD_FRAME_SAMPLES])

    def _augment_example(self, example: LabelledAudio, rng: Generator) -> LabelledAudio:
        audio, labels = sounds.change_labelled_speed(*example, rng.uniform(0.9, 1.08))
        if rng.random() < 0.15:
            audio = augmentation.mix_noise(audio, self._sample_noise(len(audio), rng), rng.uniform(5, 20))
        if rng.random() < 0.75:
            audio = self._augmenter(audio, rng)
        if rng.random() < NOISE_GATE_PROBABILITY:
            is_open = labels != OTHER if labels.any() else np.arange(len(labels)) >= min(4, len(labels) // 2)
            audio = audio * is_open.repeat(VAD_FRAME_SAMPLES)
        return audio, labels

    def _encode_group(
        self, examples: list[LabelledAudio], use_context: bool, rng: Generator
    ) -> list[EncodedAudio]:
        audios = [audio for audio, _ in examples]
        encoder = feature_cache.get_encoder(self._encoder_id, BLOCK_COUNT)
        if not use_context:
            return segment_encoding.encode_isolated(encoder, audios)
        speech = self._context_speech[int(rng.integers(len(self._context_speech)))].load_audio()
        speech = self._augmenter(augmentation.crop_randomly(speech, CONTEXT_SECONDS, rng), rng)
        context = encoder.encode_audio(speech).context
        ranges_db = [VOICE_LEVEL_RANGE_DB if labels.any() else NOISE_LEVEL_RANGE_DB for _, labels in examples]
        levels = augmentation.compute_rms(speech) * 10 ** (rng.uniform(*np.transpose(ranges_db)) / 20)
        return [
            encoder.encode_audio(audio * np.float32(level / augmentation.compute_rms(audio)), context)
            for audio, level in zip(audios, levels, strict=True)
        ]

    def _extract_group(
        self, render: Renderer, recordings: Sequence[Recording], copy_index: int, rng: Generator
    ) -> list[Arrays]:
        examples = [render(recording, rng) for recording in recordings]
        if copy_index:
            examples = [self._augment_example(example, rng) for example in examples]
        use_context = copy_index > 0 and rng.random() < CONTEXT_PROBABILITY
        results: list[Arrays] = []
        for encoded, (_, labels) in zip(
            self._encode_group(examples, use_context, rng), examples, strict=True
        ):
            frames = frame_classifier.extract_features(encoded).astype(np.float16)  # the burst head's too
            pooled = vocal_burst.extract_features(encoded)["pooled"].astype(np.float16)
            results.append({"pooled": pooled, "frames": frames, "labels": labels[::2]})
        return results

    def load_examples(
        self, render: Renderer, recordings: Sequence[Recording], copy_index: int
    ) -> list[Arrays]:
        """Copy 0 is clean and has no context."""
        groups = [
            RecordingGroup(group, copy_index) for group in batched(recordings, GROUP_SIZE, strict=False)
        ]
        name, extractor = f"bursts-{CACHE_VERSION}-{render.__name__}", partial(self._extract_group, render)
        return list(feature_cache.extract_encoded(name, self._encoder_id, extractor, groups))
