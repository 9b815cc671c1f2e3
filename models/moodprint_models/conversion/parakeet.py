"""Parakeet TDT as ONNX graphs, built from the hub's checkpoint.

subsampling  normalised log-mel -> frames of 80 ms
blockNN      one Conformer block, which also attends to the cached keys and values of earlier audio
projection   the last block's frames -> the joint network's input
prediction   the last token and the LSTM state -> the joint network's other input
joint        both -> token and duration logits

With one graph for each block, conversion holds one block in memory and feature extraction can stop early.
"""

import shutil
from pathlib import Path

import numpy as np
from safetensors import safe_open

from moodprint_models.conversion.graph import INT64, Array, Graph
from moodprint_models.parakeet_dimensions import (
    BLOCK_COUNT,
    DECODER_WIDTH,
    HEAD_COUNT,
    KERNEL_SIZE,
    MEL_BAND_COUNT,
    WIDTH,
)

HEAD_WIDTH = WIDTH // HEAD_COUNT
MAX_RELATIVE_POSITION = 640  # frames of context and new audio together
BATCH_NORM_EPSILON = 1e-5


def compute_position_encodings() -> Array:
    """Return [positions, WIDTH] sinusoids, from MAX_RELATIVE_POSITION down to its negative."""
    positions = np.arange(MAX_RELATIVE_POSITION, -MAX_RELATIVE_POSITION - 1, -1)
    angles = positions[:, None] / 10_000 ** (np.arange(0, WIDTH, 2) / WIDTH)
    return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(-1, WIDTH).astype(np.float32)


def add_silu(g: Graph, x: str) -> str:
    return g("Mul", x, g("Sigmoid", x))


class ParakeetConverter:
    def __init__(self, source_directory: Path, int8: bool = True) -> None:
        """Without `int8` the graphs are exact, for comparison with the reference implementation."""
        self._checkpoint, self._int8 = source_directory / "model.safetensors", int8

    def _read(self, name: str) -> Array:
        with safe_open(self._checkpoint, "numpy") as tensors:  # reopened so that mapped pages are released
            return tensors.get_tensor(name)

    def _read_layer(self, name: str) -> tuple[Array, Array]:
        return self._read(f"{name}.weight"), self._read(f"{name}.bias")

    def _add_norm(self, g: Graph, x: str, name: str) -> str:
        return g("LayerNormalization", x, *self._read_layer(name))

    def save_subsampling(self, path: Path) -> None:
        g = Graph(self._int8)
        x = g.add_input("mel", [1, 1, "mel_frames", MEL_BAND_COUNT])
        for index, is_depthwise in ((0, False), (2, True), (3, False), (5, True), (6, False)):
            weight, bias = self._read_layer(f"encoder.subsampling.layers.{index}")
            strided = {"strides": [2, 2], "pads": [1] * 4} if weight.shape[-1] > 1 else {}
            x = g("Conv", x, weight, bias, group=len(weight) if is_depthwise else 1, **strided)
            x = x if is_depthwise else g("Relu", x)
        x = g("Reshape", g("Transpose", x, perm=[0, 2, 1, 3]), [0, 0, -1])
        g.save(path, {"frames": g.add_linear(x, *self._read_layer("encoder.subsampling.linear"), exact=True)})

    def _add_feed_forward(self, g: Graph, x: str, block: str, number: int) -> str:
        expand, reduce = (self._read(f"{block}.feed_forward{number}.linear{n}.weight") for n in (1, 2))
        hidden = g.add_linear(self._add_norm(g, x, f"{block}.norm_feed_forward{number}"), expand)
        return g("Add", x, g.add_linear(add_silu(g, hidden), reduce / 2))

    def _add_position_bias(self, g: Graph, query: str, key: str, attention: str) -> str:
        """Add the [1, heads, queries, keys] logits that depend on relative position."""
        projection = self._read(f"{attention}.relative_k_proj.weight")
        look_up = g.add_embedding_table(compute_position_encodings() @ projection.T * HEAD_WIDTH**-0.5)
        query_count, key_count = (g("Shape", value, start=1, end=2) for value in (query, key))
        first_row = g("Squeeze", g("Sub", [MAX_RELATIVE_POSITION + 1], key_count))
        end_row = g("Squeeze", g("Add", [MAX_RELATIVE_POSITION + 1], query_count))
        positions = g("Reshape", look_up(g("Range", first_row, end_row, 1)), [-1, HEAD_COUNT, HEAD_WIDTH])
        queries = g(
            "Add", g("Reshape", query, [-1, HEAD_COUNT, HEAD_WIDTH]), self._read(f"{attention}.bias_v")
        )
        logits = g(
            "MatMul", g("Transpose", queries, perm=[1, 0, 2]), g("Transpose", positions, perm=[1, 2, 0])
        )
        # Rows that are one element shorter move each query's window one position to the left.
        flat = g("Slice", g("Reshape", logits, [HEAD_COUNT, -1]), g("Sub", query_count, [1]), [-1], [1])
        shifted = g("Reshape", flat, g("Concat", [1, HEAD_COUNT], query_count, [-1], axis=0))
        return g("Slice", shifted, [0], key_count, [3])

    def _add_attention(self, g: Graph, x: str, block: str) -> tuple[str, str]:
        """Also return the new frames' keys and values."""
        attention = f"{block}.self_attn"
        weight = np.concatenate([self._read(f"{attention}.{part}_proj.weight") for part in "qkv"])
        projected = g.add_linear(self._add_norm(g, x, f"{block}.norm_self_att"), weight)
        query, keys_values = g.add_node(2, "Split", projected, [WIDTH, 2 * WIDTH], axis=-1)
        context = g.add_input("attention_context", [1, "context_frames", 2 * WIDTH])
        key, value = g.add_node(2, "Split", g("Concat", context, keys_values, axis=1), axis=-1, num_outputs=2)
        position_bias = self._add_position_bias(g, query, key, attention)
        query = g("Add", query, self._read(f"{attention}.bias_u").ravel())
        attended = g("MultiHeadAttention", query, key, value, "", "", position_bias, num_heads=HEAD_COUNT)
        return g("Add", x, g.add_linear(attended, self._read(f"{attention}.o_proj.weight"))), keys_values

    def _add_convolution(self, g: Graph, x: str, block: str) -> tuple[str, str]:
        """Also return the depthwise convolution's input, with its context. Batch norm is folded in."""
        module, radius = f"{block}.conv", KERNEL_SIZE // 2
        expand, reduce = (self._read(f"{module}.pointwise_conv{n}.weight")[..., 0] for n in (1, 2))
        expanded = g.add_linear(self._add_norm(g, x, f"{block}.norm_conv"), expand)
        value, gate = g.add_node(2, "Split", expanded, axis=-1, num_outputs=2)
        context = g.add_input("convolution_context", [1, radius, WIDTH])
        gated = g("Concat", context, g("Mul", value, g("Sigmoid", gate)), axis=1)
        scale, bias = self._read_layer(f"{module}.norm")
        scale = scale / np.sqrt(self._read(f"{module}.norm.running_var") + BATCH_NORM_EPSILON)
        bias = bias - scale * self._read(f"{module}.norm.running_mean")
        kernel = self._read(f"{module}.depthwise_conv.weight")[:, 0].T * scale
        padded = g("Pad", gated, [0, 0, 0, 0, radius + 1, 0])
        taps = [
            g("Mul", g("Slice", padded, [tap], [tap - KERNEL_SIZE], [1]), kernel[tap])
            for tap in range(KERNEL_SIZE)
        ]
        return g("Add", x, g.add_linear(add_silu(g, g("Sum", *taps, bias)), reduce)), gated

    def save_block(self, path: Path, index: int) -> None:
        g, block = Graph(self._int8), f"encoder.layers.{index}"
        x = self._add_feed_forward(g, g.add_input("frames", [1, "frame_count", WIDTH]), block, 1)
        x, keys_values = self._add_attention(g, x, block)
        x, convolution_input = self._add_convolution(g, x, block)
        x = self._add_norm(g, self._add_feed_forward(g, x, block, 2), f"{block}.norm_out")
        g.save(path, {"output": x, "keys_values": keys_values, "convolution_input": convolution_input})

    def save_projection(self, path: Path) -> None:
        g = Graph(self._int8)
        frames = g.add_input("frames", [1, "frame_count", WIDTH])
        g.save(path, {"output": g.add_linear(frames, *self._read_layer("encoder_projector"), exact=True)})

    def save_prediction(self, path: Path) -> None:
        """`state` holds the hidden and cell vectors of both LSTM layers."""
        g = Graph(self._int8)
        x = g.add_embedding_table(self._read("decoder.embedding.weight"))(g.add_input("token", [1], INT64))
        state = g.add_node(4, "Split", g.add_input("state", [4, DECODER_WIDTH]), num_outputs=4)
        for layer in range(2):
            products = [
                g.add_linear(
                    value,
                    self._read(f"decoder.lstm.weight_{source}_l{layer}"),
                    self._read(f"decoder.lstm.bias_{source}_l{layer}"),
                )
                for value, source in ((x, "ih"), (state[2 * layer], "hh"))
            ]
            input_gate, forget_gate, candidate, output_gate = g.add_node(
                4, "Split", g("Add", *products), axis=-1, num_outputs=4
            )
            retained = g("Mul", g("Sigmoid", forget_gate), state[2 * layer + 1])
            cell = g("Add", retained, g("Mul", g("Sigmoid", input_gate), g("Tanh", candidate)))
            x = g("Mul", g("Sigmoid", output_gate), g("Tanh", cell))
            state[2 * layer : 2 * layer + 2] = x, cell
        output = g.add_linear(x, *self._read_layer("decoder.decoder_projector"), exact=True)
        g.save(path, {"output": output, "next_state": g("Concat", *state, axis=0)})

    def save_joint(self, path: Path) -> None:
        g = Graph(self._int8)
        total = g("Add", *(g.add_input(name, [1, DECODER_WIDTH]) for name in ("frame", "prediction")))
        g.save(path, {"logits": g.add_linear(g("Relu", total), *self._read_layer("joint.head"))})


def convert_parakeet(source_directory: Path, target_directory: Path) -> None:
    converter = ParakeetConverter(source_directory)
    converter.save_subsampling(target_directory / "subsampling.onnx")
    for index in range(BLOCK_COUNT):
        converter.save_block(target_directory / f"block{index:02}.onnx", index)
    converter.save_projection(target_directory / "projection.onnx")
    converter.save_prediction(target_directory / "prediction.onnx")
    converter.save_joint(target_directory / "joint.onnx")
    shutil.copyfile(source_directory / "tokenizer.json", target_directory / "tokenizer.json")
