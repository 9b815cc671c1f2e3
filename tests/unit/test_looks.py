import pytest

from moodprint.emotion.labels import BURST_EMOTIONS, EMOTIONS
from moodprint_clients.looks import EMOTION_COLOURS, EMOTION_ICONS, SPEAKER_COLOURS


def compute_luminance(color):
    """Return the relative luminance as WCAG 2 defines it."""
    values = [byte / 255 for byte in bytes.fromhex(color[1:])]
    red, green, blue = (v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in values)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def compute_contrast_ratio(*colors):
    darker, lighter = sorted(map(compute_luminance, colors))
    return (lighter + 0.05) / (darker + 0.05)


def test_every_label_has_an_icon_and_a_color():
    assert {*EMOTIONS, *BURST_EMOTIONS} == set(EMOTION_ICONS) == set(EMOTION_COLOURS)


@pytest.mark.parametrize("color", [*EMOTION_COLOURS.values(), *SPEAKER_COLOURS])
def test_color_has_sufficient_contrast(color):
    # The backgrounds are the overlay's panels over worst-case video: light over black, and dark over white.
    assert compute_contrast_ratio(color.on_light, "#f5f5f5") >= 4.5
    assert compute_contrast_ratio(color.on_dark, "#292b30") >= 4.5
