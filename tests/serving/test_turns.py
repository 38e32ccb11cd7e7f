"""No request keeps the others waiting, and what is counted is what clients got."""

import numpy as np
import onnx
import pytest

from foveate.repository.choosing import begin_trial
from foveate.repository.store import Store
from foveate.repository.versions import Trial
from tests.support import heads, models
from tests.support.pictures import JPEG, card, encoded
from tests.support.server import problem, wait_for, with_module

BOXES = "&".join(f"box=0,0,{20 + index},20" for index in range(256))

# A batch of "slow" takes a second, so that 256 boxes would take half a minute.
SLOW_MODEL = """
import sys, time
if "foveate.worker" in sys.orig_argv:
    from foveate.backends.cpu.model import CpuModel
    plain = CpuModel.run
    def run(self, *work):
        time.sleep("slow" in self._reference.signature.first.labels)
        return plain(self, *work)
    CpuModel.run = run
"""


def test_many_boxes_hold_up_nobody_and_end_when_their_client_leaves(start, tmp_path):
    for name in ("quick", "slow"):
        labels = [name, *models.LABELS[1:]]
        models.store(
            tmp_path / "m" / name, models.quadrants(), models.classifier_manifest(), labels
        )
    env = with_module(tmp_path, "sitecustomize", SLOW_MODEL)
    server = start(models=tmp_path / "m", device="cpu", env=env, request_timeout=240)

    def waiting():
        return server.metric("foveate_model_queue_depth", model="slow")

    with (
        server.begin(JPEG, path=f"/analyze?model=slow&{BOXES}"),
        server.begin(JPEG, path=f"/analyze?model=slow&{BOXES}"),
    ):
        wait_for(lambda: waiting() > 256)
        for name in ("quick", "slow"):
            assert server.classify(JPEG, model=name).status_code == 200
        assert waiting() > 256
    wait_for(lambda: waiting() == 0)
    assert server.metric("foveate_images_inferred_total", model="slow") < 256


def test_a_style_that_nobody_waits_for_is_stopped_midway(start, tmp_path):
    blurs = [
        models.node("Conv", [f"x{n}", "blur"], [f"x{n + 1}"], pads=[15] * 4) for n in range(12)
    ]
    constants = {"blur": np.eye(3, dtype="f")[..., None, None] * np.full((31, 31), 1 / 961, "f")}
    sides = [1, 3, "H", "W"]
    graph = models.graph(blurs, {"x0": sides}, {"x12": sides}, constants)
    models.store(tmp_path / "blur", graph, models.style_manifest())
    server = start(models=tmp_path, device="cpu", request_timeout=60)
    with server.begin(encoded(card((2000, 2000))), path="/stylize"):
        server.wait_for_queue(1)
        wait_for(lambda: server.metric("foveate_images_decoded_total"))
    assert server.http.post("/stylize", content=encoded(card((16, 16)))).status_code == 200
    assert server.metric("foveate_images_inferred_total") == 1
    assert "ERROR" not in server.log


def test_a_reply_holds_only_so_many_predictions(start):
    server = start(max_predictions=30)

    def analyze(boxes, **query):
        return server.http.post(
            "/analyze", content=JPEG, params={"box": ["0,0,9,9"] * boxes} | query
        )

    def batch(files):
        return server.http.post("/classify/batch", files=[("f", JPEG)] * files)

    assert analyze(2, threshold=0).status_code == batch(6).status_code == 200
    assert analyze(20, threshold=0.999).status_code == 200  # only those that pass count
    for reply in (analyze(3, threshold=0), analyze(7), batch(7)):
        assert problem(reply) == (413, "reply_too_large")
        assert "max_predictions" in reply.text


@pytest.mark.parametrize(("head", "agreement"), [("red", 1), ("green", 0)])
def test_the_head_that_was_asked_for_is_counted_and_compared(start, tmp_path, head, agreement):
    store = Store(tmp_path)
    heads.store(tmp_path / "heads")
    heads.store(second := tmp_path / "heads/2")
    graph = onnx.load(second / "model.onnx")
    green_inverted = np.repeat(np.float32([255, -255, 255]), 4)
    graph.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(green_inverted, "white"))
    onnx.save(graph, second / "model.onnx")
    (tmp_path / "heads/versions.toml").write_text("use = [1]\nlast = 2\n")
    begin_trial(store, "heads", Trial(version="2", kind="shadow", percent=100))
    server = start(models=tmp_path, access_log=True)

    best = server.classify(JPEG, output=head).json()["predictions"][0]["label"]
    wait_for(lambda: server.models()["heads"]["trial"]["comparisons"])
    assert server.models()["heads"]["trial"]["agreement"] == agreement
    assert server.metric("foveate_predictions_total", label=best) == 1
    assert server.metric("foveate_predictions_total") == 1
    server.wait_for_log(f'label="{best}"', 30)
