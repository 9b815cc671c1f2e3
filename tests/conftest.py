import os
import signal
import tempfile
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

import moodprint_clients

pytest_plugins = ["tests.support.fixtures", "tests.support.viewer_fixtures"]

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(autouse=True)
def isolate_user_directories(tmp_path, monkeypatch):
    """Hide the user's settings, sessions and daemon from each test. The model cache stays shared."""
    for name in ("CONFIG", "DATA", "STATE"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(tmp_path / f"xdg-{name.lower()}"))
    with tempfile.TemporaryDirectory() as runtime_directory:  # a socket's path must be short
        monkeypatch.setenv("XDG_RUNTIME_DIR", runtime_directory)
        yield


@pytest.fixture(scope="session")
def data():
    if not DATA_DIRECTORY.is_dir():
        pytest.skip(f"the corpora are not in {DATA_DIRECTORY}")
    return DATA_DIRECTORY


@pytest.fixture(scope="session")
def model_bundle():
    from moodprint.pipeline.model_bundle import ModelBundle
    from moodprint.settings import Settings

    return ModelBundle(Settings(caption_model="base"))


@pytest.fixture(scope="session")
def parakeet_bundle():
    from moodprint.pipeline.model_bundle import ModelBundle

    return ModelBundle()


@pytest.fixture(scope="session")
def demo_recording():
    return Path(moodprint_clients.__file__).with_name("demo.opus")


def pytest_configure():
    # One thread for torch and BLAS in each worker and its subprocesses: the workers already occupy the cores.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    threadpool_limits(1)  # for the libraries that the plugins have already loaded
    # A shell's background job ignores SIGINT, and the processes under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
