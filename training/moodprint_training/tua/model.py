"""The speech model: a sub-network over the frames, beside two paths from the pooled layers."""

from pathlib import Path

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional

from moodprint.emotion.speech import LabelSpace
from moodprint_training.export import export_onnx
from moodprint_training.tua import onnx_editing
from moodprint_training.tua.dataset import Batch
from moodprint_training.tua.supernet import ANCHORS, Supernet

HIDDEN_SIZE = 96
PATH_WEIGHTS = (0.2, 0.3, 0.5)  # of the linear path, the MLP and the ResNet


class Standardizer(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", sample.mean(0))
        self.register_buffer("scale", 1 / (sample.std(0) + 1e-4))

    def forward(self, x: Tensor, dropout: float = 0.0) -> Tensor:
        return (x - self.mean) * (functional.dropout(self.scale, dropout) if dropout else self.scale)


class SpeechEmotionNetwork(nn.Module):
    """Each path gives a logit for each label and, last, one for the strength. Each has its own loss."""

    def __init__(self, sample: Batch, label_count: int, dropout: float) -> None:
        super().__init__()
        self.architecture, self.dropout = ANCHORS[0], dropout
        self.pooled = Standardizer(sample.pooled)
        self.frames = Standardizer(sample.frames[sample.mask[:, 0] > 0])
        self.linear = nn.Linear(sample.pooled.shape[1], label_count + 1)
        nn.init.zeros_(self.linear.weight)
        self.hidden = nn.Linear(sample.pooled.shape[1], HIDDEN_SIZE)
        self.hidden_output = nn.Linear(HIDDEN_SIZE, label_count + 1)
        self.resnet = Supernet(sample.frames.shape[2], label_count + 1)

    def standardize_batch(self, batch: Batch) -> Batch:
        """Dropout removes a channel from the whole batch, so that pooling over time cannot restore it."""
        dropout = self.dropout * self.training
        return Batch(self.pooled(batch.pooled, dropout), self.frames(batch.frames, dropout), batch.mask)

    def forward(self, batch: Batch) -> list[Tensor]:
        """[examples, labels + 1] from each path, given a standardised batch."""
        hidden = functional.dropout(functional.gelu(self.hidden(batch.pooled)), 0.3, self.training)
        resnet = self.resnet(batch.frames, batch.mask, self.architecture)
        return [self.linear(batch.pooled), self.hidden_output(hidden), resnet]


def blend_paths(paths: Tensor) -> Tensor:
    """[examples, labels + 1] from the paths' outputs."""
    return torch.tensordot(paths.new_tensor(PATH_WEIGHTS), paths, dims=1)


class ExportModel(nn.Module):
    """The network for one unpadded example, with the last layers and the temperature fused into one layer."""

    def __init__(self, model: SpeechEmotionNetwork, temperature: float) -> None:
        super().__init__()
        self.model = model
        layers = (model.linear, model.hidden_output, model.resnet.last)
        weight = torch.cat(
            [factor * layer.weight for factor, layer in zip(PATH_WEIGHTS, layers, strict=True)], dim=1
        )
        weight = weight[:, : model.linear.in_features + HIDDEN_SIZE + 2 * model.architecture.width]
        bias = blend_paths(torch.stack([layer.bias for layer in layers]))
        self.last, self.strength = nn.Linear(1, 1), nn.Linear(1, 1)
        self.last.weight, self.last.bias = (nn.Parameter(t[:-1] / temperature) for t in (weight, bias))
        self.strength.weight, self.strength.bias = (nn.Parameter(t[-1:].clone()) for t in (weight, bias))

    def compute_embedding(self, pooled: Tensor, frames: Tensor, mask: Tensor) -> Tensor:
        model = self.model
        pooled = model.pooled(pooled)
        embedding = model.resnet.embed_frames(model.frames(frames), mask, model.architecture)
        return torch.cat([pooled, functional.gelu(model.hidden(pooled)), embedding], dim=1)

    def forward(self, pooled: Tensor, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.compute_embedding(pooled, frames, torch.ones_like(frames[:, None, :, 0]))
        return self.last(features), self.strength(features).sigmoid(), features


def save_model(
    export_model: ExportModel, label_space: LabelSpace, class_means: Tensor, encoder_id: str, path: Path
) -> None:
    """`adapt` rehearses `class_means` [groups, features], to prevent catastrophic forgetting."""
    model = export_model.model
    export_onnx(
        export_model,
        (torch.zeros(1, model.linear.in_features), torch.zeros(1, 9, model.resnet.stem.in_features)),
        path,
        inputs=["pooled", "frames"],
        outputs=["logits", "strength", "features"],
        dynamic={"frames": {1: "time"}},
        metadata={
            "tua": msgspec.json.encode(label_space).decode(),
            "encoder_id": encoder_id,
            "architecture": repr(model.architecture),
        },
        use_float16=lambda name: name not in onnx_editing.LAST_LAYER_NAMES,
    )
    onnx_editing.add_class_means(path, class_means.numpy())
