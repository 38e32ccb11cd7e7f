"""The protocol's request and its tensors, in JSON and in Triton's binary form."""

import json
import struct
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError
from starlette.responses import Response

from foveate.api.uploads import decode_base64
from foveate.errors import MalformedBody, TooManyFiles, explain

HEADER_LENGTH = "inference-header-content-length"
_LENGTH = struct.Struct("<I")


class _InputParameters(BaseModel):
    binary_data_size: NonNegativeInt | None = None


class _Input(BaseModel):
    name: Literal["image"]
    datatype: Literal["BYTES"]
    shape: tuple[NonNegativeInt]
    parameters: _InputParameters = _InputParameters()
    data: list[str] = []


class _OutputParameters(BaseModel):
    binary_data: bool | None = None
    classification: NonNegativeInt = 0


class _Output(BaseModel):
    name: Literal["scores"] = "scores"
    parameters: _OutputParameters = _OutputParameters()


class _Parameters(BaseModel):
    binary_data_output: bool = False


class InferRequest(BaseModel):
    id: str | None = None
    parameters: _Parameters = _Parameters()
    inputs: tuple[_Input]
    outputs: list[_Output] = Field([], max_length=1)

    @property
    def classes(self) -> int:
        """How many "score:index:label" strings to give in place of the scores, if any."""
        return self.outputs[0].parameters.classification if self.outputs else 0

    @property
    def binary(self) -> bool:
        stated = self.outputs[0].parameters.binary_data if self.outputs else None
        return self.parameters.binary_data_output if stated is None else stated


def read_request(
    body: bytes, header_length: str | None, max_files: int
) -> tuple[InferRequest, list[bytes]]:
    try:
        split = len(body) if header_length is None else int(header_length)
        request = InferRequest.model_validate_json(body[:split])
    except ValidationError as error:
        raise MalformedBody(explain(error.errors())) from None
    except ValueError:
        raise MalformedBody(f"The header {HEADER_LENGTH} is not a number.") from None
    (image,) = request.inputs
    (count,) = image.shape
    if count > max_files:
        raise TooManyFiles(f"The request holds more than {max_files} pictures (max_files).")
    if (size := image.parameters.binary_data_size) is None:
        pictures = [decode_base64(text) for text in image.data[: count + 1]]
    elif size != len(body) - split:
        raise MalformedBody(f"binary_data_size is {size}, but {len(body) - split} bytes follow.")
    else:
        pictures = list(_split(body, split, count + 1))
    if len(pictures) != count or not count:
        raise MalformedBody(f"The shape is [{count}], which is not the number of pictures sent.")
    return request, pictures


def _split(body: bytes, position: int, most: int) -> Iterator[bytes]:
    for _ in range(most):
        if position == len(body):
            return
        start = position + _LENGTH.size
        position = start + int.from_bytes(body[position:start], "little")
        if position > len(body):
            raise MalformedBody("A picture's length runs past the end of the binary data.")
        yield body[start:position]


def write_response(model: str, request: InferRequest, rows: Sequence[Any]) -> Response:
    """A row is an array of scores or, for classification, a list of strings."""
    output: dict[str, Any] = {
        "name": "scores",
        "datatype": "BYTES" if request.classes else "FP32",
        "shape": [len(rows), len(rows[0])],
    }
    document = {"model_name": model, "model_version": "1", "outputs": [output]}
    if request.id is not None:
        document["id"] = request.id
    values = [text for row in rows for text in row] if request.classes else np.concatenate(rows)
    if not request.binary:
        output["data"] = values if isinstance(values, list) else values.tolist()
        return Response(json.dumps(document), media_type="application/json")
    if isinstance(values, list):
        raw = b"".join(_LENGTH.pack(len(text)) + text for text in map(str.encode, values))
    else:
        raw = values.astype("<f4").tobytes()
    output["parameters"] = {"binary_data_size": len(raw)}
    head = json.dumps(document).encode()
    return Response(head + raw, 200, {HEADER_LENGTH: str(len(head))}, "application/octet-stream")
