"""The Open Inference Protocol, through Triton's own client."""

import base64
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from foveate.repository.store import Store
from tests.support import models
from tests.support.pictures import CORNERS, JPEG, assert_close, numbered
from tests.support.server import problem, wait_for
from tests.support.tensors import LAYOUTS, PICTURES

triton = pytest.importorskip("tritonclient.http")


@pytest.fixture
def connect():
    """Closes each client. One left to the collector can fail whichever test is running then."""
    with ExitStack() as clients:
        yield lambda server: clients.enter_context(
            triton.InferenceServerClient(f"127.0.0.1:{server.port}")
        )


def infer(client, pictures, binary=True, outputs=None, model="quadrants", **options):
    if not binary:
        pictures = [base64.b64encode(picture) for picture in pictures]
    image = triton.InferInput("image", [len(pictures)], "BYTES")
    image.set_data_from_numpy(np.array(pictures, object), binary_data=binary)
    return client.infer(model, [image], outputs=outputs, **options)


def test_health_and_metadata(connect, server):
    client = connect(server)
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("quadrants") and client.is_model_ready("quadrants", "1")
    assert not client.is_model_ready("nope")
    assert "classification" in client.get_server_metadata()["extensions"]
    assert client.get_model_metadata("quadrants")["outputs"][0]["shape"] == [-1, 13]
    assert client.get_model_config("quadrants")["input"][0]["data_type"] == "TYPE_STRING"


@pytest.mark.parametrize("binary_in", [True, False])
@pytest.mark.parametrize("binary_out", [True, False, None])
def test_scores(connect, server, binary_in, binary_out):
    outputs = None if binary_out is None else [triton.InferRequestedOutput("scores", binary_out)]
    result = infer(connect(server), PICTURES, binary_in, outputs, request_id="7")
    assert result.get_response()["id"] == "7"
    assert result.as_numpy("scores").shape == (2, 13)
    for number, scores in enumerate(result.as_numpy("scores")):
        assert_close(models.colours(scores), numbered(number))


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_tensors_that_tritons_users_send(connect, server, layout, binary):
    datatype, array = LAYOUTS[layout]
    if datatype == "BYTES" and not binary:
        array = np.vectorize(base64.b64encode, [object])(array)
    image = triton.InferInput("input__0", list(array.shape), datatype)
    image.set_data_from_numpy(array, binary_data=binary)
    scores = connect(server).infer("quadrants", [image]).as_numpy("scores")
    assert len(scores) == (len(array) if array.ndim in (2, 4) else 1)
    for number, row in enumerate(scores):
        assert_close(models.colours(row), numbered(number))


def test_nested_data_and_the_raw_binary_request(server):
    def scores(**request):
        reply = server.http.post("/v2/models/quadrants/infer", **request)
        length = reply.headers.get("Inference-Header-Content-Length")
        result = triton.InferResult.from_response_body(reply.content, header_length=length)
        return models.colours(result.as_numpy("scores")[0])

    assert_close(scores(content=JPEG, headers={"Inference-Header-Content-Length": "0"}), CORNERS)
    nested = tensor(datatype="UINT8", shape=[1, len(JPEG)], data=[list(JPEG)])
    assert_close(scores(json=nested), CORNERS)
    nested["inputs"][0]["data"][0][9] = 256
    reply = server.http.post("/v2/models/quadrants/infer", json=nested)
    assert problem(reply) == (400, "malformed_body")


def test_classification(connect, server):
    outputs = [triton.InferRequestedOutput("scores", class_count=3)]
    classes = infer(connect(server), [JPEG], outputs=outputs).as_numpy("scores")
    best = server.classify(JPEG).json()["predictions"][0]
    score, index, label = classes[0, 0].decode().split(":")
    assert classes.shape == (1, 3)
    assert (int(index), label) == (best["index"], best["label"])
    assert float(score) == pytest.approx(best["score"], abs=1e-3)
    outputs = [triton.InferRequestedOutput("scores", class_count=10**30)]
    assert infer(connect(server), [JPEG], outputs=outputs).as_numpy("scores").shape == (1, 13)


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_compression(connect, server, algorithm):
    options = {f"{way}_compression_algorithm": algorithm for way in ("request", "response")}
    scores = infer(connect(server), [JPEG], **options).as_numpy("scores")
    assert_close(models.colours(scores[0]), CORNERS)


@pytest.mark.parametrize("binary", [True, False])
def test_an_embedder_gives_the_vector_of_embed(connect, full_server, binary):
    client, outputs = connect(full_server), [triton.InferRequestedOutput("embedding", binary)]
    vector = full_server.http.post("/embed", content=JPEG).json()["embedding"]
    assert infer(client, [JPEG], True, outputs, "vector").as_numpy("embedding").tolist() == [vector]
    assert client.get_model_metadata("vector")["outputs"][0]["name"] == "embedding"
    assert client.get_model_config("vector")["output"][0]["dims"] == [-1, 13]


@pytest.mark.parametrize(
    ("model", "output", "words"),
    [
        ("vector", ("scores",), "The output of vector is 'embedding'"),
        ("vector", ("embedding", True, 3), "has no classes"),
        ("tint", ("scores",), "is for /stylize"),
    ],
)
def test_an_output_that_the_model_lacks(connect, full_server, model, output, words):
    with pytest.raises(triton.InferenceServerException, match=words):
        infer(connect(full_server), [JPEG], True, [triton.InferRequestedOutput(*output)], model)


def test_versions(connect, full_server):
    client = connect(full_server)
    counted = {"route": "/v2/models/{name}/versions/{version}/infer", "status": "200"}
    before = full_server.metric("foveate_requests_total", **counted)
    wait_for(lambda: client.get_model_metadata("pair")["versions"] == ["2", "1"], 20)
    for asked, version, sign in [("", "2", -1), ("1", "1", 1), ("2", "2", -1)]:
        result = infer(client, [JPEG], model="pair", model_version=asked)
        assert result.get_response()["model_version"] == version
        assert_close(sign * models.colours(result.as_numpy("scores")[0]), CORNERS)
    assert full_server.metric("foveate_requests_total", **counted) == before + 2
    assert not client.is_model_ready("pair", "3")
    for route in ("GET ", "GET /config", "POST /infer"):
        method, end = route.split(" ")
        reply = full_server.http.request(method, f"/v2/models/pair/versions/3{end}")
        assert problem(reply) == (404, "unknown_model")


def tensor(**changes):
    return {"inputs": [{"name": "image", "datatype": "BYTES", "shape": [1]} | changes]}


@pytest.mark.parametrize(
    "document",
    [
        tensor(name="input", datatype="FP32", shape=[1, 3, 2, 2], data=[0.5] * 12),
        tensor(datatype="FP32", shape=[8, 3, 224, 224], data=[0.5] * (8 * 3 * 224 * 224)),
        tensor(datatype="UINT8", shape=[1, 3, 2, 2], data=[9] * 12),
        tensor(data=[[255, 216]]),
        tensor(name="\N{DOG}" * 40, shape=["x"] * 20_000),
        {"inputs": [{}] * 20_000},
    ],
)
def test_what_is_no_picture_gets_a_short_refusal_that_says_what_to_send(server, document):
    reply = server.http.post("/v2/models/quadrants/infer", content=json.dumps(document))
    assert problem(reply) == (400, "malformed_body")
    assert "of datatype BYTES and shape [N]" in reply.json()["error"]
    assert len(reply.content) < 2000


def test_normalized_floats_are_refused_with_the_cause(connect, server):
    floats = triton.InferInput("input__0", [1, 3, 224, 224], "FP32")
    floats.set_data_from_numpy(np.zeros((1, 3, 224, 224), np.float32))
    with pytest.raises(triton.InferenceServerException, match="normalized already"):
        connect(server).infer("quadrants", [floats])


def test_errors_reach_the_client_in_words(connect, server):
    with pytest.raises(triton.InferenceServerException, match=r"image\[1\]: This is a PDF"):
        infer(connect(server), [JPEG, b"%PDF"])
    tensor = {"name": "image", "datatype": "BYTES", "shape": [2], "data": ["AAAA"]}
    reply = server.http.post("/v2/models/quadrants/infer", json={"inputs": [tensor]})
    assert problem(reply) == (400, "malformed_body")
    assert "shape is [2]" in reply.json()["error"]


def test_load_and_unload_are_off_unless_enabled(server):
    for action in ("load", "unload"):
        reply = server.http.post(f"/v2/repository/models/tint/{action}")
        assert problem(reply) == (403, "forbidden")


def test_models_change_with_no_restart_and_no_failed_request(
    connect, start, classifier_folder, tmp_path
):
    folder = shutil.copytree(classifier_folder, tmp_path / "models")
    Store(folder).record_defaults({"classify": "quadrants"})
    server = start(models=folder, model_control=True, workers=2)
    client, done = connect(server), threading.Event()

    def keep_asking():
        while not done.is_set():
            assert_close(models.seen(server, JPEG), CORNERS)

    def states():
        return {entry["name"]: entry["state"] for entry in client.get_model_repository_index()}

    with ThreadPoolExecutor() as pool:
        traffic = [pool.submit(keep_asking) for _ in range(2)]
        try:
            shutil.copytree(folder / "quadrants", folder / "second")
            assert states() == {"quadrants": "READY", "second": "UNAVAILABLE"}
            client.load_model("second")
            assert client.is_model_ready("second")
            client.load_model("quadrants")  # again, under traffic
            client.unload_model("second")
            assert states() == {"quadrants": "READY", "second": "UNAVAILABLE"}

            (folder / "quadrants/model.onnx").write_text("broken")
            with pytest.raises(triton.InferenceServerException, match="ONNX"):
                client.load_model("quadrants")
            with pytest.raises(triton.InferenceServerException, match="only a name"):
                client.load_model("second", config="{}")
            for name in ("%2e%2e", "..%2fmodels%2fsecond", "nope"):
                assert server.http.post(f"/v2/repository/models/{name}/load").status_code == 404
        finally:
            done.set()
    for asker in traffic:
        asker.result()
    assert server.metric("foveate_worker_restarts_total") == 0
