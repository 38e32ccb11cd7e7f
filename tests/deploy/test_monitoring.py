import json
import math
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from foveate.repository.choosing import begin_trial
from foveate.repository.versions import Trial
from tests.support.pictures import JPEG, ROOT
from tests.support.server import Server, wait_for
from tests.support.versions import NAME, store_with

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus")
MONITORING = ROOT / "deploy/monitoring"


@pytest.mark.parametrize("file", ["alerts.test.yml", "answers.test.yml"])
def test_the_alert_rules(file):
    rules = Path(__file__).with_name(file)
    assert subprocess.run(["promtool", "test", "rules", rules]).returncode == 0


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With a shadow, so that it has every metric."""
    store = store_with(tmp_path_factory.mktemp("models"), 2)
    begin_trial(store, NAME, Trial(version="2", kind="shadow", percent=100))
    with Server(models=store.folder) as running:
        running.wait_until_ready().classify(JPEG)
        wait_for(lambda: running.metric("foveate_shadow_comparisons_total"))
        yield running


def test_the_alerts_and_the_manual_name_the_metrics_that_a_service_gives(server, on_gpu):
    text = server.http.get("/metrics").text
    series = set(re.findall(r"^foveate_\w+", text, re.MULTILINE))
    missing = set(re.findall(r"foveate_\w+", (MONITORING / "alerts.yml").read_text())) - series
    assert {name for name in missing if on_gpu or "gpu_memory" not in name} == set()

    manual = (ROOT / "docs/monitoring.md").read_text()
    for name, labels in re.findall(r"^foveate_(\w+?)(?:_count)?(?:\{(.*)\})? ", text, re.MULTILINE):
        if not name.endswith(("_bucket", "_sum")):
            (described,) = re.findall(rf"`{name}(?:\{{(.*?)\}})?`[, ]", manual)[:1]
            assert set(re.findall(r"\w+", described)) == set(re.findall(r'(\w+)="', labels)), name


@contextmanager
def scraping(server, tmp_path, key=None):
    """Gives a way to ask a real Prometheus that scrapes `server` with our files."""
    shutil.copytree(MONITORING, tmp_path, dirs_exist_ok=True)
    if key:
        (tmp_path / "api-key").write_text(f"{key}\n")
    config = (MONITORING / "prometheus.yml").read_text()
    config = config.replace("foveate:8000", f"127.0.0.1:{server.port}").replace(" 5s", " 1s")
    (tmp_path / "prometheus.yml").write_text(config)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    flags += ["--scrape.discovery-reload-interval=100ms"]

    http = httpx.Client(base_url=f"http://{address}", verify=False)

    def query(expression):
        with suppress(httpx.HTTPError):
            reply = http.get("/api/v1/query", params={"query": expression})
            series = reply.raise_for_status().json()["data"]["result"]
            return any(math.isfinite(float(each["value"][1])) for each in series)

    command = ["prometheus", *flags, f"--web.listen-address={address}"]
    with http, subprocess.Popen(command, cwd=tmp_path) as prometheus:
        try:
            yield query
        finally:
            prometheus.kill()


@pytest.fixture
def query(server, tmp_path):
    with scraping(server, tmp_path) as query:
        yield query


@pytest.mark.parametrize("key", [None, "first-key"])
def test_a_service_with_keys_is_scraped_and_shows_its_answers_only_for_one(start, tmp_path, key):
    server = start(api_keys="first-key")
    server.http.headers["Authorization"] = "Bearer first-key"
    server.classify(JPEG)
    wait_for(lambda: server.metric("foveate_predictions_total"))
    with scraping(server, tmp_path, key) as query:
        wait_for(lambda: query("up == 1") and query("foveate_requests_total"))
        assert query("foveate_predictions_total") == bool(key)


def test_every_dashboard_query_returns_data(server, query, on_gpu):
    dashboard = json.loads((MONITORING / "grafana/dashboards/foveate.json").read_text())
    expressions = [
        target["expr"].replace("$__rate_interval", "1m").replace("$model", NAME)
        for panel in dashboard["panels"]
        for target in panel.get("targets", ())
    ]
    empty = {each for each in expressions if on_gpu or "gpu_memory" not in each}

    def load_and_ask():
        server.classify(JPEG)
        server.classify(b"")
        empty.difference_update(list(filter(query, empty)))
        time.sleep(0.3)
        return not empty

    try:
        wait_for(load_and_ask, 40)
    finally:
        print("No data for:", *empty, sep="\n")
