"""No option is dropped, on any route and wherever it is given."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from tests.support.pictures import GREYS, JPEG, TWELVE_BITS, assert_close
from tests.support.server import problem

INFER = "/v2/models/pair/infer"
ROUTES = [
    "/classify", "/classify/batch", "/embed", "/embed/batch", "/analyze", "/analyze/batch",
    "/stylize", "/preview", "/hf/pair", INFER, "/v2/models/pair/versions/1/infer",
]  # fmt: skip
IMAGE = base64.b64encode(JPEG).decode()
TENSOR = {"name": "image", "datatype": "BYTES", "shape": [1], "data": [IMAGE]}


def post(server, url, data=JPEG):
    if "/batch" in url:
        return server.http.post(url, files={"files": data})
    return server.http.post(url, content=data, headers={"Inference-Header-Content-Length": "0"})


def refusal(reply):
    assert problem(reply) == (422, "bad_parameter")
    return reply.json()["detail"]


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_checks_its_url(full_server, route):
    assert "Did you mean 'bits'?" in refusal(post(full_server, f"{route}?bit=12"))
    assert "two different values" in refusal(post(full_server, f"{route}?bits=12&bits=10"))
    assert post(full_server, f"{route}?bits=12&bits=12&").status_code == 200


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("/classify?model_name=pair", "Did you mean 'model'?"),
        ("/classify?model_version=1", "Did you mean 'version'?"),
        ("/classify?treshold=0.5", "Did you mean 'threshold'?"),
        ("/classify?Model=pair", "Did you mean 'model'?"),
        ("/classify?model=pair&model=quadrants", "model: the request gives two"),
        ("/classify?box=0,0,9,9&box=1,1,9,9", "box: the request gives two"),
        ("/classify?model=", "model: it is empty"),
        ("/classify/batch?model=pair&version=", "version: it is empty"),
        ("/embed?output=", "output: it is empty"),
        ("/analyze?model=pair&model=", "model: it is empty"),
        ("/stylize?model", "model: it is empty"),
        ("/hf/pair?version=", "version: it is empty"),
        (f"{INFER}?version=", "version: it is empty"),
        ("/embed?top_k=3", "The options are: bits, model"),
        ("/analyze?model=pair&version=1", "no option 'version'"),
        (f"{INFER}?model_version=1", "Did you mean 'version'?"),
        ("/v2/models/pair/versions/1/infer?version=2", "no option 'version'"),
        ("/v2/repository/models/pair/load?version=1", "The options are: none"),
    ],
)
def test_a_slip_in_the_url_is_named(full_server, url, words):
    assert words in refusal(post(full_server, url))


@pytest.mark.parametrize(
    ("route", "document", "words"),
    [
        ("/classify", {"image": IMAGE, "model_name": "pair"}, "Did you mean 'model'?"),
        ("/hf/pair", {"inputs": IMAGE, "top_k": 1}, "no option 'top_k'"),
        ("/hf/pair", {"inputs": IMAGE, "parameters": {"topk": 1}}, "Did you mean 'top_k'?"),
        (INFER, {"inputs": [TENSOR], "version": "1"}, "Did you mean 'model_version'?"),
        (INFER, {"inputs": [TENSOR], "model_name": "quadrants"}, "another model"),
        (INFER, {"inputs": [TENSOR], "parameters": {"top_k": 3}}, "no option 'top_k'"),
        (INFER, {"inputs": [TENSOR], "parameters": {"bits": 17}}, "bits"),
        (INFER, {"inputs": [TENSOR | {"parameters": {"bits": 12}}]}, "no option 'bits'"),
        (f"{INFER}?version=2", {"inputs": [TENSOR], "model_version": "1"}, "two different"),
        (f"{INFER}?version=2", {"inputs": [TENSOR], "parameters": {"version": 1}}, "two different"),
        ("/v2/repository/index", {"redy": True}, "Did you mean 'ready'?"),
        ("/v2/repository/models/pair/load", {"version": "1"}, "no option 'version'"),
        ("/v2/repository/models/pair/unload", {"version": "1"}, "no option 'version'"),
        (
            "/v2/repository/models/pair/unload",
            {"parameters": {"version": 1}},
            "no option 'version'",
        ),
    ],
)
def test_a_slip_in_json_is_named(full_server, route, document, words):
    assert words in refusal(full_server.http.post(route, json=document))


def test_a_blank_field_of_a_form_says_nothing(full_server):
    reply = full_server.http.post("/classify", files={"f": JPEG}, data={"model": "", "version": ""})
    assert reply.json()["model"] == "quadrants"


def test_a_slip_in_a_form_is_named(full_server):
    reply = full_server.http.post("/classify", files={"file": JPEG}, data={"treshold": "0.5"})
    assert "Did you mean 'threshold'?" in refusal(reply)


@pytest.mark.parametrize("box", ["0,0,9,9", [0, 0, 9, 9], [[0, 0, 9, 9]], ["0,0,9,9"]])
def test_a_box_in_json(full_server, box):
    (result,) = full_server.http.post("/analyze", json={"image": IMAGE, "box": box}).json()[
        "results"
    ]
    assert result["box"] == [0, 0, 9, 9]


def test_no_boxes_in_json_give_no_results(full_server):
    reply = full_server.http.post("/analyze", json={"image": IMAGE, "box": []})
    assert reply.json() == {"results": []}


def test_other_clients_own_fields_pass(full_server):
    kserve = {
        "id": "7",
        "model_name": "pair",
        "model_version": "1",
        "parameters": {"content_type": "np", "priority": 1, "timeout": 9},
        "inputs": [TENSOR | {"parameters": {"content_type": "base64"}}],
        "outputs": None,
    }
    assert full_server.http.post(INFER, json=kserve).json()["model_version"] == "1"
    hugging_face = {"inputs": IMAGE, "options": {"wait_for_model": True}}
    assert full_server.http.post("/hf/pair", json=hugging_face).status_code == 200
    assert full_server.http.get("/models?_=1").status_code == 200


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_takes_bits(full_server, route):
    assert "the option `bits`" in post(full_server, route, TWELVE_BITS).text
    reply = post(full_server, f"{route}?bits=12", TWELVE_BITS)
    assert reply.status_code == 200 and b'"error"' not in reply.content
    if route == "/preview":
        assert_close(
            np.asarray(Image.open(io.BytesIO(reply.content)))[::127, ::191].reshape(4, 3), GREYS
        )
