"""The zero-shot study: each emotion is left out of training in turn, then scored from a description.

The bundled adapter was trained on all seven emotions, so it is not used. Each round fits heads on the
pretrained MiniLM, and a conversation network, to the dialogues in which the emotion does not occur.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn import functional as F

from moodprint.audio.constants import Float32Array
from moodprint.emotion.labels import EMOTIONS
from moodprint.emotion.text import DIALOGUE_ACTS, SENTENCE_VECTOR_DIM, TextFeatures, compute_unit_mean
from moodprint.footprints.tracker import RECENT_TURN_COUNT
from moodprint.footprints.zero_shot import ZeroShotScorer, build_label_prompts
from moodprint_models.conversion.minilm import HIDDEN_DIM
from moodprint_training.footprints import dialogues
from moodprint_training.footprints.build import train_network
from moodprint_training.footprints.dataset import build_example
from moodprint_training.footprints.dialogues import UNKNOWN, Dialogue
from moodprint_training.footprints.metrics import find_final_turns
from moodprint_training.footprints.sampling import TrainingData
from moodprint_training.footprints.text_cache import embed_sentences
from moodprint_training.footprints.train import predict_examples

DESCRIPTIONS = {
    "happy": "glad and pleased; enjoying something or grateful for it",
    "sad": "unhappy and sorry; feeling down about a loss or bad news",
    "angry": "annoyed and furious; blaming someone or complaining",
    "fearful": "afraid, scared and nervous; worried that something bad will happen",
    "disgusted": "repelled; finding something gross, awful or hateful",
    "surprised": "astonished; unable to believe something unexpected",
}
DIALOGUE_COUNTS = {"dailydialog": 2500, "meld": 500, "goemotions": 8000}

type EmbeddedDialogue = tuple[Dialogue, Float32Array]  # with its sentence embeddings, [turns, HIDDEN_DIM]


class TextHeads(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.vector = nn.Sequential(nn.Dropout(0.1), nn.Linear(HIDDEN_DIM, SENTENCE_VECTOR_DIM), nn.Tanh())
        self.emotions = nn.Linear(SENTENCE_VECTOR_DIM, len(EMOTIONS))
        self.acts = nn.Linear(SENTENCE_VECTOR_DIM, len(DIALOGUE_ACTS))

    def forward(self, embeddings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        vector = self.vector(10 * embeddings)
        return vector, self.emotions(vector), self.acts(vector)

    @torch.no_grad()
    def extract_features(self, embeddings: Float32Array) -> Float32Array:
        vector, emotions, acts = self(torch.from_numpy(embeddings))
        return torch.cat([vector, emotions.softmax(-1), acts.softmax(-1)], -1).numpy()


def _train_heads(training: Sequence[EmbeddedDialogue]) -> TextHeads:
    heads = TextHeads()
    embeddings = torch.from_numpy(np.concatenate([rows for _, rows in training]))
    labels = torch.tensor([pair for d, _ in training for pair in zip(d.emotions, d.acts, strict=True)])
    optimizer = torch.optim.AdamW(heads.parameters(), 3e-3)
    for rows in torch.randint(len(labels), (500, 256)):
        _, emotions, acts = heads(embeddings[rows])
        optimizer.zero_grad()
        act_loss = F.cross_entropy(acts, labels[rows, 1], ignore_index=UNKNOWN)
        (F.cross_entropy(emotions, labels[rows, 0]) + 0.15 * act_loss).backward()
        optimizer.step()
    return heads.eval()


def embed_dialogues(corpus: Sequence[Dialogue]) -> list[EmbeddedDialogue]:
    embeddings = embed_sentences(dialogues.collect_texts(corpus))
    return list(zip(corpus, dialogues.split_by_dialogue(corpus, embeddings), strict=True))


def evaluate_unseen_emotion(
    emotion: str, training: Sequence[EmbeddedDialogue], test: Sequence[EmbeddedDialogue], seed: int
) -> tuple[float, float]:
    """Return the AUC of the zero-shot score over the turns, and over the speakers' final footprints."""
    torch.manual_seed(seed)
    label = EMOTIONS.index(emotion)
    training = [(dialogue, rows) for dialogue, rows in training if label not in dialogue.emotions]
    heads = _train_heads(training)
    examples = [build_example(d, heads.extract_features(rows)) for d, rows in training if len(d) > 1]
    model = train_network(TrainingData(examples), seed, epochs=3, bidirectional=False)
    prompts = embed_sentences(build_label_prompts(emotion, DESCRIPTIONS[emotion]))
    scorer = ZeroShotScorer(
        {emotion: TextFeatures(heads.extract_features(prompts[0]), compute_unit_mean(prompts))}
    )
    predictions = predict_examples(
        model, [build_example(d, heads.extract_features(rows)) for d, rows in test]
    )
    turn_trials, footprint_trials = [], []
    for (dialogue, embeddings), prediction in zip(test, predictions, strict=True):
        similarities = np.array([scorer.compute_similarities(embedding) for embedding in embeddings])
        for reference, scores, row in zip(dialogue.emotions, prediction.turns, similarities, strict=True):
            turn_trials.append((reference == label, scorer.score_labels(scores, [row])[emotion]))
        for index in find_final_turns(dialogue.speakers):
            rows = similarities[np.equal(dialogue.speakers, dialogue.speakers[index])][-RECENT_TURN_COUNT:]
            score = scorer.score_labels(prediction.footprints[index], list(rows))[emotion]
            footprint_trials.append((dialogue.footprints[index] == label, score))
    return roc_auc_score(*np.transpose(turn_trials)), roc_auc_score(*np.transpose(footprint_trials))


def run_zero_shot_study(data_directory: Path, seed: int) -> dict[str, float]:
    corpora = dialogues.load_dialogues(data_directory, "train", list(DIALOGUE_COUNTS))
    training = [
        pair for name, corpus in corpora.items() for pair in embed_dialogues(corpus[: DIALOGUE_COUNTS[name]])
    ]
    test = embed_dialogues(list(dialogues.read_dailydialog(data_directory, "test")))
    results = {emotion: evaluate_unseen_emotion(emotion, training, test, seed) for emotion in DESCRIPTIONS}
    results["mean"] = tuple(np.mean(list(results.values()), axis=0))
    return {
        f"{level} AUC: {emotion}": pair[index]
        for index, level in enumerate(("turn", "final footprint"))
        for emotion, pair in results.items()
    }
