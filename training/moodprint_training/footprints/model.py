"""ABRN-ZSSC in torch. Equation numbers are the paper's."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import onnx
import torch
from onnx.numpy_helper import to_array
from torch import Tensor, nn
from torch.nn import functional as F

from moodprint.emotion.labels import EMOTIONS
from moodprint.emotion.text import ACT_SCORES, DIALOGUE_ACTS, SENTENCE_VECTOR_DIM, TEXT_SCORES
from moodprint.footprints.context_model import ATTENTION_WINDOW_TURNS, STATE_DIM
from moodprint.footprints.conversation_models import FORMAT_METADATA
from moodprint.footprints.features import FEATURE_DIM, LOUDNESS_DB, VOICE_INTENSITY, VOICE_SCORES
from moodprint.footprints.tracker import DECAY_FACTOR, RECENT_TURN_COUNT
from moodprint_training.export import export_onnx
from moodprint_training.footprints.dialogues import MIN_FOOTPRINT_WEIGHT

LABEL_COUNT = len(EMOTIONS)
CONTEXT_DIM = 4 * STATE_DIM
LOG_EPSILON = 1e-3
GRAPH_NAMES = {"forward_network": "abrn-forward", "backward_network": "abrn-backward", "classifier": "zssc"}


def _compute_centered_log(scores: Tensor) -> Tensor:
    """Missing scores, which are all 0, give zeros."""
    log_scores = (scores + LOG_EPSILON).log()
    return log_scores - log_scores.mean(-1, keepdim=True)


def build_arousal_features(scores: Tensor, features: Tensor) -> Tensor:
    """Concatenate a turn's emotion scores with its voice intensity, loudness and pitch."""
    return torch.cat([scores, features[..., VOICE_INTENSITY:]], -1)


class RecurrentNetwork(nn.Module):
    """One direction of the ABRN. The backward direction also reads the forward direction's context."""

    def __init__(self, is_backward: bool = False, use_attention: bool = True) -> None:
        super().__init__()
        self.attention_scale = float(use_attention)
        self.embedding = nn.Linear(LOUDNESS_DB + 2 * LABEL_COUNT, STATE_DIM)
        self.global_gru = nn.GRUCell(2 * STATE_DIM, STATE_DIM)
        self.attention_query = nn.Linear(STATE_DIM, STATE_DIM)
        self.position_bias = nn.Parameter(-0.3 * torch.arange(ATTENTION_WINDOW_TURNS))
        self.speaker_gru = nn.GRUCell(2 * STATE_DIM, STATE_DIM)
        self.head = nn.Sequential(
            nn.Dropout(0.1),
            nn.Linear(CONTEXT_DIM * (1 + is_backward), STATE_DIM),
            nn.ReLU(),
            nn.Linear(STATE_DIM, LABEL_COUNT + 3),
        )
        with torch.no_grad():  # start from a weighted product of the text and voice scores
            self.head[-1].bias[LABEL_COUNT : LABEL_COUNT + 2] = 0.7  # type: ignore[operator]
        self.valence_head = nn.Linear(LABEL_COUNT, 1)
        self.arousal_head = nn.Linear(LABEL_COUNT + FEATURE_DIM - VOICE_INTENSITY, 1, bias=False)

    def embed_utterance(self, features: Tensor) -> Tensor:
        """Map [..., FEATURE_DIM] to [..., STATE_DIM]. Prosody enters only the arousal head."""
        log_scores = [_compute_centered_log(features[..., part]) / 3 for part in (TEXT_SCORES, VOICE_SCORES)]
        vector = F.dropout(features[..., :SENTENCE_VECTOR_DIM], 0.2, self.training)
        inputs = [vector, 2 * features[..., SENTENCE_VECTOR_DIM:LOUDNESS_DB], *log_scores]
        return self.embedding(torch.cat(inputs, -1)).tanh()

    def run_step(self, utterance: Tensor, window: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        """Equation 4, or 5 backwards. Return the speaker state, the window, the context and the attention."""
        global_state = self.global_gru(torch.cat([utterance, state], 1), window[:, 0])  # equation 1
        similarity = (window * self.attention_query(utterance)[:, None]).sum(2) / STATE_DIM**0.5
        attention = (similarity + self.position_bias).softmax(1)  # equation 2
        statement = (attention[:, :, None] * window).sum(1) * self.attention_scale  # equation 6
        state = self.speaker_gru(torch.cat([utterance, statement], 1), state)  # equation 7
        window = torch.cat([global_state[:, None], window[:, :-1]], 1)
        return state, window, torch.cat([state, utterance, global_state, statement], 1), attention

    def compute_contexts(self, features: Tensor, speakers: Tensor) -> Tensor:
        """Map [dialogues, turns, FEATURE_DIM] to [dialogues, turns, CONTEXT_DIM]."""
        rows, contexts = torch.arange(len(features)), []
        window = torch.zeros(len(features), ATTENTION_WINDOW_TURNS, STATE_DIM)
        states = torch.zeros(len(features), int(speakers.max()) + 1, STATE_DIM)
        for utterance, speaker in zip(
            self.embed_utterance(features).unbind(1), speakers.unbind(1), strict=True
        ):
            state, window, context, _ = self.run_step(utterance, window, states[rows, speaker])
            states = states.index_put((rows, speaker), state)
            contexts.append(context)
        return torch.stack(contexts, 1)

    def compute_outputs(self, context: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and the valence. The context sets the weights of the text and voice scores."""
        offsets, text_weight, voice_weight, valence_offset = self.head(context).split(
            [LABEL_COUNT, 1, 1, 1], -1
        )
        text, voice = (_compute_centered_log(features[..., part]) for part in (TEXT_SCORES, VOICE_SCORES))
        logits = offsets + text_weight * text + voice_weight * voice
        return logits, (2 * self.valence_head(logits.detach().softmax(-1)) + valence_offset).tanh()[..., 0]

    def forward(
        self, features: Tensor, window: Tensor, state: Tensor, forward_context: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """Run one turn, as the daemon does."""
        state, window, context, attention = self.run_step(self.embed_utterance(features), window, state)
        joint_context = context if forward_context is None else torch.cat([forward_context, context], 1)
        logits, valence = self.compute_outputs(joint_context, features)
        scores = logits.softmax(-1)
        arousal = (build_arousal_features(scores, features) * self.arousal_head.weight).sum(1).tanh()
        return scores, state, window, context, attention, valence, arousal


class FootprintClassifier(nn.Module):
    """Attribute learning (equations 8 to 10): from a speaker and the semantic features to a footprint."""

    def __init__(self) -> None:
        super().__init__()
        input_dim = STATE_DIM + (RECENT_TURN_COUNT + 1) * LABEL_COUNT + 1 + len(DIALOGUE_ACTS)
        self.mapping = nn.Sequential(
            nn.Linear(input_dim, STATE_DIM), nn.ReLU(), nn.Linear(STATE_DIM, LABEL_COUNT)
        )
        self.scale = nn.Parameter(torch.tensor([2.5]))

    def compute_logits(self, state: Tensor, recent_scores: Tensor, semantics: Tensor) -> Tensor:
        """`recent_scores` is [..., RECENT_TURN_COUNT, labels], latest first; `semantics` is [..., 5]."""
        # The reference definition applied to the scores. The mapping learns a residual.
        decay = DECAY_FACTOR ** torch.arange(RECENT_TURN_COUNT)
        weights = (recent_scores[..., 1:] * decay[:, None]).sum(-2)
        prior_logits = _compute_centered_log(F.pad(weights + 0.02, (1, 0), value=MIN_FOOTPRINT_WEIGHT))
        state = F.dropout(state, 0.3, self.training)
        inputs = [state, 2 * recent_scores.flatten(-2), prior_logits, semantics / ATTENTION_WINDOW_TURNS]
        return self.scale * prior_logits + self.mapping(torch.cat(inputs, -1))

    def forward(self, state: Tensor, recent_scores: Tensor, semantics: Tensor) -> Tensor:
        return self.compute_logits(state, recent_scores, semantics).softmax(-1)


@dataclass(frozen=True)
class Batch:
    """Dialogues that are zero-padded at the end."""

    features: Tensor  # [dialogues, turns, FEATURE_DIM]
    speakers: Tensor  # [dialogues, turns]
    lengths: Tensor  # [dialogues]

    def reverse_turns(self, values: Tensor) -> Tensor:
        """Reverse each dialogue's turns, and leave the padding at the end."""
        turn_count = self.speakers.shape[1]
        indices = (self.lengths[:, None] - 1 - torch.arange(turn_count)) % turn_count
        return values[torch.arange(len(values))[:, None], indices]

    def gather_recent_scores(self, scores: Tensor) -> Tensor:
        """Return the speaker's latest scores, padded with neutral: [..., RECENT_TURN_COUNT, labels]."""
        position = torch.arange(1, self.speakers.shape[1] + 1)
        is_earlier_own = (self.speakers[:, :, None] == self.speakers[:, None]) & (
            position <= position[:, None]
        )
        indices = F.pad(is_earlier_own * position, (RECENT_TURN_COUNT, 0)).topk(RECENT_TURN_COUNT).values
        padded = torch.cat([torch.eye(LABEL_COUNT)[0].expand(len(scores), 1, -1), scores], 1)
        return padded[torch.arange(len(scores))[:, None, None], indices]

    def compute_semantics(self) -> Tensor:
        """Return the number of turns in the attention window, and of each act: [dialogues, turns, 5]."""
        totals = F.pad(self.features[..., ACT_SCORES], (1, 0), value=1.0).cumsum(1)
        return totals - F.pad(totals, (0, 0, ATTENTION_WINDOW_TURNS, 0))[:, :-ATTENTION_WINDOW_TURNS]


class AbrnOutput(NamedTuple):
    turn_logits: Tensor  # [dialogues, turns, labels]
    footprint_logits: Tensor  # [dialogues, turns, labels]
    valence: Tensor  # [dialogues, turns]


class Abrn(nn.Module):
    """The arguments disable parts of the network, for the ablation."""

    def __init__(
        self, use_context: bool = True, use_attention: bool = True, bidirectional: bool = True
    ) -> None:
        super().__init__()
        self.use_context = use_context
        self.forward_network = RecurrentNetwork(use_attention=use_attention)
        self.backward_network = RecurrentNetwork(True, use_attention) if bidirectional else None
        self.classifier = FootprintClassifier()

    def forward(self, batch: Batch) -> list[AbrnOutput]:
        """Return the causal output, and then the bidirectional one if there is a backward network."""
        features, speakers = batch.features, batch.speakers
        if self.use_context:
            context = self.forward_network.compute_contexts(features, speakers)
        else:  # each turn as a dialogue of its own
            context = self.forward_network.compute_contexts(
                features.flatten(0, 1)[:, None], 0 * speakers.flatten()[:, None]
            ).view(*speakers.shape, -1)
        outputs = [self.forward_network.compute_outputs(context, features)]
        if self.backward_network:
            backward_context = self.backward_network.compute_contexts(
                *map(batch.reverse_turns, (features, speakers))
            )
            joint_context = torch.cat([context, batch.reverse_turns(backward_context)], 2)  # equation 3
            outputs.append(self.backward_network.compute_outputs(joint_context, features))
        state, semantics = context[..., :STATE_DIM], batch.compute_semantics()
        return [
            AbrnOutput(
                logits,
                self.classifier.compute_logits(
                    state, batch.gather_recent_scores(logits.detach().softmax(2)), semantics
                ),
                valence,
            )
            for logits, valence in outputs
        ]

    @classmethod
    def load(cls, directory: Path) -> Abrn:
        """Load the graphs that `save` wrote to `directory`."""
        model = cls()
        weights: dict[str, Tensor] = {}
        for module_name, graph_name in GRAPH_NAMES.items():
            tensors = onnx.load(directory / f"{graph_name}.onnx").graph.initializer
            weights |= {f"{module_name}.{tensor.name}": torch.tensor(to_array(tensor)) for tensor in tensors}
        model.load_state_dict(weights)
        return model.eval()

    def save(self, directory: Path) -> None:
        step_shapes = {
            "evidence": [FEATURE_DIM],
            "window": [ATTENTION_WINDOW_TURNS, STATE_DIM],
            "state": [STATE_DIM],
        }
        step_outputs = ["scores", "next_state", "next_window", "context", "attention", "valence", "arousal"]
        classifier_shapes = {
            "state": [STATE_DIM],
            "recent": [RECENT_TURN_COUNT, LABEL_COUNT],
            "semantics": [1 + len(DIALOGUE_ACTS)],
        }
        for module_name, shapes, outputs in (
            ("forward_network", step_shapes, step_outputs),
            ("backward_network", step_shapes | {"ahead": [CONTEXT_DIM]}, step_outputs),
            ("classifier", classifier_shapes, ["scores"]),
        ):
            export_onnx(
                self.get_submodule(module_name),
                [torch.zeros(1, *shape) for shape in shapes.values()],
                directory / f"{GRAPH_NAMES[module_name]}.onnx",
                inputs=list(shapes),
                outputs=outputs,
                metadata={"labels": ",".join(EMOTIONS), **FORMAT_METADATA},
            )
