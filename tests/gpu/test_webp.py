"""The WebP decoder on a GPU, by itself and in a server."""

import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from bench import webp_fuzz
from foveate.system.cores import cpu_quota
from tests.support.pictures import card, turned
from tests.support.server import problem
from tests.webp import cases, test_kernels


@pytest.fixture
def decode():
    return webp_fuzz.on_the_gpu()


class TestKernels(test_kernels.TestKernels):
    """The GPU gets the same files as the host build."""


def test_only_files_that_would_wait_for_a_core_go_to_the_gpu_and_get_the_same_answer(start):
    server = start(batch_sizes=1)
    good, damaged = turned(card(), 6, "WEBP"), cases.with_frame(cases.DECLINED["tokens cut off"])
    answer, refusal = (
        server.classify(good).raise_for_status().text,
        problem(server.classify(damaged)),
    )
    assert server.metric("foveate_images_decoded_total", decoder="cuda-webp") == 0

    worker, crowd = server.pause_worker(), math.ceil(cpu_quota()) + 5
    with ThreadPoolExecutor(crowd + 1) as pool:
        replies = [pool.submit(server.classify_apart, good) for _ in range(crowd)]
        server.wait_for_queue(crowd)
        refused = pool.submit(server.classify_apart, damaged)
        server.wait_for_queue(crowd + 1)
        worker.resume()
    assert {reply.result().text for reply in replies} == {answer}
    assert problem(refused.result()) == refusal
    assert server.metric("foveate_images_decoded_total", decoder="cuda-webp") == 5
