from moodprint.io.sanitize import remove_control_characters


def devices() -> None:
    """List the inputs. `--device` takes a name or a description, or a part of one."""
    from moodprint.capture.devices import list_input_devices

    input_devices = list_input_devices()
    if not input_devices:
        print("No input was found. Plug in a microphone, or see `moodprint doctor`.")
    for device in input_devices:
        description = f"  ({device.description})" if device.description else ""
        print("*" if device.is_default else " ", remove_control_characters(device.name + description))
