"""Training MiniLM's adapter on the emotions and dialogue acts of single sentences."""

import hashlib
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from moodprint.emotion.labels import EMOTIONS
from moodprint.emotion.text import SENTENCE_VECTOR_DIM, TextTokenizer
from moodprint.io.atomic_write import open_atomic
from moodprint_models.conversion.graph import Array
from moodprint_models.conversion.minilm import PretrainedWeights
from moodprint_training.data.feature_cache import get_cache_directory, track_progress
from moodprint_training.footprints.caption_simulation import simulate_asr_errors
from moodprint_training.footprints.dialogues import (
    UNKNOWN,
    DialogueCorpora,
    build_dialogue,
    collect_texts,
    load_dialogues,
)
from moodprint_training.footprints.stated_feelings import generate_sentences
from moodprint_training.footprints.text_model import AdaptedMiniLM

BATCH_SIZE = 32
MAX_TOKEN_COUNT = 36
STATED_FEELING_COUNT = 4000
CHECKPOINT_INTERVAL_STEPS = 50
AUXILIARY_LOSS_WEIGHT = 0.15
# By corpus: the mean number of samples of a sentence per epoch, and the fraction with simulated ASR errors.
SAMPLING = {
    "dailydialog": (1.0, 0.15),
    "meld": (1.3, 0.6),
    "goemotions": (0.2, 0.3),
    "harper_valley": (1.5, 0.3),
    "stated_feelings": (1.0, 0.0),
}


@dataclass(frozen=True)
class TextTrainingConfig:
    rank: int = 16
    epochs: int = 1
    learning_rate: float = 2e-3
    seed: int = 0


class Sentence(NamedTuple):
    ids: list[int]
    is_comment: bool  # from GoEmotions
    log_neutral_rate: float  # the log of the rate at which neutral sentences of this length are sampled
    emotion: int
    act: int
    neighbor_emotions: tuple[int, int]  # of the previous and the next turn


class AuxiliaryHeads(nn.Module):
    """The heads that are used only in training."""

    def __init__(self) -> None:
        super().__init__()
        # A logit offset for GoEmotions, whose class priors and label criteria differ from dialogue's.
        self.comment_offset = nn.Linear(SENTENCE_VECTOR_DIM, len(EMOTIONS))
        # Predicting the adjacent turns keeps information in the vector that is useful only in context.
        self.neighbors = nn.Linear(SENTENCE_VECTOR_DIM, 2 * len(EMOTIONS))


def load_text_corpora(data_directory: Path, seed: int) -> DialogueCorpora:
    corpora = load_dialogues(data_directory, "train", ("dailydialog", "meld", "goemotions", "harper_valley"))
    corpora["harper_valley"] = corpora["harper_valley"][::2]  # the other calls train the fusion
    sentences = generate_sentences(STATED_FEELING_COUNT, collect_texts(corpora["dailydialog"], 0), seed)
    return corpora | {"stated_feelings": [build_dialogue([text], [0], [label]) for text, label in sentences]}


def _sample_epoch(
    corpora: DialogueCorpora, tokenize: TextTokenizer, rng: random.Random
) -> Iterator[Sentence]:
    """Sample the corpora. Long neutral turns are undersampled: they cost most and carry least signal."""
    for name, corpus in corpora.items():
        captions = iter(simulate_asr_errors(collect_texts(corpus), rng.getrandbits(32)))
        corpus_rate, caption_fraction = SAMPLING[name]
        for dialogue in corpus:
            padded_emotions = [UNKNOWN, *dialogue.emotions, UNKNOWN]
            for index, (text, caption) in enumerate(zip(dialogue.texts, captions, strict=False)):
                emotion, is_comment = dialogue.emotions[index], name == "goemotions"
                neutral_rate = min(max(3.5 / len(text.split()), 0.1), 0.6) if name == "dailydialog" else 1.0
                rate = corpus_rate * (neutral_rate if emotion == 0 else 1)
                rate /= 4 if is_comment and emotion <= 1 else 1  # most comments are neutral or happy
                for _ in range(int(rate + rng.random())):
                    ids = tokenize(caption if rng.random() < caption_fraction else text).tolist()
                    yield Sentence(
                        ids[:-1][: MAX_TOKEN_COUNT - 1] + ids[-1:],
                        is_comment,
                        math.log(neutral_rate),
                        emotion,
                        dialogue.acts[index],
                        (padded_emotions[index], padded_emotions[index + 2]),
                    )


def _build_batches(
    corpora: DialogueCorpora, tokenize: TextTokenizer, config: TextTrainingConfig
) -> Iterator[list[Sentence]]:
    """Group sentences by length to minimise padding."""
    rng = random.Random(config.seed)
    for _ in range(config.epochs):
        sentences = sorted(_sample_epoch(corpora, tokenize, rng), key=lambda s: (len(s.ids), rng.random()))
        batches = [sentences[start : start + BATCH_SIZE] for start in range(0, len(sentences), BATCH_SIZE)]
        yield from rng.sample(batches, len(batches))


def _compute_loss(model: AdaptedMiniLM, heads: AuxiliaryHeads, batch: list[Sentence]) -> Tensor:
    def compute_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits, labels, ignore_index=UNKNOWN, reduction="sum") / BATCH_SIZE

    ids, *columns = zip(*batch, strict=True)
    is_comment, log_neutral_rate, emotion, act, neighbor_emotions = map(torch.tensor, columns)
    vectors = model(pad_sequence([torch.tensor(row) for row in ids], batch_first=True))
    # The offset makes the head learn the class priors of the corpus rather than those of the sample.
    logits = model.emotions(vectors) + F.pad(log_neutral_rate[:, None], (0, len(EMOTIONS) - 1))
    auxiliary_loss = compute_cross_entropy(model.acts(vectors), act) + compute_cross_entropy(
        heads.neighbors(vectors).view(-1, len(EMOTIONS)), neighbor_emotions.flatten()
    )
    logits = logits + is_comment[:, None] * heads.comment_offset(vectors)
    return compute_cross_entropy(logits, emotion) + AUXILIARY_LOSS_WEIGHT * auxiliary_loss


def train_adapter(
    minilm_directory: Path, corpora: DialogueCorpora, config: TextTrainingConfig
) -> dict[str, Array]:
    """Return the trained adapter. An interrupted run resumes from its last checkpoint."""
    torch.manual_seed(config.seed)
    batches = list(_build_batches(corpora, TextTokenizer(minilm_directory), config))
    model, heads = AdaptedMiniLM(PretrainedWeights(minilm_directory), config.rank), AuxiliaryHeads()
    modules = nn.ModuleList([model, heads])
    optimizer = torch.optim.AdamW(modules.parameters(), weight_decay=0.0, fused=True)

    key = hashlib.sha256(repr([config, batches]).encode()).hexdigest()[:16]
    checkpoint_path, first_step = get_cache_directory() / "words" / f"adapter-{key}.pt", 0
    if checkpoint_path.exists():
        first_step, weights, optimizer_state = torch.load(checkpoint_path)
        modules.load_state_dict(weights)
        optimizer.load_state_dict(optimizer_state)
    for step in track_progress(range(first_step, len(batches)), "Text adapter"):
        torch.manual_seed(config.seed * len(batches) + step)
        progress = (step + 0.5) / len(batches)
        optimizer.param_groups[0]["lr"] = config.learning_rate * min(25 * progress, 1, 1.4 * (1 - progress))
        optimizer.zero_grad()
        _compute_loss(model, heads, batches[step]).backward()
        nn.utils.clip_grad_norm_(modules.parameters(), 1.0)
        optimizer.step()
        if (step + 1) % CHECKPOINT_INTERVAL_STEPS == 0 or step + 1 == len(batches):
            with open_atomic(checkpoint_path, overwrite=True) as file:
                torch.save([step + 1, modules.state_dict(), optimizer.state_dict()], file)
    return model.export_adapter()
