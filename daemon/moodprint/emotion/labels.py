"""The label sets, and the conversion of class probabilities to an `Emotion`."""

from collections.abc import Iterable, Mapping, Sequence

from moodprint.events import Emotion

EMOTIONS = ("neutral", "happy", "sad", "angry", "fearful", "disgusted", "surprised")
BURST_EMOTIONS = ("happy", "sad", "angry", "peaceful", "fearful", "loving", "disgusted", "brave", "neutral")

# Each label's conventional (valence, arousal) coordinates. They are not learned.
CIRCUMPLEX = {
    "neutral": (0.0, 0.0),
    "happy": (0.8, 0.5),
    "sad": (-0.7, -0.5),
    "angry": (-0.7, 0.8),
    "fearful": (-0.7, 0.6),
    "disgusted": (-0.7, 0.2),
    "surprised": (0.2, 0.8),
    "peaceful": (0.6, -0.7),
    "loving": (0.9, 0.0),
    "brave": (0.7, 0.8),
}


def build_emotion(
    probabilities: Iterable[float],
    intensity: float,
    labels: Sequence[str] = EMOTIONS,
    extra: Mapping[str, float] | None = None,
    *,
    valence: float | None = None,
    arousal: float | None = None,
) -> Emotion:
    """Normalise `probabilities`. `valence` and `arousal` default to the expected `CIRCUMPLEX` coordinates."""
    weights = dict(zip(labels, map(float, probabilities), strict=True))
    total = sum(weights.values())
    scores = {label: round(weight / total, 4) for label, weight in weights.items()}
    top_label = max(scores, key=scores.__getitem__)
    scores[top_label] = round(scores[top_label] + 1 - sum(scores.values()), 4)  # keep the sum at 1
    valence, arousal = (
        sum(score * CIRCUMPLEX[label][axis] for label, score in scores.items()) if value is None else value
        for axis, value in enumerate((valence, arousal))
    )
    return Emotion(
        label=max(scores, key=scores.__getitem__),
        scores=scores,
        intensity=round(min(max(float(intensity), 0.0), 1.0), 3),
        valence=round(float(valence), 3),
        arousal=round(float(arousal), 3),
        extra={label: round(float(score), 4) for label, score in (extra or {}).items()},
    )


def get_scores(emotion: Emotion) -> list[float]:
    """Return the scores in the order of `EMOTIONS`."""
    return [emotion.scores.get(label, 0.0) for label in EMOTIONS]
