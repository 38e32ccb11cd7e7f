"""A taught model answers on the GPU as it does on the CPU, "none of these" included."""

import json

import numpy as np
import pytest

from tests.support.pictures import needs_data
from tests.support.server import Server, foveate
from tests.support.teaching import PHOTOS

SCORE_ERROR = 0.1  # the GPU has FP16, and its own decoder and resize
NONE = 7


def scores(server, files):
    replies = (server.classify(file.read_bytes(), top_k=NONE + 1).json() for file in files)
    ranked = (sorted(reply["predictions"], key=lambda each: each["index"]) for reply in replies)
    return np.array([[each["score"] for each in predictions] for predictions in ranked])


@needs_data
@pytest.mark.timeout(900)
def test_its_answers_agree_on_the_cpu_and_the_gpu(tmp_path):
    flags = ["--name", "animals", "--models", tmp_path, "--device", "cpu"]
    for command in (["teach", PHOTOS / "train", *flags], ["remove", "dinov2-small", *flags[2:4]]):
        result = foveate(*command)
        assert result.returncode == 0, result.stderr
    files = sorted([*PHOTOS.glob("test/*/*"), *PHOTOS.glob("strangers/*/*")])
    with (
        Server(models=tmp_path, batch_sizes=4) as gpu,
        Server(models=tmp_path, device="cpu") as cpu,
    ):
        expected, got = (scores(each.wait_until_ready(600), files) for each in (cpu, gpu))
        status = gpu.models()["animals"]
    print(json.dumps(status), "\nworst errors:", np.sort(abs(got - expected).max(axis=1))[-5:])
    assert (status["precision"], status["fallbacks"]) == ("fp16", {})
    np.testing.assert_allclose(got, expected, atol=SCORE_ERROR)
    same = got.argmax(axis=1) == expected.argmax(axis=1)
    assert same.mean() >= 0.97, [
        file.name for file, agrees in zip(files, same, strict=True) if not agrees
    ]
    assert 40 < np.count_nonzero(got.argmax(axis=1) == NONE) < 70
