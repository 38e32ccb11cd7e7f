"""A model's versions share TensorRT-RTX's compiled kernels, and nothing else."""

import shutil

import numpy as np
import psutil
import pytest

from foveate.backends.cuda.engines.plans import Target, build_plan
from foveate.repository.graph.normalize import normalize
from tests.support import models
from tests.support.recipes import recipe_for, rtx

MIB = 2**20


def version(number):
    """It has weights of its own, and a lone constant, which a kernel might have built in."""
    draw = np.random.default_rng(number)
    constants = {
        "filters": draw.standard_normal((3, 3, 3, 3), np.float32),
        "gain": np.float32(number + 2),
    }
    before = [
        models.node("Conv", ["input", "filters"], ["filtered"], pads=[1] * 4),
        models.node("Mul", ["filtered", "gain"], ["scaled"]),
        models.node("Tanh", ["scaled"], ["x"]),
    ]
    return models.quadrants(before=before, constants=constants)


@pytest.fixture
def recipe():
    return recipe_for(models.classifier_manifest(), "fp16")


@pytest.fixture
def run(cupy, recipe):
    from foveate.backends.cuda.engines.engine import Engine
    from foveate.backends.cuda.memory import Buffer

    shape = recipe.profile.largest
    pixels = cupy.asarray(np.random.default_rng(0).normal(0, 0.1, shape).astype(np.float16))

    def run(plan):
        """Starts the engine, and saves its kernels if they are new, as the builder does."""
        engine, stream = Engine(rtx(), plan), cupy.cuda.Stream()
        scratch = Buffer(engine.reshape(shape) + 1)
        logits = cupy.empty(engine.output_shape, np.float32)
        engine.enqueue(pixels.data.ptr, logits.data.ptr, scratch, stream)
        stream.synchronize()
        if not plan.with_suffix(".kernels").exists():
            engine.save_kernels()
        return logits.get()

    return run


@pytest.fixture
def build(cupy, recipe, tmp_path_factory):
    target = Target(int(cupy.cuda.Device().compute_capability), 2**30)

    def build(model):
        graph = recipe.prepare(normalize(model, recipe.manifest))
        plan = recipe.plan_in(tmp_path_factory.mktemp("engine"))
        plan.write_bytes(build_plan(rtx(), graph, recipe.profile, target, print))
        return plan

    return build


@pytest.fixture
def plans(build):
    return [build(version(number)) for number in range(3)]


def test_each_version_answers_as_with_kernels_of_its_own(run, plans):
    alone = [run(plan) for plan in plans]
    assert len({logits.tobytes() for logits in alone}) == len(plans)
    assert len({plan.with_suffix(".kernels").stat().st_size for plan in plans}) == 1
    np.testing.assert_array_equal([run(plan) for plan in plans], alone)


def test_a_model_that_is_given_the_kernels_of_another_still_answers_as_itself(run, build):
    other, plan = build(version(0)), build(models.quadrants())
    run(other)
    alone = run(plan)
    shutil.copy(other.with_suffix(".kernels"), plan.with_suffix(".kernels"))
    np.testing.assert_array_equal(run(plan), alone)


def test_starting_engines_again_and_again_takes_no_more_memory(run, plans):
    def memory_after(rounds):
        for plan in plans * rounds:
            run(plan)
        return psutil.Process().memory_info().rss

    before = memory_after(5)
    assert memory_after(30) < before + 4 * MIB  # reading the kernels each time would leak 13 MiB
