"""Versions in the models folder, and the commands for them."""

import os
import shutil

import pytest

from foveate.errors import SetupError
from foveate.repository.removal import remove_version
from foveate.repository.store import Store, StoredModel
from foveate.repository.versions import name_and_version
from tests.support import models
from tests.support.versions import NAME, add_version


def test_a_format_1_folder_is_version_1_and_stays_as_it_is(tmp_path):
    folder = models.store(tmp_path / NAME, models.quadrants(), models.classifier_manifest())
    for own in ("1", "2024"):  # as a folder that came from Triton has
        (folder / own).mkdir()
        (folder / own / "model.onnx").touch()
    store, digest = Store(tmp_path), StoredModel.open(folder).digest
    assert (store.versions(NAME), store.in_use(NAME)) == (["1"], ["1"])
    assert add_version(store) == "2"
    assert StoredModel.open(folder).digest == store.open(NAME).digest == digest


def test_use_chooses_what_opens(store):
    store.use(NAME, ["3", "1", "3"])
    assert store.in_use(NAME) == ["3", "1"]
    assert (store.open(NAME).name, store.open(NAME).version) == (NAME, "3")
    assert len({store.open(NAME, version).digest for version in "123"}) == 3
    assert add_version(store) == "4"
    assert store.in_use(NAME) == ["3", "1"]


def test_a_number_is_never_given_twice(store):
    remove_version(store, NAME, "3")
    assert add_version(store) == "4"
    shutil.rmtree(store.folder_of(NAME, "4"))
    assert add_version(store) == "5"


def test_version_1_can_go_and_leave_the_others(store):
    store.use(NAME, ["2"])
    remove_version(store, NAME, "1")
    assert {path.name for path in (store.folder / NAME).iterdir()} == {"2", "3", "versions.toml"}
    assert (store.names(), store.tasks_of(NAME)) == ([NAME], ["classify"])
    with pytest.raises(FileExistsError), store.adding(NAME):
        pass


def test_a_version_keeps_the_models_task(store):
    with (
        pytest.raises(SetupError, match="can't be a version of it"),
        store.adding(NAME, new_version=True) as draft,
    ):
        models.style_manifest().write(draft.folder / "model.toml")
    assert store.versions(NAME) == ["1", "2", "3"]


@pytest.mark.parametrize("change", ["add", "use", "remove 1", "remove 3"])
def test_a_writer_that_stops_at_any_step_leaves_whole_versions(store, change, monkeypatch):
    """Each step that others can see is a rename or an unlink."""
    store.use(NAME, ["2"])
    digests = {version: store.open(NAME, version).digest for version in "123"}
    views = []

    def looking_after(move):
        def moved(*paths, **options):
            move(*paths, **options)
            found = {each: store.open(NAME, each).digest for each in store.versions(NAME)}
            views.append(found)
            assert set(store.in_use(NAME)) <= found.keys()

        return moved

    for move in ("rename", "replace", "unlink"):
        monkeypatch.setattr(os, move, looking_after(getattr(os, move)))
    if change == "add":
        add_version(store)
    elif change == "use":
        store.use(NAME, ["3"])
    else:
        remove_version(store, NAME, change[-1])
    assert views and all(view in (digests, views[-1]) for view in views)


def test_list_shows_each_version(run, store):
    assert run("use", NAME, "3", "1")[1].startswith("pets uses version 3 by default, and 1 on")
    add_version(store, name="lone")
    lone, *lines = run("list")[1].splitlines()[1:5]
    assert lone.startswith("  lone  classify  ") and lone.endswith(" MB")
    notes = [line.partition("MB  ")[2] for line in lines]
    assert notes == ["(version 1, in use)", "(version 2)", "(version 3, in use, default)"]


def test_remove_takes_a_version_or_the_whole_model(run, store):
    assert run("remove", NAME, "2") == (0, "Removed version 2 of pets\n")
    assert store.versions(NAME) == ["1", "3"]
    assert run("remove", NAME) == (0, "Removed pets\n")
    assert store.names() == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["remove", NAME, "1"], "is in use. Choose another first, as in `foveate use pets 3`"),
        (["remove", NAME, "9"], "no version '9'. It has: 1, 2, 3"),
        (["remove", NAME, ""], "no version ''"),
        (["use", NAME, "2", "v3"], "no version 'v3'"),
        (["use", "cats", "1"], "holds no model 'cats'"),
    ],
)
def test_a_refusal_names_the_cure_and_changes_nothing(run, store, arguments, words):
    status, output = run(*arguments)
    assert status == 2 and words in output
    assert (store.versions(NAME), store.in_use(NAME)) == (["1", "2", "3"], ["1"])


def test_a_damaged_record_is_named(run, store):
    (store.folder / NAME / "versions.toml").write_text("use = 2")
    assert "versions.toml: use: " in run("list")[1]


@pytest.mark.parametrize(
    ("spelt", "meant"),
    [("pets:2", ("pets", "2")), ("pets:old", ("pets:old", "")), ("pets:old:2", ("pets:old", "2"))],
)
def test_a_name_may_hold_a_colon(spelt, meant):
    assert name_and_version(spelt, ["pets", "pets:old"]) == meant
