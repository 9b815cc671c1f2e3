"""Building the conversation network from the corpora, and its ablation."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from moodprint_training.footprints import arousal, dataset, dialogues, pipeline_turns
from moodprint_training.footprints.dataset import Example, HeldOutScores, encode_dialogues
from moodprint_training.footprints.metrics import compute_metrics, prefix_metrics
from moodprint_training.footprints.model import Abrn
from moodprint_training.footprints.sampling import EpochSampler, TrainingData, VoicePool
from moodprint_training.footprints.stated_feelings import generate_sentences
from moodprint_training.footprints.train import fit_model, predict_examples

EPOCHS = 8
DAILYDIALOG_STRIDE = 3  # every third training dialogue is used
STATED_FEELING_COUNT = 2500
PIPELINE_REPEAT_COUNT = 2  # per epoch
VALIDATION_STRIDE = 5  # every fifth recorded conversation is held out

type ValidationData = dict[str, list[Example]]


def load_training_data(data_directory: Path, scores: HeldOutScores) -> tuple[TrainingData, ValidationData]:
    written = dialogues.load_dialogues(data_directory, "train")
    dailydialog = written["dailydialog"][::DAILYDIALOG_STRIDE]
    split_index = len(dailydialog) // 5
    written_examples = encode_dialogues(dailydialog[:split_index], 0.1) + encode_dialogues(
        dailydialog[split_index:]
    )
    written_examples += encode_dialogues(written["meld"][1::4])
    validation = {
        name: encode_dialogues(corpus)
        for name, corpus in dialogues.load_dialogues(data_directory, "validation").items()
    }
    recorded: list[Example] = []

    def add_recorded(name: str, examples: list[Example], repeat_count: int = 1) -> None:
        recorded.extend(repeat_count * [e for index, e in enumerate(examples) if index % VALIDATION_STRIDE])
        validation[name] = examples[::VALIDATION_STRIDE]

    conversations, voices = pipeline_turns.load_pipeline_dialogues(
        pipeline_turns.select_recordings(data_directory)
    )
    add_recorded(
        "meld_audio",
        dataset.add_voices(encode_dialogues(conversations), voices, "meld"),
        PIPELINE_REPEAT_COUNT,
    )
    conversations, voices = dataset.load_recorded_dialogues(data_directory, "harper_valley", scores)
    add_recorded(
        "harper_valley", dataset.add_voices(encode_dialogues(conversations, 0.1), voices, "ordinary")
    )
    conversations, voices = dataset.load_recorded_dialogues(data_directory, "meld_audio", scores)
    recorded += dataset.add_voices(encode_dialogues(conversations, 0.5), voices, "meld")
    sentences = generate_sentences(STATED_FEELING_COUNT, dialogues.collect_texts(dailydialog, 0), seed=1)
    stated = encode_dialogues([dialogues.build_dialogue([text], [0], [label]) for text, label in sentences])
    return TrainingData(written_examples, recorded, stated, VoicePool(scores)), validation


def train_network(data: TrainingData, seed: int, epochs: int = EPOCHS, **options: bool) -> Abrn:
    """`options` are the arguments of `Abrn`."""
    torch.manual_seed(seed)
    return fit_model(Abrn(**options), EpochSampler(data, seed).sample_epoch, epochs, seed)


def validate_network(
    model: Abrn, validation: Mapping[str, Sequence[Example]], bidirectional: bool = False
) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for name, examples in validation.items():
        metrics |= prefix_metrics(
            name, compute_metrics(examples, predict_examples(model, examples, bidirectional))
        )
    return metrics


def build_network(data_directory: Path, scores: HeldOutScores, seed: int) -> tuple[Abrn, dict[str, float]]:
    """Return the trained network and its validation metrics."""
    data, validation = load_training_data(data_directory, scores)
    model = train_network(data, seed)
    weights = arousal.fit_arousal_weights(*arousal.load_rated_clips(data_directory, scores))
    for name in ("forward_network", "backward_network"):
        model.get_parameter(f"{name}.arousal_head.weight").data[0] = weights
    return model, validate_network(model, validation)


def run_ablation(data_directory: Path, scores: HeldOutScores, seed: int) -> dict[str, float]:
    """Return the validation metrics of networks that each have one more component."""
    data, validation = load_training_data(data_directory, scores)
    full_model = train_network(data, seed)
    models = {
        "no context": train_network(data, seed, use_context=False, use_attention=False, bidirectional=False),
        "recurrent states": train_network(data, seed, use_attention=False, bidirectional=False),
        "attention": full_model,
        "backward pass": full_model,
    }
    metrics: dict[str, float] = {}
    for name, model in models.items():
        metrics |= prefix_metrics(name, validate_network(model, validation, name == "backward pass"))
    return metrics
