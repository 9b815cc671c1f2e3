"""The sample rate, the VAD frame grid and the array types of the whole pipeline."""

import numpy as np
from numpy.typing import NDArray

type Float32Array = NDArray[np.float32]
type Span = tuple[float, float]  # start and end, in seconds

SAMPLE_RATE = 16_000
VAD_FRAME_SAMPLES = 640
VAD_FRAME_SECONDS = VAD_FRAME_SAMPLES / SAMPLE_RATE
CLASSIFIER_FRAME_SECONDS = 2 * VAD_FRAME_SECONDS  # also Parakeet's frame
OTHER, SPEECH, BURST = range(3)  # class indices of the VAD and the frame classifier
