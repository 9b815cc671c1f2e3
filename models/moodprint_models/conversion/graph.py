"""A builder of ONNX graphs with int8 matrix products."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

type Array = NDArray[Any]

FLOAT, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64
INT4_BLOCK_SIZE = 128  # weights that share a scale
# Seven-bit weights: with eight bits, the 16-bit partial sums of processors without VNNI saturate.
MAX_MATMUL_WEIGHT = 63
CONTRIB_OPERATORS = {"DynamicQuantizeMatMul", "MatMulNBits", "MultiHeadAttention"}


def quantise(rows: Array, limit: int) -> tuple[Array, Array]:
    """Return symmetric int8 values within +-`limit`, and one scale for each row."""
    scale = np.maximum(np.abs(rows).max(axis=1), 1e-12) / limit
    return np.rint(rows / scale[:, None]).astype(np.int8), scale.astype(np.float32)


class Graph:
    """Values are referred to by name. An array or list in the position of a name becomes a constant."""

    def __init__(self, int8: bool = True) -> None:
        self.int8 = int8
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []

    def add_input(self, name: str, shape: Sequence[int | str], element_type: int = FLOAT) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def add_constant(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        name = f"c{len(self._constants)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def add_node(self, output_count: int, operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        outputs = [f"v{len(self._nodes)}_{index}" for index in range(output_count)]
        names = [self.add_constant(value) for value in inputs]
        domain = "com.microsoft" if operator in CONTRIB_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        return outputs

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.add_node(1, operator, *inputs, **attributes)[0]

    def add_linear(self, x: str, weight: Array, bias: Array | None = None, exact: bool = False) -> str:
        """Add x @ weight.T + bias for `weight` [outputs, inputs]. If `exact`, it is computed in float32."""
        if exact or not self.int8:
            product = self("MatMul", x, weight.T)
            return product if bias is None else self("Add", product, bias)
        rows, scale = quantise(weight, MAX_MATMUL_WEIGHT)
        return self("DynamicQuantizeMatMul", x, rows.T, scale, "", "" if bias is None else bias)

    def add_int4_linear(self, x: str, weight: Array, bias: Array) -> str:
        """As `add_linear` with 4-bit weights, which is precise enough to select candidate tokens."""
        if not self.int8:
            return self.add_linear(x, weight, bias)
        outputs, inputs = weight.shape
        blocks, scale = quantise(weight.reshape(-1, INT4_BLOCK_SIZE), 7)
        nibbles = (blocks + 8).astype(np.uint8).reshape(outputs, -1, INT4_BLOCK_SIZE)
        packed = nibbles[..., ::2] | nibbles[..., 1::2] << 4
        layout = {"K": inputs, "N": outputs, "bits": 4, "block_size": INT4_BLOCK_SIZE, "accuracy_level": 4}
        return self("Add", self("MatMulNBits", x, packed, scale, **layout), bias)

    def add_embedding_table(self, rows: Array) -> Callable[[str], str]:
        """Store `rows` once, and return a function that adds a lookup by indices."""
        parts = quantise(rows, 127) if self.int8 else (rows, np.ones(len(rows)))
        values, scale = self.add_constant(parts[0]), self.add_constant(parts[1][:, None])
        return lambda indices: self(
            "Mul", self("Cast", self("Gather", values, indices), to=FLOAT), self("Gather", scale, indices)
        )

    def save(self, path: Path, outputs: Mapping[str, str], metadata: Mapping[str, str] | None = None) -> None:
        """Write the weights to a file beside the graph, which ONNX Runtime maps instead of copying."""
        self._nodes += [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self._nodes, path.stem, self._inputs, results, self._constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        helper.set_model_props(model, dict(metadata or {}))
        onnx.save(model, path, save_as_external_data=True, location=f"{path.stem}.weights")
