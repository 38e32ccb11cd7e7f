import re

import pytest

from foveate.settings import Settings
from tests.support.pictures import ROOT

kubernetes_validate = pytest.importorskip("kubernetes_validate")
yaml = pytest.importorskip("yaml")


def documents(file):
    return list(yaml.safe_load_all((ROOT / file).read_text()))


def assert_valid(document):
    kubernetes_validate.validate(document, "1.31", strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(document | {"spec": {"misspelt": 1}}, "1.31", strict=True)


def test_kubernetes_objects_match_their_schemas():
    for document in documents("deploy/kubernetes/foveate.yaml"):
        assert_valid(document)


@pytest.mark.parametrize("file", ["kserve.yaml", "kserve-standard.yaml"])
def test_the_inference_services_container_matches_its_schema(file):
    (service,) = documents(f"deploy/kubernetes/{file}")
    spec = {"containers": service["spec"]["predictor"]["containers"]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": service["metadata"], "spec": spec}
    assert_valid(pod)


def test_the_standard_mode_scales_on_what_kubernetes_can_measure():
    (service,) = documents("deploy/kubernetes/kserve-standard.yaml")
    predictor = service["spec"]["predictor"]
    assert predictor["scaleMetric"] in predictor["containers"][0]["resources"]["requests"]


def test_every_port_of_the_image_is_published():
    image = dict(re.findall(r"(FOVEATE_\w*PORT)=(\d+)", (ROOT / "Dockerfile").read_text()))
    ports = [image["FOVEATE_PORT"], image["FOVEATE_GRPC_PORT"]]
    compose = documents("docker-compose.yml")[0]["services"]["foveate"]
    assert [each.split(":")[1] for each in compose["ports"]] == ports
    deployment, service, _ = documents("deploy/kubernetes/foveate.yaml")
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    named = {each["name"]: str(each["containerPort"]) for each in container["ports"]}
    assert [named[each["targetPort"]] for each in service["spec"]["ports"]] == ports


def test_probes_are_answered_and_a_drain_has_time(server):
    pod = documents("deploy/kubernetes/foveate.yaml")[0]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert server.http.get(container[probe]["httpGet"]["path"]).status_code == 200
    pause = int(container["lifecycle"]["preStop"]["exec"]["command"][1])
    assert pod["terminationGracePeriodSeconds"] > pause + Settings().request_timeout
