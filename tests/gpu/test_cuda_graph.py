import ctypes
import struct

import pytest

# `copy` does not wait for its input, so it shows whether it was started early.
KERNELS = """
extern "C" __global__ void produce(volatile int* cells) {
  asm volatile("griddepcontrol.launch_dependents;");
  for (int nap = 0; nap < 100; ++nap) __nanosleep(500000);
  cells[0] = 1;
}
extern "C" __global__ void copy(volatile int* cells) { cells[1] = cells[0]; }
"""
PROGRAMMATIC_STREAM_SERIALIZATION = 6


def launch_early(kernel, cells, stream):
    attribute = ctypes.create_string_buffer(
        struct.pack("i4xi", PROGRAMMATIC_STREAM_SERIALIZATION, 1), 72
    )
    config = struct.pack("7IPPI4x", *[1] * 6, 0, stream.ptr, ctypes.addressof(attribute), 1)
    address = ctypes.c_void_p(cells.data.ptr)
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(address))
    launch = ctypes.CDLL("libcuda.so.1").cuLaunchKernelEx
    assert launch(config, ctypes.c_void_p(kernel.kernel.ptr), arguments, None) == 0


def test_a_replayed_kernel_never_starts_early(cupy):
    from foveate.backends.cuda.engines.cuda_graph import CudaGraph

    if int(cupy.cuda.Device().compute_capability) < 90:
        pytest.skip("early starts came with Hopper")
    produce, copy = (cupy.RawKernel(KERNELS, name) for name in ("produce", "copy"))
    stream, cells = cupy.cuda.Stream(non_blocking=True), cupy.zeros(2, "i4")

    def enqueue():
        produce((1,), (1,), (cells,), stream=stream)
        launch_early(copy, cells, stream)

    def copied(run):
        with stream:
            cells.fill(0)
            run()
            return cells.get()[1]

    copied(enqueue)  # loads the kernels
    assert copied(enqueue) == 0
    graph = CudaGraph(enqueue, stream)
    assert copied(lambda: graph.launch(stream)) == 1
