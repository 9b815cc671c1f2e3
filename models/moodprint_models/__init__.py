"""The bundled model weights, and the download and conversion of pretrained models."""

import os
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime sends telemetry by default

WEIGHTS_DIRECTORY = Path(__file__).parent / "weights"
"""The directory of the committed models. Their model cards are in `cards/`."""


class ModelError(Exception):
    """A model is missing or cannot be loaded. The message is one line that names the cause and the fix."""
