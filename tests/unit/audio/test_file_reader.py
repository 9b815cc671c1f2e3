import os
import socket
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.file_reader import AudioFile, read_audio
from moodprint.errors import MoodprintError
from tests.support.media import write_media, write_multitrack_media, write_video_without_audio

DURATION_SECONDS = 4
SAMPLE_TIMES = np.arange(DURATION_SECONDS * SAMPLE_RATE) / SAMPLE_RATE
SWEEP = (0.4 * np.sin(2 * np.pi * (200 + 150 * SAMPLE_TIMES) * SAMPLE_TIMES)).astype(
    np.float32
)  # a sweep shows any shift
SILENCE = np.zeros_like(SWEEP)

FORMATS = [
    ("wav", "pcm_u8", 8_000),
    ("wav", "pcm_s16le", 44_100),
    ("wav", "pcm_s24le", 96_000),
    ("wav", "pcm_s32le", 192_000),
    ("wav", "pcm_f32le", 22_050),
    ("wav", "pcm_f64le", 16_000),
    ("wav", "pcm_mulaw", 8_000),
    ("wav", "pcm_alaw", 8_000),
    ("aiff", "pcm_s16be", 44_100),
    ("flac", "flac", 48_000),
    ("mp3", "libmp3lame", 44_100),
    ("m4a", "aac", 44_100),
    ("m4a", "alac", 44_100),
    ("opus", "libopus", 48_000),
    ("webm", "libopus", 48_000),
]


def decode_file(path, **options):
    with AudioFile(path, **options) as audio:
        return np.concatenate(list(audio.iter_blocks())), audio.decode_warning


def assert_signal_matches(samples, expected=SWEEP):
    assert abs(len(samples) - len(expected)) < 0.05 * SAMPLE_RATE
    sample_count = min(len(samples), len(expected))
    assert np.std(samples[:sample_count] - expected[:sample_count]) < 0.1 * np.std(expected)


@pytest.mark.parametrize(("suffix", "codec", "rate"), FORMATS)
def test_format_decodes_to_reference_signal(tmp_path, suffix, codec, rate):
    samples, warning = decode_file(write_media(tmp_path / f"a.{suffix}", SWEEP, codec, rate))
    assert (samples.dtype, warning) == (np.float32, None)
    assert_signal_matches(samples)


@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "aac"), ("mkv", "flac"), ("mov", "pcm_s16le")])
def test_video_longer_than_audio_is_not_truncated(tmp_path, suffix, codec):
    samples, warning = decode_file(
        write_media(tmp_path / f"a.{suffix}", SWEEP, codec, 48_000, video_seconds=6)
    )
    assert warning is None
    assert_signal_matches(samples)


def test_delayed_audio_keeps_video_timeline(tmp_path):
    samples = read_audio(write_media(tmp_path / "a.mkv", SWEEP, "flac", video_seconds=6, delay_seconds=1.5))
    assert_signal_matches(samples, np.concatenate([np.zeros(24_000), SWEEP]))


@pytest.mark.parametrize(
    "channels",
    [
        [SWEEP, SWEEP],
        [SWEEP, SILENCE],
        [SILENCE, SWEEP],
        [SWEEP, -SWEEP],
        [SILENCE, SILENCE, SWEEP, SILENCE, SILENCE, SILENCE],
        [SILENCE] * 11 + [SWEEP],
    ],
    ids=["duplicated", "left", "right", "inverted polarity", "centre of 5.1", "last of 12"],
)
def test_downmix_preserves_signal(tmp_path, channels):
    assert_signal_matches(read_audio(write_media(tmp_path / "a.wav", np.stack(channels, 1))))


def test_stereo_is_mixed_or_split(tmp_path):
    stereo = np.stack([SWEEP * (SAMPLE_TIMES < 2), SWEEP * (SAMPLE_TIMES >= 2)], 1)
    path = write_media(tmp_path / "a.wav", stereo)
    assert np.corrcoef(read_audio(path), SWEEP)[0, 1] > 0.98
    np.testing.assert_allclose(read_audio(path, split=True), stereo, atol=1e-4)


def test_non_finite_samples_are_zeroed(tmp_path):
    path = write_media(tmp_path / "a.wav", np.stack([SWEEP, SWEEP], 1), "pcm_f32le", 48_000)
    content = path.read_bytes()
    offset = content.index(b"data") + 8 + 4000
    path.write_bytes(content[:offset] + np.float32([np.nan, np.inf, 1e30]).tobytes() + content[offset + 12 :])
    assert_signal_matches(read_audio(path))


@pytest.mark.parametrize(("suffix", "codec"), [("mp3", "libmp3lame"), ("flac", "flac"), ("aac", "aac")])
def test_large_id3_tag_is_skipped(tmp_path, suffix, codec):
    path = write_media(tmp_path / f"a.{suffix}", SWEEP, codec, 44_100)
    expected = read_audio(path)
    id3v2_tag = b"ID3\3\0\0\1\0\0\0" + np.random.default_rng(0).bytes(1 << 21)
    id3v1_tag = b"TAG" + b"Title".ljust(125, b"\0") if suffix == "mp3" else b""
    path.write_bytes(id3v2_tag + path.read_bytes() + id3v1_tag)
    samples, warning = decode_file(path)
    assert warning is None
    assert_signal_matches(samples, expected)


@pytest.mark.parametrize(
    ("name", "codec", "options", "marker", "field_offset", "stale_size"),
    [
        ("a.wav", "pcm_s16le", {}, b"data", 4, (8000).to_bytes(4, "little")),
        ("a.wav", "pcm_s16le", {"rf64": "always"}, b"ds64", 16, (8000).to_bytes(8, "little")),
        ("a.aiff", "pcm_s16be", {}, b"SSND", 4, (8000).to_bytes(4, "big")),
    ],
    ids=["wav", "rf64", "aiff"],
)
def test_stale_data_size_is_corrected(tmp_path, name, codec, options, marker, field_offset, stale_size):
    path = write_media(tmp_path / name, SWEEP, codec, **options)
    content = path.read_bytes()
    offset = content.index(marker) + field_offset
    path.write_bytes(content[:offset] + stale_size + content[offset + len(stale_size) :])
    samples, warning = decode_file(path)
    assert warning is None
    assert_signal_matches(samples)


@pytest.mark.parametrize(
    ("name", "expected_seconds", "has_warning"),
    [
        ("stale-length.wav", 8.0, False),
        ("stream-id-change.ts", 4.0, True),
        ("chained-mono-then-stereo.opus", 2.8, True),
    ],
)
def test_pipe_is_read_completely_or_reported(data, name, expected_seconds, has_warning):
    with subprocess.Popen(["cat", data.parent / "regressions" / name], stdout=subprocess.PIPE) as process:
        samples, warning = decode_file(f"/dev/fd/{process.stdout.fileno()}")
    assert len(samples) / SAMPLE_RATE == pytest.approx(expected_seconds, abs=0.1)
    assert ("cannot be followed in a pipe" in (warning or "")) == has_warning


def test_chunk_after_wav_data_is_not_decoded(tmp_path):
    path = write_media(tmp_path / "a.wav", SWEEP)
    path.write_bytes(path.read_bytes() + b"LIST" + (50_000).to_bytes(4, "little") + b"x" * 50_000)
    assert len(read_audio(path)) == len(SWEEP)


@pytest.mark.parametrize(
    ("name", "expected_seconds"),
    [
        ("stale-length.wav", 8.0),
        ("lost-packets.webm", 15.0),
        ("layout-change.ac3", 8.0),
        ("stream-id-change.ts", 8.0),
        ("chained-mono-then-stereo.opus", 5.8),
        ("one-frame-a-second.mp4", 10.0),
    ],
)
def test_regression_file_is_read_completely(data, name, expected_seconds):
    samples, warning = decode_file(data.parent / "regressions" / name)
    assert (len(samples) / SAMPLE_RATE, warning) == (pytest.approx(expected_seconds, abs=0.1), None)


@pytest.mark.parametrize(
    ("suffix", "parts"),
    [
        ("ogg", [{"codec": "libopus"}, {"codec": "flac"}, {"codec": "libopus", "layout": "stereo"}]),
        ("ts", [{"codec": "mp2"}, {"codec": "aac", "mpegts_start_pid": "300"}, {"codec": "mp2"}]),
        ("ac3", [{"codec": "ac3", "layout": layout} for layout in ("3.0", "2.1", "mono")]),
    ],
)
def test_concatenated_streams_are_all_read(tmp_path, suffix, parts):
    contents = []
    for options in parts:
        channel_count = {"stereo": 2, "3.0": 3, "2.1": 3}.get(options.get("layout"), 1)
        signal = np.stack([SWEEP] * channel_count, 1)
        contents.append(write_media(tmp_path / f"a.{suffix}", signal, rate=48_000, **options).read_bytes())
    (tmp_path / "concatenated").write_bytes(b"".join(contents))
    samples, warning = decode_file(tmp_path / "concatenated")
    assert (len(samples) / SAMPLE_RATE, warning) == (pytest.approx(3 * DURATION_SECONDS, abs=0.15), None)


@pytest.mark.parametrize(("suffix", "codec"), [("mkv", "flac"), ("mp4", "alac")])
def test_track_is_selected_or_reported(tmp_path, suffix, codec):
    path = write_multitrack_media(tmp_path / f"a.{suffix}", [SWEEP, SWEEP[::-1]], codec)
    samples, warning = decode_file(path)
    assert warning == "the file has 2 audio tracks and only track 1 was read; select one with --track"
    assert_signal_matches(samples)
    samples, warning = decode_file(path, track=2)
    assert warning is None
    assert_signal_matches(samples, SWEEP[::-1])
    with pytest.raises(MoodprintError, match="no audio track 3; the file has 2"):
        read_audio(path, track=3)


@pytest.mark.parametrize("start_seconds", [0.3, 2.5])
def test_start_seconds_matches_full_read(tmp_path, start_seconds):
    for suffix, codec, rate in FORMATS[8:14]:
        path = write_media(tmp_path / f"{codec}.{suffix}", SWEEP, codec, rate)
        expected = read_audio(path)[round(start_seconds * SAMPLE_RATE) :]
        samples, _ = decode_file(path, start_seconds=start_seconds)
        assert abs(len(samples) - len(expected)) <= 1  # the resampler's phase differs after a seek
        assert np.corrcoef(samples[:8000], expected[:8000])[0, 1] > 0.98
        with AudioFile(path, start_seconds=99) as audio:
            assert not list(audio.iter_blocks())


@pytest.mark.parametrize("length", [0, 0xFFFFFFFF, 0x7FFFFFFF, 0x7FFFF000])
def test_wav_with_placeholder_size_is_read_completely(tmp_path, length):
    path = write_media(tmp_path / "a.wav", SWEEP)
    content = bytearray(path.read_bytes())
    for offset in (4, content.index(b"data") + 4):
        content[offset : offset + 4] = length.to_bytes(4, "little")
    path.write_bytes(content)
    samples, warning = decode_file(path)
    assert warning is None
    assert_signal_matches(samples)


@pytest.mark.parametrize(
    "name", ["http:a", "concat:a|b", "-", "a %03d.png", "é 差.MP3", os.fsdecode(b"\xff.wav")]
)
def test_file_name_does_not_affect_decoding(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_media(tmp_path / "a.wav", SWEEP).rename(name)
    assert_signal_matches(read_audio("./-" if name == "-" else name))


@pytest.mark.parametrize(("suffix", "codec"), [("wav", "pcm_s16le"), ("m4a", "aac"), ("opus", "libopus")])
def test_pipe_on_standard_input(tmp_path, suffix, codec):
    long_signal = np.tile(SWEEP, 4)  # more than FFmpeg can hold while it looks for an index
    content = write_media(tmp_path / f"a.{suffix}", long_signal, codec, 48_000).read_bytes()
    program = (
        "import sys; from moodprint.audio.file_reader import read_audio;"
        "sys.stdout.buffer.write(read_audio('-').tobytes())"
    )
    process = subprocess.run([sys.executable, "-c", program], input=content, capture_output=True, check=True)
    assert_signal_matches(np.frombuffer(process.stdout, np.float32), long_signal)


@pytest.mark.parametrize(("suffix", "codec", "rate"), [f for f in FORMATS if f[2] in (44_100, 48_000)])
def test_truncated_file_is_read_with_warning(tmp_path, suffix, codec, rate):
    muxer_options = {"movflags": "faststart"} if suffix == "m4a" else {}
    path = write_media(tmp_path / f"a.{suffix}", SWEEP, codec, rate, **muxer_options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    samples, warning = decode_file(path)
    assert "cut short" in warning
    assert 1.5 * SAMPLE_RATE < len(samples) < 3 * SAMPLE_RATE
    assert_signal_matches(samples[:SAMPLE_RATE], SWEEP[:SAMPLE_RATE])


@pytest.mark.parametrize("fill_byte", [b"\0", b"\xff"])
@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        *[("m4a", "aac"), ("aac", "aac"), ("ts", "mp2"), ("mp3", "libmp3lame"), ("ac3", "ac3")],
        *[("flac", "flac"), ("opus", "libopus"), ("webm", "libopus")],
    ],
)
def test_corrupt_middle_keeps_later_times(tmp_path, suffix, codec, fill_byte):
    signal = 0.01 * np.random.default_rng(0).standard_normal(20 * SAMPLE_RATE)
    signal[18 * SAMPLE_RATE :] *= 20
    path = write_media(tmp_path / f"a.{suffix}", signal, codec, 48_000)
    content = path.read_bytes()
    size = len(content) // 5
    path.write_bytes(content[:size] + fill_byte * size + content[2 * size :])
    samples, warning = decode_file(path)
    assert "damaged" in warning and "cut short" not in warning
    onset_index = 15 * SAMPLE_RATE + np.argmax(np.abs(samples[15 * SAMPLE_RATE :]) > 0.15)
    assert onset_index / SAMPLE_RATE == pytest.approx(18, abs=0.15)


def test_concatenated_mp3_changes_rate_and_channels(tmp_path):
    muxer_options = {"write_xing": "0", "id3v2_version": "0"}
    first = write_media(tmp_path / "a.mp3", SWEEP, "libmp3lame", 44_100, **muxer_options)
    second = write_media(
        tmp_path / "b.mp3", np.stack([SWEEP, SWEEP], 1), "libmp3lame", 32_000, **muxer_options
    )
    first.write_bytes(first.read_bytes() + second.read_bytes())
    assert len(read_audio(first)) / SAMPLE_RATE == pytest.approx(2 * DURATION_SECONDS, abs=0.2)
    assert read_audio(first, split=True).shape[1] == 1


def test_playlist_references_are_not_opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_media(tmp_path / "private.mp3", SWEEP, "libmp3lame")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{}\n#EXT-X-ENDLIST\n"
        for name, content in {
            "local.m3u8": playlist.format("private.mp3"),
            "remote.m3u8": playlist.format(address),
            "script.wav": "ffconcat version 1.0\nfile private.mp3\n",
        }.items():
            (tmp_path / name).write_text(content)
            with pytest.raises(MoodprintError, match="not an audio or video file"):
                read_audio(name)
        with pytest.raises(MoodprintError, match="no such file"):
            read_audio(address)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_error_names_file_and_cause(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "notes.mp3").write_text("These are notes.\n" * 200)
    (tmp_path / "directory").mkdir()
    write_video_without_audio(tmp_path / "video.mp4")
    write_media(tmp_path / "slow.wav", SWEEP, rate=100)
    (tmp_path / "header.wav").write_bytes(
        write_media(tmp_path / "a.wav", SWEEP).read_bytes().split(b"data")[0] + b"data\0\0\0\0"
    )
    (tmp_path / "half.m4a").write_bytes(write_media(tmp_path / "a.m4a", SWEEP, "aac").read_bytes()[:5000])
    for name, cause in {
        "missing.wav": "no such file",
        "empty.wav": "is empty",
        "notes.mp3": "not an audio",
        "directory": "is a directory",
        "video.mp4": "no audio track",
        "slow.wav": "100 Hz exceed the limits",
        "header.wav": "has no audio that",
        "half.m4a": "cut short",
    }.items():
        with pytest.raises(MoodprintError, match=f"{name}: .*{cause}"):
            read_audio(tmp_path / name)


@pytest.fixture(scope="module")
def sample_paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("formats")
    stereo = np.stack([SWEEP, SWEEP[::-1]], 1)[: 2 * SAMPLE_RATE]
    return [
        write_media(directory / f"{codec}.{suffix}", stereo, codec, rate)
        for suffix, codec, rate in FORMATS[8:] + FORMATS[:1]
    ]


@settings(derandomize=True, deadline=None, max_examples=20)
@given(seconds=st.floats(0.005, 3))
def test_samples_are_independent_of_block_size(sample_paths, seconds):
    with AudioFile(sample_paths[0]) as audio:
        blocks = list(audio.iter_blocks(seconds))
    assert {len(block) for block in blocks[:-1]} <= {round(seconds * SAMPLE_RATE)}
    np.testing.assert_array_equal(np.concatenate(blocks), read_audio(sample_paths[0]))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(data=st.data(), mutations=st.dictionaries(st.integers(-600, 600), st.integers(0, 255), max_size=12))
def test_corrupt_bytes_give_finite_samples_or_user_error(sample_paths, data, mutations):
    expected = data.draw(st.sampled_from(sample_paths))
    content = bytearray(expected.read_bytes())
    for offset, value in mutations.items():
        content[offset] = value
    path = expected.with_stem("corrupt")
    path.write_bytes(content)
    try:
        assert np.isfinite(read_audio(path)).all()
    except MoodprintError as error:
        assert str(error).startswith(str(path))
