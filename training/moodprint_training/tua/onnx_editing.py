"""Reading and replacing tensors in a speech model's ONNX file."""

from pathlib import Path

import msgspec
import numpy as np
import onnx
from onnx import helper, numpy_helper

from moodprint.emotion.speech import LabelSpace
from moodprint.io.atomic_write import write_atomic

LAST_LAYER_NAMES = ("last.weight", "last.bias")
CLASS_MEANS_NAME = "memory"  # an initializer that no node reads; the name is part of the file format


def add_class_means(path: Path, class_means: np.ndarray) -> None:
    """`class_means` [groups, features] holds the last layer's mean input per corpus and class."""
    model = onnx.load(path, format="protobuf")
    model.graph.initializer.append(numpy_helper.from_array(class_means.astype(np.float16), CLASS_MEANS_NAME))
    write_atomic(path, model.SerializeToString(), mode=0o644)


def read_adaptable_tensors(path: Path) -> list[np.ndarray]:
    """Return the last layer's weight [labels, features] and bias [labels], and the class means."""
    tensors = {tensor.name: tensor for tensor in onnx.load(path, format="protobuf").graph.initializer}
    names = (*LAST_LAYER_NAMES, CLASS_MEANS_NAME)
    return [numpy_helper.to_array(tensors[name]).astype(np.float32) for name in names]


def replace_last_layer(
    path: Path, weight: np.ndarray, bias: np.ndarray, label_space: LabelSpace, class_means: np.ndarray
) -> bytes:
    """Return the model at `path` with another last layer, which may have more labels."""
    model = onnx.load(path, format="protobuf")
    replacements: dict[str, np.ndarray] = {
        LAST_LAYER_NAMES[0]: weight.astype(np.float32),
        LAST_LAYER_NAMES[1]: bias.astype(np.float32),
        CLASS_MEANS_NAME: class_means.astype(np.float16),
    }
    for tensor in model.graph.initializer:
        if tensor.name in replacements:
            tensor.CopyFrom(numpy_helper.from_array(replacements[tensor.name], tensor.name))
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = len(bias)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    helper.set_model_props(model, metadata | {"tua": msgspec.json.encode(label_space).decode()})
    return model.SerializeToString()
