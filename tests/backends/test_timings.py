"""The timing cache, through TensorRT-RTX's bindings. It has the calls, but times nothing."""

import pytest

from foveate.backends.cuda.engines.plans import Target, build_plan
from foveate.backends.cuda.engines.timings import TimingCache
from foveate.repository.graph.normalize import normalize
from tests.support import models
from tests.support.recipes import recipe_for, rtx

pytestmark = pytest.mark.filterwarnings("ignore:.*Timing cache operations:DeprecationWarning")


def build_and_save(file):
    recipe, timings = recipe_for(models.classifier_manifest(), "fp16"), TimingCache(file)
    graph = recipe.prepare(normalize(models.quadrants(), recipe.manifest))
    assert build_plan(rtx(), graph, recipe.profile, Target(89, 1 << 30, timings), print)
    timings.save()


def test_a_build_saves_its_timings_and_replaces_a_damaged_file(tmp_path):
    build_and_save(file := tmp_path / "timings/card")
    assert (size := file.stat().st_size)
    file.write_bytes(b"cut off")
    build_and_save(file)
    assert file.stat().st_size == size


def test_a_folder_that_takes_no_timings_fails_no_build(tmp_path):
    (blocked := tmp_path / "timings").touch()
    build_and_save(blocked / "card")
    assert blocked.read_bytes() == b""


def test_versions_of_a_model_share_timings_and_other_gpus_do_not():
    recipe = recipe_for(models.classifier_manifest(), "fp16")
    version, elsewhere = (recipe.model_copy(update={name: "other"}) for name in ("digest", "gpu"))
    assert version.timings_key == recipe.timings_key != elsewhere.timings_key
