"""`moodprint-train sdcn`, `woa-bpnn` and `compare`."""

from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Annotated

import typer

from moodprint.errors import MoodprintError
from moodprint_training.classic.optimisers import SDCN_BUDGET, SIZE_BUDGET, WEIGHT_BUDGET, SearchBudget
from moodprint_training.data.corpora import DEFAULT_DATA_DIRECTORY

if TYPE_CHECKING:
    from moodprint_training.classic.dataset import FeatureDataset
    from moodprint_training.classic.model import ClassicModel

app = typer.Typer()

DataOption = Annotated[Path, typer.Option(help="The directory of corpora.")]
ManifestOption = Annotated[
    Path | None, typer.Option(help="Train on this CSV of path, label, speaker and optionally split.")
]
OutputOption = Annotated[Path, typer.Option("--output", "-o", help="The ONNX file to write.")]
PlotsOption = Annotated[
    Path | None, typer.Option(help="The directory for the plots; by default, the output's.")
]
SeedOption = Annotated[int, typer.Option(min=0)]
PopulationOption = Annotated[int, typer.Option(min=1, help="Population of each search.")]
IterationsOption = Annotated[int, typer.Option(min=1, help="Iterations of each search.")]


class Corpus(StrEnum):
    emodb = "emodb"
    emogator = "emogator"
    crema_d = "crema_d"


@app.command("sdcn")
def train_sdcn(
    output: OutputOption = Path("sdcn.onnx"),
    manifest: ManifestOption = None,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    plots: PlotsOption = None,
    members: Annotated[int, typer.Option(min=2, help="Random subspaces.")] = 8,
    population: PopulationOption = SDCN_BUDGET.population,
    iterations: IterationsOption = SDCN_BUDGET.iterations,
    seed: SeedOption = 0,
) -> None:
    """Train the SDCN speech model (needs the `classic` extra)."""
    from moodprint_training.classic import sdcn, training_sets
    from moodprint_training.classic.dataset import extract_dataset

    plots = _create_output_directories(output, plots)
    if manifest:
        recordings, test = training_sets.load_user_splits(manifest, seed)
        training = training_sets.extract_with_augmentation("sdcn", recordings, None)
    else:
        training, test = (
            training_sets.build_speech_dataset(data),
            training_sets.load_acted_speech(data, ["crema_d"], "test"),
        )
    held_out = extract_dataset("sdcn", test)
    model = sdcn.train_classifiers(
        sdcn.train_dbn_ensemble(training, seed, members), budget=SearchBudget(population, iterations)
    )
    if not manifest:
        model.prior[model.labels.index("neutral")] = training_sets.NEUTRAL_PRIOR
    _save_results(model, held_out, output, plots)


@app.command("woa-bpnn")
def train_woa_bpnn(
    output: OutputOption = Path("woa-bpnn.onnx"),
    manifest: ManifestOption = None,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    plots: PlotsOption = None,
    population: Annotated[
        int, typer.Option(min=1, help="Population of the layer size search.")
    ] = SIZE_BUDGET.population,
    iterations: Annotated[
        int, typer.Option(min=1, help="Iterations of that search.")
    ] = SIZE_BUDGET.iterations,
    weight_population: Annotated[
        int, typer.Option(min=1, help="Population of the initial weight search.")
    ] = WEIGHT_BUDGET.population,
    weight_iterations: Annotated[
        int, typer.Option(min=1, help="Iterations of that search.")
    ] = WEIGHT_BUDGET.iterations,
    seed: SeedOption = 0,
) -> None:
    """Train the WOA-BPNN burst model (needs the `classic` extra)."""
    from moodprint_training.classic import training_sets, woa_bpnn
    from moodprint_training.classic.dataset import extract_dataset

    plots = _create_output_directories(output, plots)
    if manifest:
        recordings, test = training_sets.load_user_splits(manifest, seed)
        training = training_sets.extract_with_augmentation("is09", recordings, None)
    else:
        training, test = training_sets.build_burst_dataset(data), training_sets.load_bursts(data, "test")
    held_out = extract_dataset("is09", test)
    model = woa_bpnn.fit(
        training,
        seed,
        size_budget=SearchBudget(population, iterations),
        weight_budget=SearchBudget(weight_population, weight_iterations),
    )
    typer.echo(f"Hidden layers: {', '.join(map(str, model.sizes))}")
    _save_results(model, held_out, output, plots)


@app.command()
def compare(
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    corpus: Annotated[list[Corpus] | None, typer.Option(help="Only this corpus's rows.")] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each method.")] = 3,
) -> None:
    """Print the table of SDCN, WOA-BPNN, their papers' claims and the baselines, in Markdown."""
    from moodprint_training.classic import comparison

    for line in comparison.generate_table(data, corpus or list(Corpus), seeds):
        typer.echo(line)


def _create_output_directories(output: Path, plots: Path | None) -> Path:
    """Check before training that the outputs can be written, and return the plot directory."""
    plots = plots or output.parent
    if output.is_dir():
        raise MoodprintError(f"{output} is a directory; name the ONNX file to write")
    try:
        for directory in (output.parent, plots):
            directory.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=directory).close()
    except OSError as error:
        raise MoodprintError(f"cannot write in {directory}: {error.strerror}") from None
    return plots


def _save_results(model: ClassicModel, test: FeatureDataset, output: Path, directory: Path) -> None:
    from moodprint_training.evaluation import metrics, plots

    model.save_onnx(output)
    predicted = model.predict(test.x).tolist()
    plots.plot_confusion(
        directory / f"{output.stem}-confusion.png", test.labels.tolist(), {model.engine: predicted}
    )
    for search, curves in model.cost_histories.items():
        plots.plot_convergence(
            directory / f"{output.stem}-{search}.png", curves, "Iteration", "Validation log loss"
        )
    score = metrics.compute_unweighted_accuracy(test.labels, predicted)
    typer.echo(f"Labels: {', '.join(model.labels)}")
    typer.echo(f"UA {score:.1f} % on {len(test)} clips of unseen speakers")
    typer.echo(f"Wrote {output}, and plots in {directory}")
