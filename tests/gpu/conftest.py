import pytest

from foveate.backends.devices import gpu_present


@pytest.fixture(autouse=True)
def cupy():
    if not gpu_present():
        pytest.skip("needs a GPU")
    import cupy

    cupy.cuda.set_allocator(None)  # a pool's spare bytes would hide a stray read from memcheck
    return cupy
