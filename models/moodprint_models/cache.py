"""The on-disk cache of converted Hub models. A cached model is loaded without any network access."""

import hashlib
import json
import signal
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

from moodprint_models import ModelError
from moodprint_models.registry import MODEL_SPECS, PROFILE_MODELS

MANIFEST_NAME = "manifest.json"


def compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def format_size(size_bytes: int) -> str:
    return f"{size_bytes / 1e9:.1f} GB" if size_bytes >= 1e9 else f"{max(1, round(size_bytes / 1e6))} MB"


def get_model_directory(name: str, models_directory: str | Path | None = None) -> Path:
    """Return `NAME-vGRAPH_VERSION-DIGEST`, where the digest covers the Hub files and the bundled weights."""
    spec = MODEL_SPECS[name]
    checksums = [file.sha256 for file in spec.files.values()]
    if spec.bundled_weights_path:
        checksums.append(compute_checksum(spec.bundled_weights_path))
    digest = hashlib.sha256("".join(checksums).encode()).hexdigest()[:8]
    root = Path(models_directory or user_cache_path("moodprint") / "models").expanduser()
    return root / f"{name}-v{spec.graph_version}-{digest}"


def _get_stat_signature(path: Path) -> list[int]:
    stat_result = path.stat()
    return [stat_result.st_size, stat_result.st_mtime_ns]


def write_manifest(directory: Path) -> None:
    manifest = {
        str(path.relative_to(directory)): {
            "sha256": compute_checksum(path),
            "stat": _get_stat_signature(path),
        }
        for path in directory.rglob("*")
        if path.is_file()
    }
    (directory / MANIFEST_NAME).write_text(json.dumps(manifest))


def is_intact(model_directory: Path) -> bool:
    """Check the files against the manifest. A file is hashed only if its size or mtime has changed."""
    try:
        manifest = json.loads((model_directory / MANIFEST_NAME).read_bytes())
        return bool(manifest) and all(
            _get_stat_signature(model_directory / name) == entry["stat"]
            or compute_checksum(model_directory / name) == entry["sha256"]
            for name, entry in manifest.items()
        )
    except OSError, ValueError:
        return False


def prepare_model(name: str, models_directory: str | Path | None = None) -> Path:
    """Return the directory of a converted model, after downloading and converting it if it is not intact."""
    directory = get_model_directory(name, models_directory)
    if is_intact(directory):
        return directory
    # A subprocess, so that the conversion's peak memory is returned to the operating system.
    command = [sys.executable, "-P", "-m", "moodprint_models.conversion.prepare", name, str(directory)]
    process = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    if process.returncode == -signal.SIGKILL:
        raise ModelError(f"the conversion of {name} was killed, probably for lack of memory")
    if process.returncode:
        raise ModelError(process.stdout.strip() or f"cannot prepare {name} in {directory.parent}")
    return directory


def prepare_minilm(models_directory: str | Path | None = None) -> Path:
    return prepare_model("minilm", models_directory)


def prepare_models(caption_model: str = "base", models_directory: str | Path | None = None) -> list[Path]:
    """Prepare every model that this value of the `caption_model` setting requires."""
    return [prepare_model(name, models_directory) for name in PROFILE_MODELS[caption_model]]
