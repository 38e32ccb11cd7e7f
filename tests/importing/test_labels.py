import pytest

from foveate.errors import ModelError
from foveate.repository.labels import read_labels

LABELS = ["tench, Tinca tinca", "crème brûlée", "[other]"]
LINES = "\n".join(LABELS)


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        f"{LINES}\n\n",
        "\ufeff" + LINES.replace("\n", " \r\n") + "\r\n",
        LINES.replace("\n", "\r"),
        LINES.replace(" ", "\xa0"),
        '["tench, Tinca tinca", "crème brûlée", "[other]"]',
        '\ufeff[\r\n "tench, Tinca tinca", "crème brûlée", "[other]"]',
        '[ "tench, Tinca tinca", "crème brûlée", "[other]" ]',
        '{"2": "[other]", "0": "tench, Tinca tinca", "1": "crème brûlée"}',
        '{"[other]": 2, "tench, Tinca tinca": 0, "crème brûlée": 1}',
        '{"id2label": {"0": "tench, Tinca tinca", "1": "crème brûlée", "2": "[other]"}}',
        '{"0": ["n1", "tench, Tinca tinca"], "1": ["n2", "crème brûlée"], "2": ["n3", "[other]"]}',
    ],
)
def test_every_way_to_save_them(tmp_path, text):
    (tmp_path / "labels").write_bytes(text.encode())
    assert read_labels(tmp_path / "labels") == LABELS


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (LINES.encode("cp1252"), "Save it as UTF-8"),
        (LINES.encode("utf-16"), "Save it as UTF-8"),
        (b"a\n\nb\n", "line 2 is blank"),
        (b'{"0": "a", "2": "b"}', "no label for class 1"),
        (b'["a", 3]', "class 1"),
        (b'{"0": ', "line 1"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, data, words):
    (tmp_path / "labels").write_bytes(data)
    with pytest.raises(ModelError, match=words):
        read_labels(tmp_path / "labels")
