"""Encoding test signals in the containers and codecs that users bring."""

import av
import numpy as np
import soxr

from moodprint.audio.constants import SAMPLE_RATE

VIDEO_FRAME_RATE = 5


def write_media(
    path,
    samples,
    codec="pcm_s16le",
    rate=SAMPLE_RATE,
    *,
    video_seconds=0,
    delay_seconds=0.0,
    layout=None,
    **options,
):
    """Write `samples` ([n] or [n, channels] at 16 kHz) from `delay_seconds` on, with muxer `options`."""
    with av.open(str(path), "w", container_options=options) as container:
        track = _add_audio_track(container, samples, codec, rate, layout)
        if video_seconds:
            _encode_video(container, video_seconds)
        _encode_audio(container, track, samples, delay_seconds)
    return path


def write_multitrack_media(path, signals, codec="flac"):
    with av.open(str(path), "w") as container:
        tracks = [_add_audio_track(container, samples, codec, SAMPLE_RATE) for samples in signals]
        for track, samples in zip(tracks, signals, strict=True):
            _encode_audio(container, track, samples)
    return path


def write_video_without_audio(path):
    with av.open(str(path), "w") as container:
        _encode_video(container, 1)
    return path


def _add_audio_track(container, samples, codec, rate, layout=None):
    channel_count = np.size(samples) // len(samples)
    layout = layout or {1: "mono", 2: "stereo", 6: "5.1"}.get(channel_count, f"{channel_count} channels")
    return container.add_stream(codec, rate=rate, layout=layout)


def _encode_audio(container, track, samples, delay_seconds=0.0):
    rate, layout = track.cctx.rate, track.cctx.layout.name
    samples = soxr.resample(np.asarray(samples, np.float32).reshape(len(samples), -1), SAMPLE_RATE, rate)
    for offset in range(0, len(samples), rate):
        block = np.ascontiguousarray(samples[offset : offset + rate]).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(block, "flt", layout)
        frame.sample_rate, frame.pts = rate, offset + round(delay_seconds * rate)
        container.mux(track.encode(frame))
    container.mux(track.encode(None))


def _encode_video(container, seconds):
    track = container.add_stream("mpeg4", rate=VIDEO_FRAME_RATE, width=32, height=32)
    for index in range(VIDEO_FRAME_RATE * seconds):
        frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), index, np.uint8), "rgb24")
        frame.pts = index
        container.mux(track.encode(frame))
    container.mux(track.encode(None))
