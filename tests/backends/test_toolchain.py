"""All of the GPU path that needs no GPU: the wheels' libraries, the kernels, the engines."""

import ctypes
from pathlib import Path

import onnx
import pytest

from foveate.backends.cuda.styles.convolution import Convolution
from foveate.errors import ModelError
from foveate.repository.graph.normalize import normalize
from foveate.repository.store import Store
from tests.support import models, styles
from tests.support.pictures import ROOT
from tests.support.recipes import recipe_for, rtx

pathfinder = pytest.importorskip("cuda.pathfinder")
cupy = pytest.importorskip("cupy")

TYPES = ("__half", "float")
KERNELS = {
    "pack.cu": ["interleave", *(f"pack<{kind}>" for kind in TYPES)],
    "convolution.cu": [Convolution(styles.random_layer(*styles.CONVOLUTIONS[0])).name],
    "preprocess.cu": [
        f"preprocess<{kind}, {filter}, {planes}>"
        for kind in TYPES
        for filter in ("BILINEAR", "BICUBIC", "LANCZOS", "BILINEAR_OPENCV", "NEAREST")
        for planes in (1, 3)
    ],
    "instance_norm.cu": [f"combine<{kind}>" for kind in TYPES]
    + [f"{step}_interleaved<__half, 8, const Tensors*>" for step in ("measure", "apply")]
    + [
        f"{step}_{order}<{pack}>"
        for step in ("measure", "apply")
        for order in ("planar", "interleaved")
        for pack in ("__half, 8", "__half, 1", "float, 4", "float, 1")
    ],
}


@pytest.fixture
def from_wheels():
    if "site-packages" not in pathfinder.load_nvidia_dynamic_lib("nvjpeg").abs_path:
        pytest.skip("nvJPEG comes from a toolkit here, not from the wheels")


def test_nvjpeg_loads_from_its_wheel(from_wheels):
    from foveate.backends.cuda import nvjpeg

    major = ctypes.c_int()
    assert nvjpeg.library().nvjpegGetProperty(0, ctypes.byref(major)) == 0
    assert major.value in (12, 13)


@pytest.mark.parametrize("architecture", ["sm_75", "sm_89"])
@pytest.mark.parametrize("file", sorted(path.name for path in ROOT.glob("kernels/*.cu")))
def test_kernels_compile_from_the_wheels_headers_alone(from_wheels, file, architecture):
    from foveate.backends.cuda import kernels

    headers = pathfinder.find_nvidia_header_directory("cudart")
    assert "site-packages" in headers
    assert "site-packages" in pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path
    nvrtc = cupy.cuda.nvrtc
    program = nvrtc.createProgram(kernels.source(file), file, [], [])
    for name in KERNELS[file]:
        nvrtc.addNameExpression(program, name)
    try:
        nvrtc.compileProgram(program, [*kernels.OPTIONS, f"-arch={architecture}", f"-I{headers}"])
    finally:
        print(nvrtc.getProgramLog(program))
    cubin = nvrtc.getCUBIN(program)
    assert all(nvrtc.getLoweredName(program, name).encode() in cubin for name in KERNELS[file])


def build(graph, manifest, precision, compute_capability=89, workspace=8 << 30):
    recipe = recipe_for(manifest, precision)
    from foveate.backends.cuda.engines.plans import Target, build_plan

    graph = recipe.prepare(normalize(graph, manifest))
    return build_plan(rtx(), graph, recipe.profile, Target(compute_capability, workspace), print)


def test_the_resnet_engine_builds_with_fp16_weights(resnet_folder):
    stored = Store(resnet_folder).open("resnet50")
    plan = build(onnx.load(stored.graph), stored.manifest, "fp16")
    assert len(plan) == pytest.approx(Path(stored.graph).stat().st_size / 2, rel=0.1)


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_a_style_engine_builds_for_every_size(precision):
    assert build(models.style_net(), models.style_manifest(), precision)


def test_turing_gets_an_engine_of_its_own():
    model = models.quadrants, models.classifier_manifest
    turing, ampere, ada = (build(*(make() for make in model), "fp16", sm) for sm in (75, 86, 89))
    assert len(turing) != len(ampere) == len(ada)


def test_too_little_workspace_is_not_the_models_fault():
    from foveate.backends.cuda import builder

    with pytest.raises(ModelError, match="workspace") as failure:
        build(models.style_net(), models.style_manifest(), "fp16", workspace=1 << 10)
    assert not builder.is_models_fault(builder._FAILED, str(failure.value))
