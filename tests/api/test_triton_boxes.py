"""Boxes through Triton's own clients, over HTTP and gRPC."""

import base64

import numpy as np
import pytest

from tests.support import grpc, models
from tests.support.pictures import CORNERS, JPEG, assert_close, numbered
from tests.support.server import problem
from tests.support.tensors import PICTURES

http = pytest.importorskip("tritonclient.http")
QUARTERS = np.array([[0, 0, 96, 64], [96, 0, 192, 64], [0, 64, 96, 128], [96, 64, 192, 128]])
TYPES = {"FP32": np.float32, "FP16": np.float16, "INT64": np.int64, "UINT8": np.uint8}


@pytest.fixture(params=["http", "grpc"])
def ask(request, full_server):
    """Returns the mean colour of each row that the pictures and boxes give."""
    if request.param == "http":
        triton, client = http, http.InferenceServerClient(f"127.0.0.1:{full_server.port}")
    else:
        triton, client = grpc.triton, grpc.connect(full_server)

    def tensor(name, datatype, array):
        made = triton.InferInput(name, list(array.shape), datatype)
        return made.set_data_from_numpy(array)

    def ask(pictures, boxes=None, datatype="FP32", name="boxes", **parameters):
        inputs = [tensor("input", "BYTES", np.array(pictures, object))]
        if boxes is not None:
            inputs.insert(0, tensor(name, datatype, boxes.astype(TYPES[datatype])))
        scores = client.infer("quadrants", inputs, parameters=parameters).as_numpy("scores")
        return np.array([models.colours(row).mean(axis=0) for row in scores])

    with client:
        yield ask


@pytest.mark.parametrize("datatype", ["FP32", "FP16", "INT64"])
def test_one_picture_has_a_row_for_each_box(ask, datatype):
    assert_close(ask([JPEG], QUARTERS + 0.3, datatype), CORNERS)


def test_several_pictures_have_a_box_each_or_share_one(ask):
    assert_close(ask(PICTURES, QUARTERS[[3, 1]]), [numbered(0)[3], numbered(1)[1]])
    assert_close(ask(PICTURES, box="0.2,64.4,95.6,128"), [numbered(0)[2], numbered(1)[2]])


def test_no_boxes_give_no_rows(ask):
    assert len(ask([JPEG], QUARTERS[:0])) == 0


@pytest.mark.parametrize(
    ("pictures", "boxes", "more", "words"),
    [
        (PICTURES, QUARTERS, {}, "one for each of the 2 pictures"),
        ([JPEG], QUARTERS / 192, {}, "shares of the picture"),
        ([JPEG], QUARTERS * np.nan, {}, "is not left,top,right,bottom"),
        ([JPEG], QUARTERS[:, :3], {}, r"shape \[M, 4\]"),
        ([JPEG], QUARTERS, {"datatype": "UINT8"}, r"shape \[M, 4\]"),
        ([JPEG], QUARTERS.repeat(65, axis=0), {}, "max_views"),
        ([JPEG], QUARTERS, {"box": "0,0,9,9"}, "only one of them"),
        ([JPEG], QUARTERS, {"name": "rois"}, 'must be named "boxes"'),
    ],
)
def test_refusals(ask, pictures, boxes, more, words):
    with pytest.raises(http.InferenceServerException, match=words):
        ask(pictures, boxes, **more)


def test_boxes_as_listed_numbers(full_server):
    def post(data):
        image = {"name": "x", "datatype": "BYTES", "shape": [1]}
        image["data"] = [base64.b64encode(JPEG).decode()]
        boxes = {"name": "boxes", "datatype": "FP32", "shape": [4, 4], "data": data}
        return full_server.http.post("/v2/models/quadrants/infer", json={"inputs": [image, boxes]})

    (in_json,) = post(QUARTERS.tolist()).json()["outputs"]
    for wrong in (QUARTERS[:3].tolist(), [None] * 16):
        assert problem(post(wrong)) == (400, "malformed_body")

    request = grpc.triton.service_pb2.ModelInferRequest(model_name="quadrants")
    request.inputs.add(name="x", datatype="BYTES", shape=[1]).contents.bytes_contents.append(JPEG)
    edges = request.inputs.add(name="boxes", datatype="INT32", shape=[4, 4]).contents.int_contents
    edges.extend(QUARTERS.ravel().tolist())
    with grpc.grpc.insecure_channel(grpc.address(full_server)) as channel:
        reply = channel.unary_unary(grpc.INFER)(request.SerializeToString())
    (raw,) = grpc.triton.service_pb2.ModelInferResponse.FromString(reply).raw_output_contents
    for scores in (np.array(in_json["data"]), np.frombuffer(raw, np.float32)):
        assert_close(np.array([models.colours(row)[0] for row in scores.reshape(4, 13)]), CORNERS)
