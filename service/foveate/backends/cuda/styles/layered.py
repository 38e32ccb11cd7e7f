"""Runs a style layer by layer with our own kernels, as one CUDA graph for pictures of any size.

The kernels read each picture's sizes and addresses from a table on the device. So a run is one
small copy and one launch of the graph, whether or not its size has been seen before.
"""

from collections.abc import Iterator, Sequence

import cupy
import numpy as np

from foveate.backends.cuda import capture, instance_norm
from foveate.backends.cuda.engines.cuda_graph import CudaGraph
from foveate.backends.cuda.engines.libraries import OWN_KERNELS
from foveate.backends.cuda.launch import Launch, compile_all
from foveate.backends.cuda.memory import Buffer
from foveate.backends.cuda.styles import convolution
from foveate.backends.cuda.styles.base import Output, Workspace
from foveate.backends.cuda.styles.convolution import Convolution, stored_channels
from foveate.backends.cuda.styles.tensors import ROW, Tensors
from foveate.errors import ModelError, Unavailable
from foveate.images.geometry import Size
from foveate.repository.graph.layers import Layer
from foveate.repository.manifest import Precision

# A label's kernels can start only where a block ends, so a large picture is cut into many.
_BLOCKS_PER_MULTIPROCESSOR = 12
_THREADS = 256


class LayeredNet:
    runtime = OWN_KERNELS.title
    takes: Precision = "fp32"
    engine = None

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._stream = stream = cupy.cuda.Stream(non_blocking=True)
        self._tensors = Tensors(layers)
        self._centres = layers[0].padding != "zeros"  # zeros would not move with the pixels
        self._table = Buffer(len(layers) * ROW.itemsize)
        self._norm_memory = Buffer(
            instance_norm.workspace_bytes(1, max(len(layer.weights) for layer in layers))
        )
        self._weights: list[Buffer] = []
        self.launches = launches = [
            launch
            for index, layer in enumerate(layers)
            for launch in self._launches(_tamed(layer), self._table.address + index * ROW.itemsize)
        ]

        def enqueue() -> None:
            for launch in launches:
                launch.enqueue(stream)

        compile_all(launches)
        try:
            with capture.alone():
                self._graph = CudaGraph(enqueue, stream)
        except Unavailable as error:
            raise ModelError(str(error)) from None

    def enqueue(self, space: Workspace, size: Size) -> Output:
        memory = space.reserve(space.scratch, self._tensors.bytes_for(size))
        table, pixels = self._tensors.table(size, memory), size[0] * size[1]
        self._table.upload(table.ctypes.data, table.nbytes, space.stream)
        pictures = table["convolution"]
        source = np.uintp(space.planes.address), np.int32(pixels), np.int32(self._centres)
        arguments, blocks = (*source, pictures["input"][0]), -(-pixels // _THREADS)
        Launch("pack.cu", "interleave", (blocks,), _THREADS, arguments).enqueue(space.stream)
        self._graph.launch(space.stream)
        step = stored_channels(3)
        return Output(int(pictures["output"][-1]), "fp16", (step, step * size[0], 1))

    def _launches(self, layer: Layer, row: int) -> Iterator[Launch]:
        """`row` is the device address of the layer's row in the table."""
        kernel = Convolution(layer)
        blocks = cupy.cuda.Device().attributes["MultiProcessorCount"] * _BLOCKS_PER_MULTIPROCESSOR
        addresses = row, self._upload(kernel.weights()), self._upload(kernel.biases())
        grid, arguments = (blocks, kernel.slices), tuple(map(np.uintp, addresses))
        yield Launch(convolution.FILE, kernel.name, grid, convolution.THREADS, arguments)
        if norm := layer.norm:
            channels = len(layer.weights)
            scale, bias = (self._upload(each.astype("f4")) for each in (norm.scale, norm.bias))
            yield from instance_norm.any_size_launches(
                row + convolution.PICTURE.itemsize,
                stored_channels(channels),
                instance_norm.Weights(channels, scale, bias, norm.epsilon, norm.slope),
                self._norm_memory.address,
            )

    def _upload(self, values: np.ndarray) -> int:
        self._weights.append(buffer := Buffer(values.nbytes))
        buffer.upload(values.ctypes.data, values.nbytes, self._stream)
        self._stream.synchronize()
        return buffer.address


def _tamed(layer: Layer) -> Layer:
    """The same layer, with sums that are no larger than its inputs, and so stay within FP16.

    A norm undoes any bias, and any factor that its epsilon shares. One bright dot on a flat
    picture leaves a norm with values in the thousands.
    """
    if not layer.norm:
        return layer
    length = np.linalg.norm(layer.weights.reshape(len(layer.weights), -1), axis=1).max()
    factor = 2.0 ** -int(np.frexp(length)[1])
    norm = layer.norm._replace(epsilon=layer.norm.epsilon * factor**2)
    return layer._replace(weights=layer.weights * factor, bias=0 * layer.bias, norm=norm)
