import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec

import httpx
import psutil
import pytest

from tests.support import models
from tests.support.pictures import ROOT, assert_close, card, encoded, numbered
from tests.support.ray_cluster import cluster
from tests.support.server import problem, wait_for

pytestmark = [
    pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),  # Ray Serve's own, as it is imported
]
CLIENTS = 16


@pytest.fixture
def http(classifier_folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with cluster({"num_cpus": 4}, FOVEATE_MODELS=str(classifier_folder), FOVEATE_DEVICE="cpu"):
        from ray import serve

        from foveate.ray_serve import deployment

        try:
            serve.start(http_options={"host": "127.0.0.1", "port": port})
            serve.run(deployment.options(num_replicas=2, health_check_period_s=1).bind())
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as http:
                yield http
        finally:
            serve.shutdown()


def workers():
    found = set()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found |= {process} if "foveate.worker" in process.cmdline() else set()
    return found


def test_one_of_two_replicas_is_killed_under_load(http):
    statuses, going = [], True

    def client(number):
        picture = encoded(card(corners=numbered(number)))
        while going:
            reply = http.post("/classify?top_k=13", content=picture)
            statuses.append(reply.status_code)
            if reply.is_success:
                assert_close(models.colours_of(reply.json()["predictions"]), numbered(number))

    assert problem(http.post("/classify", content=b"%PDF")) == (415, "unsupported_media")
    victim, survivor = workers()
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client, number) for number in range(CLIENTS)]
        try:
            wait_for(lambda: len(statuses) > 100)
            victim.parent().kill()
            wait_for(lambda: len(workers() - {victim, survivor}) == 1, 120)
            answered = len(statuses)
            wait_for(lambda: len(statuses) > answered + 100)
        finally:
            going = False
    assert [each.result() for each in clients] == [None] * CLIENTS
    assert victim not in workers()
    assert len(statuses) - statuses.count(200) <= CLIENTS  # only those that it held


def test_the_config_file_is_valid():
    import yaml
    from ray.serve.schema import ServeDeploySchema

    from foveate.ray_serve import deployment

    config = ServeDeploySchema(**yaml.safe_load((ROOT / "deploy/ray-serve.yaml").read_text()))
    assert config.applications[0].deployments[0].name == deployment.name
