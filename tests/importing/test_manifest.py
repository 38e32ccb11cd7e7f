import tomllib

import pytest

from foveate.errors import ModelError
from foveate.repository.manifest import Manifest

# Every key of format 1. Users have stored such files, so this text never changes.
FORMAT_1 = """
format = 1
task = "classify"
precision = "fp32"
instance_norm = "native"
max_batch = 8

[input]
size = [200, 100]
resize = [220, 110]
crop_offset = "round"
filter = "bicubic"
channels = "bgr"
white = 255
mean = [1, 2, 3]
std = [4, 5, 6]

[source]
repo = "org/name"
revision = "main"
file = "model.onnx"
sha256 = "00"
license = "MIT"
"""


@pytest.mark.parametrize("text", [FORMAT_1, "\ufeff" + FORMAT_1.replace("\n", "\r\n")])
def test_format_1_opens_whole(tmp_path, text):
    (path := tmp_path / "model.toml").write_bytes(text.encode())
    Manifest.read(path).write(path)
    assert tomllib.loads(path.read_text()) == tomllib.loads(FORMAT_1)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format = 1", "format = 4", "upgrade foveate"),
        ("format = 1", "format = 2", "needs output.activation"),
        ("mean", "means", "input.means"),
        ("[220, 110]", "90", "smaller than size"),
        ("[4, 5, 6]", "[4, 0, 6]", "input.std.1"),
        ('"classify"', "classify", "line 3"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, words):
    (path := tmp_path / "model.toml").write_text(FORMAT_1.replace(old, new))
    with pytest.raises(ModelError, match=words):
        Manifest.read(path)
