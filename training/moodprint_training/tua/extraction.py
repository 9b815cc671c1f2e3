"""From recordings to the speech head's inputs: cropping, augmentation and encoding."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched, pairwise

import numpy as np
from numpy.random import Generator

from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint.emotion.speech import extract_features
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.encoders.protocol import FeatureEncoder
from moodprint_training.data import augmentation, feature_cache, segment_encoding
from moodprint_training.data.corpora import Recording
from moodprint_training.data.feature_cache import Arrays, RecordingGroup
from moodprint_training.data.scenes import ENERGY_FRAME_SAMPLES, TARGET_RMS
from moodprint_training.tua.pool import is_conversational, is_ordinary

CACHE_VERSION = 2
MAX_EXAMPLE_SECONDS = 8.0
GROUP_SIZE = 6  # recordings that share a simulated channel and attention context
# The copies (0 is clean, 1 augmented) of a corpus's successive training groups, repeated cyclically. The
# subsampling bounds the encoding time. A corpus that is not listed has both copies of every group.
COPY_PATTERNS: dict[str, Sequence[Sequence[int]]] = {
    **dict.fromkeys(("crema_d", "meld_audio"), ((0,), (1,), ())),
    **dict.fromkeys(("emodb", "eyase"), ((0,),)),
    **dict.fromkeys(("baved", "harper_valley", "librispeech_voices", "speechocean"), ((0,), (1,))),
    **dict.fromkeys(("nemo", "ased", "speech_accent"), ((0,), (1,), (), ())),
}
SEGMENT_SIZE_PROBABILITIES = (0.65, 0.25, 0.1)  # of a segment with 1, 2 or 3 turns


def crop_phrase(audio: Float32Array, seconds: float, rng: Generator) -> Float32Array:
    """Return a random excerpt of about `seconds` that starts and ends at local energy minima."""
    padded = np.pad(audio, (0, -len(audio) % ENERGY_FRAME_SAMPLES))
    energy = padded.reshape(-1, ENERGY_FRAME_SAMPLES).var(axis=1)
    frame_count = int(seconds * SAMPLE_RATE / ENERGY_FRAME_SAMPLES)
    if frame_count >= len(energy):
        return audio
    candidates = rng.integers(len(energy) - frame_count + 1, size=3)
    start = max(candidates, key=lambda frame: np.median(energy[frame : frame + frame_count]))  # not a pause
    search_radius = frame_count // 4

    def find_minimum(frame: int) -> int:
        first_frame = max(0, frame - search_radius)
        return first_frame + int(energy[first_frame : frame + search_radius + 1].argmin())

    end = find_minimum(start + frame_count) + 1
    return audio[find_minimum(start) * ENERGY_FRAME_SAMPLES : end * ENERGY_FRAME_SAMPLES]


def load_example_audio(recording: Recording, is_augmented: bool, rng: Generator) -> Float32Array:
    """Acted and ordinary speech get similar durations, so that the duration does not separate them."""
    audio = recording.load_audio()
    if not is_conversational(recording):
        # Unrelated clips are joined later, so their recorded levels must not reveal the label.
        audio = audio * np.float32(
            TARGET_RMS * 10 ** (rng.normal(0, 3) / 20) / augmentation.compute_rms(audio)
        )
        if is_ordinary(recording):
            seconds = rng.uniform(0.5, 1.5) if rng.random() < 0.25 else rng.uniform(1.5, 4)
            audio = crop_phrase(audio, seconds, rng)
        else:
            audio = segment_encoding.trim_to_segments(audio)
            if is_augmented and rng.random() < 0.2:
                audio = crop_phrase(audio, rng.uniform(0.8, 1.8), rng)
    if is_augmented and rng.random() < 0.4:
        audio = augmentation.change_speed(audio, rng.uniform(0.92, 1.08))
    return crop_phrase(audio, MAX_EXAMPLE_SECONDS, rng)


def encode_as_conversation(
    encoder: FeatureEncoder,
    audios: Sequence[Float32Array],
    augmenter: augmentation.Augmenter | None,
    rng: Generator,
) -> Iterator[EncodedAudio]:
    """Join `audios` as turns on one channel, encode them in segments, and return each turn's slice."""
    margins = (rng.uniform(0.02, 0.2, (len(audios), 2)) * SAMPLE_RATE).astype(int)
    turns = [np.pad(audio, margin) for audio, margin in zip(audios, margins, strict=True)]
    joined = np.concatenate(turns)
    noise = augmentation.generate_coloured_noise(len(joined), rng)
    joined = augmentation.mix_noise(joined, noise, rng.uniform(28, 60))
    if augmenter:
        joined = augmenter(joined, rng)
    offsets = np.cumsum([0, *map(len, turns)])
    sizes = rng.choice(len(SEGMENT_SIZE_PROBABILITIES), len(turns), p=SEGMENT_SIZE_PROBABILITIES) + 1
    ranges = list(pairwise(np.unique([0, *sizes.cumsum().clip(max=len(turns))])))
    segments = (joined[offsets[first] : offsets[end]] for first, end in ranges)
    for (first, end), encoded in zip(
        ranges, segment_encoding.encode_consecutive(encoder, segments), strict=True
    ):
        for index in range(first, end):
            trimmed = margins[index] * rng.random(2) * [1, -1]
            yield encoded.slice_seconds(
                *(offsets[index : index + 2] - offsets[first] + trimmed) / SAMPLE_RATE
            )


def extract_group(
    encoder_id: str,
    augmenter: augmentation.Augmenter,
    recordings: Sequence[Recording],
    copy_index: int,
    rng: Generator,
) -> list[Arrays]:
    """Copy 0 of a clip is encoded alone. Other copies, and conversations, are encoded with context."""
    encoder, is_augmented = feature_cache.get_encoder(encoder_id), copy_index > 0
    audios = [load_example_audio(recording, is_augmented, rng) for recording in recordings]
    if is_augmented or is_conversational(recordings[0]):
        turns = list(encode_as_conversation(encoder, audios, augmenter if is_augmented else None, rng))
    else:
        turns = segment_encoding.encode_isolated(encoder, audios)
    return [
        {name: values.astype(np.float16) for name, values in extract_features(turn).items()} for turn in turns
    ]


def plan_groups(recordings: Sequence[Recording], augment: bool = True) -> list[RecordingGroup]:
    """Group each conversation's turns in order, and each corpus's clips at random. Test clips stay clean."""
    partitions = defaultdict(list)
    for recording in recordings:
        conversation = recording.path.name if is_conversational(recording) else ""
        partitions[recording.corpus, recording.split, conversation].append(recording)
    groups: list[RecordingGroup] = []
    group_counts: Counter[tuple[str, str]] = Counter()
    for (corpus, split, conversation), members in partitions.items():
        if not conversation:
            random.Random(corpus).shuffle(members)
        for group in [tuple(members)] if conversation else batched(members, GROUP_SIZE, strict=False):
            group_counts[corpus, split] += 1
            pattern = COPY_PATTERNS.get(corpus, [(0, 1)]) if augment and split != "test" else [(0,)]
            copy_indices = pattern[group_counts[corpus, split] % len(pattern)]
            groups += [RecordingGroup(group, copy_index) for copy_index in copy_indices]
    return groups


def load_features(
    groups: Sequence[RecordingGroup], encoder_id: str, augmenter: augmentation.Augmenter
) -> Iterator[Arrays]:
    """Return the head's inputs for each recording of each group, from the cache where possible."""
    name = f"tua-{CACHE_VERSION}-{'recorded' if augmenter.data else 'synthetic'}"
    return feature_cache.extract_encoded(
        name, encoder_id, partial(extract_group, encoder_id, augmenter), groups
    )
