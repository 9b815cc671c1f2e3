"""Evaluation of the bundled models on the test splits, through the whole pipeline."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from moodprint.batch import get_shared_models
from moodprint.emotion.labels import EMOTIONS, get_scores
from moodprint.events import Burst, Footprint, Turn
from moodprint.footprints.conversation_models import ConversationModels
from moodprint.footprints.features import build_turn_features
from moodprint.footprints.tracker import FootprintTracker
from moodprint.pipeline.model_bundle import ModelBundle
from moodprint.sessions.session_reader import Session
from moodprint.settings import Settings
from moodprint_training.data import corpora, scenes
from moodprint_training.data.corpora import Recording
from moodprint_training.data.feature_cache import track_progress
from moodprint_training.evaluation.metrics import compute_unweighted_accuracy
from moodprint_training.evaluation.pipeline import compute_overlaps, find_dominant_label, run_pipeline
from moodprint_training.footprints import dialogues
from moodprint_training.footprints.dialogues import Dialogue
from moodprint_training.footprints.metrics import (
    Prediction,
    compute_decayed_sums,
    compute_metrics,
    prefix_metrics,
)
from moodprint_training.tua.pool import unify_recordings

NEGATIVE_EMOTIONS = ("sad", "angry", "fearful", "disgusted")
SCENE_COUNT = 100
SCENE_TURNS_PER_ACTOR = 6
FINAL_EMOTION_TURN_COUNTS = (2, 3, 4)


def evaluate(data_directory: Path) -> dict[str, float]:
    models = get_shared_models(Settings())
    calls = corpora.load_corpus(data_directory, "harper_valley", "test")
    meetings = [
        r
        for r in corpora.load_corpus(data_directory, "conversations", "test")
        if r.columns["source"] != "harper_valley"
    ]
    return (
        evaluate_text(data_directory)
        | prefix_metrics("calls, file", evaluate_ordinary_talk(calls, models))
        | prefix_metrics("calls, live", evaluate_ordinary_talk(calls, models, live=True))
        | prefix_metrics("meetings", evaluate_ordinary_talk(meetings, models))
        | prefix_metrics(
            "meld_audio", evaluate_meld(corpora.load_corpus(data_directory, "meld_audio", "test"), models)
        )
        | prefix_metrics("scenes", evaluate_scenes(data_directory, models))
    )


def predict_dialogue(models: ConversationModels, dialogue: Dialogue) -> Prediction:
    tracker, turns, footprints = FootprintTracker(models), [], []
    for number, (speaker, text) in enumerate(zip(dialogue.speakers, dialogue.texts, strict=True)):
        text_features = models.encode_text(text, "en")
        features = build_turn_features(None, text_features)
        turns.append(get_scores(tracker.add_turn(str(speaker), number, features, None, text_features)))
        footprints.append(get_scores(tracker.compute_footprint(str(speaker)).emotion))
    return Prediction(np.array(turns), np.array(footprints))


def evaluate_text(data_directory: Path, split: str = "test") -> dict[str, float]:
    """Evaluate the causal model on text alone."""
    models = ConversationModels(Settings())
    metrics: dict[str, float] = {}
    for name, corpus in dialogues.load_dialogues(data_directory, split).items():
        predictions = [predict_dialogue(models, dialogue) for dialogue in track_progress(corpus, name)]
        metrics |= prefix_metrics(name, compute_metrics(corpus, predictions))
        if name == "dailydialog":
            first_turns = {
                dialogue.texts[0] for dialogue in dialogues.read_dailydialog(data_directory, "train")
            }
            indices = [index for index, dialogue in enumerate(corpus) if dialogue.texts[0] not in first_turns]
            subset_metrics = compute_metrics([corpus[i] for i in indices], [predictions[i] for i in indices])
            metrics |= prefix_metrics("dailydialog without overlap", subset_metrics)
    return metrics


def evaluate_ordinary_talk(
    recordings: Sequence[Recording], models: ModelBundle, live: bool = False
) -> dict[str, float]:
    """Count negative labels. Every published event counts, even if it was revised later."""
    sessions = [
        run_pipeline(r.load_audio(), models, live) for r in track_progress(recordings, "Ordinary talk")
    ]

    def compute_negative_rate(event_types: tuple[type[Burst | Footprint], ...]) -> float:
        return 100 * float(
            np.mean(
                [
                    any(
                        isinstance(event, event_types) and event.emotion.label in NEGATIVE_EMOTIONS
                        for event in events
                    )
                    for events in sessions
                ]
            )
        )

    emotions = [event.emotion for events in sessions for event in events if isinstance(event, Turn)]
    return {
        "sessions with a negative burst or footprint": compute_negative_rate((Burst, Footprint)),
        "sessions with a negative footprint": compute_negative_rate((Footprint,)),
        "negative turns": 100 * float(np.mean([emotion.label in NEGATIVE_EMOTIONS for emotion in emotions])),
        "neutral turns": 100 * float(np.mean([emotion.label == "neutral" for emotion in emotions])),
    }


def _collect_labels(session: Session) -> tuple[list[Turn], dict[str, list[int]]]:
    """Return the turns, and each method's label for each turn."""
    entries = [
        (entry.event, entry.footprint) for entry in session.iter_entries() if isinstance(entry.event, Turn)
    ]
    turns = [turn for turn, _ in entries]
    scores = np.reshape([get_scores(turn.emotion) for turn in turns], (-1, len(EMOTIONS)))
    decayed_sums = compute_decayed_sums([turn.speaker for turn in turns], scores)
    return turns, {
        "emotion": scores.argmax(1).tolist(),
        "voice": [EMOTIONS.index(turn.voice.label) if turn.voice else 0 for turn in turns],
        "words": [EMOTIONS.index(turn.words.label) if turn.words else 0 for turn in turns],
        "footprint": [
            EMOTIONS.index(footprint.emotion.label) if footprint else 0 for _, footprint in entries
        ],
        "decayed mean": [int(row.argmax()) for row in decayed_sums],
    }


def evaluate_meld(recordings: Sequence[Recording], models: ModelBundle) -> dict[str, float]:
    """Score the label that covers most of each reference utterance."""
    hypotheses: dict[str, list[int]] = defaultdict(list)
    emotions: list[int] = []
    footprints: list[int] = []
    for recording in track_progress(recordings, "MELD"):
        turns, labels = _collect_labels(Session(run_pipeline(recording.load_audio(), models)))
        utterances = corpora.load_turns(recording)
        dialogue = dialogues.build_dialogue(
            [""] * len(utterances),
            [utterance.speaker for utterance in utterances],
            [dialogues.get_label_index(utterance.columns["label"]) for utterance in utterances],
        )
        emotions += dialogue.emotions
        footprints += dialogue.footprints
        for utterance in utterances:
            for method, method_labels in labels.items():
                hypotheses[method].append(
                    find_dominant_label(compute_overlaps(utterance, turns), method_labels)
                )
    hypotheses["always neutral"] = [0] * len(emotions)
    metrics = {}
    for method in ("emotion", "voice", "words", "always neutral"):
        metrics[f"{method}, weighted F1"] = 100 * f1_score(emotions, hypotheses[method], average="weighted")
        metrics[f"{method}, UA"] = compute_unweighted_accuracy(emotions, hypotheses[method])
    for method in ("footprint", "decayed mean", "always neutral"):
        metrics[f"{method}, footprint accuracy"] = 100 * float(
            np.mean(np.equal(footprints, hypotheses[method]))
        )
    return metrics


def generate_scenes(data_directory: Path, count: int, seed: int = 0) -> Iterator[scenes.Scene]:
    """Yield scenes of two CREMA-D test actors. Each starts neutral and ends on a uniformly drawn label."""
    rng = np.random.default_rng(seed)
    clips = unify_recordings(corpora.load_corpus(data_directory, "crema_d", "test"))
    for _ in range(count):
        scripts = []
        for actor_clips in scenes.sample_speakers(clips, 2, rng):
            final_label = str(rng.choice(sorted({clip.label for clip in actor_clips})))
            final_count = rng.choice(FINAL_EMOTION_TURN_COUNTS)
            labels = ["neutral"] * (SCENE_TURNS_PER_ACTOR - final_count) + [final_label] * final_count
            scripts.append(
                [actor_clips.pop([clip.label for clip in actor_clips].index(label)) for label in labels]
            )
        yield scenes.assemble_scene([clip for pair in zip(*scripts, strict=True) for clip in pair], rng)


def evaluate_scenes(data_directory: Path, models: ModelBundle, count: int = SCENE_COUNT) -> dict[str, float]:
    """Each actor is scored by the speaker who was assigned most of their speech."""
    results: dict[str, list[bool]] = defaultdict(list)
    for scene in track_progress(generate_scenes(data_directory, count), "Scenes", count):
        session = Session(run_pipeline(scene.audio, models))
        turns, labels = _collect_labels(session)
        speakers = np.array([turn.speaker for turn in turns])
        for actor in sorted(scene.speakers):
            references = [reference for reference in scene.turns if reference.speaker == actor]
            overlaps = np.array([compute_overlaps(reference, turns) for reference in references])
            for method in ("emotion", "voice"):
                results[f"turn {method} accuracy"] += [
                    EMOTIONS[find_dominant_label(row, labels[method])] == reference.label
                    for row, reference in zip(overlaps, references, strict=True)
                ]
            speaker = max(sorted(set(speakers)), key=lambda speaker: overlaps[:, speakers == speaker].sum())
            baseline = EMOTIONS[labels["decayed mean"][np.flatnonzero(speakers == speaker)[-1]]]
            results["final footprint accuracy"].append(
                session.footprints[speaker].label == references[-1].label
            )
            results["decayed mean accuracy"].append(baseline == references[-1].label)
    return {name: 100 * float(np.mean(values)) for name, values in results.items()}
