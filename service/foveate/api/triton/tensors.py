"""The protocol's request and reply over REST, in JSON and in Triton's binary form."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError
from pydantic_core import to_json
from starlette.responses import Response

from foveate.api import json_body
from foveate.api.exchange import Reply
from foveate.api.options import Pairs, Strict
from foveate.api.triton import inputs, protocol
from foveate.errors import BadParameter, MalformedBody, explain
from foveate.lifecycle.leases import ServedModel
from foveate.settings import Settings

HEADER_LENGTH = "inference-header-content-length"


class _Parameters(Strict):
    model_config = ConfigDict(frozen=True)  # pydantic would copy a default that can change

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
    inputs: list[InputTensor] = Field(max_length=2)
    outputs: list[RequestedOutput] = Field([], fail_fast=True, description="Left out, all.")

    def options(self, name: str) -> Pairs:
        """Returns the options that the URL may give too. `name` is the model in the path."""
        if self.model_name not in ("", name):
            raise BadParameter(f"model_name: the path names another model, {name[:100]!r}.")
        stated = self.parameters
        versions = [("version", self.model_version), ("version", stated.version)]
        return [*versions, ("bits", stated.bits), ("box", stated.box)]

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
    """Only the OpenAPI document uses this, since `write_response` is quicker."""

    model_name: str
    model_version: str
    id: str | None = None
    outputs: list[OutputTensor]


# Triton's raw binary request is one file, and wants every output as binary.
RAW_REQUEST = InferRequest(inputs=[], parameters=InferParameters(binary_data_output=True))


async def read_request(
    body: bytes, header_length: str | None, settings: Settings
) -> tuple[InferRequest, inputs.Inputs]:
    if header_length == "0":
        return RAW_REQUEST, inputs.Inputs([body])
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
    tensors = request.inputs
    image, boxes = inputs.find_tensors(tensors)
    count = inputs.count_pictures(tensors[image], settings.max_files)
    data = _data_of(tensors, memoryview(body)[split:])
    pictures = await _pictures(tensors[image], data[image], count)
    if boxes is None:
        return request, inputs.Inputs(pictures)
    regions = inputs.read_boxes(tensors[boxes], data[boxes], count, settings.max_views)
    return request, inputs.Inputs(pictures, regions)


def _data_of(tensors: list[InputTensor], binary: memoryview) -> list[memoryview | list[Any]]:
    """Returns each tensor's part of the binary data, or else its listed data in one flat list."""
    found: list[memoryview | list[Any]] = []
    end = 0
    for tensor in tensors:
        if (size := tensor.parameters.binary_data_size) is None:
            found.append(_flat(tensor))
        else:
            found.append(binary[end : end + size])
            end += size
    if end != len(binary):
        raise MalformedBody(f"binary_data_size is {end}, but {len(binary)} bytes follow.")
    return found


def _flat(tensor: InputTensor) -> list[Any]:
    data = tensor.data
    for _ in tensor.shape[1:4]:
        if all(isinstance(row, list) for row in data):
            data = [element for row in data for element in row]
    return data


async def _pictures(image: InputTensor, data: memoryview | list[Any], count: int) -> list[bytes]:
    if not isinstance(data, list):
        return inputs.exactly(count, inputs.split(image, data))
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
    head = b'%b,"outputs":[%b]}' % (to_json(document)[:-1], b",".join(map(_describe, outputs)))
    if not (tail := [output.data for output in outputs if output.binary]):
        return Reply(head)
    length = HEADER_LENGTH.encode(), b"%d" % len(head)
    return Reply(b"".join([head, *tail]), length, media_type=b"application/octet-stream")


def _describe(output: protocol.Output) -> bytes:
    tensor = to_json({"name": output.name, "datatype": output.datatype, "shape": output.shape})
    if output.binary:
        return b'%b,"parameters":{"binary_data_size":%d}}' % (tensor[:-1], len(output.data))
    return b'%b,"data":[%b]}' % (tensor[:-1], output.data)
