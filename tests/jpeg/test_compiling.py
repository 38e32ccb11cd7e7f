import pytest

from foveate.backends.cuda.decoders.jpeg import program
from tests.support.kernels import assert_compiles_for_a_t4


@pytest.mark.parametrize("decoder", [program.BASELINE, program.PROGRESSIVE])
def test_the_kernels_compile_for_a_t4(decoder):
    assert_compiles_for_a_t4(decoder)
