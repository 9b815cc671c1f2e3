"""The table of the classic methods: each paper's claim beside what is measured."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from moodprint.emotion.classic.sdcn import Sdcn
from moodprint.emotion.speech import SpeechEmotionClassifier
from moodprint.emotion.vocal_burst import VocalBurstClassifier
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.events import Emotion
from moodprint_training.classic import protocols, sdcn, training_sets, tua_front_end, woa_bpnn
from moodprint_training.classic.dataset import FeatureDataset, add_faint_noise, extract_dataset, perturb_voice
from moodprint_training.classic.optimisers import run_random_search
from moodprint_training.classic.protocols import Runs, evaluate_method, format_score
from moodprint_training.data import feature_cache
from moodprint_training.data.corpora import Recording
from moodprint_training.tua import pool

IS09_COLUMNS = slice(-384, None)  # within SDCN's feature vector
PAPER_RECORDING_COUNT = 779  # with two copies of each, the 2,337 clips of the WOA-BPNN paper
Predictions = dict[str, NDArray]
Row = tuple[str, str, str, str]  # method, claim, paper's protocol, unseen speakers


def generate_table(data_directory: Path, names: Sequence[str], seed_count: int) -> Iterator[str]:
    """Markdown, line by line as it is measured."""
    blocks = {"emodb": compare_on_emodb, "emogator": compare_on_emogator, "crema_d": compare_on_crema_d}
    yield "| Method | Paper's claim | Paper's protocol | Unseen speakers |"
    yield "|---|---|---|---|"
    for name in names:
        yield from (f"| {' | '.join(row)} |" for row in blocks[name](data_directory, seed_count))


def compare_on_emodb(data_directory: Path, seed_count: int) -> Iterator[Row]:
    recordings = pool.load_pool(data_directory, ["emodb"])
    seven_classes, emobase = extract_dataset("sdcn", recordings), extract_dataset("emobase", recordings)
    in_paper = seven_classes.labels != "bored"
    six_classes = seven_classes[in_paper]
    both_sets = replace(six_classes, x=np.hstack([six_classes.x[:, IS09_COLUMNS], emobase.x[in_paper]]))

    def evaluate_both_protocols(
        method: protocols.Method, dataset: FeatureDataset, published_results: Mapping[str, str] | None = None
    ) -> list[Row]:
        paper = evaluate_method(method, protocols.create_random_folds(dataset), seed_count)
        unseen = evaluate_method(method, protocols.create_leave_one_speaker_out(dataset), seed_count)
        table_rows = _build_rows(paper, unseen, published_results or {})
        if "SDCN" in paper:
            scores = (
                format_score(runs["SDCN"], protocols.compute_one_vs_rest_accuracy) for runs in (paper, unseen)
            )
            table_rows.insert(
                1, ("SDCN, scored by the paper's equation 21", "97.1", next(scores), next(scores))
            )
        return table_rows

    yield _build_heading("EmoDB, six classes")
    yield from evaluate_both_protocols(_run_sdcn_variants, six_classes, {"SDCN": "97.1"})
    without_is09 = protocols.create_leave_one_speaker_out(
        _select_columns(six_classes, slice(IS09_COLUMNS.start))
    )
    yield from _build_rows(
        {}, evaluate_method(partial(_run_sdcn, "SDCN, without IS09"), without_is09, seed_count)
    )
    unsupervised = partial(_run_sdcn, "SDCN, without fine-tuning", supervised=False)
    yield from _build_rows(
        {}, evaluate_method(unsupervised, protocols.create_leave_one_speaker_out(six_classes), seed_count)
    )
    yield from evaluate_both_protocols(_run_tua_front_end, both_sets)
    yield from evaluate_both_protocols(
        lambda *split: _run_plain_bpnn(*split) | _run_baselines(*split),
        _select_columns(six_classes, IS09_COLUMNS),
    )
    test = [recording for recording in six_classes.recordings if recording.split == "test"]
    yield _evaluate_bundled_model(
        "Default speech head (the two test speakers)", test, _load_default_speech_scorer()
    )

    yield _build_heading("EmoDB, seven classes")
    yield from _build_rows(
        {},
        evaluate_method(
            partial(_run_sdcn, "SDCN"), protocols.create_leave_one_speaker_out(seven_classes), seed_count
        ),
    )
    yield from _build_rows(
        {},
        evaluate_method(
            _run_baselines,
            protocols.create_leave_one_speaker_out(_select_columns(seven_classes, IS09_COLUMNS)),
            1,
        ),
    )


def compare_on_emogator(data_directory: Path, seed_count: int) -> Iterator[Row]:
    recordings = training_sets.load_bursts(data_directory, "train")
    training, test = (
        training_sets.build_burst_dataset(data_directory),
        extract_dataset("is09", training_sets.load_bursts(data_directory, "test")),
    )
    subset = [
        recordings[row]
        for row in np.random.default_rng(0).permutation(len(recordings))[:PAPER_RECORDING_COUNT]
    ]
    near_duplicates, perturbed = (
        extract_dataset("is09", subset)
        + extract_dataset("is09", subset, 1, channel, name)
        + extract_dataset("is09", subset, 2, channel, name)
        for channel, name in ((add_faint_noise, "-faint"), (perturb_voice, "-voice"))
    )
    leaky, unaugmented = (
        protocols.create_random_folds(near_duplicates, fold_count=1),
        protocols.create_fixed_split(extract_dataset("is09", recordings), test),
    )

    yield _build_heading("EmoGator, nine classes")
    published_results = {"WOA-BPNN": "98.6", "Plain BPNN": "87.7"}
    unseen = evaluate_method(_run_bpnn_variants, protocols.create_fixed_split(training, test), seed_count)
    yield from _build_rows(evaluate_method(_run_bpnn_variants, leaky, seed_count), unseen, published_results)
    for name, protocol in (
        ("with stronger augmentation", protocols.create_random_folds(perturbed, fold_count=1)),
        ("split before it is augmented", protocols.create_split_before_augmentation(near_duplicates)),
    ):
        yield from _build_rows(
            evaluate_method(partial(_run_woa_bpnn, f"WOA-BPNN, {name}"), protocol, seed_count), {}
        )
    yield from _build_rows(
        {},
        evaluate_method(
            partial(_run_woa_bpnn, "WOA-BPNN, without augmentation or auxiliary task"),
            unaugmented,
            seed_count,
        ),
    )
    yield from _build_rows(
        evaluate_method(_run_baselines, leaky, seed_count), evaluate_method(_run_baselines, unaugmented, 1)
    )
    yield _evaluate_bundled_model("Default burst head", test.recordings, VocalBurstClassifier().score)


def compare_on_crema_d(data_directory: Path, seed_count: int) -> Iterator[Row]:
    """The committed models, so there is one run of each."""
    training, test = (
        extract_dataset("sdcn", training_sets.load_acted_speech(data_directory, ["crema_d"], split))
        for split in ("train", "test")
    )
    engine = Sdcn()
    yield _build_heading("CREMA-D, six classes")
    yield _evaluate_bundled_model(
        "Bundled SDCN", test.recordings, lambda clip: engine.score(clip).emotion, encode=False
    )
    yield from _build_rows(
        {},
        evaluate_method(
            _run_baselines,
            protocols.create_fixed_split(
                _select_columns(training, IS09_COLUMNS), _select_columns(test, IS09_COLUMNS)
            ),
            1,
        ),
    )
    yield _evaluate_bundled_model("Default speech head", test.recordings, _load_default_speech_scorer())


def _build_heading(title: str) -> Row:
    return f"**{title}**", "", "", ""


def _build_rows(paper: Runs, unseen: Runs, published_results: Mapping[str, str] | None = None) -> list[Row]:
    return [
        (
            name,
            (published_results or {}).get(name, ""),
            format_score(paper.get(name, [])),
            format_score(unseen.get(name, [])),
        )
        for name in paper | unseen
    ]


def _select_columns(dataset: FeatureDataset, columns: slice) -> FeatureDataset:
    return replace(dataset, x=dataset.x[:, columns])


def _run_sdcn(
    name: str, training: FeatureDataset, test: FeatureDataset, seed: int, supervised: bool = True
) -> Predictions:
    return {
        name: sdcn.train_classifiers(sdcn.train_dbn_ensemble(training, seed, supervised=supervised)).predict(
            test.x
        )
    }


def _run_sdcn_variants(training: FeatureDataset, test: FeatureDataset, seed: int) -> Predictions:
    ensemble = sdcn.train_dbn_ensemble(training, seed)
    model = sdcn.train_classifiers(ensemble)
    with torch.no_grad():
        average_probabilities, labels = (
            model.average_probabilities(torch.from_numpy(test.x)),
            np.array(model.labels),
        )
    return {
        "SDCN": model.predict(test.x),
        "SDCN, random search": sdcn.train_classifiers(ensemble, run_random_search, run_random_search).predict(
            test.x
        ),
        "SDCN, the tree's leaf alone": labels[
            model.tree.predict_leaf(average_probabilities).numpy().argmax(axis=1)
        ],
        "SDCN, without the tree": labels[average_probabilities.numpy().argmax(axis=1)],
    }


def _run_woa_bpnn(name: str, training: FeatureDataset, test: FeatureDataset, seed: int) -> Predictions:
    return {name: woa_bpnn.fit(training, seed).predict(test.x)}


def _run_plain_bpnn(training: FeatureDataset, test: FeatureDataset, seed: int) -> Predictions:
    return {"Plain BPNN": woa_bpnn.fit(training, seed, None).predict(test.x)}


def _run_bpnn_variants(training: FeatureDataset, test: FeatureDataset, seed: int) -> Predictions:
    return {
        **_run_woa_bpnn("WOA-BPNN", training, test, seed),
        "BPNN, random search": woa_bpnn.fit(training, seed, run_random_search).predict(test.x),
        **_run_plain_bpnn(training, test, seed),
    }


def _run_baselines(training: FeatureDataset, test: FeatureDataset, seed: int) -> Predictions:
    models = {
        "IS09 + SVM": SVC(class_weight="balanced"),
        "IS09 + naive Bayes": tua_front_end.create_naive_bayes(len(set(training.labels))),
    }
    return {
        name: make_pipeline(StandardScaler(), model).fit(training.x, training.labels).predict(test.x)
        for name, model in models.items()
    }


def _run_tua_front_end(training: FeatureDataset, test: FeatureDataset, seed: int) -> Predictions:
    return {
        f"TUA front end, {model}{suffix}": tua_front_end.fit(training, model, seed, select).predict(test.x)
        for model in tua_front_end.BASE_MODELS
        for select, suffix in ((True, ""), (False, ", without selection"))
    }


def _load_default_speech_scorer() -> Callable[[EncodedAudio], Emotion]:
    head = SpeechEmotionClassifier()
    return lambda clip: head.score(clip).emotion


def _evaluate_bundled_model(
    name: str, test: Sequence[Recording], score: Callable[[EncodedAudio], Emotion], encode: bool = True
) -> Row:
    encode_audio = feature_cache.get_encoder().encode_audio if encode else EncodedAudio
    predicted = [score(encode_audio(recording.load_audio())).label for recording in test]
    return (
        name,
        "",
        "",
        format_score([(np.array([recording.label for recording in test]), np.array(predicted))]),
    )
