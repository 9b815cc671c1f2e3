"""Audio augmentation: gain, noise, reverberation, band limits and codecs, on float32 mono at 16 kHz."""

import io
from functools import cached_property
from pathlib import Path

import av
import librosa
import numpy as np
import soxr
from numpy.random import Generator
from scipy import fft

from moodprint.audio import file_reader
from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint_training.data import corpora

PAPER_SNRS = (20 * np.log10(2), 20 * np.log10(3))  # TUA's mixes of 2:1 and 3:1, read as amplitudes, in dB
CODECS = (("ogg", "libopus", (8_000, 24_000)), ("mp3", "libmp3lame", (16_000, 48_000)))  # bits per second
MP3_DELAY_SAMPLES = 529  # the decoder's delay


def compute_rms(audio: Float32Array) -> float:
    return float(np.sqrt(np.mean(np.square(audio)) + 1e-12))


def apply_gain(audio: Float32Array, gain_db: float) -> Float32Array:
    """Apply `gain_db`, then clip and quantise to 16 bits."""
    return (np.round(np.clip(audio * 10 ** (gain_db / 20), -1, 1) * 32767) / 32767).astype(np.float32)


def mix_noise(audio: Float32Array, noise: Float32Array, snr: float) -> Float32Array:
    """Add `noise` of the same length, `snr` dB below the mean power of `audio`."""
    return (audio + noise * (compute_rms(audio) / compute_rms(noise) * 10 ** (-snr / 20))).astype(np.float32)


def sample_excerpt(source: Float32Array, sample_count: int, rng: Generator) -> Float32Array:
    """Return a random excerpt of `sample_count` samples, looping `source` if it is shorter."""
    return source[(rng.integers(len(source)) + np.arange(sample_count)) % len(source)]


def crop_randomly(audio: Float32Array, seconds: float, rng: Generator) -> Float32Array:
    """Return a random crop of at most `seconds`."""
    sample_count = min(len(audio), round(seconds * SAMPLE_RATE))
    start = rng.integers(len(audio) - sample_count + 1)
    return audio[start : start + sample_count]


def change_speed(audio: Float32Array, factor: float) -> Float32Array:
    """Resample so that tempo and pitch both change by `factor`."""
    return soxr.resample(audio, SAMPLE_RATE * factor, SAMPLE_RATE, "LQ")


def limit_bandwidth(audio: Float32Array, rate: int = 8_000) -> Float32Array:
    """Downsample to `rate` and upsample again."""
    return soxr.resample(soxr.resample(audio, SAMPLE_RATE, rate), rate, SAMPLE_RATE)


def _apply_frequency_response(
    audio: Float32Array, frequencies_hz: list[float], gain_db: list[float]
) -> Float32Array:
    size = fft.next_fast_len(len(audio) + 512, real=True)
    response = 10 ** (np.interp(fft.rfftfreq(size, 1 / SAMPLE_RATE), frequencies_hz, gain_db) / 20)
    return fft.irfft(fft.rfft(audio, size) * response.astype(np.float32), size)[: len(audio)]


def simulate_telephone(audio: Float32Array) -> Float32Array:
    """Apply a band-pass filter of 300 to 3,400 Hz and 8-bit mu-law quantisation."""
    band = _apply_frequency_response(audio, [0, 300, 3400, 3900], [-40, 0, 0, -70])
    peak = np.abs(band).max() + 1e-9
    # librosa's own quantiser rounds up, which would add a DC offset.
    companded = np.round(librosa.mu_compress(band / peak, quantize=False) * 127) / 127
    return limit_bandwidth((librosa.mu_expand(companded, quantize=False) * peak).astype(np.float32))


def apply_random_eq(audio: Float32Array, rng: Generator, gain_db: float = 5.0) -> Float32Array:
    """Apply a smooth random frequency response with a standard deviation of `gain_db`."""
    frequencies_hz = [0.0, 150, 400, 900, 2000, 4000, 6000, 8000]
    return _apply_frequency_response(audio, frequencies_hz, list(rng.normal(0, gain_db, len(frequencies_hz))))


def generate_coloured_noise(sample_count: int, rng: Generator) -> Float32Array:
    """Return stationary noise with a random spectral slope, from white to brown."""
    frequencies_hz = np.geomspace(50, 8000, 16)
    slope = -rng.uniform(0, 6) * np.log2(frequencies_hz / 50)
    return _apply_frequency_response(
        rng.standard_normal(sample_count, dtype=np.float32), list(frequencies_hz), list(slope)
    )


def generate_impulse_response(rng: Generator) -> Float32Array:
    """Return a synthetic room response: direct path, early reflections and a decaying tail."""
    rt60 = rng.uniform(0.15, 0.9)
    time = np.arange(int(rt60 * SAMPLE_RATE)) / SAMPLE_RATE
    white = rng.standard_normal(len(time), dtype=np.float32)
    low = _apply_frequency_response(white, [0, 1000, 4000], [0, 0, -30])
    tail = low * 10 ** (-3 * time / rt60) + (white - low) * 10 ** (-3 * time / (rt60 * rng.uniform(0.4, 1)))
    tail[: rng.integers(32, 160)] = 0
    tail[rng.integers(32, 800, 6)] += rng.normal(0, 6, 6)
    tail *= 10 ** (-rng.uniform(-5, 15) / 20) / np.linalg.norm(tail)  # direct to reverberant ratio
    tail[0] = 1
    return tail.astype(np.float32)


def reverberate(audio: Float32Array, response: Float32Array) -> Float32Array:
    """Convolve with the impulse `response`, preserving length, timing and RMS level."""
    size = fft.next_fast_len(len(audio) + len(response), real=True)
    delay = int(np.abs(response).argmax())
    reverberant = fft.irfft(fft.rfft(audio, size) * fft.rfft(response, size), size)[
        delay : delay + len(audio)
    ]
    return (reverberant * (compute_rms(audio) / compute_rms(reverberant))).astype(np.float32)


def apply_codec(audio: Float32Array, rng: Generator) -> Float32Array:
    """Encode and decode with Opus or MP3 at a low bit rate. This is the slowest augmentation."""
    container, name, bit_rates = CODECS[rng.integers(len(CODECS))]
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container) as writer:
        stream = writer.add_stream(name, rate=SAMPLE_RATE, layout="mono", options={"compression_level": "5"})
        stream.codec_context.bit_rate = (
            int(rng.integers(bit_rates[0] // 8000, bit_rates[1] // 8000 + 1)) * 8000
        )
        frame = av.AudioFrame.from_ndarray(np.clip(audio, -1, 1)[None], format="flt", layout="mono")
        frame.rate, frame.pts = SAMPLE_RATE, 0
        writer.mux([*stream.encode(frame), *stream.encode(None)])  # type: ignore[union-attr, arg-type]
    buffer.seek(0)
    with av.open(buffer, "r") as reader:
        frames = list(reader.decode(audio=0))
    decoded = soxr.resample(np.concatenate([f.to_ndarray()[0] for f in frames]), frames[0].rate, SAMPLE_RATE)
    decoded = decoded[MP3_DELAY_SAMPLES if container == "mp3" else 0 :]
    return np.pad(decoded, (0, max(0, len(audio) - len(decoded))))[: len(audio)]


class Augmenter:
    """Random channel simulation, with the backgrounds of `split` and the recorded impulse responses.

    If `data_directory` lacks them, noise and impulse responses are synthetic.
    """

    def __init__(self, data_directory: Path | None = None, split: str = "train") -> None:
        self.data, self.split = data_directory, split

    @cached_property
    def backgrounds(self) -> list[tuple[str, Float32Array]]:
        """(label, audio) pairs. The labels are noise, babble, music and song."""
        if self.data is None or not (self.data / "backgrounds").is_dir():
            return []
        return [(r.label, r.load_audio()) for r in corpora.load_corpus(self.data, "backgrounds", self.split)]

    @cached_property
    def impulse_responses(self) -> list[Float32Array]:
        paths = sorted(self.data.glob("rooms/*.flac")) if self.data else []
        return [file_reader.read_audio(path) for path in paths]

    def sample_background(
        self, sample_count: int, rng: Generator, include_voices: bool = True
    ) -> Float32Array:
        """Return background audio. Babble and song are excluded unless `include_voices` is true."""
        candidates = [
            source for label, source in self.backgrounds if include_voices or label not in ("babble", "song")
        ]
        if not candidates or (self.split == "train" and rng.random() < 0.15):
            return generate_coloured_noise(sample_count, rng)
        return sample_excerpt(candidates[rng.integers(len(candidates))], sample_count, rng)

    def add_noise(
        self, audio: Float32Array, snr: float, rng: Generator, include_voices: bool = True
    ) -> Float32Array:
        return mix_noise(audio, self.sample_background(len(audio), rng, include_voices), snr)

    def add_reverberation(self, audio: Float32Array, rng: Generator) -> Float32Array:
        use_recorded = self.impulse_responses and rng.random() < 0.25
        return reverberate(
            audio,
            self.impulse_responses[rng.integers(len(self.impulse_responses))]
            if use_recorded
            else generate_impulse_response(rng),
        )

    def __call__(self, audio: Float32Array, rng: Generator) -> Float32Array:
        """Apply random reverberation, noise, equalisation, band limit, gain and codec, keeping the timing."""
        sample_count = len(audio)
        if rng.random() < 0.4:
            audio = self.add_reverberation(audio, rng)
        if rng.random() < 0.6:
            audio = self.add_noise(
                audio, rng.choice(PAPER_SNRS) if rng.random() < 0.4 else rng.uniform(8, 35), rng
            )
        if rng.random() < 0.5:
            audio = apply_random_eq(audio, rng)
        line_type = rng.random()
        if line_type < 0.3:
            audio = simulate_telephone(audio) if line_type < 0.15 else limit_bandwidth(audio)
        audio = apply_gain(audio, rng.uniform(-36, 2) - 20 * np.log10(np.abs(audio).max() + 1e-6))
        if rng.random() < 0.15:
            audio = apply_codec(audio, rng)
        return np.pad(audio, (0, max(0, sample_count - len(audio))))[:sample_count]
