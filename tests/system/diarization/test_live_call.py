import numpy as np

from moodprint.audio.constants import SAMPLE_RATE
from tests.support.fixtures import wait_until
from tests.support.readers import assemble_three_readers


def test_live_call_has_turns_on_both_channels_and_no_echo(data, sound_server, start_daemon):
    """A loopback from the desktop sink to the microphone simulates a loudspeaker, whose delay is constant."""
    scene, (remote, _, local) = assemble_three_readers(data)
    first, _, third, *_ = scene.turns
    sound_server.run_pactl(
        "load-module",
        "module-loopback",
        "source=desktop.monitor",
        "sink=room",
        "latency_msec=120",
        "adjust_time=0",
    )
    daemon = start_daemon("--call")
    wait_until(lambda: sound_server.count_recorders() >= 2)
    sound_server.play_audio(
        np.pad(remote[: round((first.end + 1) * SAMPLE_RATE)], (SAMPLE_RATE, 0)), sink="desktop"
    )
    sound_server.play_audio(
        local[round((third.start - 0.5) * SAMPLE_RATE) : round((third.end + 1) * SAMPLE_RATE)]
    )
    wait_until(lambda: {turn.channel for turn in daemon.get_events("turn")} == {0, 1})
    turns = daemon.get_events("turn")
    remote_end = max(turn.end for turn in turns if turn.channel == 1)
    assert all(turn.start > remote_end for turn in turns if turn.channel == 0)
