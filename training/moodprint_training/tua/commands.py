"""The commands `tua`, `tua-study`, `adapt`, `prepare` and `evaluate`."""

import json
import shlex
from collections import Counter
from collections.abc import Mapping
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from moodprint.emotion import speech
from moodprint.encoders.heads import get_head_filename
from moodprint.errors import MoodprintError
from moodprint.io.atomic_write import check_not_exists, open_atomic
from moodprint.io.sanitize import remove_control_characters
from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_training.data import corpora, corpus_layouts, user_recordings
from moodprint_training.encoder_option import Encoder, EncoderOption
from moodprint_training.tua import pool

app = typer.Typer()

DataDirectoryOption = Annotated[Path, typer.Option("--data", help="The directory of corpora.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace files that exist.")]
SeedOption = Annotated[int, typer.Option(min=0)]
StepsOption = Annotated[
    int | None, typer.Option(min=1, help="Steps of the full schedule.", show_default=False)
]
CorporaOption = Annotated[
    str,
    typer.Option("--corpora", help='Comma-separated subdirectories of --data; or "all", or "commercial".'),
]
FOLD_COUNT = 5


# The values of `evaluate --only`, and the package that evaluates each.
EVALUATION_PACKAGES = {
    "gate": "vad",
    "bursts": "bursts",
    "tua": "tua",
    "voiceprints": "speaker_embedding",
    "footprints": "footprints",
}
ModelName = StrEnum("ModelName", list(EVALUATION_PACKAGES))  # type: ignore[misc]


def _parse_corpus_names(corpus_list: str) -> list[str]:
    aliases = {"all": pool.ALL_CORPORA, "commercial": pool.COMMERCIAL_CORPORA}
    entries = filter(None, map(str.strip, corpus_list.split(",")))
    return list(dict.fromkeys(name for entry in entries for name in aliases.get(entry, [entry])))


def _print_line(line: str) -> None:
    """Labels and file names are user input, and may hold terminal control sequences."""
    print(remove_control_characters(line), flush=True)


def _print_figures(figures: Mapping[str, float]) -> None:
    for name, value in figures.items():
        _print_line(f"{value:8.3f}  {name}" if 0 < abs(value) < 1 else f"{value:6.1f}    {name}")


@app.command("tua")
def train_speech_model(
    data_directory: DataDirectoryOption = corpora.DEFAULT_DATA_DIRECTORY,
    corpus_list: CorporaOption = "all",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The model's file.", show_default="the bundled model"),
    ] = None,
    encoder: EncoderOption = Encoder.parakeet,
    steps: StepsOption = None,
    budget: Annotated[float | None, typer.Option(help="Multiply-adds per second of audio.")] = None,
    seed: SeedOption = 0,
) -> None:
    """Train the default speech model: a supernet on the pool, and the sub-network selected from it."""
    from moodprint_training.tua import build, held_out
    from moodprint_training.tua.sampler import TrainingConfig

    corpus_names = _parse_corpus_names(corpus_list)
    if output is None and corpus_names != list(pool.ALL_CORPORA):
        raise MoodprintError(
            "give --output: the bundled model is replaced only by one trained on all the corpora"
        )
    path = output or WEIGHTS_DIRECTORY
    if path.is_dir():
        path /= get_head_filename(speech.HEAD_NAME, encoder.value)
    config = TrainingConfig(
        seed=seed,
        step_count=steps or TrainingConfig.step_count,
        mac_budget=budget or TrainingConfig.mac_budget,
    )
    trainer = build.create_trainer(data_directory, encoder.value, config, corpus_names)
    model = trainer.train_final_model()
    trainer.export_model(model, path)
    _print_line(f"Wrote {path}: {model.architecture}, classes {', '.join(trainer.labels)}")
    if output is None:
        held_out.write_held_out_scores(trainer)


@app.command("tua-study")
def run_speech_study(
    data_directory: DataDirectoryOption = corpora.DEFAULT_DATA_DIRECTORY,
    only: Annotated[
        str, typer.Option(help='Only the trials whose names have this prefix, such as "without".')
    ] = "",
    transplant: Annotated[bool, typer.Option(help="Augment by speaker transplanting.")] = True,
    encoder: EncoderOption = Encoder.parakeet,
    steps: StepsOption = None,
    seed: SeedOption = 0,
) -> None:
    """Train TUA on RAVDESS's folds and with corpora left out, and print UA for each."""
    from moodprint_training.tua import study
    from moodprint_training.tua.sampler import TrainingConfig

    config = TrainingConfig(
        seed=seed,
        step_count=steps or TrainingConfig.step_count,
        transplant_probability=TrainingConfig.transplant_probability * transplant,
    )
    _print_figures(study.run_study(data_directory, encoder.value, config, only))


def _assign_evaluation_folds(clips: list[corpora.Recording], seed: int) -> list[int | None]:
    """Return each clip's evaluation fold, and print how the clips were split."""
    test_clips = [clip for clip in clips if clip.split == "test"]
    if test_clips:
        _print_line(f"Holding out the {len(test_clips)} clips of the test split.")
        is_speaker_disjoint = not {clip.speaker for clip in test_clips} & {
            clip.speaker for clip in clips if clip.split != "test"
        }
        if not (is_speaker_disjoint and corpora.has_speakers(clips)):
            _print_line(
                "That is not a split by speaker, so expect less on voices that are not in these clips."
            )
        return [0 if clip.split == "test" else None for clip in clips]
    if corpora.has_speakers(clips):
        _print_line("Split by speaker: each is evaluated by a model that was not fitted on them.")
    else:
        cause = (
            "all the clips are of one"
            if all(c.speaker for c in clips)
            else "not every clip names its speaker"
        )
        _print_line(
            f"Cannot split by speaker: {cause}. Holding out clips instead, so expect less on other voices."
        )
    return list(corpora.assign_folds(clips, FOLD_COUNT, seed))


@app.command("adapt")
def adapt_speech_model(
    source: Annotated[
        Path, typer.Argument(metavar="FOLDER_OR_CSV", help="One directory per label, or a table of clips.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The model; the plot goes beside it.")
    ] = Path("adapted.onnx"),
    counts_as: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NEW=EMOTION", help="Which of the seven a new label adds to, in scores and footprints."
        ),
    ] = None,
    base: Annotated[
        Path | None, typer.Option(help="The model to start from.", show_default="the bundled one")
    ] = None,
    encoder: Annotated[
        Encoder,
        typer.Option(help="Without --base: the bundled model's encoder; whisper-base for the light profile."),
    ] = Encoder.parakeet,
    pool_directory: Annotated[
        Path | None, typer.Option("--pool", "--data", help="A data directory to select clips from.")
    ] = None,
    corpus_list: CorporaOption = "all",
    seed: SeedOption = 0,
    force: ForceOption = False,
) -> None:
    """Adapt the speech model to your clips labelled clips, for `moodprint --speech-model`."""
    from moodprint_training.evaluation import metrics, plots
    from moodprint_training.tua import adapt as adaptation

    plot_path = output.with_name(f"{output.stem}-confusion.png")
    for path in (output, plot_path):
        if path.is_dir():
            raise MoodprintError(f"{path} is a directory; --output names the model's file")
        if not force:
            check_not_exists(path)
    pairs = [pair.rpartition("=") for pair in counts_as or []]
    if not all(new for new, _, _ in pairs):
        raise MoodprintError("--counts-as takes NEW=EMOTION, such as excited=happy")
    parents = {pool.unify_label(new): pool.unify_label(parent) for new, _, parent in pairs}
    head, clips = (
        speech.SpeechEmotionClassifier(base, encoder.value),
        pool.unify_recordings(user_recordings.read_user_recordings(source)),
    )
    counts = Counter(clip.label for clip in clips if clip.split != "test")
    adaptation.validate_label_counts(counts)
    summary = ", ".join(f"{count} {label}" for label, count in sorted(counts.items()))
    _print_line(f"Learning from {counts.total()} clips: {summary}.")
    if new_labels := sorted(counts.keys() - set(pool.EMOTIONS)):
        _print_line(f"New labels, scored in `extra`: {', '.join(new_labels)}.")
    folds = _assign_evaluation_folds(clips, seed)
    pool_examples = (
        adaptation.load_pool_examples(head, pool_directory, _parse_corpus_names(corpus_list), clips, seed)
        if pool_directory
        else None
    )
    result = adaptation.adapt_model(head, clips, folds, parents, pool_examples, seed)
    with open_atomic(output, overwrite=force) as file:
        file.write(result.onnx_model)
    plots.plot_confusion(
        plot_path, result.expected_labels, {"Before": result.labels_before, "After": result.labels_after}
    )
    before, after = (
        metrics.compute_recalls(result.expected_labels, labels)
        for labels in (result.labels_before, result.labels_after)
    )
    rows = [(label, before[label], after[label]) for label in before]
    means = [
        metrics.compute_unweighted_accuracy(result.expected_labels, labels)
        for labels in (result.labels_before, result.labels_after)
    ]
    _print_line("Before   After  Held-out recall, %")
    for label, recall_before, recall_after in [*rows, ("mean (UA)", *means)]:
        _print_line(f"{recall_before:6.1f}  {recall_after:6.1f}  {label}")
    if means[1] <= means[0]:
        _print_line("Adapting did not help on these clips: add more, or keep the model you have.")
    _print_line(f"Wrote {plot_path} and the model, for --speech-model {shlex.quote(str(output.resolve()))}")


@app.command("prepare")
def prepare_corpus(
    source: Annotated[
        Path, typer.Argument(help="RAVDESS, CREMA-D, EmoDB or EmoGator, or one directory per label.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The directory for manifest.csv.", show_default="SOURCE"),
    ] = None,
    force: ForceOption = False,
) -> None:
    """Write a corpus's manifest, with its training and test splits."""
    corpus, entries = corpus_layouts.scan_corpus(source)
    entries = corpus_layouts.assign_splits(entries)
    manifest = (
        output if output and output.suffix.lower() == ".csv" else (output or source) / corpora.MANIFEST_NAME
    )
    corpus_layouts.write_manifest(entries, manifest, force)
    labels, test_count = (
        {entry["label"] for entry in entries},
        sum(entry["split"] == "test" for entry in entries),
    )
    _print_line(
        f"Wrote {manifest}: {len(entries)} clips ({test_count} for testing) and {len(labels)} labels."
    )
    if not corpora.has_speakers(corpus_layouts.build_recordings(entries, "")):
        _print_line(
            "Cannot split by speaker: that takes two or more, in directories such as LABEL/SPEAKER/clip.wav."
        )
    if corpus and manifest.resolve().parent.name != corpus:
        _print_line(f"The default recipes look for it in a directory named {corpus}, inside --data.")


@app.command("evaluate")
def evaluate_models(
    manifest: Annotated[
        Path | None,
        typer.Argument(help="Labelled clips to score. Without it, the bundled models' test splits."),
    ] = None,
    data_directory: DataDirectoryOption = corpora.DEFAULT_DATA_DIRECTORY,
    only: Annotated[list[ModelName] | None, typer.Option(help="Without a manifest: only this model.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A CSV row for each clip; without a manifest, JSON figures."),
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="train, test or all.", show_default="test if there is one")
    ] = None,
    speech_model: Annotated[str, typer.Option(help="tua, sdcn or a model's file.")] = "tua",
    burst_model: Annotated[
        str | None, typer.Option(help="Score bursts: default, woa-bpnn or a file.")
    ] = None,
    force: ForceOption = False,
) -> None:
    """Score any labelled clips through the whole analysis, or print every bundled model's figures."""
    if manifest is not None:
        _score_manifest(manifest, output or Path("scores.csv"), split, speech_model, burst_model, force)
        return
    if split or burst_model or speech_model != "tua":
        raise MoodprintError("--split, --speech-model and --burst-model need a manifest to score")
    if output and not force:
        check_not_exists(output)
    figures = {}
    for model_name in map(str, only or ModelName):
        figures[model_name] = import_module(
            f"moodprint_training.{EVALUATION_PACKAGES[model_name]}.evaluation"
        ).evaluate(data_directory)
        _print_line(f"{model_name}:")
        _print_figures(figures[model_name])
    if output:
        with open_atomic(output, overwrite=force) as file:
            file.write(json.dumps(figures, indent=2).encode())


def _score_manifest(
    manifest: Path, output: Path, split: str | None, speech_model: str, burst_model: str | None, force: bool
) -> None:
    from moodprint.events import Burst, Turn
    from moodprint.settings import Settings
    from moodprint_training.evaluation import metrics
    from moodprint_training.tua import evaluation

    if not force:
        check_not_exists(output)
    clips = user_recordings.read_user_recordings(manifest)
    split = split or ("test" if any(clip.split == "test" for clip in clips) else "all")
    if not (clips := [clip for clip in clips if split in ("all", clip.split)]):
        raise MoodprintError(f"{manifest} has no clips in a split named {split!r}")
    if burst_model:
        from moodprint_training.bursts.examples import EMOTION_BY_CLASS

        clips = pool.unify_recordings(
            clips, {pool.unify_label(label): emotion for label, emotion in EMOTION_BY_CLASS.items()}
        )
    else:
        clips = pool.unify_recordings(
            clips, pool.read_label_map(manifest if manifest.is_dir() else manifest.parent)
        )
    settings = Settings(speech_model=speech_model, burst_model=burst_model or "default")
    rows = list(evaluation.score_clips(clips, Burst if burst_model else Turn, settings))
    corpora.write_table(output, rows, force)
    _print_line(f"Wrote a row for each of the {len(rows)} clips ({split}) to {output}.")
    known = {column.removeprefix("score ") for row in rows for column in row if column.startswith("score ")}
    if unknown := sorted({clip.label for clip in clips} - known):
        _print_line(f"Left out of the means, as the model gave no score for them: {', '.join(unknown)}.")
    if scored := [row for row in rows if row["label"] in known]:
        expected_labels = [str(row["label"]) for row in scored]
        predicted = [str(row["predicted"]) for row in scored]
        _print_figures(
            {
                f"recall, {label}": recall
                for label, recall in metrics.compute_recalls(expected_labels, predicted).items()
            }
        )
        _print_figures({"mean (UA)": metrics.compute_unweighted_accuracy(expected_labels, predicted)})
        if not burst_model:
            _print_figures(
                {
                    "mean (UA), voice alone": metrics.compute_unweighted_accuracy(
                        expected_labels, [str(r["voice"]) for r in scored]
                    )
                }
            )
