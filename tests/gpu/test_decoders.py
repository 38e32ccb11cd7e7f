import mmap
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bench import jpeg_files
from foveate.decoders.jpeg import baseline_scratch
from tests.support import models
from tests.support.pictures import CORNERS, JPEG, assert_close, card, encoded
from tests.support.server import problem, with_module

# Once the decoders have passed their own checks, each is handed only the second half of a file.
STARVED_DECODER = """
import copy
import sys

if "foveate.worker" in sys.orig_argv:
    from foveate.backends.cuda import backend, stage

    submit, load = stage.CudaStage.submit, backend.CudaBackend.load

    def starved(self, decoder, pictures, *places):
        jpegs = copy.deepcopy(pictures)
        for jpeg in jpegs:
            jpeg.file_size //= 2
            jpeg.address += jpeg.file_size
        return submit(self, decoder, jpegs, *places)

    def load_starved(self, *arguments):
        assert self.stage.decoders  # this waits for them
        stage.CudaStage.submit = starved
        return load(self, *arguments)

    backend.CudaBackend.load = load_starved
"""

KERNELS_FAIL_THEIR_CHECK = """
import sys

if "foveate.worker" in sys.orig_argv:
    from foveate.backends.cuda import decoding

    decoding.BaselineDecoder.tolerance = -1
"""


@pytest.mark.parametrize("pinned_files", [1, 20])
def test_files_are_read_in_place_or_else_copied_off_the_loop(cupy, pinned_files):
    from foveate.backends.cuda.decoders.jpeg.decoder import BaselineDecoder
    from foveate.backends.cuda.pinning import PinnedRange
    from foveate.backends.cuda.stage import CudaStage, Decoding

    jpegs, step = jpeg_files.assorted(20, 200), 1 << 18
    os.ftruncate(fd := os.memfd_create("arena"), 20 * step)
    arena, pictures = np.frombuffer(mmap.mmap(fd, 0), np.uint8), jpeg_files.records(jpegs)
    pinned = PinnedRange(fd, arena.ctypes.data, pinned_files * step)
    os.close(fd)
    offsets = range(0, 20 * step, step)
    for jpeg, picture, offset in zip(jpegs, pictures, offsets, strict=True):
        picture.address = arena.ctypes.data + offset
        arena[offset : offset + len(jpeg.data)] = np.frombuffer(jpeg.data, np.uint8)
    stage = CudaStage(20 * (step + baseline_scratch(step, 200, 200)), [BaselineDecoder()])
    work = stage.submit("cuda", pictures, offsets, [20 * step])
    assert isinstance(work, Decoding) == (pinned_files == 20)
    assert all(work.result().addresses)
    for jpeg, offset in zip(jpegs, offsets, strict=True):
        pixels = np.empty((jpeg.height, jpeg.width, 3), np.uint8)
        stage.memory.download(pixels, cupy.cuda.Stream.null, offset)
        assert np.array_equal(pixels, jpeg_files.pillow_bgr(jpeg))
    pinned.close()


def test_a_failing_decoder_yields_to_the_cpu_and_the_engine_is_not_blamed(start, tmp_path):
    starved = start(env=with_module(tmp_path, "sitecustomize", STARVED_DECODER))
    assert starved.models()["quadrants"]["precision"] == "fp16"
    assert_close(models.seen(starved, JPEG), CORNERS)
    assert "decoding a picture on the CPU" in starved.log
    assert starved.metric("foveate_images_decoded_total", decoder="cpu") == 1
    assert starved.metric("foveate_images_decoded_total") == 1


def test_the_cpu_stands_in_for_the_kernels_that_fail_their_check(start, tmp_path):
    server = start(env=with_module(tmp_path, "sitecustomize", KERNELS_FAIL_THEIR_CHECK))
    model = server.models()["quadrants"]
    assert model["decoder"] == "cpu"
    assert "decoding its files on the CPU" in model["fallbacks"]["decoder"]
    assert problem(server.classify(JPEG[:-200] + JPEG[-2:])) == (400, "truncated_image")


def test_progressive_files_get_the_same_answer_alone_and_in_a_crowd(start):
    server = start(batch_sizes=1)
    assert "cuda-progressive" in server.models()["quadrants"]["decoders"]
    files = [encoded(card(size), progressive=True) for size in [(640, 480), (3000, 2000)]]
    for data in files:
        alone = [server.classify(data) for _ in range(3)]
        with ThreadPoolExecutor(32) as pool:
            crowd = list(pool.map(server.classify_apart, [data] * 64))
        assert len({reply.raise_for_status().text for reply in alone + crowd}) == 1
        assert_close(models.seen(server, data), CORNERS)
    assert server.metric("foveate_images_decoded_total", decoder="cuda-progressive") > 0
    assert problem(server.classify(files[0][:-600])) == (400, "truncated_image")


def test_a_copy_past_the_end_of_a_buffer_is_refused(cupy):
    from foveate.backends.cuda.memory import Buffer

    host, stream = np.zeros(64, np.uint8), cupy.cuda.Stream.null
    with pytest.raises(IndexError):
        Buffer(64).upload(host.ctypes.data, 64, stream, offset=1)
    with pytest.raises(IndexError):
        Buffer(63).download(host, stream)
