"""Resumable, checksummed downloads from the Hugging Face Hub. Requests carry no token and no telemetry."""

import sys
from pathlib import Path
from urllib.request import getproxies_environment

from huggingface_hub import constants, hf_hub_url, try_to_load_from_cache
from huggingface_hub.file_download import http_get

from moodprint_models import ModelError
from moodprint_models.cache import compute_checksum, format_size
from moodprint_models.registry import HubFile, ModelSpec


def is_complete(path: Path, expected: HubFile) -> bool:
    return (
        path.is_file()
        and path.stat().st_size == expected.size_bytes
        and compute_checksum(path) == expected.sha256
    )


def find_hub_snapshot(spec: ModelSpec) -> Path | None:
    """Return the directory in the Hub's shared cache that holds every file of `spec`, if there is one."""
    for name, expected in spec.files.items():
        path = try_to_load_from_cache(spec.repository, name, revision=spec.revision)
        if not isinstance(path, str) or not is_complete(Path(path), expected):
            return None
    return Path(str(path).removesuffix(name))


def count_missing_bytes(spec: ModelSpec, download_directory: Path) -> int:
    paths = (download_directory / name for name in spec.files)
    return max(0, spec.download_size_bytes - sum(path.stat().st_size for path in paths if path.is_file()))


def download_files(spec: ModelSpec, download_directory: Path) -> Path:
    """Return a directory with the files of `spec`: a snapshot in the Hub's cache, or `download_directory`."""
    return find_hub_snapshot(spec) or download_missing_files(spec, download_directory)


def download_missing_files(spec: ModelSpec, download_directory: Path) -> Path:
    if missing_bytes := count_missing_bytes(spec, download_directory):
        size = format_size(spec.download_size_bytes)
        if missing_bytes < spec.download_size_bytes:
            size = f"the remaining {format_size(missing_bytes)} of {size}"
        print(
            f"Downloading {spec.repository} ({size}). This happens once; "
            f"about {format_size(spec.converted_size_bytes)} stays on disk.",
            file=sys.stderr,
        )
    for name in spec.files:
        download_file(spec, name, download_directory / name)
    return download_directory


def download_file(spec: ModelSpec, name: str, path: Path) -> None:
    """Append the missing bytes to `path`. `hf_hub_download` would discard a partial file."""
    expected = spec.files[name]
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_file() and path.stat().st_size >= expected.size_bytes:
        if is_complete(path, expected):
            return
        path.unlink()
    url = hf_hub_url(spec.repository, name, revision=spec.revision)
    with path.open("ab") as file:
        try:
            http_get(
                url, file, resume_size=file.tell(), expected_size=expected.size_bytes, displayed_filename=name
            )
        except Exception as error:  # the Hub's client also propagates its HTTP library's exceptions
            if isinstance(error, OSError) and error.errno:  # a file system error, not a network error
                raise
            raise ModelError(describe_network_error(spec, error)) from error
    if not is_complete(path, expected):
        path.unlink()
        raise ModelError(f"the downloaded {name} of {spec.repository} has the wrong checksum; try again")


def describe_network_error(spec: ModelSpec, error: Exception) -> str:
    if constants.HF_HUB_OFFLINE:
        cause = "HF_HUB_OFFLINE is set"
    else:
        cause = f"{type(error).__name__}: {str(error).strip().partition('\n')[0]}"
        # Name the variable and not its value, which may contain a password.
        schemes = getproxies_environment().keys() & {"all", constants.ENDPOINT.partition(":")[0]}
        cause += "".join(f"; {scheme.upper()}_PROXY is set" for scheme in sorted(schemes))
    return (
        f"cannot download {spec.repository} from {constants.ENDPOINT} ({cause}). "
        "Run the command again to resume, or pass --models a directory filled on another machine"
    )
