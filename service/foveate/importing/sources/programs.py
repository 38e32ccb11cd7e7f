"""TorchScript and torch.export's .pt2 files. Loading either runs code that is in the file."""

import io
import logging
import os
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
import torch

from foveate.errors import SetupError
from foveate.importing.sources import kinds, pytorch
from foveate.importing.sources.facts import Origin
from foveate.importing.sources.findings import STAND_IN_SIZE, Findings


def export(path: Path, is_script: bool, found: Findings) -> onnx.ModelProto:
    if found.choices.arch:
        raise SetupError(f"--arch is for bare weights, and {path.name} has its architecture")
    return _script(path, found) if is_script else _program(path, found)


def _script(path: Path, found: Findings) -> onnx.ModelProto:
    module = torch.jit.load(path, map_location="cpu").eval()
    if training := list(filter(_script_trains, module.inlined_graph.nodes())):
        raise kinds.in_training_mode(path.name, training[0].kind())
    arguments = module.forward.schema.arguments[1:]
    takes = [str(each.type) for each in arguments if not each.has_default_value()]
    if takes != ["Tensor"]:
        kind = ", as a detector does" if takes == ["List[Tensor]"] else ""
        raise SetupError(
            f"{path.name} takes {' and '.join(takes)}{kind}. "
            "foveate gives a model one batch of pictures and nothing else"
        )
    first = next((weights for weights in module.parameters() if weights.ndim == 4), None)
    if first is not None and first.shape[1] == 1:
        found.state("its first layer takes one channel", channels="grey")
    if found.is_style:  # a style takes any size
        found.learn(Origin.ASSUMED, "", size=STAND_IN_SIZE)
    found.ask_size()
    planes, file = pytorch.example(found), io.BytesIO()
    given = pytorch.run(module, planes, "Pass --size, and --task stylize for a style")
    outputs = _named(given)
    shapes = [output.shape for output in outputs.values()]
    if all(len(shape) == 4 and shape[1] != 3 and shape[2] > 1 for shape in shapes):
        grid = "gives a grid for each picture, as a segmenter does"
        raise SetupError(f"{path.name} {grid}. {kinds.SERVED}")
    axes = {name: {0: "N"} for name in ("image", *outputs)}
    if found.is_style:
        axes["image"] |= {2: "H", 3: "W"}
    names = {"input_names": ["image"], "output_names": list(outputs), "dynamic_axes": axes}
    if isinstance(given, dict):  # ONNX has no such output
        values = pytorch.Calling(module, lambda m, image: tuple(m(image).values()))
        module = torch.jit.freeze(torch.jit.trace(values, planes))
    with _no_output():  # only the older exporter reads TorchScript, and it dumps a graph that fails
        torch.onnx.export(module, (planes,), file, opset_version=17, dynamo=False, **names)
    model = onnx.load_from_string(file.getvalue())
    pytorch.verify(model, planes, list(outputs.values()), found)
    return model


def _program(path: Path, found: Findings) -> onnx.ModelProto:
    if not zipfile.is_zipfile(path):
        raise SetupError(f"{path.name} is cut off, or was not written by torch.export.save")
    logging.getLogger("torch.export").setLevel(logging.ERROR)  # it logs what it then raises
    with path.open("rb") as file:
        program = torch.export.load(file)
    inputs = [*program.example_inputs[0], *program.example_inputs[1].values()]
    if len(inputs) != 1:
        raise SetupError(f"{path.name} has {len(inputs)} inputs, but foveate gives a model one")
    planes = torch.rand(inputs[0].shape, generator=torch.Generator().manual_seed(0))
    planes = planes.to(inputs[0].dtype)
    if training := list(filter(_trains, program.graph.nodes)):
        raise kinds.in_training_mode(path.name, training[0].name)
    outputs = _named(pytorch.run(program.module(), planes, "Export it to ONNX yourself"))
    model = pytorch.to_onnx(program, planes, output_names=list(outputs))
    pytorch.verify(model, planes, list(outputs.values()), found)
    return model


@contextmanager
def _no_output() -> Iterator[None]:
    """Silences the standard output, also for code in C++."""
    sys.stdout.flush()
    saved = os.dup(1)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def _script_trains(node: Any) -> bool:
    """A trace holds the mode as a constant, which eval() does not change."""
    place = {"aten::batch_norm": 5, "aten::dropout": 2}.get(node.kind())
    return place is not None and node.inputsAt(place).toIValue() is True


def _trains(node: Any) -> bool:
    """Whether the node is a BatchNorm or a Dropout whose argument for training is true."""
    name = str(node.target)
    if "batch_norm." in name:
        return node.args[5] is True
    return "dropout" in name and node.args[2:3] == (True,) and node.args[1] > 0


def _named(outputs: Any) -> dict[str, Any]:
    """The outputs, under their keys or their places."""
    if isinstance(outputs, dict):
        return outputs
    if hasattr(outputs, "_asdict"):
        return dict(outputs._asdict())
    if isinstance(outputs, list | tuple):
        return {f"output_{index}": output for index, output in enumerate(outputs)}
    return {"output": outputs}
