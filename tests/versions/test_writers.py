"""Commands that write to the models folder at the same time, and a power cut after them."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import pytest

from foveate.errors import SetupError
from foveate.importing import storing
from foveate.importing.sources.choices import Choices
from foveate.repository.removal import remove_model
from tests.support.server import wait_for
from tests.support.versions import NAME, add_version, marked


@pytest.fixture
def add_during(store, tmp_path, monkeypatch):
    """Adds a new version, and runs another command while its source is being read."""
    onnx.save(marked(7), source := tmp_path / "new.onnx")
    read_source = storing.read_source

    def add_during(other):
        def slowly(*arguments):
            pool.submit(other).result(30)
            return read_source(*arguments)

        monkeypatch.setattr(storing, "read_source", slowly)
        with ThreadPoolExecutor(1) as pool:
            return storing.add(store, str(source), NAME, Choices(assume="unit"), new_version=True)

    return add_during


def test_a_slow_add_does_not_hold_up_a_roll_back(store, add_during):
    assert add_during(lambda: store.use(NAME, ["2"])).version == "4"
    assert store.in_use(NAME) == ["2"]


def test_two_adds_at_once_get_a_number_each(store, add_during):
    assert add_during(lambda: add_version(store)).version == "5"
    assert len({store.open(NAME, version).digest for version in "45"}) == 2


def test_a_version_does_not_inherit_from_a_model_that_has_been_replaced(store, add_during):
    def replace():
        remove_model(store, NAME)
        add_version(store, labels=list("abcdefghijklm"))

    with pytest.raises(SetupError, match="replaced or removed meanwhile"):
        add_during(replace)
    assert store.versions(NAME) == ["1"]


def test_a_name_that_was_taken_meanwhile_is_not_overwritten(store):
    with pytest.raises(FileExistsError), store.adding("late"):
        add_version(store, name="late")
    assert store.open("late").labels


def test_a_writer_says_that_it_waits(store, caplog):
    caplog.set_level("INFO")
    with ThreadPoolExecutor(1) as pool, store.writing():
        pool.submit(store.use, NAME, ["2"])
        wait_for(lambda: "Waiting for another command" in caplog.text, 30)
        assert store.in_use(NAME) == ["1"]
    assert store.in_use(NAME) == ["2"]


@pytest.mark.parametrize("name", [NAME, "newcomer"])
def test_bytes_reach_the_disk_before_their_name_and_the_name_after_them(store, name, monkeypatch):
    flushed, unflushed, moved = set(), set(), []
    fsync, replace = os.fsync, os.replace

    def flushing(descriptor):
        fsync(descriptor)
        flushed.add(path := Path(f"/proc/self/fd/{descriptor}").readlink())
        unflushed.discard(path)

    def moving(draft, path):
        assert {draft, *draft.rglob("*")} <= flushed
        flushed.discard(draft)
        replace(draft, path)
        unflushed.add(path.parent)
        moved.append(path)

    monkeypatch.setattr(os, "fsync", flushing)
    monkeypatch.setattr(os, "replace", moving)
    store.use(name, [add_version(store, name=name)])
    assert {store.folder_of(name), store.folder / name / "versions.toml"} <= set(moved)
    assert not unflushed
