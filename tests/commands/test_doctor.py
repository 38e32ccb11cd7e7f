import pytest

from tests.support.server import foveate

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def verdicts(result):
    return {line[6:20].strip(): line[:4].strip() for line in result.stdout.splitlines()}


def test_no_gpu_is_slow_unless_one_was_asked_for():
    result = foveate("doctor", env=NO_GPU)
    assert (result.returncode, verdicts(result)) == (0, {"CPU": "ok", "driver": "slow"})
    result = foveate("doctor", "--device", "cuda", "--runtime", "tensorrt", env=NO_GPU)
    assert (result.returncode, verdicts(result)["driver"]) == (1, "FAIL")
    assert "nvidia-smi" in result.stdout


def test_every_stage_on_a_gpu(on_gpu):
    if not on_gpu:
        pytest.skip("needs a GPU")
    result = foveate("doctor")
    print(result.stdout, result.stderr)
    found = verdicts(result)
    assert found.pop("plugin") in ("ok", "slow")
    stages = ["CPU", "driver", "CuPy", "GPU", "runtimes", "preprocess", "InstanceNorm"]
    stages += ["JPEG", "progressive", "PNG", "WebP", "HEIC", "TensorRT"]
    assert (result.returncode, found) == (0, dict.fromkeys(stages, "ok"))
