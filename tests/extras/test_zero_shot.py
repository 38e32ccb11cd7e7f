"""A zero-shot classifier whose labels and wording change from version to version."""

import numpy as np
import pytest

from foveate.repository.checks import check
from foveate.repository.labels import write_labels
from foveate.repository.reference import Reference
from foveate.repository.store import Store
from tests.support.checkpoints import add, torch, zero_shot
from tests.support.exports import PETS

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@pytest.fixture
def add_version(tmp_path, capsys):
    """Gives the stored version, and what `add` printed."""
    write_labels(tmp_path / "pets.txt", PETS)
    for family in ("clip", "siglip"):
        with torch.no_grad():
            zero_shot(tmp_path / family, family)
    store = Store(tmp_path / "models")

    def add_version(family, labels, *flags):
        if labels:
            (tmp_path / "things.csv").write_text(labels)
            flags += ("--labels", tmp_path / "things.csv")
        assert add(store.folder, tmp_path / family, "--name=things", "--new-version", *flags) == 0
        store.use("things", store.versions("things")[-1:])
        return store.open("things"), capsys.readouterr().out

    return add_version


def logits(stored):
    return check(Reference(stored)).outputs[0]


def test_a_new_version_keeps_its_activation(add_version):
    stored, said = add_version("siglip", "cat\ndog", "--activation", "softmax")
    assert "tiny" not in said
    stored, said = add_version("siglip", "cat\ndog\nfox")
    assert stored.signature.first.activation == "softmax" and "tiny" not in said


def test_siglips_tiny_scores_are_explained_and_its_sigmoid_does_not_pass_to_clip(add_version):
    stored, said = add_version("siglip", "cat\ndog")
    assert stored.signature.first.activation == "sigmoid"
    assert "scores are tiny" in said and "--activation softmax" in said
    assert add_version("clip", None)[0].signature.first.activation == "softmax"


def test_a_prompt_changes_the_wording_and_not_the_label(add_version):
    plain = logits(add_version("clip", "cat\ndog\nhound", "--prompt", "a {}")[0])
    assert abs(plain[1] - plain[2]) > 0.01
    reworded, said = add_version("clip", "name,prompt\ncat,\ndog,a hound")
    assert reworded.labels == ["cat", "dog"] and 'dog: "a dog" -> "a hound"' in said
    np.testing.assert_allclose(logits(reworded), plain[[0, 2]], atol=1e-3)
    inherited, said = add_version("clip", None)
    np.testing.assert_allclose(logits(inherited), plain[[0, 2]], atol=1e-3)
    assert "No setting differs" in said
    np.testing.assert_allclose(logits(add_version("clip", "cat\ndog")[0]), plain[:2], atol=1e-3)
