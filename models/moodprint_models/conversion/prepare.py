"""Download and convert one Hub model. `cache.prepare_model` runs this module as a subprocess."""

import re
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from moodprint_models import ModelError, cache, download
from moodprint_models.conversion.minilm import save_words
from moodprint_models.conversion.parakeet import convert_parakeet
from moodprint_models.conversion.whisper import WhisperConverter
from moodprint_models.registry import MODEL_SPECS


def convert_model(name: str, source_directory: Path, target_directory: Path) -> None:
    bundled_weights_path = MODEL_SPECS[name].bundled_weights_path
    if bundled_weights_path is None:
        convert_parakeet(source_directory, target_directory)
    elif name == "minilm":
        (target_directory / "onnx").mkdir()
        for file_name in MODEL_SPECS[name].files:  # copytree would copy modes, which fails on exFAT
            shutil.copyfile(source_directory / file_name, target_directory / file_name)
        save_words(target_directory, dict(np.load(bundled_weights_path)), target_directory / "words.onnx")
    else:
        whisper = WhisperConverter(source_directory)
        whisper.save_encoder(target_directory / "encoder.onnx")
        whisper.save_memory(
            target_directory / "memory.onnx", np.load(bundled_weights_path).astype(np.float32)
        )
        whisper.save_decoder(target_directory / "decoder.onnx")
    shutil.copyfile(source_directory / "tokenizer.json", target_directory / "tokenizer.json")


def check_free_space(directory: Path, required_bytes: int) -> None:
    if (free_bytes := shutil.disk_usage(directory).free) < required_bytes:
        raise ModelError(
            f"{directory} has {cache.format_size(free_bytes)} free, and {cache.format_size(required_bytes)} "
            "is required; free some space, or pass --models a directory on another disk"
        )


def remove_older_versions(name: str, models_directory: Path) -> None:
    """Delete the directories of `name` with a lower graph version. Release 0.1.0's count as version 0."""
    for path in models_directory.iterdir():
        match = re.fullmatch(rf"{name}-(?:v(\d+)-[0-9a-f]{{8}}|[0-9a-f]{{12}})", path.name)
        if match and int(match[1] or 0) < MODEL_SPECS[name].graph_version:
            shutil.rmtree(path, ignore_errors=True)


def build_model(name: str, model_directory: Path) -> None:
    """Build `model_directory` atomically. A partial download is kept, so that the next call resumes it."""
    spec, models_directory = MODEL_SPECS[name], model_directory.parent
    download_directory = models_directory / f".{name}-download"
    build_directory = models_directory / f".{name}-build"
    shutil.rmtree(build_directory, ignore_errors=True)
    snapshot_directory = download.find_hub_snapshot(spec)
    missing_bytes = 0 if snapshot_directory else download.count_missing_bytes(spec, download_directory)
    check_free_space(models_directory, missing_bytes + spec.converted_size_bytes)
    source_directory = snapshot_directory or download.download_missing_files(spec, download_directory)

    print(f"Converting {spec.repository} into {model_directory}", file=sys.stderr)
    build_directory.mkdir()
    convert_model(name, source_directory, build_directory)
    # onnx writes weights with mode 0600, but users may share the directory. exFAT has no modes.
    with suppress(OSError):
        for path in filter(Path.is_file, build_directory.rglob("*")):
            path.chmod(0o644)
    cache.write_manifest(build_directory)
    shutil.rmtree(model_directory, ignore_errors=True)
    build_directory.rename(model_directory)
    shutil.rmtree(download_directory, ignore_errors=True)
    remove_older_versions(name, models_directory)


def main(name: str, model_directory: Path) -> None:
    """On failure, exit with status 1 and write the cause to stdout as one line."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the parent process reports the interruption
    try:
        model_directory.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(model_directory.with_name(f".{name}.lock")):
            if not cache.is_intact(model_directory):  # another process may have built it meanwhile
                build_model(name, model_directory)
        return
    except ModelError as error:
        print(f"cannot prepare {name}: {error}")
    except OSError as error:
        print(f"cannot prepare {name} in {model_directory.parent}: {error.strerror or error}")
    sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
