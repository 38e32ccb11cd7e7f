import shutil

import pytest

from foveate.backends.cuda.engines.cache import EngineCache, TransientBuildError
from foveate.errors import ModelError, SetupError


class Builder:
    def __init__(self, error=None):
        self.calls, self.error = 0, error

    def __call__(self, folder):
        self.calls += 1
        (folder / "plan").write_bytes(b"engine")
        if self.error:
            raise self.error


def test_an_entry_is_built_once(tmp_path):
    build = Builder()
    for _ in range(2):
        assert (EngineCache(tmp_path).obtain("a", build) / "plan").read_bytes() == b"engine"
    assert build.calls == 1


def test_corrupt_and_foreign_entries_are_rebuilt(tmp_path):
    cache, build = EngineCache(tmp_path), Builder()
    (cache.obtain("a", build) / "plan").write_bytes(b"engime")
    assert (cache.obtain("a", build) / "plan").read_bytes() == b"engine"
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    cache.obtain("b", build)
    assert build.calls == 3


@pytest.mark.parametrize(("kind", "builds"), [(ModelError, 1), (TransientBuildError, 2)])
def test_a_failure_is_remembered_unless_it_may_pass(tmp_path, kind, builds):
    build = Builder(kind("the cause"))
    for _ in range(2):
        with pytest.raises(ModelError, match="the cause"):
            EngineCache(tmp_path).obtain("a", build)
    assert build.calls == builds
    assert not list(tmp_path.rglob("plan"))


def test_a_folder_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="Can't write engines"):
        EngineCache(tmp_path / "file").obtain("a", Builder())
