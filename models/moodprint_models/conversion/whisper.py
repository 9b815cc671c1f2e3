"""Whisper as three ONNX graphs that work at a segment's true length, built from the hub's weights.

encoder  log-mel -> the input layer's and each block's frames, and the final output
memory   final output -> the decoder's cross-attention keys and values, with the padding embedding appended
decoder  new tokens and the key-value cache -> the likeliest next tokens

The decoder was trained on 30 padded seconds and fails without them. The padding embedding replaces them: the
encoder's mean output over padding, pooled over runs of positions (see `moodprint-train tail`).
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from moodprint_models.conversion.graph import FLOAT, INT64, Array, Graph

POSITION_COUNT = 1500
HEAD_WIDTH = 64  # the width of an attention head, in every size of Whisper
CANDIDATE_COUNT = 8
OUTLIER_UNIT_COUNT = 16
SUPPRESSED_LOGIT = -1e4


class WhisperConverter:
    def __init__(self, source_directory: Path, int8: bool = True) -> None:
        """`source_directory` holds the hub's files. Without `int8` the graphs are exact, for comparison."""
        tensors = load_file(source_directory / "model.safetensors")
        self.weights = {name.removeprefix("model."): value for name, value in tensors.items()}
        self.config: dict[str, Any] = json.loads((source_directory / "generation_config.json").read_bytes())
        self.int8 = int8
        self.width = len(self.weights["encoder.layer_norm.bias"])
        self.head_count = self.width // HEAD_WIDTH
        self.block_count = sum(name.endswith("encoder_attn.q_proj.bias") for name in self.weights)

    def _add_norm(self, g: Graph, x: str, name: str) -> str:
        return g("LayerNormalization", x, *self._get_layer(name))

    def _get_layer(self, name: str) -> tuple[Array, Array]:
        weight = self.weights[f"{name}.weight"]
        return weight, self.weights.get(f"{name}.bias", np.zeros(len(weight), np.float32))

    def _add_self_attention(self, g: Graph, x: str, block: str, past: list[str]) -> tuple[str, list[str]]:
        """With a `past` of keys and values it is causal, and gives them back extended."""
        parts = [self._get_layer(f"{block}.self_attn.{part}_proj") for part in "qkv"]
        weight, bias = (np.concatenate(column) for column in zip(*parts, strict=True))
        joined = g.add_linear(self._add_norm(g, x, f"{block}.self_attn_layer_norm"), weight, bias)
        inputs = g.add_node(3, "Split", joined, axis=-1, num_outputs=3) + (
            ["", "", "", *past] if past else []
        )
        attended, *present = g.add_node(
            1 + len(past),
            "MultiHeadAttention",
            *inputs,
            num_heads=self.head_count,
            unidirectional=int(bool(past)),
        )
        return g("Add", x, g.add_linear(attended, *self._get_layer(f"{block}.self_attn.out_proj"))), present

    def _add_feed_forward(self, g: Graph, x: str, block: str) -> str:
        """A few of the encoder's units have outlier activations, which would take all of int8's
        range. They are identified by the norm of their weights, and computed in float32.
        """
        normed = self._add_norm(g, x, f"{block}.final_layer_norm")
        (expand, expand_bias), (reduce, bias) = (
            self._get_layer(f"{block}.fc1"),
            self._get_layer(f"{block}.fc2"),
        )
        if block.startswith("encoder"):
            norms = np.linalg.norm(expand * self.weights[f"{block}.final_layer_norm.weight"], axis=1)
            is_outlier = norms >= np.sort(norms)[-OUTLIER_UNIT_COUNT]
            hidden = g("Gelu", g.add_linear(normed, expand[is_outlier], expand_bias[is_outlier], exact=True))
            x = g("Add", x, g.add_linear(hidden, reduce[:, is_outlier], exact=True))
            expand, expand_bias, reduce = (
                expand[~is_outlier],
                expand_bias[~is_outlier],
                reduce[:, ~is_outlier],
            )
        return g("Add", x, g.add_linear(g("Gelu", g.add_linear(normed, expand, expand_bias)), reduce, bias))

    def _add_convolution(self, g: Graph, x: str, name: str, stride: int) -> str:
        """A convolution of three taps as one matrix product, so that it can be int8 too."""
        weight, bias = self._get_layer(name)
        padded = g("Pad", x, [0, 1, 0, 0, 1, 0])
        taps = [g("Slice", padded, [tap], [tap - 2 or 2**31], [1], [stride]) for tap in range(3)]
        matrix = weight.transpose(0, 2, 1).reshape(len(weight), -1)
        return g("Gelu", g.add_linear(g("Concat", *taps, axis=-1), matrix, bias, exact=stride == 1))

    def save_encoder(self, path: Path) -> None:
        g = Graph(self.int8)
        x = self._add_convolution(g, g.add_input("mel", [1, "mel_frames", 80]), "encoder.conv1", 1)
        x = self._add_convolution(g, x, "encoder.conv2", 2)
        outputs = {"layer0": x}
        length = g("Shape", x, start=1, end=2)
        x = g("Add", x, g("Slice", self.weights["encoder.embed_positions.weight"], [0], length))
        for index in range(self.block_count):
            x, _ = self._add_self_attention(g, x, f"encoder.layers.{index}", [])
            x = outputs[f"layer{index + 1}"] = self._add_feed_forward(g, x, f"encoder.layers.{index}")
        g.save(path, outputs | {"output": self._add_norm(g, x, "encoder.layer_norm")})

    def save_memory(self, path: Path, padding_embedding: Array) -> None:
        """`padding_embedding` is [runs, width]: the mean output over each run of padded positions."""
        g = Graph(self.int8)
        x = g.add_input("output", ["frames", self.width])
        frames, run = g("Shape", x, end=1), POSITION_COUNT // len(padding_embedding)
        first = g("Div", frames, [run])
        outputs = {}
        for index in range(self.block_count):
            for name, order in (("key", [1, 2, 0]), ("value", [1, 0, 2])):
                weight, bias = self._get_layer(f"decoder.layers.{index}.encoder_attn.{name[0]}_proj")
                padding_rows = g(
                    "Slice", padding_embedding @ weight.T + bias, first, [len(padding_embedding)]
                )
                rows = g("Concat", g.add_linear(x, weight, bias), padding_rows, axis=0)
                heads = g("Reshape", rows, [-1, self.head_count, HEAD_WIDTH])
                outputs[f"cross_{name}{index}"] = g("Transpose", heads, perm=order)
        # A run stands for as many positions as the audio has left it, so its logit gains their logarithm.
        ends = g("Slice", run * np.arange(1, len(padding_embedding) + 1), first, [len(padding_embedding)])
        counts = g("Cast", g("Min", g("Sub", ends, frames), [run]), to=FLOAT)
        outputs["cross_bias"] = g("Concat", g("ConstantOfShape", frames), g("Log", counts), axis=0)
        g.save(path, outputs)

    def _add_cross_attention(self, g: Graph, x: str, index: int) -> tuple[str, str]:
        """Written out, not fused, because the attention [heads, tokens, positions] times the words."""
        block = f"decoder.layers.{index}.encoder_attn"
        weight, bias = (part * HEAD_WIDTH**-0.5 for part in self._get_layer(f"{block}.q_proj"))
        query = g.add_linear(self._add_norm(g, x, f"{block}_layer_norm"), weight, bias)
        query = g("Transpose", g("Reshape", query, [-1, self.head_count, HEAD_WIDTH]), perm=[1, 0, 2])
        key = g.add_input(f"cross_key{index}", [self.head_count, HEAD_WIDTH, "positions"])
        value = g.add_input(f"cross_value{index}", [self.head_count, "positions", HEAD_WIDTH])
        attention = g("Softmax", g("Add", g("MatMul", query, key), "cross_bias"))
        attended = g("Transpose", g("MatMul", attention, value), perm=[1, 0, 2])
        attended = g("Reshape", attended, [1, -1, self.width])
        return g("Add", x, g.add_linear(attended, *self._get_layer(f"{block}.out_proj"))), attention

    def save_decoder(self, path: Path) -> None:
        g, config = Graph(self.int8), self.config
        vocabulary = self.weights["decoder.embed_tokens.weight"]
        embed = g.add_embedding_table(vocabulary)
        g.add_input("cross_bias", ["positions"])
        positions = g(
            "Gather",
            self.weights["decoder.embed_positions.weight"],
            g.add_input("position_ids", ["new"], INT64),
        )
        x = g("Add", embed(g.add_input("tokens", [1, "new"], INT64)), positions)
        cache: dict[str, str] = {}
        alignment_weights = []
        for index in range(self.block_count):
            names = [f"key{index}", f"value{index}"]
            past = [g.add_input(f"past_{name}", [1, self.head_count, "past", HEAD_WIDTH]) for name in names]
            x, present = self._add_self_attention(g, x, f"decoder.layers.{index}", past)
            cache |= dict(zip(names, present, strict=True))
            x, attention = self._add_cross_attention(g, x, index)
            if heads := [head for layer, head in config["alignment_heads"] if layer == index]:
                alignment_weights.append(g("Gather", g("Gather", attention, -1, axis=1), heads))
            x = self._add_feed_forward(g, x, f"decoder.layers.{index}")
        last = self._add_norm(g, g("Gather", x, -1, axis=1), "decoder.layer_norm")

        # Reading the whole vocabulary is half of a step's cost, so 4-bit weights select candidates
        # and only those are scored in full. Tokens past the end of text are never words.
        logit_mask = np.zeros(config["eos_token_id"] + 1)
        logit_mask[[token for token in config["suppress_tokens"] if token < len(logit_mask)]] = (
            SUPPRESSED_LOGIT
        )
        approximate_logits = g(
            "Reshape", g.add_int4_linear(last, vocabulary[: len(logit_mask)], logit_mask), [-1]
        )
        _, candidate_ids = g.add_node(2, "TopK", approximate_logits, [CANDIDATE_COUNT])
        languages = dict(sorted(config["lang_to_id"].items(), key=lambda entry: entry[1]))  # in token order
        outputs = {
            "candidate_ids": candidate_ids,
            "logits": g("MatMul", embed(candidate_ids), g("Reshape", last, [-1])),
            "languages": g.add_linear(last, vocabulary[list(languages.values())], exact=True),
            "alignment": g("ReduceMean", g("Concat", *alignment_weights, axis=0), [0], keepdims=0),
        }
        g.save(path, outputs | cache, {"languages": " ".join(token.strip("<|>") for token in languages)})
