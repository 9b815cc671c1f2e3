"""Evaluation of the speech model through the whole pipeline."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from moodprint.audio.constants import Float32Array
from moodprint.batch import get_shared_models
from moodprint.emotion.labels import EMOTIONS
from moodprint.emotion.speech import SpeechEmotionClassifier
from moodprint.encoders.protocol import PARAKEET_ENCODER_ID
from moodprint.events import Burst, Emotion, Turn
from moodprint.settings import Settings
from moodprint_training.data import augmentation, corpora, feature_cache
from moodprint_training.data.corpora import Recording
from moodprint_training.evaluation import metrics
from moodprint_training.evaluation.pipeline import run_pipeline
from moodprint_training.tua import extraction, pool
from moodprint_training.tua.adapt import get_top_label

NEGATIVE_EMOTIONS = ("sad", "angry", "fearful", "disgusted")
NO_EVENT_LABEL = "nothing heard"
HEAD_TEST_CORPORA = ("crema_d", "ravdess", "emodb", "eyase")  # in ASED the sentence determines the label
DEFAULT_SETTINGS = Settings()


def analyze_audio(audio: Float32Array, settings: Settings = DEFAULT_SETTINGS) -> list[Turn | Burst]:
    return [e for e in run_pipeline(audio, get_shared_models(settings)) if isinstance(e, Turn | Burst)]


def find_longest_event[T: (Turn, Burst)](
    audio: Float32Array, event_type: type[T], settings: Settings = DEFAULT_SETTINGS
) -> T | None:
    events = [event for event in analyze_audio(audio, settings) if isinstance(event, event_type)]
    return max(events, key=lambda event: event.end - event.start, default=None)


def _get_label(emotion: Emotion | None) -> str:
    return get_top_label(emotion) if emotion else NO_EVENT_LABEL


def score_clips(
    clips: Sequence[Recording], event_type: type, settings: Settings
) -> Iterator[dict[str, object]]:
    """Yield a row per clip. `predicted` is the fused label, and `voice` that of the speech model alone."""
    for clip in feature_cache.track_progress(clips, "Analysing"):
        event = find_longest_event(clip.load_audio(), event_type, settings)
        row: dict[str, object] = {
            "path": str(clip.path),
            "speaker": clip.columns.get("speaker", ""),
            "label": clip.label,
            "predicted": _get_label(event.emotion if event else None),
        }
        if event_type is Turn:
            row["voice"] = _get_label(event.voice if isinstance(event, Turn) else None)
        if event:
            emotion = event.emotion
            row |= {"intensity": emotion.intensity, "valence": emotion.valence, "arousal": emotion.arousal}
            row |= {f"score {label}": score for label, score in (emotion.scores | emotion.extra).items()}
        yield row


def create_conditions(data_directory: Path) -> dict[str, Callable[[Float32Array], Float32Array]]:
    augmenter, rng = augmentation.Augmenter(data_directory, "test"), np.random.default_rng(0)
    return {
        "clean": lambda audio: audio,
        "noise at 10 dB": lambda audio: augmenter.add_noise(audio, 10, rng),
        "8 kHz": augmentation.limit_bandwidth,
        "24 dB quieter": lambda audio: augmentation.apply_gain(audio, -24),
    }


def _score_demographic_groups(clips: Sequence[Recording], predicted: np.ndarray) -> dict[str, float]:
    def get_group(clip: Recording, column: str) -> str:
        value = clip.columns.get(column, "")
        if column == "age" and value:
            return ("under 30", "30 to 44", "45 and over")[np.digitize(int(value), (30, 45))]
        return value

    expected, figures = np.array([clip.label for clip in clips]), {}
    for column in ("sex", "age", "race"):
        groups = np.array([get_group(clip, column) for clip in clips])
        for group in sorted(set(groups) - {""}):
            members = np.flatnonzero(groups == group)
            actor_count = len({clips[index].speaker for index in members.tolist()})
            accuracy = metrics.compute_unweighted_accuracy(expected[members], predicted[members])
            figures[f"CREMA-D UA, {group} ({actor_count} actors)"] = accuracy
    return figures


def evaluate_crema_d(data_directory: Path, condition: str, stride: int = 1) -> dict[str, float]:
    """Analyse every `stride`th test clip under one of `create_conditions`."""
    clips = pool.unify_recordings(corpora.load_corpus(data_directory, "crema_d", "test"))[::stride]
    degrade_audio = create_conditions(data_directory)[condition]
    turns = [
        find_longest_event(degrade_audio(clip.load_audio()), Turn)
        for clip in feature_cache.track_progress(clips, f"CREMA-D, {condition}")
    ]
    expected = [clip.label for clip in clips]
    fused = np.array([_get_label(turn.emotion if turn else None) for turn in turns])
    voice = [_get_label(turn.voice if turn else None) for turn in turns]
    return {
        f"CREMA-D UA, {condition}": metrics.compute_unweighted_accuracy(expected, fused),
        f"CREMA-D UA, {condition}, voice alone": metrics.compute_unweighted_accuracy(expected, voice),
        f"CREMA-D clips with no turn, {condition}": 100 * float(np.mean(fused == NO_EVENT_LABEL)),
    } | (_score_demographic_groups(clips, fused) if condition == "clean" else {})


def evaluate_ordinary_speech(data_directory: Path, split: str = "test") -> dict[str, float]:
    conversations = corpora.load_corpus(data_directory, "conversations", split)
    groups = {
        "calls": [r for r in conversations if r.columns["source"] == "harper_valley"],
        "meetings": [r for r in conversations if r.columns["source"] == "ami"],
        "read speech": corpora.load_corpus(data_directory, "librispeech_voices", split)
        + corpora.load_corpus(data_directory, "librispeech_text", split),
    }
    figures = {}
    for name, recordings in groups.items():
        turns = [
            event
            for recording in feature_cache.track_progress(recordings, name)
            for event in analyze_audio(recording.load_audio())
            if isinstance(event, Turn)
        ]
        for suffix, field in (("", "emotion"), (", voice alone", "voice")):
            is_negative = [_get_label(getattr(turn, field)) in NEGATIVE_EMOTIONS for turn in turns]
            figures[f"called negative, {name} ({len(turns)} turns){suffix}"] = 100 * float(
                np.mean(is_negative)
            )
    return figures


def evaluate_head(data_directory: Path, head: SpeechEmotionClassifier) -> dict[str, float]:
    """Score `head` alone on the test clips of the seven classes, trimmed by the segmenter."""
    recordings = pool.load_pool(data_directory, HEAD_TEST_CORPORA)
    groups = extraction.plan_groups([r for r in recordings if r.split == "test"])
    features = extraction.load_features(groups, head.encoder_id, augmentation.Augmenter(data_directory))
    results = {
        clip: head.score_features(arrays).emotion
        for clip, arrays in zip((r for group in groups for r in group.recordings), features, strict=True)
        if clip.label in EMOTIONS
    }
    scores = np.array([list(emotion.scores.values()) for emotion in results.values()])
    expected = np.array([EMOTIONS.index(clip.label) for clip in results])
    figures = {"calibration error, all tests": metrics.compute_calibration_error(scores, expected)}
    for corpus in HEAD_TEST_CORPORA:
        members = np.array([clip.corpus == corpus for clip in results])
        accuracy = metrics.compute_unweighted_accuracy(expected[members], scores[members].argmax(axis=1))
        figures[f"head UA, {corpus}"] = accuracy
        figures[f"calibration error, {corpus}"] = metrics.compute_calibration_error(
            scores[members], expected[members]
        )
    intensities = np.array([emotion.intensity for emotion in results.values()])
    levels = np.where(expected > 0, [clip.columns.get("intensity", "") for clip in results], "")
    for corpus, low_level, high_level in (("RAVDESS", "normal", "strong"), ("CREMA-D", "LO", "HI")):
        is_ordered = intensities[levels == high_level][:, None] > intensities[levels == low_level]
        figures[f"intensity AUC, {corpus}'s levels"] = float(is_ordered.mean())
    return figures


def evaluate(data_directory: Path) -> dict[str, float]:
    figures = evaluate_head(data_directory, SpeechEmotionClassifier(encoder_id=PARAKEET_ENCODER_ID))
    figures |= evaluate_ordinary_speech(data_directory)
    for condition in create_conditions(data_directory):
        figures |= evaluate_crema_d(data_directory, condition)
    return figures
