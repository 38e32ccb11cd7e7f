"""The GPU's stages, one at a time, each held against the CPU."""

import dataclasses

import cupy
import numpy as np

from foveate.backends import selfcheck
from foveate.backends.cuda import decoding, probes
from foveate.backends.cuda import instance_norm as norm
from foveate.backends.cuda.backend import CudaBackend
from foveate.backends.cuda.kernels import Preprocessor
from foveate.backends.cuda.stage import CudaStage
from foveate.errors import Unavailable
from foveate.images.resize import resample
from foveate.images.samples import sample
from foveate.repository.store import StoredModel
from foveate.settings import Settings
from foveate.tasks.classify import Classify
from foveate.tasks.input import Input
from foveate.tasks.signature import Signature

CUPY_VERSION: str = cupy.__version__

_MAX_GREY_LEVELS = 1.5
_MAX_NORM_ERROR = 1e-3
_STREAM = cupy.cuda.Stream.null


def preprocess() -> str:
    probes.check_compiler()
    spec = Input(size=(224, 224), resize=256, channels="bgr", white=255)
    picture, signature = sample(0), Signature({"scores": Classify(spec, {}, [])})
    planes = cupy.empty((1, 3, 224, 224), np.float32)
    with selfcheck.views_of([picture], signature, CudaStage(0)) as views:
        Preprocessor(spec, "fp32").launch(views, planes.shape, planes.data.ptr, _STREAM)
        got = planes.get()[0]
    expected = resample(picture.bgr, spec.window(picture.size), spec.filter).transpose(2, 0, 1)
    return _within(got, expected, _MAX_GREY_LEVELS, "grey levels from Pillow")


def instance_norm() -> str:
    x = np.random.default_rng(0).normal(1000, 1, (8, 4096)).astype(np.float32)
    tensor, scale, bias = map(cupy.asarray, (x, np.ones(8, "f4"), np.zeros(8, "f4")))
    output, workspace = cupy.empty_like(tensor), cupy.empty(norm.workspace_bytes(1, 8), np.uint8)
    inputs = (tensor.data.ptr, scale.data.ptr, bias.data.ptr)
    layout = norm.Layout(1, 8, 4096, "fp32")
    norm.instance_norm(layout, inputs, output.data.ptr, workspace.data.ptr, 0, 1, _STREAM)
    centred = x - x.mean(1, np.float64, keepdims=True)
    expected = centred / centred.std(1, keepdims=True)
    return _within(output.get(), expected, _MAX_NORM_ERROR, "from float64")


def decoder(kind: str) -> str:
    return f"the {decoding.open_decoder(kind).spec.name} decoder agrees with the CPU"


def engine(stored: StoredModel, settings: Settings) -> str:
    backend = CudaBackend("cuda:0", settings.model_copy(update={"decoder": "cpu"}))
    model = backend.load(stored, lambda step: None)
    if fallbacks := backend.fallbacks | model.fallbacks:
        raise Unavailable(" ".join(fallbacks.values()))
    return f"{model.runtime} agrees with ONNX Runtime in {model.precision}"


def plugin(stored: StoredModel, settings: Settings) -> str:
    manifest = stored.manifest.model_copy(update={"instance_norm": "auto"})
    try:
        return engine(dataclasses.replace(stored, manifest=manifest), settings)
    except Unavailable as error:
        raise Unavailable(f"{error}. The plugin needs standard TensorRT 10 or 11.") from None


def _within(got: np.ndarray, expected: np.ndarray, limit: float, unit: str) -> str:
    finding = f"{(error := np.abs(got - expected).max()):.2g} {unit} at most"
    if not error <= limit:
        raise ArithmeticError(f"The kernel is {finding}")
    return finding
