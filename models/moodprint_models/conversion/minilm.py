"""Conversion of the text model: the hub's MiniLM with a low-rank adapter merged in, and its heads."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
from onnx.numpy_helper import to_array

from moodprint_models.conversion.graph import INT64, Array, Graph

HIDDEN_DIM, HEAD_COUNT, LAYER_COUNT = 384, 12, 6
LAYER_NORM_EPSILON = 1e-12
# The hub's matrices that read the same input are concatenated into one projection.
PROJECTIONS = {
    "qkv": ("attention/self/query", "attention/self/key", "attention/self/value"),
    "attention_output": ("attention/output/dense",),
    "intermediate": ("intermediate/dense",),
    "output": ("output/dense",),
}


class PretrainedWeights:
    """The dequantised weights of the hub's ONNX file."""

    def __init__(self, directory: Path) -> None:
        graph = onnx.load(directory / "onnx" / "model_quantized.onnx").graph
        self._arrays = {tensor.name: to_array(tensor) for tensor in graph.initializer}
        self._matrices = {node.name: node.input[1] for node in graph.node if node.op_type == "MatMulInteger"}

    def _dequantize_array(self, prefix: str) -> Array:
        values, scale, zero_point = (
            self._arrays[f"{prefix}_{suffix}"] for suffix in ("quantized", "scale", "zero_point")
        )
        return (values.astype(np.float32) - zero_point) * scale

    def get_embeddings(self) -> tuple[Array, Array]:
        """Return the token embeddings, and the position embeddings with token type 0 added."""
        tokens, positions, token_types = (
            self._dequantize_array(f"embeddings.{kind}_embeddings.weight")
            for kind in ("word", "position", "token_type")
        )
        return tokens, positions + token_types[0]

    def get_matrix(self, layer: int, projection: str) -> Array:
        """Return the weights of `projection`, [inputs, outputs]."""
        nodes = (f"/encoder/layer.{layer}/{part}/MatMul_quant" for part in PROJECTIONS[projection])
        return np.hstack(
            [self._dequantize_array(self._matrices[node].removesuffix("_quantized")) for node in nodes]
        )

    def get_bias(self, layer: int, projection: str) -> Array:
        parts = (part.replace("/", ".") for part in PROJECTIONS[projection])
        return np.hstack([self._arrays[f"encoder.layer.{layer}.{part}.bias"] for part in parts])

    def get_layer_norm(self, prefix: str) -> dict[str, Array]:
        return {name: self._arrays[f"{prefix}.LayerNorm.{name}"] for name in ("weight", "bias")}


def save_words(directory: Path, adapter: Mapping[str, Array], path: Path, int8: bool = True) -> None:
    """Write the graph from `ids` [1, tokens] to [1, 75]: the sentence vector, emotion and act scores.

    `directory` holds the hub's files. With `int8` false the graph is exact, for agreement tests.
    """
    pretrained, graph = PretrainedWeights(directory), Graph(int8)

    def add_projection(x: str, layer: int, name: str) -> str:
        prefix = f"blocks.{layer}.projections.{name}"
        down, up = (adapter[f"{prefix}.{key}"] * adapter[f"{prefix}.{key}.scale"] for key in ("down", "up"))
        return graph.add_linear(
            x, (pretrained.get_matrix(layer, name) + down @ up).T, adapter[f"{prefix}.bias"]
        )

    def add_layer_norm(x: str, residual: str, prefix: str) -> str:
        scale, bias = adapter[f"{prefix}.weight"], adapter[f"{prefix}.bias"]
        return graph("LayerNormalization", graph("Add", x, residual), scale, bias, epsilon=LAYER_NORM_EPSILON)

    def add_head(x: str, name: str) -> str:
        return graph.add_linear(x, adapter[f"{name}.weight"], adapter[f"{name}.bias"], exact=True)

    ids = graph.add_input("ids", [1, "tokens"], INT64)
    token_embeddings, position_embeddings = pretrained.get_embeddings()
    positions = graph("Slice", position_embeddings, [0], graph("Shape", ids, start=1))
    x = add_layer_norm(graph.add_embedding_table(token_embeddings)(ids), positions, "embedding_norm")
    for layer in range(LAYER_COUNT):
        qkv = graph.add_node(3, "Split", add_projection(x, layer, "qkv"), axis=-1, num_outputs=3)
        attended = add_projection(
            graph("MultiHeadAttention", *qkv, num_heads=HEAD_COUNT), layer, "attention_output"
        )
        x = add_layer_norm(x, attended, f"blocks.{layer}.attention_norm")
        intermediate = graph("Gelu", add_projection(x, layer, "intermediate"))
        x = add_layer_norm(x, add_projection(intermediate, layer, "output"), f"blocks.{layer}.output_norm")
    vector = graph("Tanh", add_head(graph("ReduceMean", x, [1], keepdims=0), "vector"))
    scores = [graph("Softmax", add_head(vector, name)) for name in ("emotions", "acts")]
    graph.save(path, {"evidence": graph("Concat", vector, *scores, axis=1)})
