"""The route that lists a model's labels, and the clients' method for it."""

import pytest

import foveate
from tests.support import heads, models
from tests.support.server import problem


def test_the_labels_come_in_the_order_of_the_scores(full_server):
    assert full_server.http.get("/models/pair/labels").json() == {
        "model": "pair",
        "version": "2",
        "output": "scores",
        "labels": models.LABELS,
        "activation": "softmax",
        "thresholds": None,
    }


def test_the_client_names_a_version_or_a_head(full_server):
    with foveate.Client(full_server.url) as client:
        assert client.labels("pair", version=1).version == "1"
        red = client.labels("heads", output="red")
    assert (red.labels, red.activation, red.thresholds) == (heads.QUARTERS, "none", [250, 10] * 2)


@pytest.mark.parametrize(
    ("url", "refusal"),
    [
        ("absent/labels", (404, "unknown_model")),
        ("pair/labels?version=9", (404, "unknown_model")),
        ("pair/labels?version=", (422, "bad_parameter")),
        ("heads/labels", (422, "bad_parameter")),
        ("vector/labels", (422, "wrong_task")),
    ],
)
def test_refusals(full_server, url, refusal):
    assert problem(full_server.http.get(f"/models/{url}")) == refusal
