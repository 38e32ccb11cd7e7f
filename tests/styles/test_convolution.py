"""The convolution's real kernel, tiling and order of weights, compiled for the CPU."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from foveate.backends.cuda.styles.convolution import PICTURE, Convolution, stored_channels
from tests.support import styles
from tests.support.pictures import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
BLOCKS = 3  # fewer than the tiles, so that a block takes several


def compiled(name, folder):
    (folder / "cuda_fp16.h").touch()
    flags = ["-O1", "-std=c++17", "-shared", "-fPIC", f"-I{folder}", f"-I{ROOT / 'kernels'}"]
    source, library = Path(__file__).with_name("host.cpp"), folder / "kernel.so"
    subprocess.run(["g++", *flags, f"-DKERNEL={name}", source, "-o", library], check=True)
    return ctypes.CDLL(library).launch


@pytest.mark.parametrize("shape", styles.CONVOLUTIONS, ids=str)
def test_it_equals_numpy_across_tiles_and_at_every_border(shape, tmp_path):
    layer, (inputs, outputs, *_) = styles.random_layer(*shape), shape
    kernel = Convolution(layer)
    launch = compiled(kernel.name, tmp_path)
    tile_height = kernel.tiling.rows * kernel.tiling.warps_down
    width, height = 18, tile_height + 6 - tile_height % 6

    sides = (int(side / layer.size) for side in (height, width))
    x = np.zeros((*sides, stored_channels(inputs)), np.float16)
    x[..., :inputs] = np.random.default_rng(0).normal(size=(*x.shape[:2], inputs))
    y = np.full((height + 1, width, stored_channels(outputs)), np.nan, np.float16)
    picture = np.array((x.ctypes.data, y.ctypes.data, width, height), PICTURE)
    arrays = picture, kernel.weights(), kernel.biases()
    launch(BLOCKS, kernel.slices, *(array.ctypes for array in arrays))

    expected = styles.convolve(x[..., :inputs], layer)
    np.testing.assert_allclose(y[:-1, :, :outputs], expected, atol=1e-3, rtol=1e-3)
    assert not y[:-1, :, outputs:].any()
    assert np.isnan(y[-1]).all()
