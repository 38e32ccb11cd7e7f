"""The Kubernetes files, as Kustomize renders them."""

import functools
import re
import shutil
import subprocess

import pytest
import yaml

from foveate.settings import Settings
from tests.support.pictures import JPEG, ROOT

kubernetes_validate = pytest.importorskip("kubernetes_validate")
KUBERNETES = ROOT / "deploy/kubernetes"
FOLDERS = sorted(path.parent for path in KUBERNETES.rglob("kustomization.yaml"))
KSERVE = ["kserve.yaml", "kserve-standard.yaml"]


def by_kind(text):
    return {document["kind"]: document for document in yaml.safe_load_all(text)}


@functools.cache
def rendered(folder):
    if not shutil.which("kustomize"):
        pytest.skip("needs kustomize")
    return by_kind(subprocess.check_output(["kustomize", "build", KUBERNETES / folder]))


def pod_of(folder):
    return rendered(folder)["Deployment"]["spec"]["template"]["spec"]


def container_of(name):
    if name in KSERVE:
        return by_kind((KUBERNETES / name).read_text())["ServingRuntime"]["spec"]["containers"][0]
    return pod_of(name)["containers"][0]


def variables(container):
    return {each["name"]: each["value"] for each in container["env"] if "value" in each}


def assert_valid(document):
    kubernetes_validate.validate(document, "1.31", strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(document | {"spec": {"misspelt": 1}}, "1.31", strict=True)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_kubernetes_objects_match_their_schemas(folder):
    objects = rendered(folder)
    assert {"Deployment", "Service", "PodDisruptionBudget"} <= objects.keys()
    for kind in objects.keys() - {"ServiceMonitor", "PrometheusRule"}:  # not Kubernetes' own
        assert_valid(objects[kind])
    labels = objects["Deployment"]["spec"]["template"]["metadata"]["labels"]
    assert objects["Service"]["spec"]["selector"] == labels
    assert objects["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == labels


@pytest.mark.parametrize("name", ["base", *KSERVE])
def test_a_pod_fits_a_node_with_four_cores_and_one_gpu(name):
    resources = container_of(name)["resources"]
    assert float(resources["requests"]["cpu"]) < float(resources["limits"]["cpu"]) <= 4
    assert resources["limits"]["nvidia.com/gpu"] == 1


def test_the_users_models_are_mounted_read_only():
    container = container_of("base")
    mounts = {each["mountPath"]: each for each in container["volumeMounts"]}
    mount = mounts[variables(container)["FOVEATE_MODELS"]]
    volumes = {each["name"]: each for each in pod_of("base")["volumes"]}
    assert mount["readOnly"] and "persistentVolumeClaim" in volumes[mount["name"]]


def test_the_cpu_overlay_asks_for_no_gpu_whatever_the_image_is_called(tmp_path):
    assert "gpu" not in yaml.dump(pod_of("overlays/cpu"))
    base = shutil.copytree(KUBERNETES, tmp_path / "copy") / "base/kustomization.yaml"
    base.write_text(base.read_text().replace("newName: foveate", "newName: example.com/vision"))
    assert container_of(tmp_path / "copy/overlays/cpu")["image"] == "example.com/vision:cpu"


def test_the_operator_finds_the_service_and_has_the_tested_rules():
    objects = rendered("overlays/prometheus")
    monitor, service = objects["ServiceMonitor"]["spec"], objects["Service"]
    assert monitor["selector"]["matchLabels"] == service["metadata"]["labels"]
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    rules = yaml.safe_load((ROOT / "deploy/monitoring/alerts.yml").read_text())
    assert objects["PrometheusRule"]["spec"] == rules


@pytest.mark.parametrize("file", KSERVE)
def test_kserve_serves_the_folder_at_storage_uri(file):
    objects, container = by_kind((KUBERNETES / file).read_text()), container_of(file)
    runtime = objects["ServingRuntime"]
    model = objects["InferenceService"]["spec"]["predictor"]["model"]
    assert model["runtime"] == runtime["metadata"]["name"]
    assert model["modelFormat"] in runtime["spec"]["supportedModelFormats"]
    assert model["protocolVersion"] in runtime["spec"]["protocolVersions"]
    assert model["storageUri"] and variables(container)["FOVEATE_MODELS"] == "/mnt/models"
    assert_valid({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [container]}})


def test_the_standard_mode_scales_on_what_kubernetes_can_measure():
    service = by_kind((KUBERNETES / "kserve-standard.yaml").read_text())["InferenceService"]
    requests = container_of("kserve-standard.yaml")["resources"]["requests"]
    assert service["spec"]["predictor"]["scaleMetric"] in requests


def test_an_update_needs_no_spare_gpu():
    service = by_kind((KUBERNETES / "kserve-standard.yaml").read_text())["InferenceService"]
    deployment = rendered("base")["Deployment"]
    for strategy in (
        deployment["spec"]["strategy"],
        service["spec"]["predictor"]["deploymentStrategy"],
    ):
        assert strategy["rollingUpdate"] == {"maxSurge": 0, "maxUnavailable": 1}
        assert_valid(deployment | {"spec": deployment["spec"] | {"strategy": strategy}})


@pytest.mark.parametrize("name", ["base", *KSERVE])
def test_a_pod_may_use_nvdec(name):
    assert "video" in variables(container_of(name))["NVIDIA_DRIVER_CAPABILITIES"].split(",")


def test_only_the_overlay_for_api_keys_needs_the_secret():
    """The operator drops a monitor whose Secret is missing, as an open service's is."""
    plain, keyed = (
        rendered(f"overlays/{name}")["ServiceMonitor"]["spec"]["endpoints"][0]
        for name in ("prometheus", "prometheus-keys")
    )
    (keys,) = (each["valueFrom"] for each in container_of("base")["env"] if "valueFrom" in each)
    assert keyed["authorization"]["credentials"]["name"] == keys["secretKeyRef"]["name"]
    assert plain.keys() == keyed.keys() - {"authorization"}


def test_the_service_reaches_every_port_of_the_image():
    ports = re.findall(r"FOVEATE_\w*PORT=(\d+)", (ROOT / "Dockerfile").read_text())
    named = {each["name"]: str(each["containerPort"]) for each in container_of("base")["ports"]}
    service = rendered("base")["Service"]["spec"]
    assert [named[each["targetPort"]] for each in service["ports"]] == ports
    assert pod_of("base")["enableServiceLinks"] is False  # which would overwrite those variables


def test_a_drain_has_time():
    pause = int(container_of("base")["lifecycle"]["preStop"]["exec"]["command"][1])
    assert pod_of("base")["terminationGracePeriodSeconds"] > pause + Settings().request_timeout


def test_a_service_with_the_pods_settings_answers_its_probes(start):
    containers = [container_of(name) for name in ("base", *KSERVE)]
    settings = {name for container in containers for name in variables(container)}
    known = {f"FOVEATE_{name.upper()}" for name in Settings.model_fields}
    assert settings - known == {"NVIDIA_DRIVER_CAPABILITIES"}
    server = start(env=variables(containers[0]), api_keys="first-key")
    probes = [each[key] for each in containers for key in each if key.endswith("Probe")]
    assert {server.http.get(probe["httpGet"]["path"]).status_code for probe in probes} == {200}
    assert server.classify(JPEG).status_code == 401
