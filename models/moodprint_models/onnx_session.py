"""ONNX Runtime sessions that use no CPU when idle."""

from pathlib import Path

import onnxruntime as ort

from moodprint_models import ModelError

type Session = ort.InferenceSession


def open_session(model: Path | bytes, thread_count: int = 1) -> Session:
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = thread_count, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # The arena and the memory patterns would permanently retain the longest segment's peak allocation.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 4
    try:
        return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's exceptions share no other base
        name = model if isinstance(model, Path) else "a model"
        cause = (
            "it is not a usable ONNX model" if isinstance(model, bytes) or model.exists() else "no such file"
        )
        raise ModelError(f"cannot load {name}: {cause}") from error


def get_metadata(session: Session) -> dict[str, str]:
    """Return the metadata that training stored in the model, such as its labels."""
    return dict(session.get_modelmeta().custom_metadata_map)
