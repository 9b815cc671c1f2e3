"""MiniLM with low-rank adapters (LoRA), in torch. The frozen weights are the hub's quantised ones."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from moodprint.emotion.labels import EMOTIONS
from moodprint.emotion.text import DIALOGUE_ACTS, SENTENCE_VECTOR_DIM
from moodprint_models.conversion.graph import Array, quantise
from moodprint_models.conversion.minilm import (
    HEAD_COUNT,
    HIDDEN_DIM,
    LAYER_COUNT,
    LAYER_NORM_EPSILON,
    PROJECTIONS,
    PretrainedWeights,
)


class LoraLinear(nn.Module):
    """Computes x (frozen + down up) + bias."""

    frozen: Tensor

    def __init__(self, pretrained: PretrainedWeights, layer: int, projection: str, rank: int) -> None:
        super().__init__()
        frozen = torch.tensor(pretrained.get_matrix(layer, projection))
        self.register_buffer("frozen", frozen, persistent=False)
        self.bias = nn.Parameter(torch.tensor(pretrained.get_bias(layer, projection)))
        self.down = nn.Parameter(torch.randn(len(frozen), rank) / (3 * len(frozen)) ** 0.5)
        self.up = nn.Parameter(torch.zeros(rank, frozen.shape[1]))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x, self.frozen).addmm_(x @ self.down, self.up)


def _load_layer_norm(pretrained: PretrainedWeights, prefix: str) -> nn.LayerNorm:
    norm = nn.LayerNorm(HIDDEN_DIM, eps=LAYER_NORM_EPSILON)
    norm.load_state_dict(
        {key: torch.tensor(value) for key, value in pretrained.get_layer_norm(prefix).items()}
    )
    return norm


class TransformerBlock(nn.Module):
    def __init__(self, pretrained: PretrainedWeights, layer: int, rank: int) -> None:
        super().__init__()
        self.projections = nn.ModuleDict(
            {name: LoraLinear(pretrained, layer, name, rank) for name in PROJECTIONS}
        )
        self.attention_norm = _load_layer_norm(pretrained, f"encoder.layer.{layer}.attention.output")
        self.output_norm = _load_layer_norm(pretrained, f"encoder.layer.{layer}.output")

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """`x` is [sentences * tokens, HIDDEN_DIM]. `mask` [sentences, tokens] is false for padding."""
        qkv, attention_output, intermediate, output = self.projections.values()
        query, key, value = qkv(x).view(*mask.shape, 3, HEAD_COUNT, -1).permute(2, 0, 3, 1, 4).contiguous()
        # On a CPU, the backward pass of the fused attention kernel is slower than the rest of the block.
        logits = (query @ key.mT * query.shape[3] ** -0.5).masked_fill(~mask[:, None, None], -1e4)
        attended = logits.softmax(3) @ value
        x = self.attention_norm(x + attention_output(attended.transpose(1, 2).reshape(-1, HIDDEN_DIM)))
        return self.output_norm(x + output(F.gelu(intermediate(x))))


class AdaptedMiniLM(nn.Module):
    """Maps token ids to the sentence vector. Its state dict holds only the trained parameters."""

    token_embeddings: Tensor
    position_embeddings: Tensor

    def __init__(self, pretrained: PretrainedWeights, rank: int) -> None:
        super().__init__()
        token_embeddings, position_embeddings = map(torch.tensor, pretrained.get_embeddings())
        self.register_buffer("token_embeddings", token_embeddings, persistent=False)
        self.register_buffer("position_embeddings", position_embeddings, persistent=False)
        self.embedding_norm = _load_layer_norm(pretrained, "embeddings")
        self.blocks = nn.ModuleList(TransformerBlock(pretrained, layer, rank) for layer in range(LAYER_COUNT))
        self.vector = nn.Linear(HIDDEN_DIM, SENTENCE_VECTOR_DIM)
        self.emotions = nn.Linear(SENTENCE_VECTOR_DIM, len(EMOTIONS))
        self.acts = nn.Linear(SENTENCE_VECTOR_DIM, len(DIALOGUE_ACTS))

    def forward(self, ids: Tensor) -> Tensor:
        """Map zero-padded `ids` [sentences, tokens] to [sentences, SENTENCE_VECTOR_DIM] in -1 to 1."""
        mask = ids > 0
        x = self.embedding_norm(self.token_embeddings[ids] + self.position_embeddings[: ids.shape[1]])
        x = x.flatten(0, 1)
        for block in self.blocks:
            x = block(x, mask)
        mean = (x.view(*ids.shape, -1) * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        return torch.tanh(self.vector(F.dropout(mean, 0.1, self.training)))

    def export_adapter(self) -> dict[str, Array]:
        """Return the trained parameters, with the low-rank factors quantised to int8."""
        arrays = {name: value.cpu().numpy() for name, value in self.state_dict().items()}
        for name in [name for name in arrays if name.endswith((".down", ".up"))]:
            columns, arrays[f"{name}.scale"] = quantise(arrays[name].T, 63)
            arrays[name] = columns.T
        return arrays
