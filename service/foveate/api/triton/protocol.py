"""What the Open Inference Protocol means, in REST and gRPC alike."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pydantic import Field
from pydantic_core import to_json

from foveate import __version__
from foveate.api import options
from foveate.api.schemas import BoxQuery
from foveate.api.triton.inputs import Inputs
from foveate.errors import BadParameter, MalformedBody, RequestError, WrongTask
from foveate.images.geometry import Box
from foveate.lifecycle.leases import ServedModel
from foveate.serving.admission import Call
from foveate.serving.inference import InferRequest, InferResult
from foveate.serving.request_log import RequestRecord
from foveate.serving.service import Service
from foveate.tasks.base import Selection
from foveate.tasks.signature import Signature

SERVER_METADATA: dict[str, Any] = {
    "name": "foveate",
    "version": __version__,
    "extensions": [
        "binary_tensor_data",
        "classification",
        "model_configuration",
        "model_repository",
    ],
}
_LENGTH = struct.Struct("<I")

# Triton's, KServe's and MLServer's clients send these parameters, and none bears on an answer.
THEIRS = frozenset({
    "priority", "timeout", "sequence_id", "sequence_start", "sequence_end",
    "triton_enable_empty_final_response", "content_type", "headers",
})  # fmt: skip


class InferQuery(BoxQuery):
    version: str = Field("", description="Left out, the model's default version.")


class Wanted(NamedTuple):
    """Describes an output that a request asks for."""

    name: str
    classes: int = 0
    """The reply gives this many classes in place of the numbers."""
    binary: bool = True


class Output(NamedTuple):
    name: str
    datatype: str
    shape: tuple[int, int]
    binary: bool
    data: bytes
    """It is binary, or else the items of a JSON list."""


def find(service: Service, name: str, version: str) -> ServedModel:
    return _with_tensor(service.registry.find(name, None, version))


def _with_tensor(model: ServedModel) -> ServedModel:
    if model.signature.is_style:
        raise WrongTask(
            f"The model {model.name} is for /{model.signature.first.name}, and gives no tensor."
        )
    return model


def resolve(service: Service, record: RequestRecord, name: str, version: str) -> ServedModel:
    return _with_tensor(service.registry.resolve(record.resolved, name, None, version))


def model_metadata(service: Service, name: str, version: str) -> dict[str, Any]:
    model = find(service, name, version)
    return {
        "name": model.name,
        "versions": service.registry.versions(model.name),
        "platform": "foveate",
        "inputs": [{"name": "image", "datatype": "BYTES", "shape": [-1]}],
        "outputs": [
            {"name": output, "datatype": "FP32", "shape": [-1, head.width]}
            for output, head in model.signature.rows.items()
        ],
    }


def model_config(service: Service, name: str, version: str) -> dict[str, Any]:
    model = find(service, name, version)
    return {
        "name": model.name,
        "platform": "foveate",
        "max_batch_size": 0,  # Triton's way to say that `dims` is the whole shape
        "input": [{"name": "image", "data_type": "TYPE_STRING", "dims": [-1]}],
        "output": [
            {"name": output, "data_type": "TYPE_FP32", "dims": [-1, head.width]}
            for output, head in model.signature.rows.items()
        ],
    }


async def load(service: Service, name: str, has_parameters: bool) -> None:
    service.control.check_allowed(name)
    if has_parameters:
        raise BadParameter("A load takes only a name in the models folder: no config or files.")
    await service.control.load(name)


async def unload(service: Service, name: str, parameters: Iterable[str]) -> None:
    for each in parameters:
        options.check_name(each, ["unload_dependents"])  # which Triton's clients always send
    await service.control.unload(name)


async def infer(
    service: Service,
    call: Call,
    model: ServedModel,
    inputs: Inputs,
    wanted: Sequence[Wanted],
    query: InferQuery,
) -> list[Output]:
    """Each output has a row for each picture, or for each box if there are boxes."""
    signature, wanted = model.signature, _checked(model, wanted)
    selections = (tuple([Selection(each.name, each.classes or None) for each in wanted]),)
    pictures = [
        (InferRequest((model,), selections, boxes, query.bits), picture)
        for picture, boxes in _with_boxes(inputs, query.box)
    ]
    service.admission.check_wait(model, len(inputs.boxes or ()) // len(inputs.pictures) or 1)

    # Each picture's rows are written as they come, because all at once could hold up others.
    def write(result: InferResult) -> list[list[bytes]]:
        return [
            [_write_row(signature, *each) for each in zip(wanted, view, strict=True)]
            for view in result.outputs
        ]

    rows: list[list[bytes]] = []
    for index, each in enumerate(await service.pipeline.run_many(call, pictures, write)):
        if isinstance(each, RequestError):  # a tensor has no place for one picture's error
            raise type(each)(f"image[{index}]: {each}" if len(pictures) > 1 else str(each))
        rows += each
    outputs = []
    for column, (name, classes, binary) in enumerate(wanted):
        shape = (len(rows), classes or signature.rows[name].width)
        data = (b"" if binary else b",").join([row[column] for row in rows])
        outputs.append(Output(name, "BYTES" if classes else "FP32", shape, binary, data))
    return outputs


def _with_boxes(inputs: Inputs, box: str | None) -> list[tuple[bytes, tuple[Box, ...]]]:
    pictures, boxes = inputs
    if boxes is None:
        shared = (Box.parse(box),) if box else ()
        return [(picture, shared) for picture in pictures]
    if box:
        raise BadParameter("box: the request has the input `boxes` too. Send only one of them.")
    if len(pictures) == len(boxes):
        return [(picture, (own,)) for picture, own in zip(pictures, boxes, strict=True)]
    return [(pictures[0], tuple(boxes))] if boxes else []  # as when a detector found nothing


def _checked(model: ServedModel, wanted: Sequence[Wanted]) -> list[Wanted]:
    """Checks the outputs' names. A model's only output need not be named."""
    heads = model.signature.rows
    named: dict[str, Wanted] = {}
    for each in wanted:
        name = each.name or (next(iter(heads)) if len(heads) == 1 else "")
        if name not in heads:
            known = " or ".join(map(repr, heads))
            raise MalformedBody(f"The output of {model.name} is {known}, not {name[:50]!r}.")
        if name in named:
            raise MalformedBody(f"The request asks for the output {name!r} twice.")
        if each.classes and not heads[name].labelled:
            raise BadParameter(f"classification: {name!r} of {model.name} has no classes")
        named[name] = each._replace(name=name, classes=min(each.classes, heads[name].width))
    return list(named.values())


def _write_row(signature: Signature, wanted: Wanted, output: Any) -> bytes:
    if not wanted.classes:
        return (
            output.astype("<f4", copy=False).tobytes()
            if wanted.binary
            else to_json(output.tolist())[1:-1]
        )
    labels = signature.rows[wanted.name].labels
    texts = [f"{score:f}:{index}:{labels[index]}" for index, score in zip(*output, strict=True)]
    if wanted.binary:
        return b"".join([_LENGTH.pack(len(text)) + text for text in map(str.encode, texts)])
    return to_json(texts)[1:-1]
