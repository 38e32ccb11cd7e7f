"""Changing versions in a running service."""

import http.client
import itertools
import json
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from foveate.errors import SetupError
from foveate.launch import startup
from foveate.launch.embedded import supervised
from foveate.repository.removal import remove_model
from foveate.settings import Settings
from tests.support.pictures import JPEG
from tests.support.server import Server, problem, wait_for
from tests.support.versions import (
    NAME,
    add_version,
    load,
    roll_out,
    served,
    store_with,
    version_of,
)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Versions 1 and 2 work, and version 3 fails its check."""
    store = store_with(tmp_path_factory.mktemp("models"), 2)
    add_version(store, labels=["too", "few"])
    return store


@pytest.fixture(scope="module")
def shared(store, on_gpu):
    device = "cuda:0,0" if on_gpu else "cpu:0,0"
    settings = {"workers": 2, "device": device, "model_control": True, "request_timeout": 240}
    with Server(models=store.folder, **settings) as running:
        yield running.wait_until_ready()


@pytest.fixture
def server(shared, store):
    """Two front ends and two workers that serve version 1."""
    roll_out(shared, store, "1")
    return shared


def test_a_roll_out_and_a_roll_back_under_load_lose_nothing(server, store):
    done, seen = threading.Event(), [[] for _ in range(4)]

    def keep_asking(versions):
        with httpx.Client(base_url=server.url, timeout=60) as client:
            while not done.is_set():
                versions.append(version_of(client.post("/classify", content=JPEG)))

    def all_see(version):
        assert not any(asker.done() and asker.result() for asker in askers)
        return all(versions[-3:] == [version] * 3 for versions in seen)

    with ThreadPoolExecutor(len(seen)) as pool:
        askers = [pool.submit(keep_asking, versions) for versions in seen]
        try:
            for version in "12121":
                roll_out(server, store, version)
                assert served(server) == version
                wait_for(lambda version=version: all_see(version))
        finally:
            done.set()
    for asker, versions in zip(askers, seen, strict=True):
        asker.result()
        assert "".join(version for version, _ in itertools.groupby(versions)) == "12121"
    assert server.metric("foveate_worker_restarts_total") == 0


def test_a_request_gets_the_version_it_names_or_404(server, store):
    assert problem(server.classify(JPEG, version="2")) == (404, "unknown_model")
    roll_out(server, store, "2", "1")
    assert [served(server, **asked) for asked in ({}, {"version": 1}, {"version": 2})] == [
        "2",
        "1",
        "2",
    ]
    assert problem(server.classify(JPEG, version="3")) == (404, "unknown_model")
    (listed,) = server.http.get("/models").json()["models"]
    assert (listed["version"], listed["versions"]) == ("2", ["2", "1"])
    index = server.http.post("/v2/repository/index").json()
    states = {entry["version"]: entry["state"] for entry in index}
    assert states == {"1": "READY", "2": "READY", "3": "UNAVAILABLE"}


@pytest.mark.parametrize("versions", [["3"], ["2", "3"]])
def test_a_version_that_fails_its_check_leaves_the_old_one_serving(server, store, versions):
    store.use(NAME, versions)
    reply = load(server)
    assert problem(reply) == (400, "load_failed")
    assert "Version 3" in reply.text and "2 labels for 13 classes" in reply.text
    assert served(server) == "1"
    listed = server.models()[NAME]
    assert (listed["state"], listed["versions"]) == ("ready", ["1"])
    assert "Version 3" in listed["detail"]


def test_no_worker_switches_until_all_have_passed(server, store):
    store.use(NAME, ["2"])
    loads = server.log.count("loading")
    paused = server.pause_worker()
    with ThreadPoolExecutor(1) as pool:
        try:
            reply = pool.submit(load, server)
            wait_for(lambda: server.log.count("loading") > loads)
            with pytest.raises(TimeoutError):
                reply.result(1)
            assert httpx.get(f"{server.url}/models").json()["models"][0]["version"] == "1"
        finally:
            paused.resume()
        assert reply.result().status_code == 200
    assert served(server) == "2"


def test_overlapping_loads_all_get_their_answer(server, store):
    def load_apart(action):
        url = f"{server.url}/v2/repository/models/{NAME}/{action}"
        return httpx.post(url, timeout=240, verify=False).status_code

    with ThreadPoolExecutor(8) as pool:
        for version, status in (("2", 200), ("3", 400)):
            store.use(NAME, [version])
            assert list(pool.map(load_apart, ["load"] * 8)) == [status] * 8
        store.use(NAME, ["1"])
        statuses = list(pool.map(load_apart, ["load", "unload"] * 4))
    assert set(statuses[::2]) <= {200, 400} and set(statuses[1::2]) == {200}


@pytest.mark.parametrize("change", ["load", "unload"])
def test_a_request_that_is_still_uploading_keeps_its_version(server, store, change):
    def unloads(version):
        return server.log.count(f"version {version} is unloaded")

    with server.begin(JPEG[:100], len(JPEG), "/classify?version=1") as uploading:
        before = unloads("1"), unloads("2")
        roll_out(server, store, "2")
        assert problem(server.classify(JPEG, version="1")) == (404, "unknown_model")
        store.use(NAME, ["2"])
        assert load(server, action=change).status_code == 200
        wait_for(lambda: unloads("1") == before[0] + 1)  # by the worker that it did not pick
        uploading.sendall(JPEG[100:])
        with http.client.HTTPResponse(uploading) as reply:
            reply.begin()
            answer = json.loads(reply.read())
        assert (answer["version"], answer["predictions"][0]["index"]) == ("1", 1)
        wait_for(lambda: unloads("1") == before[0] + 2)  # though the connection is still open


def test_sighup_rereads_the_whole_folder_and_nothing_else_does(start, tmp_path):
    store = store_with(tmp_path / "models", 2)
    add_version(store, name="leaves")
    server = start(models=store.folder, default_model=NAME)
    store.use(NAME, ["2"])
    remove_model(store, "leaves")
    add_version(store, name="comes")
    assert (served(server), served(server, model="leaves")) == ("1", "1")

    def versions():
        return {name: model["version"] for name, model in server.models().items()}

    for process in (server.process, *psutil.Process(server.process.pid).children()):
        process.send_signal(signal.SIGHUP)
    wait_for(lambda: versions() == {NAME: "2", "comes": "1"}, 240)
    assert served(server) == "2"

    shutil.rmtree(store.folder)
    server.process.send_signal(signal.SIGHUP)
    server.wait_for_log("Not reloading")
    assert (served(server), served(server, model="comes")) == ("2", "1")
    assert server.metric("foveate_worker_restarts_total") == 0


def test_a_program_can_run_a_version_that_is_not_in_use(tmp_path):
    store = store_with(tmp_path, 2)
    settings = Settings(models=tmp_path, default_model=NAME, workers=1, device="cpu")
    with pytest.raises(SetupError, match=r"no version '7'\. It has: 1, 2"):
        supervised(settings, ["cpu"], [], [f"{NAME}:7"]).__enter__()
    listeners = startup.listen("127.0.0.1", 0, 1)
    url = f"http://127.0.0.1:{listeners[0].getsockname()[1]}/classify"
    with supervised(settings, ["cpu"], listeners, [f"{NAME}:2"]):
        assert version_of(httpx.post(url, content=JPEG, timeout=60)) == "2"
    assert store.in_use(NAME) == ["1"]
