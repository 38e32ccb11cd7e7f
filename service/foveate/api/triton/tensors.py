"""The protocol's request and reply over REST, in JSON and in Triton's binary form."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError
from starlette.responses import Response

from foveate.api import json_body
from foveate.api.options import Pairs, Strict
from foveate.api.triton import inputs, protocol
from foveate.errors import BadParameter, MalformedBody, explain
from foveate.lifecycle.leases import ServedModel

HEADER_LENGTH = "inference-header-content-length"


class _Parameters(Strict):
    ignored = protocol.THEIRS


class InputParameters(_Parameters):
    binary_data_size: NonNegativeInt | None = None


class InputTensor(Strict):
    name: str = Field(examples=["image"])
    datatype: str = Field(examples=["BYTES"])
    shape: list[int] = Field(examples=[[1]], fail_fast=True)
    parameters: InputParameters = InputParameters()
    data: list[Any] = Field([], description="Each picture file in base64, or for UINT8 its bytes.")


class OutputParameters(_Parameters):
    binary_data: bool | None = None
    classification: NonNegativeInt = 0


class RequestedOutput(Strict):
    name: str = Field("", examples=["scores"])
    parameters: OutputParameters = OutputParameters()


class InferParameters(_Parameters, protocol.InferQuery):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # {"version": 2}

    binary_data_output: bool = False


class InferRequest(Strict):
    id: str | None = None
    model_name: str = Field("", description="If given, the same as in the path.")
    model_version: str | int = ""
    parameters: InferParameters = InferParameters()
    inputs: list[InputTensor] = Field(max_length=1)
    outputs: list[RequestedOutput] = Field([], fail_fast=True, description="Left out, all.")

    def options(self, name: str) -> Pairs:
        """Those of its URL that the body gives too. `name` is the model in the path."""
        if self.model_name not in ("", name):
            raise BadParameter(f"model_name: the path names another model, {name[:100]!r}.")
        stated = self.parameters
        return [("version", self.model_version), ("version", stated.version), ("bits", stated.bits)]

    def wanted(self, model: ServedModel) -> list[protocol.Wanted]:
        usual = self.parameters.binary_data_output
        return [
            protocol.Wanted(
                each.name,
                each.parameters.classification,
                usual if each.parameters.binary_data is None else each.parameters.binary_data,
            )
            for each in self.outputs
        ] or [protocol.Wanted(name, binary=usual) for name in model.signature.rows]


class OutputTensor(BaseModel):
    name: str
    datatype: str
    shape: list[int]
    data: list[float | str] = Field(description="All rows, one after another.")


class InferResponse(BaseModel):
    """For the OpenAPI document. `write_response` is quicker."""

    model_name: str
    model_version: str
    id: str | None = None
    outputs: list[OutputTensor]


async def read_request(
    body: bytes, header_length: str | None, max_files: int
) -> tuple[InferRequest, list[bytes]]:
    if header_length == "0":  # Triton's raw binary request: one file, and every output as binary
        return InferRequest(inputs=[], parameters=InferParameters(binary_data_output=True)), [body]
    try:
        split = len(body) if header_length is None else int(header_length)
        request = InferRequest.model_validate(await json_body.parse(body[:split]))
    except MalformedBody as error:
        raise MalformedBody(f"{error} {inputs.WHAT_TO_SEND}") from None
    except ValidationError as error:
        if error.errors()[0]["loc"][:1] == ("parameters",):
            raise BadParameter(explain(error.errors())) from None
        raise MalformedBody(f"{explain(error.errors())}. {inputs.WHAT_TO_SEND}") from None
    except ValueError:
        raise MalformedBody(f"The header {HEADER_LENGTH} is not a number.") from None
    count = inputs.count_pictures(request.inputs, max_files)
    (image,) = request.inputs
    if (size := image.parameters.binary_data_size) is None:
        return request, await _listed(image, count)
    if size != len(body) - split:
        raise MalformedBody(f"binary_data_size is {size}, but {len(body) - split} bytes follow.")
    return request, inputs.exactly(count, inputs.split(image, body, split))


async def _listed(image: InputTensor, count: int) -> list[bytes]:
    """The pictures in `data`, which may be flat or have a list for each row."""
    data = image.data
    for _ in image.shape[1:4]:
        if all(isinstance(row, list) for row in data):
            data = [element for row in data for element in row]
    if image.datatype == "UINT8":
        return inputs.exactly(count, inputs.split(image, inputs.as_bytes(data)))
    return [await _from_base64(each) for each in inputs.exactly(count, data)]


async def _from_base64(element: object) -> bytes:
    if not isinstance(element, str):
        raise MalformedBody(f"In JSON, each picture is a base64 string. {inputs.WHAT_TO_SEND}")
    return await json_body.decode_base64(element)


def write_response(model: ServedModel, id: str | None, outputs: list[protocol.Output]) -> Response:
    document = {"model_name": model.name, "model_version": model.version}
    if id is not None:
        document["id"] = id
    head = _joined(document, b'"outputs": [%b]' % b", ".join(map(_describe, outputs)))
    if not (tail := [output.data for output in outputs if output.binary]):
        return Response(head, media_type="application/json")
    body = b"".join([head, *tail])
    return Response(body, 200, {HEADER_LENGTH: str(len(head))}, "application/octet-stream")


def _describe(output: protocol.Output) -> bytes:
    tensor = {"name": output.name, "datatype": output.datatype, "shape": output.shape}
    if output.binary:
        return _joined(tensor, b'"parameters": {"binary_data_size": %d}' % len(output.data))
    return _joined(tensor, b'"data": [%b]' % output.data)


def _joined(document: Mapping[str, object], member: bytes) -> bytes:
    """The object, with one more member that is JSON already."""
    return b"%b, %b}" % (json.dumps(document)[:-1].encode(), member)
