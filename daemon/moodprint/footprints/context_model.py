"""One direction of the attention-based recurrent network (ABRN), one turn at a time, with bounded state.

The equations are in `moodprint_training.footprints.model`, from which the graphs are exported.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from moodprint.audio.constants import Float32Array
from moodprint_models.onnx_session import Session

STATE_DIM = 64  # of the global state and of each speaker's state
ATTENTION_WINDOW_TURNS = 16
MAX_SPEAKER_COUNT = 256  # the least recently active speaker is evicted


@dataclass(frozen=True)
class StepOutput:
    scores: Float32Array  # the turn's probabilities over `EMOTIONS`
    state: Float32Array  # [STATE_DIM], the speaker's state after the turn
    context: Float32Array  # the input of the output layer; the backward direction reads the forward one's
    attention: dict[int, float]  # weights by turn number
    valence: float | None = None  # format 1 models estimate neither
    arousal: float | None = None


class RecurrentState:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._feature_dim = session.get_inputs()[0].shape[1]
        self._window = np.zeros((1, ATTENTION_WINDOW_TURNS, STATE_DIM), np.float32)  # latest first
        self._turn_numbers: deque[int | None] = deque(maxlen=ATTENTION_WINDOW_TURNS)
        self._speaker_states: dict[str, Float32Array] = {}  # least recently active first

    def run_step(
        self,
        speaker: str,
        turn_number: int | None,
        features: Float32Array,
        forward_context: Float32Array | None = None,
    ) -> StepOutput:
        """`turn_number` is None for a burst. The backward direction requires `forward_context`."""
        state = self._speaker_states.get(speaker, np.zeros(STATE_DIM, np.float32))
        # The input names are part of the file format of users' footprint models.
        inputs = {
            "evidence": features[None, : self._feature_dim],
            "window": self._window,
            "state": state[None],
        }
        if forward_context is not None:
            inputs["ahead"] = forward_context[None]
        scores, next_state, self._window, context, weights, *affect = self._session.run(None, inputs)
        self.set_speaker_state(speaker, next_state[0])
        pairs = zip(self._turn_numbers, weights[0].tolist(), strict=False)
        attention = {number: weight for number, weight in pairs if number is not None}
        self._turn_numbers.appendleft(turn_number)
        return StepOutput(
            scores[0], next_state[0], context[0], attention, *(value.item() for value in affect)
        )

    def set_speaker_state(self, speaker: str, state: Float32Array | None) -> None:
        """A `state` of None removes the speaker."""
        self._speaker_states.pop(speaker, None)
        if state is not None:
            self._speaker_states[speaker] = state
        if len(self._speaker_states) > MAX_SPEAKER_COUNT:
            del self._speaker_states[next(iter(self._speaker_states))]
