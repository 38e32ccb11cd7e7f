import numpy as np
import pytest

from foveate.backends.cuda.styles import convolution
from foveate.backends.cuda.styles.convolution import Convolution, stored_channels
from tests.support import styles

BLOCKS = 5


def compiled(cupy, name, turing):
    """With `turing`, the kernel takes the instructions that a T4 would, on whatever GPU this is."""
    from foveate.backends.cuda import kernels

    source = kernels.source(convolution.FILE)
    code = source.replace("__CUDA_ARCH__ >= 800", "0") if turing else source
    assert (code != source) == turing
    module = cupy.RawModule(code=code, options=kernels.OPTIONS, name_expressions=[name])
    return module.get_function(name)


@pytest.mark.parametrize("turing", [False, True], ids=["own", "turing"])
@pytest.mark.parametrize("shape", styles.CONVOLUTIONS, ids=str)
def test_it_equals_numpy(cupy, shape, turing):
    layer, (inputs, outputs, *_) = styles.random_layer(*shape), shape
    prepared = Convolution(layer)
    kernel = compiled(cupy, prepared.name, turing)
    for width, height in [(6, 6), (48, 96), (66, 42)]:
        sides = (int(side / layer.size) for side in (height, width))
        x = np.zeros((*sides, stored_channels(inputs)), np.float16)
        x[..., :inputs] = np.random.default_rng(0).normal(size=(*x.shape[:2], inputs))
        blank = np.full((height, width, stored_channels(outputs)), np.nan, np.float16)
        source, y = cupy.asarray(x), cupy.asarray(blank)
        picture = np.array([source.data.ptr, y.data.ptr, width, height])
        arguments = tuple(map(cupy.asarray, (picture, prepared.weights(), prepared.biases())))
        kernel((BLOCKS, prepared.slices), (convolution.THREADS,), arguments)
        expected = styles.convolve(x[..., :inputs], layer)
        np.testing.assert_allclose(y.get()[..., :outputs], expected, atol=1e-3, rtol=1e-3)
