import numpy as np
import pytest

from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.gain import normalize_gain


@pytest.mark.parametrize(
    ("peaks", "expected"),
    [
        ([], []),
        ([1e-4, 0.5, 1e-4], [1e-4, 0.5, 1e-4]),
        ([0] * 90 + [1e-4, 1e-3], [0] * 90 + [0.01, 0.1]),
        ([1e-3] * 60 + [2e-3], [0.1] * 60 + [0.2]),
    ],
    ids=["empty", "normal level", "low level after long silence", "constant gain"],
)
def test_gain_is_applied_only_below_peak_threshold(peaks, expected):
    blocks = (np.full(SAMPLE_RATE, peak, np.float32) for peak in peaks)
    assert [block.max() for block in normalize_gain(blocks)] == pytest.approx(expected)
