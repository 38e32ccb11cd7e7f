"""`foveate use` records only what runs, and trials are kept in the folder."""

import shutil

import pytest

from foveate.lifecycle.rollouts import Rollouts
from foveate.lifecycle.snapshot import Snapshot
from foveate.repository.manifest import Manifest
from foveate.repository.store import Store
from foveate.repository.versions import Trial
from tests.support import models
from tests.support.pictures import JPEG
from tests.support.server import wait_for
from tests.support.versions import NAME, add_version, marked

EMBEDDER = Manifest(format=2, task="embed", input={"size": (32, 32)}, output={"size": 13})


def cut_off(folder):
    (folder / "model.onnx").write_bytes((folder / "model.onnx").read_bytes()[:300])


def lose_a_label(folder):
    (folder / "labels.txt").write_text("one\ntwo\n")


def change_task(folder):
    EMBEDDER.write(folder / "model.toml")


@pytest.mark.parametrize("role", [[], ["--default"], ["--shadow", 10], ["--canary", 10]])
@pytest.mark.parametrize(
    ("spoil", "words"),
    [(cut_off, "as ONNX"), (lose_a_label, "2 labels"), (change_task, "a model to embed can't")],
)
def test_a_version_that_would_not_serve_is_refused(run, store, spoil, words, role):
    spoil(store.folder_of(NAME, "2"))
    status, output = run("use", NAME, "2", *role)
    assert status == 2 and words in output
    assert (store.in_use(NAME), store.trial(NAME)) == (["1"], None)


def test_a_broken_version_can_be_left_but_not_for_another_task(run, store):
    store.use(NAME, ["2"])
    (store.folder_of(NAME, "2") / "model.toml").write_text("format =")
    change_task(store.folder_of(NAME, "3"))
    assert [run("use", NAME, version)[0] for version in "31"] == [2, 0]


def test_a_version_that_was_copied_in_never_stands_in_for_a_broken_one(store):
    (store.folder / NAME / "versions.toml").unlink()
    (store.folder / NAME / "model.onnx").unlink()
    assert store.in_use(NAME) == ["1"]


@pytest.mark.parametrize("kind", ["shadow", "canary"])
def test_a_trial_lasts_until_a_plain_use(run, store, kind):
    store.use(NAME, ["1", "2", "3"])
    assert f"Version 2 is a {kind} on 2.5%" in run("use", NAME, "2", f"--{kind}", "2.5%")[1]
    add_version(store)
    assert run("remove", NAME, "4")[0] == run("use", NAME, "--default")[0] == 0
    assert Store(store.folder).trial(NAME) == Trial(version="2", kind=kind, percent=2.5)
    assert store.in_use(NAME) == ["1", "3"]
    assert f"(version 2, {kind} on 2.5% of the requests)" in run("list")[1]
    status, output = run("remove", NAME, "2")
    assert status == 2 and "End that first, with `foveate use pets 1 3`" in output
    assert run("use", NAME, "1")[0] == 0
    assert store.trial(NAME) is None
    assert "trial" not in (store.folder / NAME / "versions.toml").read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Name a version"),
        (["1", "--canary", 10], "answers already"),
        (["2", "3", "--shadow", 10], "take one version"),
        (["v2", "--shadow", 10], "no version 'v2'"),
    ],
)
def test_a_choice_that_makes_no_sense(run, store, arguments, words):
    status, output = run("use", NAME, *arguments)
    assert status == 2 and words in output


@pytest.mark.parametrize("share", ["0", "101", "nan", "half"])
def test_a_share_is_a_percentage(run, store, share):
    with pytest.raises(SystemExit):
        run("use", NAME, "2", "--canary", share)
    assert store.trial(NAME) is None


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("vectors", "canary", "vectors of two versions do not compare"),
        ("vectors", "shadow", "Version 2 is a shadow"),
        ("tint", "shadow", "when two styles agree"),
        ("tint", "canary", "Version 2 is a canary"),
    ],
)
def test_a_trial_must_suit_the_task(run, store, name, kind, words):
    models.store(store.folder / "vectors", models.quadrants(), EMBEDDER)
    models.store(store.folder / "tint", models.style_net(), models.style_manifest())
    shutil.copytree(store.folder / name, store.folder / name / "2")
    status, output = run("use", name, "2", f"--{kind}", 10)
    assert words in output
    assert bool(store.trial(name)) == (status == 0) == words.startswith("Version 2 is")


@pytest.mark.parametrize(("mark", "agreement"), [(1, 1), (2, 0)])
def test_an_embedders_shadow_compares_the_vectors(run, store, start, mark, agreement):
    models.store(store.folder / "vectors", marked(1), EMBEDDER)
    models.store(store.folder / "vectors/2", marked(mark), EMBEDDER)
    assert run("use", "vectors", "2", "--shadow", 100)[0] == 0
    server = start(models=store.folder)

    def compared():
        assert server.http.post("/embed", content=JPEG).json()["version"] == "1"
        return server.models()["vectors"]["trial"]["comparisons"]

    wait_for(compared, 60)
    assert server.models()["vectors"]["trial"]["agreement"] == agreement


def head(width, activation="softmax", **more):
    labels = models.LABELS[:width]
    return {"task": "classify", "labels": labels, "activation": activation, **more}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ({"a": head(6), "b": head(7)}, {"a": head(13)}, "with output=b that"),
        ({"a": head(13)}, {"a": head(6), "b": head(7)}, "with no output that"),
        ({"a": head(13, thresholds=[0.5] * 13)}, {"a": head(13)}, "with threshold=model that"),
        ({"a": head(13, "none")}, {"a": head(13)}, "with a threshold above 1 that"),
        ({"a": head(13)}, {"a": head(13, "none", thresholds=[2] * 13)}, "2 is a canary"),
        ({"a": head(6), "b": head(7)}, {"b": head(6), "c": head(2), "a": head(5)}, "2 is a canary"),
    ],
)
def test_a_canary_must_take_every_request_that_works(run, store, old, new, words):
    for folder, heads in (("shop", old), ("shop/2", new)):
        manifest = Manifest(format=3, task="classify", input={"size": (32, 32)}, heads=heads)
        models.store(store.folder / folder, models.quadrants(), manifest)
    status, output = run("use", "shop", "2", "--canary", 10)
    assert words in output
    assert bool(store.trial("shop")) == (status == 0) == ("is a canary" in words)
    assert run("use", "shop", "2", "--shadow", 10)[0] == 0


@pytest.mark.parametrize(("embedders", "words"), [("2", "not to classify"), ("12", "not compare")])
def test_a_service_leaves_out_a_trial_that_use_would_refuse(store, embedders, words):
    for version in embedders:
        change_task(store.folder_of(NAME, version))
    rollouts, trial = Rollouts(1), Trial(version="2", kind="canary", percent=50)
    snapshots = [Snapshot.take(store.open(NAME, version)) for version in "12"]
    rollouts.propose(NAME, rollouts.load(NAME, ()), snapshots, trial)
    (state,), _ = rollouts.models()
    rollouts.report(NAME, state.candidate, 1, None)
    assert ([key.version for key in state.serving], state.trial) == (["1"], None)
    assert words in state.error
