"""The servers here run with `--device auto`, so on a GPU host the same tests cover the GPU."""

import compileall
import functools
import gc
import os
import subprocess
from contextlib import ExitStack
from importlib.util import find_spec

import pytest
from hypothesis import settings

import foveate
from foveate.backends.devices import gpu_present
from foveate.importing import storing
from foveate.importing.sources.choices import Choices
from foveate.launch import startup
from foveate.repository.store import Store
from tests.support import every_task, models
from tests.support.server import Server

# They compile, export, download or wait, or are slow to import.
SLOW_FILES = (
    "client/*", "deploy/*", "extras/*", "gpu/*", "jpeg/*", "page/*", "test_cases.py",
    "test_catalogue.py", "test_schema.py", "test_toolchain.py",
)  # fmt: skip
SLOW_FIXTURES = {"server", "start", "resnet_folder"}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="skip what starts a process or downloads")


def pytest_configure():
    """Makes this process cheaper, and the hundreds that the tests start."""
    gc.set_threshold(50_000)
    compileall.compile_dir(foveate.__path__[0], quiet=2)  # for hosts that write no bytecode
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("--fast") and any(map(collection_path.match, SLOW_FILES)):
        return True
    return None


def pytest_collection_modifyitems(config, items):
    if config.getoption("--fast"):
        items[:] = [item for item in items if SLOW_FIXTURES.isdisjoint(item.fixturenames)]


@pytest.fixture(scope="session", autouse=True)
def no_processes_if_fast(request):
    starts = [(Server, "__init__"), (subprocess.Popen, "__init__"), (startup, "listen")]
    with pytest.MonkeyPatch.context() as patch:
        for owner, name in starts if request.config.getoption("--fast") else ():
            skip = functools.wraps(getattr(owner, name))(lambda *_, **__: pytest.skip("not fast"))
            patch.setattr(owner, name, skip)
        yield


@pytest.fixture(scope="session", autouse=True)
def engine_cache(tmp_path_factory):
    """One for the whole run, parallel workers included."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FOVEATE_CACHE", str(folder))
        yield folder


@pytest.fixture(scope="session")
def on_gpu():
    return gpu_present()


@pytest.fixture(scope="session")
def classifier_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    models.store(folder / "quadrants", models.quadrants(), models.classifier_manifest())
    return folder


@pytest.fixture(scope="session")
def models_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    models.store(folder / "quadrants", models.quadrants(), models.classifier_manifest())
    models.store(folder / "tint", models.style_net(), models.style_manifest())
    return folder


@pytest.fixture(scope="session")
def resnet_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    storing.add(Store(folder), "resnet50", "resnet50", Choices())
    return folder


@pytest.fixture(scope="session")
def server(models_folder):
    """Shared, so a test must leave it as it was."""
    with Server(models=models_folder, workers=2) as running:
        yield running.wait_until_ready()


@pytest.fixture(scope="session")
def full_server(tmp_path_factory):
    """Shared. It has gRPC, each task, heads, and a "pair" whose default version, 2, is negated."""
    folder = every_task.store(tmp_path_factory.mktemp("models"))
    Store(folder).record_defaults({"embed": "vector"})
    grpc_port = 0 if find_spec("grpc_health") else None
    with Server(models=folder, default_model="quadrants", workers=2, grpc_port=grpc_port) as server:
        yield server.wait_until_ready()


@pytest.fixture
def no_coverage(monkeypatch):
    """For tests of a server's memory, which coverage's tracer would add to."""
    monkeypatch.delenv("COVERAGE_PROCESS_START", raising=False)


@pytest.fixture
def start(classifier_folder):
    """Starts servers for one test."""
    with ExitStack() as stack:

        def start(ready=True, **settings):
            running = stack.enter_context(Server(**{"models": classifier_folder} | settings))
            return running.wait_until_ready() if ready else running

        yield start
