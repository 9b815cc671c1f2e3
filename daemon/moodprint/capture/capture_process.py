"""The capture process: it holds one input open and copies its audio into a shared ring buffer.

A lost device can hang or abort an audio library, and only a process can then be killed. It reports to its
parent in lines of `status<TAB>text`, where the status is `unknown`, `failed`, or the backend that opened.
"""

import mmap
import os
import re
import signal
import sys
import threading
import time
from array import array
from collections.abc import Generator
from contextlib import suppress
from typing import Any

from moodprint.capture import devices
from moodprint.capture.clock import get_boot_time
from moodprint.capture.devices import Device, DeviceUnavailableError, UnknownDeviceError
from moodprint.capture.ring_buffer import BLOCK_SECONDS, Block, RingBuffer

RETRY_SECONDS = 1.0
# A server resamples to the pipeline's rate. ALSA audio is resampled by the parent, whose filter is better.
SAMPLE_RATES = {"pulseaudio": 16_000, "alsa": 48_000}
BUFFER_BLOCK_COUNTS = {"pulseaudio": 50, "alsa": 8}  # held by the backend while this process gets no CPU


def write_status(status: str, text: object) -> None:
    os.write(1, f"{status}\t{' '.join(str(text).splitlines())}\n".encode(errors="replace"))


def kill_process_group() -> None:
    os.killpg(0, signal.SIGKILL)  # a normal exit would close the stream, which can hang


def exit_with_parent() -> None:
    os.read(0, 1)  # returns when the parent's end of the pipe closes
    kill_process_group()


def write_blocks(ring_buffer: RingBuffer, sample_rate: int) -> Generator[None, array[float]]:
    while True:
        samples = yield
        ring_buffer.write_block(Block(get_boot_time(), sample_rate, samples.tobytes()))


def open_stream(device: Device, ring_buffer: RingBuffer) -> Any:
    """Start a mono stream that is pinned to `device`.

    miniaudio sets PA_STREAM_DONT_MOVE for an explicit device id, so when the source disappears, the server
    ends the stream and never moves it to a monitor.
    """
    import miniaudio

    device_id = miniaudio.ffi.new("ma_device_id *")
    # For ":0,0", miniaudio tries the shared device (dsnoop) before "hw:0,0".
    encoded_name = re.sub("^hw:", ":", device.name).encode()[: miniaudio.ffi.sizeof("ma_device_id") - 1]
    miniaudio.ffi.memmove(device_id, encoded_name, len(encoded_name))
    writer = write_blocks(ring_buffer, SAMPLE_RATES[device.backend])
    next(writer)
    try:
        stream = miniaudio.CaptureDevice(
            miniaudio.SampleFormat.FLOAT32,
            nchannels=1,
            sample_rate=SAMPLE_RATES[device.backend],
            buffersize_msec=round(BLOCK_SECONDS * 1000),
            device_id=device_id,
            callback_periods=BUFFER_BLOCK_COUNTS[device.backend],
            backends=[miniaudio.Backend[device.backend.upper()]],
            app_name="moodprint",
        )
        stream.start(writer)
    except miniaudio.MiniaudioError as error:
        raise DeviceUnavailableError(f"cannot open {device.name}: it is absent or in use") from error
    return stream


def wait_for_device_change(server: Any, query: str, device: Device) -> None:
    """Return when `device` is removed, or when `query` selects another source or none."""
    import pulsectl

    def stop_listening(event: Any) -> None:
        if event.facility == "server" or event.t != "change":  # a source also changes with its volume
            change_event.set()
            raise pulsectl.PulseLoopStop

    change_event = threading.Event()  # events are also delivered during a query, outside `event_listen`
    server.event_mask_set("source", "server")
    server.event_callback_set(stop_listening)
    with suppress(DeviceUnavailableError):
        source_index = server.get_source_by_name(device.name).index  # changes if the device is replugged
        while (
            devices.select_device(devices.list_server_sources(server), query).name == device.name
            and server.get_source_by_name(device.name).index == source_index
        ):
            if not change_event.is_set():
                server.event_listen()
            change_event.clear()


def capture_audio(query: str, ring_buffer: RingBuffer, *, require_server: bool) -> None:
    """Capture from the device that `query` selects, and kill this process when the selection changes.

    With `require_server`, ALSA is not tried: holding the hardware would lock a restarting server out.
    """
    stream = None
    try:
        with devices.connect_sound_server() as server:
            device = devices.select_device(devices.list_server_sources(server), query)
            stream = open_stream(device, ring_buffer)
            write_status(device.backend, "desktop sound" if query == devices.DEFAULT_MONITOR else device.name)
            wait_for_device_change(server, query, device)
    except ConnectionError:
        if require_server and not stream:
            raise DeviceUnavailableError("the sound server does not answer") from None
    finally:
        if stream:
            kill_process_group()
    device = devices.select_device(devices.list_alsa_devices(), query)
    stream = open_stream(device, ring_buffer)
    write_status(device.backend, device.name)
    while True:  # a server that starts later takes over the hardware
        time.sleep(5 * RETRY_SECONDS)
        with suppress(ConnectionError), devices.connect_sound_server():
            kill_process_group()


def main(descriptor: str, query: str, previous_backend: str) -> None:
    sys.modules["numpy"] = None  # type: ignore[assignment]  # optional for miniaudio, and 15 MB per process
    threading.Thread(target=exit_with_parent, daemon=True).start()
    ring_buffer = RingBuffer(mmap.mmap(int(descriptor), 0))
    while True:
        try:
            capture_audio(query, ring_buffer, require_server=previous_backend == "pulseaudio")
        except DeviceUnavailableError as error:
            write_status("unknown" if isinstance(error, UnknownDeviceError) else "failed", error)
        time.sleep(RETRY_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
