"""Export of a trained torch module to one ONNX file."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from moodprint.io.atomic_write import write_atomic


def export_onnx(
    module: torch.nn.Module,
    example_inputs: Sequence[Any],
    path: Path,
    *,
    inputs: Sequence[str],
    outputs: Sequence[str],
    dynamic: Mapping[str, Mapping[int, str]] | None = None,
    metadata: Mapping[str, str] | None = None,
    use_float16: Callable[[str], bool] = lambda name: False,
) -> None:
    """Write `module` to `path` atomically.

    `dynamic` names the variable-length axes. `use_float16` selects, by name, the weights stored in 16
    bits.
    """
    buffer = io.BytesIO()
    # The tracing exporter keeps a GRU as one node, and records no path of the machine that it ran on.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.cpu().eval(),
            tuple(example_inputs),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=dict(dynamic or {}),
            opset_version=20,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    helper.set_model_props(model, dict(metadata or {}))
    for tensor in model.graph.initializer:
        name, values = tensor.name, numpy_helper.to_array(tensor)
        if values.ndim > 1 and values.size > 4096 and use_float16(name):  # cast to float32 at load
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            cast_node = helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast_node)
    write_atomic(path, model.SerializeToString(), mode=0o644)
