"""Exports a PyTorch module, and checks the export against the library that it came from."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from PIL import Image

from foveate.errors import SetupError
from foveate.images.samples import sample
from foveate.importing.sources.findings import Findings
from foveate.repository.graph import files
from foveate.tasks.input import Input
from foveate.tasks.planes import preprocess

_MAX_EXPORT_ERROR = 2e-3  # of the outputs' RMS; FP32 in another order gives about 1e-5
_MAX_LEVELS = 0.75  # libraries round their resizing differently; a crop one pixel off gives 2


class Network(NamedTuple):
    """A model in PyTorch, with its library's own way of preparing a picture if that is known."""

    module: Any
    rows: Callable[[Any, Any], Any] = lambda module, planes: module(planes)
    """It takes the module and a batch of planes, and gives logits or embeddings."""
    transform: Callable[[Image.Image], Any] | None = None

    def export(self, found: Findings) -> onnx.ModelProto:
        if not found["size"]:
            raise SetupError("Nothing says what size the model takes: pass --size")
        if self.transform and found["fit"]:
            _check_preprocessing(self.transform, found)
        module = Calling(self.module, lambda m, image: self.rows(m, image).flatten(1))
        planes = example(found)
        rows = run(module, planes, "Pass --size, or export it to ONNX yourself")
        model = to_onnx(module, planes, dynamic_shapes=({0: "N"},), output_names=["output"])
        verify(model, planes, [rows], found)
        return model


def run(module: Any, planes: Any, cure: str) -> Any:
    """Runs the module before its export, whose own error would fill pages."""
    try:
        with torch.no_grad():
            return module(planes)
    except (RuntimeError, TypeError, ValueError) as error:
        cause = str(error).strip().splitlines()[-1]
        fault = f"does not run on a picture of {'x'.join(map(str, planes.shape[1:]))}"
        raise SetupError(f"The model {fault}. {cure}. {cause}") from None


def example(found: Findings) -> Any:
    """Gives a batch of two pictures, since a batch of one would be exported as fixed."""
    spec = found.input(white=1, mean=0.5, std=0.25, fit=None, resize=None)
    return torch.from_numpy(np.stack([_planes(seed, spec) for seed in (0, 1)]))


def to_onnx(module: Any, planes: Any, **options: Any) -> onnx.ModelProto:
    for chatty in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    program = torch.onnx.export(
        module, (planes,), opset_version=18, dynamo=True, verbose=False, **options
    )
    graph: onnx.ModelProto = program.model_proto
    return graph


def verify(model: onnx.ModelProto, planes: Any, outputs: Sequence[Any], found: Findings) -> None:
    """Refuses an export that does not give `outputs`, which PyTorch made of the planes."""
    worst, exported = 0.0, files.run(files.open_session(model), planes.numpy())
    for ours, output in zip(exported, outputs, strict=True):
        theirs = output.numpy().astype(np.float64)
        error = np.abs(ours - theirs).max()
        if not error <= _MAX_EXPORT_ERROR * np.sqrt(np.mean(theirs**2)):
            raise SetupError(f"The export's outputs are up to {error:.3g} from PyTorch's")
        worst = max(worst, error)
    found.remarks.append(f"The export's outputs are within {worst:.1g} of PyTorch's")


def _check_preprocessing(transform: Callable[[Image.Image], Any], found: Findings) -> None:
    if max(_levels_apart(transform, found.input(), seed) for seed in (0, 1)) <= _MAX_LEVELS:
        found.remarks.append("Pictures are prepared as the model's own library does it")
    elif found.choices.input or found.choices.fit:
        found.remarks.append("With these flags, pictures are not prepared as its library does")
    else:
        raise SetupError(
            "The model's library prepares pictures in a way that its settings do not show. "
            "Say how with --size, --fit, --resize, --filter, --white, --mean and --std"
        )


def _levels_apart(transform: Callable[[Image.Image], Any], spec: Input, seed: int) -> float:
    picture = Image.fromarray(sample(seed).bgr[..., ::-1])
    ours = _planes(seed, spec)
    theirs = np.asarray(transform(picture.convert("L") if spec.planes == 1 else picture).numpy())
    if ours.shape != theirs.shape:
        return np.inf
    return float((np.abs(ours - theirs).mean(axis=(1, 2)) / spec.gain).max())


def _planes(seed: int, spec: Input) -> np.ndarray:
    picture = sample(seed)
    return preprocess(picture.bgr, spec.window(picture.size), spec)


class Calling(torch.nn.Module):  # type: ignore[misc]
    """Makes a module of a function of a module and a batch, since exporters take only modules."""

    def __init__(self, module: Any, call: Callable[[Any, Any], Any]) -> None:
        super().__init__()
        self.module, self._call = module, call
        self.eval()

    def forward(self, image: Any) -> Any:
        return self._call(self.module, image)
