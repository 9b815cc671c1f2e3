"""Download, conversion and caching of Hub models, tested with MiniLM because it converts fastest."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from moodprint_models import ModelError, cache, download
from moodprint_models.conversion import prepare
from moodprint_models.registry import MODEL_SPECS, PROFILE_MODELS

SPEC = MODEL_SPECS["minilm"]
WEIGHTS_NAME = "onnx/model_quantized.onnx"


class HubRequestHandler(BaseHTTPRequestHandler):
    """Serves the pinned revision's files with Range support, after applying `server.transform_body`."""

    def do_GET(self):
        self.server.requests.append(self.headers)
        offset = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        content = self.server.files[self.path.partition(f"/resolve/{SPEC.revision}/")[2]]
        body = self.server.transform_body(content)[offset:]
        self.send_response(206 if offset else 200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self):
        self.send_error(407)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def hub_files():
    directory = cache.prepare_minilm()  # the converted directory includes the Hub's files
    return {name: (directory / name).read_bytes() for name in SPEC.files}


@pytest.fixture
def local_hub(hub_files, tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), HubRequestHandler)
    server.files, server.requests, server.transform_body = hub_files, [], bytes
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def models_directory(tmp_path):
    return tmp_path / "models"


def test_concurrent_first_starts_download_once_and_keep_only_the_converted_model(
    local_hub, models_directory, tmp_path, monkeypatch, capfd
):
    monkeypatch.setenv("HF_TOKEN", "hf_placeholder")
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(cache.prepare_minilm, [models_directory] * 2)
    assert first == second
    assert capfd.readouterr().err.count(f"Downloading {SPEC.repository} (24 MB)") == 1
    assert [path for path in models_directory.iterdir() if path.is_dir()] == [first]
    assert not (tmp_path / "hub").exists()
    for headers in local_hub.requests:
        assert "Authorization" not in headers
        assert "hf_hub" not in headers["User-Agent"]

    copy = shutil.copytree(models_directory, tmp_path / "copy", copy_function=shutil.copyfile)
    shutil.rmtree(models_directory)
    assert cache.prepare_minilm(copy) == copy / first.name
    assert len(local_hub.requests) == len(SPEC.files)


def test_hub_cache_snapshot_is_reused_and_corrupt_model_is_rebuilt(local_hub, models_directory, tmp_path):
    snapshot = (
        tmp_path / "hub" / f"models--{SPEC.repository.replace('/', '--')}" / "snapshots" / SPEC.revision
    )
    (snapshot / "onnx").mkdir(parents=True)
    for name, content in local_hub.files.items():
        (snapshot / name).write_bytes(content)
    directory = cache.prepare_minilm(models_directory)
    assert local_hub.requests == []
    assert download.is_complete(snapshot / WEIGHTS_NAME, SPEC.files[WEIGHTS_NAME])

    weights_path = next(directory.glob("*.weights"))
    expected = weights_path.read_bytes()
    weights_path.write_bytes(expected[:1000] + b"damage" + expected[1006:])
    (snapshot / WEIGHTS_NAME).write_bytes(local_hub.files[WEIGHTS_NAME][::-1])
    assert cache.prepare_minilm(models_directory) == directory
    assert weights_path.read_bytes() == expected


def test_interrupted_download_resumes_at_its_offset(local_hub, models_directory, capfd):
    local_hub.transform_body = lambda body: body[:15_000_000]
    with pytest.raises(ModelError, match=r"cannot download.*resume"):
        cache.prepare_minilm(models_directory)
    local_hub.transform_body = bytes
    assert cache.is_intact(cache.prepare_minilm(models_directory))
    assert local_hub.requests[1]["Range"] == "bytes=15000000-"
    assert "the remaining 9 MB of 24 MB" in capfd.readouterr().err


def test_corrupt_download_is_rejected_and_retry_succeeds(local_hub, models_directory):
    local_hub.transform_body = lambda body: body[::-1]
    with pytest.raises(ModelError, match="checksum"):
        cache.prepare_minilm(models_directory)
    assert not cache.get_model_directory("minilm", models_directory).exists()
    local_hub.transform_body = bytes
    assert cache.is_intact(cache.prepare_minilm(models_directory))


def test_offline_error_is_one_line_that_names_model_and_cause(local_hub, models_directory, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelError, match=rf"\A.*{SPEC.repository}.*HF_HUB_OFFLINE.*--models.*\Z"):
        cache.prepare_minilm(models_directory)
    assert local_hub.requests == []


def test_proxy_error_is_named_without_the_proxy_password(local_hub, models_directory, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"https://127.0.0.1:{local_hub.server_port}")
    monkeypatch.setenv("https_proxy", f"http://user:secret@127.0.0.1:{local_hub.server_port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(ModelError, match=r"ProxyError: 407.*HTTPS_PROXY is set") as raised:
        cache.prepare_minilm(models_directory)
    assert "secret" not in str(raised.value)


def test_unusable_models_directory_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ModelError, match=f"{tmp_path}/file/models: Not a directory"):
        cache.prepare_minilm(tmp_path / "file" / "models")


def test_insufficient_space_is_reported_before_downloading(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "find_hub_snapshot", lambda spec: None)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=2_000_000_000))
    with pytest.raises(ModelError, match=r"2\.0 GB free, and 3\.1 GB is required"):
        prepare.build_model("parakeet", tmp_path / "parakeet")


def test_build_succeeds_without_symlinks_or_modes_as_on_exfat(tmp_path, monkeypatch):
    def raise_permission_error(*arguments, **options):
        raise PermissionError

    source_directory = cache.prepare_minilm()
    monkeypatch.setattr(download, "find_hub_snapshot", lambda spec: source_directory)
    for name in ("chmod", "link", "symlink"):
        monkeypatch.setattr(os, name, raise_permission_error)
    prepare.build_model("minilm", tmp_path / "minilm")
    assert cache.is_intact(tmp_path / "minilm")


def test_only_lower_graph_versions_are_removed(tmp_path):
    version = SPEC.graph_version
    retained = {f"minilm-v{version}-0123abcd", f"minilm-v{version + 1}-0123abcd", "minilm-notes"}
    for name in {f"minilm-v{version - 1}-0123abcd", "minilm-9ce15f72570e", *retained}:
        (tmp_path / name).mkdir()
    prepare.remove_older_versions("minilm", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == retained


def test_light_profiles_exclude_parakeet():
    assert [profile for profile, names in PROFILE_MODELS.items() if "parakeet" in names] == ["parakeet"]
