import pytest

from foveate.repository.graph.layers import read_layers
from tests.support import models, styles

tensors = pytest.importorskip("foveate.backends.cuda.styles.tensors", exc_type=ImportError)
MEMORY = 1 << 40


@pytest.mark.parametrize("size", [(8, 8), (4096, 8), (500, 376), (4096, 4096)])
def test_each_layer_finds_its_operands_as_they_were_written(size):
    layers = read_layers(styles.family_net(), models.style_manifest())
    plan = tensors.Tensors(layers)
    table, end = plan.table(size, MEMORY), MEMORY + plan.bytes_for(size)
    start = int(table["convolution"]["input"][0])
    intact = {-1: (start, start + size[0] * size[1] * 16)}  # each layer's output, by its index

    for index, (layer, (convolution, norm)) in enumerate(zip(layers, table.tolist(), strict=True)):
        source, start, width, height = convolution
        stop = start + width * height * 2 * tensors.stored_channels(len(layer.weights))
        assert (width, height) == (size[0] * layer.size, size[1] * layer.size)
        assert MEMORY <= start < stop <= end and start % 256 == 0
        intact = {key: (a, b) for key, (a, b) in intact.items() if b <= start or a >= stop}
        added = layer.norm and layer.norm.residual
        assert source == intact[index - 1][0]
        assert norm == (start, 0 if added is None else intact[added][0], start, width * height)
        intact[index] = start, stop
