"""Suppression of loudspeaker echo, and of crosstalk between microphones.

The echo is modelled as power per band and not as a waveform, because two sound cards' clocks drift and
small loudspeakers are non-linear. Suppressed bands are filled with comfort noise.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from moodprint.audio.constants import Float32Array
from moodprint.settings import Settings

HOP_SAMPLES = 256
WINDOW = np.sqrt(np.hanning(2 * HOP_SAMPLES + 1)[:-1]).astype(np.float32)
BAND_EDGES = np.unique(np.geomspace(4, HOP_SAMPLES, 25).astype(int))  # in bins of 31 Hz
BAND_WIDTHS = np.diff(BAND_EDGES).astype(np.float32)
BAND_COUNT = len(BAND_WIDTHS)
BAND_OF_BIN = (np.searchsorted(BAND_EDGES, np.arange(HOP_SAMPLES + 1), "right") - 1).clip(0, BAND_COUNT - 1)

# Lengths are in frames of 16 ms.
LOOKAHEAD_FRAMES = 3  # the echo may precede its source, because the inputs start at different times
LAG_COUNT = 48  # the maximum echo delay
LONG_MEMORY_FRAMES, SHORT_MEMORY_FRAMES = 192, 24  # of source activity
FORGETTING_FACTORS = 1 - 1 / np.array([[LONG_MEMORY_FRAMES], [SHORT_MEMORY_FRAMES]])
WARMUP_FRAMES = 64  # of source activity, during which all microphone signal is treated as echo
HANGOVER_FRAMES = 14
REVERB_DECAY = 0.75  # power decay per frame in a reverberant room
SILENCE_POWER = 1e-4  # band power below which the source is silent: -64 dB of full scale
NEAR_END_POWER_RATIO = 8.0  # near-end speech must exceed the predicted echo by this factor

DELAY_SAMPLES = (2 + LOOKAHEAD_FRAMES) * HOP_SAMPLES


class NoiseFloorTracker:
    """Tracks the minimum power in each band, rising by at most 1.3 dB per second."""

    def __init__(self) -> None:
        self._smoothed: Float32Array | None = None
        self._floor = np.ones(BAND_COUNT, np.float32)

    def update_floor(self, power: Float32Array, may_rise: bool = True) -> Float32Array:
        if power.max() > 0:  # zeros are a muted microphone, not a quiet room
            self._smoothed = power if self._smoothed is None else 0.7 * self._smoothed + 0.3 * power
            self._floor = np.minimum((1.005 if may_rise else 1) * self._floor, self._smoothed) + np.float32(
                1e-12
            )
        return self._floor


class EchoPathEstimator:
    """Estimates the delay and the per-band gain from an echo's source to the microphone.

    If `is_crosstalk` is true, the source is another microphone, and is used only while it is the
    louder.
    """

    def __init__(self, is_crosstalk: bool) -> None:
        self._source_noise = NoiseFloorTracker() if is_crosstalk else None
        self._power_difference = 0.0
        self._source = np.zeros((LAG_COUNT, BAND_COUNT), np.float32)  # power; the newest is first
        self._source_deltas = np.zeros((LAG_COUNT, BAND_COUNT), np.float32)  # of the source's log power
        self._previous_levels = np.zeros(
            (2, 2, BAND_COUNT), np.float32
        )  # log power of both inputs, last two frames
        # Running sums with a long and a short memory: the deltas' products at each lag, then their squares.
        self._correlation_sums = np.full((2, LAG_COUNT + 2), 1e-6)
        self._reverberant_power = np.zeros(BAND_COUNT, np.float32)
        self._ratios: deque[Float32Array] = deque(
            maxlen=LONG_MEMORY_FRAMES
        )  # microphone over source; infinite where unknown
        self._path_gain: Float32Array | None = None
        self._warmup_remaining = WARMUP_FRAMES
        self._active_frame_count = 0
        self._lag = 0

    def predict_echo(
        self, microphone: Float32Array, source: Float32Array, noise: Float32Array
    ) -> Float32Array | None:
        """Return the echo power [BAND_COUNT] in this frame, or None if there is no echo."""
        self._source[1:], self._source_deltas[1:] = self._source[:-1], self._source_deltas[:-1]
        silence = (
            SILENCE_POWER + 8 * self._source_noise.update_floor(source)
            if self._source_noise
            else SILENCE_POWER
        )
        levels = np.log([microphone + 2 * noise, source + silence])
        deltas = (levels - self._previous_levels[0]).clip(-2, 2)
        self._previous_levels[0], self._previous_levels[1] = self._previous_levels[1], levels
        self._source[0], self._source_deltas[0] = source, deltas[1]
        if (self._source < silence).all():
            return None
        is_source_dominant = self._source_noise is None or self._is_source_dominant(microphone)
        if is_source_dominant:
            self._correlation_sums *= FORGETTING_FACTORS
            self._correlation_sums += np.concatenate(
                [self._source_deltas @ deltas[0], np.square(deltas).sum(1)]
            )
        delayed_power = self._source[max(0, self._lag - 2) : self._lag + 3].max(0)
        self._reverberant_power = np.maximum(delayed_power, REVERB_DECAY * self._reverberant_power)
        if is_source_dominant and (delayed_power >= silence).any():
            is_direct = self._source[self._lag] > np.maximum(silence, 0.2 * self._reverberant_power)
            self._ratios.append(np.where(is_direct, microphone / (self._reverberant_power + 1e-12), np.inf))
            self._active_frame_count += 1
            self._warmup_remaining = max(0, self._warmup_remaining - 1)
            if self._active_frame_count % 6 == 0:
                self._update_estimate()
        if self._warmup_remaining and is_source_dominant:
            return microphone
        if self._path_gain is None or not is_source_dominant:
            return None
        # A distorting loudspeaker spreads a little of each band over all the others.
        return self._path_gain * (self._reverberant_power + 1e-3 * self._reverberant_power.mean())

    def _is_source_dominant(self, microphone: Float32Array) -> bool:
        """Return whether the source's smoothed power exceeds the microphone's."""
        self._power_difference = 0.9 * self._power_difference + float(
            (self._source[LOOKAHEAD_FRAMES] - microphone) @ BAND_WIDTHS
        )
        return self._power_difference > 0

    def _update_estimate(self) -> None:
        long_correlation, short_correlation = self._correlation_sums[:, :LAG_COUNT] / np.sqrt(
            self._correlation_sums[:, LAG_COUNT:].prod(1, keepdims=True)
        )
        lag = int(long_correlation.argmax())
        is_tracking = self._path_gain is not None and abs(lag - self._lag) <= 2
        if long_correlation[lag] < (0.1 if is_tracking else 0.22):
            self._path_gain = None
            return
        self._lag = lag
        if not is_tracking:  # discard ratios measured at another lag or without echo
            self._ratios.clear()
            self._path_gain, self._warmup_remaining = (
                np.zeros(BAND_COUNT, np.float32),
                max(self._warmup_remaining, SHORT_MEMORY_FRAMES // 2),
            )
            return
        # Near-end speech only adds power, so a low quantile is robust to it.
        ratios = np.array(self._ratios)
        ranks = (0.4 * np.isfinite(ratios).sum(0)).astype(int)
        path_gain = np.sort(ratios, axis=0)[ranks, np.arange(BAND_COUNT)]
        known = np.isfinite(path_gain)
        self._path_gain = np.where(known, path_gain, path_gain[known].max(initial=0))
        # Higher power that still correlates with the source indicates a volume increase.
        gains = ratios[-SHORT_MEMORY_FRAMES // 2 :] / (self._path_gain + 1e-12)
        gains = gains[np.isfinite(gains)]
        if short_correlation[lag] > 0.45 and len(gains) > BAND_COUNT and (gain := np.median(gains)) > 3:
            self._path_gain *= gain
            self._ratios = deque(
                [*gain * ratios[: -SHORT_MEMORY_FRAMES // 2], *ratios[-SHORT_MEMORY_FRAMES // 2 :]],
                maxlen=LONG_MEMORY_FRAMES,
            )


class EchoSuppressor:
    """Suppresses the echo in one channel, frame by frame."""

    def __init__(self, is_crosstalk: bool) -> None:
        self._path = EchoPathEstimator(is_crosstalk)
        self._noise = NoiseFloorTracker()
        self._delay_line = deque(
            [(np.zeros(HOP_SAMPLES + 1, np.complex64), np.zeros(BAND_COUNT, np.float32))] * LOOKAHEAD_FRAMES
        )
        self._is_echoing = False
        self._near_end_activity = 0.0
        self._hangover_remaining = 0
        self._rng = np.random.default_rng(0)

    def __call__(self, spectrum: np.ndarray, power: Float32Array, source: Float32Array) -> np.ndarray:
        """Return the suppressed spectrum, delayed by LOOKAHEAD_FRAMES. `source` is the reference's power."""
        self._delay_line.append((spectrum, power))
        spectrum, power = self._delay_line.popleft()
        noise = self._noise.update_floor(power, may_rise=not self._is_echoing)
        echo = self._path.predict_echo(power, source, noise)
        self._is_echoing = echo is not None and bool((echo > noise).any())
        if echo is None:
            return spectrum
        gains = self._compute_gains(power, echo, noise)[BAND_OF_BIN]
        comfort_noise = self._rng.standard_normal(2 * HOP_SAMPLES + 2, np.float32).view(np.complex64)
        return gains * spectrum + (1 - gains) * np.sqrt(np.minimum(noise, power))[BAND_OF_BIN] * comfort_noise

    def _compute_gains(self, power: Float32Array, echo: Float32Array, noise: Float32Array) -> Float32Array:
        """Return band gains: spectral subtraction during near-end speech, else muting of echoing bands."""
        is_near_end = power > NEAR_END_POWER_RATIO * (echo + 2 * noise)
        self._near_end_activity = (
            0.6 * self._near_end_activity + 0.4 * np.count_nonzero(is_near_end) / BAND_COUNT
        )
        self._hangover_remaining = (
            HANGOVER_FRAMES if self._near_end_activity > 0.15 else max(0, self._hangover_remaining - 1)
        )
        if self._hangover_remaining:
            return np.sqrt((1 - 2 * echo / (power + 1e-12)).clip(0.01, 1))
        return (echo < 0.5 * noise).astype(np.float32)


class EchoFilter:
    """Filters [n, channels] samples to the same shape. The output is independent of the block size.

    If `call` is true, only channel 0, the microphone, is filtered. Otherwise each channel is filtered
    against the others. A filtered channel is delayed by DELAY_SAMPLES, and is otherwise unchanged where
    it has no echo.
    """

    def __init__(self, channels: int = 2, call: bool = True) -> None:
        cleaned = 1 if call else channels
        self._suppressors = [EchoSuppressor(is_crosstalk=not call) for _ in range(cleaned)]
        self._reference_channels = [np.delete(np.arange(channels), channel) for channel in range(cleaned)]
        # Of two equal channels the first is taken as the source, so that dual mono is transcribed once.
        self._channel_weights = 1.5 ** (np.arange(channels)[:, None] < np.arange(cleaned)).T.astype(
            np.float32
        )
        self._input = np.zeros((HOP_SAMPLES, channels), np.float32)
        self._output = np.zeros((HOP_SAMPLES, cleaned), np.float32)
        self._overlap = np.zeros((cleaned, HOP_SAMPLES), np.float32)

    def __call__(self, samples: Float32Array) -> Float32Array:
        buffered = np.concatenate([self._input, samples])
        starts = range(0, len(buffered) - 2 * HOP_SAMPLES + 1, HOP_SAMPLES)
        cleaned = np.concatenate(
            [
                self._output,
                *(self._process_frame(buffered[offset : offset + 2 * HOP_SAMPLES]) for offset in starts),
            ]
        )
        self._input, self._output = (
            buffered[len(starts) * HOP_SAMPLES :].copy(),
            cleaned[len(samples) :].copy(),
        )
        return np.column_stack([cleaned[: len(samples)], samples[:, len(self._suppressors) :]])

    def _process_frame(self, frame: Float32Array) -> Float32Array:
        """Map [2 * HOP_SAMPLES, channels] input to the next HOP_SAMPLES rows of the filtered channels."""
        spectra = np.fft.rfft(frame.T * WINDOW)
        powers = np.add.reduceat(np.abs(spectra[:, :-1]) ** 2, BAND_EDGES[:-1], axis=1) / BAND_WIDTHS
        cleaned = [
            suppress(
                spectra[channel],
                powers[channel],
                (powers * self._channel_weights[channel, :, None])[reference_channels].max(0),
            )
            for channel, (suppress, reference_channels) in enumerate(
                zip(self._suppressors, self._reference_channels, strict=True)
            )
        ]
        waveforms = (np.fft.irfft(np.array(cleaned)) * WINDOW).astype(np.float32)
        finished, self._overlap = self._overlap + waveforms[:, :HOP_SAMPLES], waveforms[:, HOP_SAMPLES:]
        return finished.T


def create_echo_filter(settings: Settings, channels: int) -> Callable[[Float32Array], Float32Array]:
    """Return the filter to apply to [n, channels] samples before voice activity detection."""
    return EchoFilter(channels, settings.call) if channels > 1 else lambda samples: samples
