"""The Open Inference Protocol over gRPC, through Triton's and gRPC's own clients."""

import gzip
import shutil

import numpy as np
import pytest

from tests.support import models
from tests.support.grpc import INFER, address, connect, grpc, image, refusal, triton
from tests.support.pictures import CORNERS, JPEG, assert_close, card, encoded, numbered
from tests.support.server import wait_for
from tests.support.tensors import LAYOUTS, PICTURES


@pytest.fixture
def client(full_server):
    with connect(full_server) as client:
        yield client


@pytest.fixture
def channel(full_server):
    with grpc.insecure_channel(address(full_server)) as channel:
        yield channel


def listed(*pictures, **changes):
    """A request with the pictures in `contents`, as clients in other languages write it."""
    tensor = {"name": "image", "datatype": "BYTES", "shape": [len(pictures)]}
    tensor |= {"contents": {"bytes_contents": pictures}} | changes
    return triton.service_pb2.ModelInferRequest(model_name="quadrants", inputs=[tensor])


def test_health_and_metadata(client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("quadrants") and client.is_model_ready("quadrants", "1")
    assert not client.is_model_ready("nope") and not client.is_model_ready("quadrants", "2")
    assert "classification" in client.get_server_metadata().extensions
    assert client.get_model_metadata("quadrants").outputs[0].shape == [-1, 13]
    config = client.get_model_config("vector", as_json=True)["config"]
    assert config["output"] == [
        {"name": "embedding", "data_type": "TYPE_FP32", "dims": ["-1", "13"]}
    ]


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_scores(client, compression):
    options = {"request_id": "7", "compression_algorithm": compression}
    result = client.infer("quadrants", image(PICTURES), **options)
    assert result.get_response().id == "7"
    assert result.as_numpy("scores").shape == (2, 13)
    for number, scores in enumerate(result.as_numpy("scores")):
        assert_close(models.colours(scores), numbered(number))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_tensors_that_tritons_users_send(client, layout):
    datatype, array = LAYOUTS[layout]
    tensor = triton.InferInput("image", array.shape, datatype).set_data_from_numpy(array)
    scores = client.infer("quadrants", [tensor]).as_numpy("scores")
    assert len(scores) == (len(array) if array.ndim in (2, 4) else 1)
    for number, row in enumerate(scores):
        assert_close(models.colours(row), numbered(number))


def test_a_file_as_a_list_of_its_bytes(channel):
    request = listed(datatype="UINT8", shape=[1, len(JPEG)], contents={"uint_contents": list(JPEG)})
    infer = channel.unary_unary(INFER, None, triton.service_pb2.ModelInferResponse.FromString)
    (scores,) = triton.InferResult(infer(request.SerializeToString())).as_numpy("scores")
    assert_close(models.colours(scores), CORNERS)


def test_classes_and_vectors_are_those_of_http(full_server, client):
    outputs = [triton.InferRequestedOutput("scores", class_count=100)]
    (classes,) = client.infer("quadrants", image([JPEG]), outputs=outputs).as_numpy("scores")
    predictions = full_server.classify(JPEG, top_k=100).json()["predictions"]
    assert [text.decode().split(":")[2] for text in classes] == [p["label"] for p in predictions]
    vector = full_server.http.post("/embed", content=JPEG).json()["embedding"]
    assert client.infer("vector", image([JPEG])).as_numpy("embedding").tolist() == [vector]


def test_versions(client):
    wait_for(lambda: client.get_model_metadata("pair").versions == ["2", "1"], 20)
    for asked, version, sign in [("", "2", -1), ("1", "1", 1)]:
        result = client.infer("pair", image([JPEG]), asked)
        assert result.get_response().model_version == version
        assert_close(sign * models.colours(result.as_numpy("scores")[0]), CORNERS)


@pytest.mark.parametrize("compression", list(grpc.Compression))
def test_a_large_listed_picture_and_the_request_id(channel, compression):
    request = listed(encoded(card((1800, 1200)), "BMP"), JPEG).SerializeToString()
    infer = channel.unary_unary(INFER, None, triton.service_pb2.ModelInferResponse.FromString)
    reply, call = infer.with_call(
        request, metadata=[("x-request-id", "a-1")], compression=compression
    )
    assert ("x-request-id", "a-1") in call.trailing_metadata()
    for scores in triton.InferResult(reply).as_numpy("scores"):
        assert_close(models.colours(scores), CORNERS)


@pytest.mark.parametrize(
    ("model", "pictures", "version", "code", "words"),
    [
        ("nope", [JPEG], "", "NOT_FOUND", "The models are"),
        ("pair", [JPEG], "3", "NOT_FOUND", "version"),
        ("tint", [JPEG], "", "INVALID_ARGUMENT", "/stylize"),
        ("quadrants", [JPEG, b"%PDF"], "", "INVALID_ARGUMENT", "image[1]: This is a PDF"),
        ("quadrants", [b""] * 257, "", "RESOURCE_EXHAUSTED", "max_files"),
    ],
)
def test_refusals(client, model, pictures, version, code, words):
    status, message = refusal(client.infer, model, image(pictures), version)
    assert status == code
    assert words in message


def test_a_float_tensor_is_told_what_to_send(client):
    pixels = triton.InferInput("input", [1, 3, 224, 224], "FP32")
    pixels.set_data_from_numpy(np.zeros((1, 3, 224, 224), np.float32))
    status, message = refusal(client.infer, "quadrants", [pixels])
    assert status == "INVALID_ARGUMENT"
    assert "of datatype BYTES and shape [N]" in message


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (JPEG, "not a valid ModelInferRequest"),
        (b"\xff" * 10**6, "not a valid ModelInferRequest"),
        (gzip.compress(JPEG)[:-9], "gzip data is cut off"),
        (listed(JPEG, shape=[2]).SerializeToString(), "The shape is [2]"),
        (listed(*[b"x"] * 10**6).SerializeToString(), "more than 1280 values"),
        (listed(contents={"uint_contents": [7] * 10**6}).SerializeToString(), "1280 values"),
    ],
    ids=["a file", "noise", "cut off", "shape", "many elements", "pixels"],
)
def test_malformed_messages(channel, message, words):
    with pytest.raises(grpc.RpcError) as caught:
        channel.unary_unary(INFER)(message)
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert words in caught.value.details()
    assert ("x-error-code", "malformed_body") in caught.value.trailing_metadata()


def test_calls_are_counted_as_requests_are(full_server, client):
    def counts():
        labels = {"route": INFER, "model": "vector"}
        return np.array(
            [
                full_server.metric("foveate_requests_total", status=s, **labels)
                for s in ("200", "415")
            ]
        )

    before = counts()
    client.infer("vector", image([JPEG]))
    refusal(client.infer, "vector", image([b"%PDF"]))
    assert (counts() - before).tolist() == [1, 1]


def test_reflection_describes_every_service(channel):
    from google.protobuf.descriptor_pool import DescriptorPool
    from grpc_reflection.v1alpha import proto_reflection_descriptor_database as reflection

    database = reflection.ProtoReflectionDescriptorDatabase(channel)
    pool = DescriptorPool(database)
    services = [pool.FindServiceByName(name) for name in database.get_services()]
    methods = {method.name for service in services for method in service.methods}
    assert {"ModelInfer", "Check"} <= methods


def test_the_repository(client, start, classifier_folder, tmp_path):
    assert refusal(client.unload_model, "tint")[0] == "PERMISSION_DENIED"
    folder = shutil.copytree(classifier_folder, tmp_path / "models")
    with connect(start(models=folder, model_control=True, grpc_port=0)) as own:
        shutil.copytree(folder / "quadrants", folder / "second")
        own.load_model("second")
        assert own.is_model_ready("second")
        own.unload_model("second")
        states = {entry.name: entry.state for entry in own.get_model_repository_index().models}
        assert states == {"quadrants": "READY", "second": "UNAVAILABLE"}
        assert refusal(own.load_model, "second", config="{}")[0] == "INVALID_ARGUMENT"
        (folder / "second/model.onnx").write_text("broken")
        assert refusal(own.load_model, "second")[0] == "FAILED_PRECONDITION"
