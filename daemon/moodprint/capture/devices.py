"""Input device enumeration and selection: sound server sources, or ALSA devices without a server.

A monitor source carries the audio of an output. It is selected only on explicit request.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from moodprint.errors import MoodprintError

type Backend = Literal["pulseaudio", "alsa"]  # PipeWire serves the PulseAudio protocol

DEFAULT_MONITOR = "@DEFAULT_MONITOR@"  # selects the monitor of the default output
DEFAULT_NAMES = ("", "default", "pulse", "pipewire")  # select the default microphone
CONNECT_TIMEOUT_SECONDS = 3.0


class Device(NamedTuple):
    name: str
    description: str
    backend: Backend
    is_default: bool = False  # selected if the user names no device
    is_monitor: bool = False
    is_default_monitor: bool = False


class DeviceUnavailableError(MoodprintError):
    """The requested input cannot be opened now. A retry may succeed."""


class UnknownDeviceError(DeviceUnavailableError):
    """The device name matches no input, or more than one."""


@contextmanager
def connect_sound_server() -> Iterator[Any]:
    """Yield a `pulsectl.Pulse` connection. Raise `ConnectionError` if it fails or libpulse is missing."""
    try:
        import pulsectl
    except OSError as error:
        raise ConnectionError(error) from error
    try:
        with pulsectl.Pulse("moodprint-devices", connect=False) as server:
            server.connect(autospawn=False, timeout=CONNECT_TIMEOUT_SECONDS)
            yield server
    except (pulsectl.PulseError, pulsectl.PulseDisconnected) as error:
        raise ConnectionError(error) from error


def list_input_devices() -> list[Device]:
    """List the sound server's sources, or the ALSA capture devices if no server is running."""
    try:
        with connect_sound_server() as server:
            return list_server_sources(server)
    except ConnectionError:
        return list_alsa_devices()


def list_server_sources(server: Any) -> list[Device]:
    server_info, sources = server.server_info(), server.source_list()
    microphones = [source for source in sources if not source.monitor_of_sink_name]
    # The server's default can be a monitor. The microphone with the highest priority replaces it then.
    default_microphone = max(
        microphones,
        key=lambda source: (
            source.name == server_info.default_source_name,
            int(source.proplist.get("priority.session", 0)),
        ),
        default=None,
    )
    default_name = os.environ.get("PULSE_SOURCE") or (default_microphone and default_microphone.name)
    return [
        Device(
            source.name,
            source.description,
            "pulseaudio",
            is_default=source.name == default_name,
            is_monitor=bool(source.monitor_of_sink_name),
            is_default_monitor=bool(source.monitor_of_sink_name)
            and source.monitor_of_sink_name == server_info.default_sink_name,
        )
        for source in sources
    ]


def list_alsa_devices() -> list[Device]:
    from miniaudio import Backend, Devices, MiniaudioError, ffi, lib

    try:
        enumerator = Devices([Backend.ALSA])
    except MiniaudioError as error:
        raise DeviceUnavailableError(
            "no sound server is running, and the ALSA library libasound.so.2 is not installed"
        ) from error
    # `Devices.get_captures` opens each device, and fails as a whole if one of them is busy.
    infos, count = ffi.new("ma_device_info **"), ffi.new("ma_uint32 *")
    lib.ma_context_get_devices(enumerator._context, ffi.NULL, ffi.NULL, infos, count)
    descriptions = {
        _decode_string(ffi.buffer(ffi.addressof(info, "id"))[:]): _decode_string(ffi.string(info.name))
        for info in (infos[0][index] for index in range(count[0]))
    }
    return build_alsa_devices(descriptions)


def build_alsa_devices(descriptions: dict[str, str]) -> list[Device]:
    """Convert miniaudio's device ids, in which hardware is ":0,0", and choose the default device."""
    excluded_ids = {"null", "pulse", "pipewire"}
    if "pipewire" in descriptions:  # "default" then leads to PipeWire, which may connect it to a monitor
        excluded_ids.add("default")
    ids = [device_id for device_id in descriptions if device_id not in excluded_ids]
    hardware_ids = [device_id for device_id in ids if device_id.startswith(":")]
    default_id = "default" if "default" in ids else next(iter(hardware_ids), None)
    return [
        Device(
            f"hw{device_id}" if device_id in hardware_ids else device_id,
            descriptions[device_id],
            "alsa",
            is_default=device_id == default_id,
        )
        for device_id in ids
    ]


def select_device(devices: list[Device], query: str) -> Device:
    """Select the device whose name or description equals `query`, or else the only one that contains it.

    Letter case and punctuation are ignored. A monitor matches in part only if `query` contains "monitor",
    because a headset's name also occurs in the monitor of its output.
    """
    if query == DEFAULT_MONITOR:
        matches = [device for device in devices if device.is_default_monitor]
        error_message = "capturing the desktop's sound needs PulseAudio or PipeWire, and an output device"
    elif query.casefold() in DEFAULT_NAMES:
        matches = [device for device in devices if device.is_default]
        error_message = "no microphone was found"
    else:
        return _match_device(devices, query)
    if not matches:
        raise DeviceUnavailableError(error_message)
    return matches[0]


def _match_device(devices: list[Device], query: str) -> Device:
    query_key = _normalize_name(query)
    named_devices = [device for device in devices if device.name == query]
    candidates = [device for device in devices if not device.is_monitor or "monitor" in query_key]
    exact_matches = [
        device
        for device in candidates
        if query_key in (_normalize_name(device.name), _normalize_name(device.description))
    ]
    partial_matches = [
        device
        for device in candidates
        if query_key and query_key in _normalize_name(f"{device.description} {device.name}")
    ]
    matches = named_devices or exact_matches[:1] or partial_matches
    if len(matches) == 1:
        return matches[0]
    cause = "matches several devices" if matches else "is not an input device"
    raise UnknownDeviceError(f"{query!r} {cause}; `moodprint devices` lists them")


def _normalize_name(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def _decode_string(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace")
