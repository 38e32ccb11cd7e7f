"""The Dockerfile's order, the Compose files as Compose reads them, and the health check."""

import http.client
import json
import os
import re
import runpy
import shutil
import socket
import subprocess
import sys

import pytest
from packaging.requirements import Requirement

from tests.support import tls
from tests.support.pictures import ROOT
from tests.support.server import wait_for

DOCKERFILE = (ROOT / "Dockerfile").read_text()


def composed(*extras, part="services", **variables):
    if not shutil.which("docker-compose"):
        pytest.skip("needs docker-compose")
    files = ["docker-compose.yml", *(f"deploy/compose.{extra}.yml" for extra in extras)]
    command = ["docker-compose", f"--env-file={os.devnull}", *(f"--file={file}" for file in files)]
    command += ["--profile=monitoring", "config", "--format=json"]
    output = subprocess.check_output(command, cwd=ROOT, env=os.environ | variables)
    return json.loads(output)[part]


def addresses(service):
    return [(port["host_ip"], port["target"]) for port in service["ports"]]


def health(port):
    command = [sys.executable, ROOT / "deploy/healthcheck.py"]
    result = subprocess.run(command, env={"FOVEATE_PORT": str(port)}, capture_output=True)
    return result.returncode, result.stderr.decode().strip()


def steps_of(target):
    """The Dockerfile's lines that make this stage's layers, from the first."""
    stages = re.findall(r"^FROM (\S+) AS (\S+)\n((?:.+\n)*)", DOCKERFILE, re.MULTILINE)
    for base, name, steps in stages:
        if name == target:
            return steps_of(base) + steps.splitlines()
    return []


@pytest.mark.parametrize("target", ["cpu", "gpu"])
def test_an_image_installs_its_dependencies_in_place_and_before_any_source(target):
    steps = steps_of(target)
    (last,) = (at for at, step in enumerate(steps) if step.endswith(f"-r /opt/{target}.txt"))
    copies = [step for step in steps[:last] if step.startswith("COPY")]
    assert {step.split()[1] for step in copies} == {"--from=requirements"}
    assert all("--no-deps" in step for step in steps[last + 1 :] if "pip install" in step)


def test_the_images_list_of_requirements_has_what_its_extras_bring():
    command = [sys.executable, "deploy/requirements.py", "grpc,gpu"]
    lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    names = {Requirement(line).name for line in lines}
    assert names >= {"pillow", "grpcio", "tensorrt-cu12", "tensorrt-rtx-cu12", "cupy-cuda12x"}
    assert not names & {"foveate", "torch", "pytest"}


@pytest.mark.parametrize(
    ("variables", "key"),
    [
        ({}, "none"),
        ({"FOVEATE_API_KEYS": "only"}, "only"),
        ({"FOVEATE_API_KEYS": "first,second", "SCRAPE_KEY": "second"}, "second"),
    ],
)
def test_prometheus_gets_a_key_where_its_configuration_looks(variables, key):
    (mount,) = composed(**variables)["prometheus"]["configs"]
    assert composed(part="configs", **variables)[mount["source"]]["content"] == key
    file = mount["target"].removeprefix("/etc/prometheus/")
    assert f"credentials_file: {file}" in (ROOT / "deploy/monitoring/prometheus.yml").read_text()


def test_everything_is_on_loopback_until_one_variable_opens_the_service():
    assert {host for each in composed().values() for host, _ in addresses(each)} == {"127.0.0.1"}
    opened = composed(PUBLISH_ON="0.0.0.0")
    assert addresses(opened.pop("foveate")) == [("0.0.0.0", 8000), ("0.0.0.0", 8001)]
    assert {host for each in opened.values() for host, _ in addresses(each)} == {"127.0.0.1"}


def test_a_models_folder_is_mounted_read_only_on_a_host_with_no_gpu(tmp_path):
    service = composed("cpu", "models", MODELS_FOLDER=str(tmp_path))["foveate"]
    assert (service["build"]["target"], service.get("deploy")) == ("cpu", None)
    mounts = {each["target"]: each for each in service["volumes"]}
    mount = mounts.pop(service["environment"]["FOVEATE_MODELS"])
    assert (mount["source"], mount["read_only"]) == (str(tmp_path), True)
    assert list(mounts) == ["/home/foveate"]


def test_the_health_check_passes_only_for_a_service_that_is_ready(server):
    assert health(server.port) == (0, "")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert health(closed.getsockname()[1]) == (1, "The service does not answer.")


@pytest.mark.parametrize("value", ["", "tcp://10.96.0.7:80"])
def test_the_health_check_ignores_a_port_that_the_service_ignores(monkeypatch, value):
    monkeypatch.setenv("FOVEATE_PORT", value)
    monkeypatch.setattr(http.client.HTTPConnection, "connect", lambda self: sys.exit(self.port))
    with pytest.raises(SystemExit, match=r"^8000$"):
        runpy.run_path(ROOT / "deploy/healthcheck.py")


def test_the_health_check_follows_tls(start, tmp_path):
    files = tls.certificates(tmp_path)
    server = start(trust=files.authority, **files.settings)
    logged = server.log
    assert (health(server.port), server.log) == ((0, ""), logged)
    server.worker.kill()
    wait_for(lambda: health(server.port) == (1, "/readyz answers with status 503."))
