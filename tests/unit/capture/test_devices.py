import pytest

from moodprint.capture.devices import (
    Device,
    DeviceUnavailableError,
    UnknownDeviceError,
    build_alsa_devices,
    select_device,
)

HEADSET = Device("bluez_input.00_1B", "Jabra Evolve2", "pulseaudio")
HEADSET_MONITOR = Device(
    "bluez_output.00_1B.monitor", "Monitor of Jabra Evolve2", "pulseaudio", is_monitor=True
)
BUILT_IN = Device("alsa_input.pci.analog-stereo", "Built-in Audio", "pulseaudio", is_default=True)
DEVICES = [HEADSET_MONITOR, HEADSET, BUILT_IN]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", BUILT_IN),
        ("default", BUILT_IN),
        ("pulse", BUILT_IN),
        ("built-in", BUILT_IN),
        ("JABRA", HEADSET),
        ("00_1B", HEADSET),
        ("Monitor of Jabra", HEADSET_MONITOR),
        (HEADSET_MONITOR.name, HEADSET_MONITOR),
    ],
)
def test_query_selects_device(query, expected):
    assert select_device(DEVICES, query) == expected


@pytest.mark.parametrize("query", ["", "pulse", "Jabra", "Jabra Evolve2", "bluez", "00_1B", "on", "."])
def test_monitor_is_not_selected_unless_requested(query):
    with pytest.raises(DeviceUnavailableError):
        select_device([HEADSET_MONITOR], query)


def test_ambiguous_query_is_rejected():
    with pytest.raises(UnknownDeviceError, match="matches several devices"):
        select_device(DEVICES, "input")


def test_alsa_device_name_saved_with_release_0_1_still_matches():
    devices = build_alsa_devices(dict.fromkeys([":0,0", ":0,2"], "HDA Intel PCH, ALC892 Analog"))
    assert select_device(devices, "HDA Intel PCH: ALC892 Analog (hw:0,2)") == devices[1]


@pytest.mark.parametrize(
    ("device_ids", "expected_name"),
    [
        (["null", ":0,0", "pulse", "default"], "default"),
        (["null", "pipewire", "default", ":1,0"], "hw:1,0"),
        (["null", "samplerate", ":1,0"], "hw:1,0"),
    ],
)
def test_alsa_default_is_never_routed_through_pipewire(device_ids, expected_name):
    assert select_device(build_alsa_devices(dict.fromkeys(device_ids, "")), "").name == expected_name
