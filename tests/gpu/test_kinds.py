"""Grey, padded and many-headed models, and a U-Net style, against the CPU's reference."""

import io

import numpy as np
import pytest
from PIL import Image

from foveate.repository.labels import write_labels
from foveate.repository.reference import Reference
from foveate.repository.store import Store
from foveate.tasks.planes import preprocess
from tests.support import exports, kinds
from tests.support.exports import PETS
from tests.support.pictures import encoded
from tests.support.server import Server

# Wide and tall, so that padding lies on either axis, and with margins that are odd.
SIZES = [(333, 200), (150, 281)]
FORMATS = ["JPEG", "PNG"]  # one is decoded on the GPU, and the other by a front end
ROWS = {
    "grey": (kinds.convolutional(planes=1), "--fit pad --pad-colour 200 --filter lanczos"),
    "padded": (kinds.convolutional(), "--fit pad --pad-colour 255,40,120 --channels bgr"),
}


@pytest.fixture(scope="module")
def served(tmp_path_factory, on_gpu):
    if not on_gpu:
        pytest.skip("needs a GPU")
    folder = tmp_path_factory.mktemp("models")
    write_labels(folder / "pets.txt", PETS)
    write_labels(folder / "safety.txt", ["safe", "unsafe"])
    for name, (model, flags) in ROWS.items():
        assert exports.add(folder, name, model, f"{flags} --assume inception") == 0
    heads = f"--head unsafe={folder}/safety.txt --head features=embed --head pet={folder}/pets.txt"
    assert exports.add(folder, "heads", kinds.HEADS, f"{heads} --assume inception", None) == 0
    assert exports.add(folder, "unet", kinds.unet(halvings=4, gain=0.1), labels=None) == 0
    with Server(models=folder, batch_sizes=2, max_side=384) as server:
        yield server.wait_until_ready(600), Store(folder)


def upload(size, format):
    return encoded(kinds.scene(size), format)


def reference(stored, data):
    """The finished output for the pixels that Pillow decodes."""
    picture, signature = Image.open(io.BytesIO(data)).convert("RGB"), stored.signature
    window = signature.window(picture.size, 384)
    planes = preprocess(np.asarray(picture)[..., ::-1], window, signature.input)
    return signature.postprocess(Reference(stored).infer(planes[np.newaxis], window))[0]


def scores(predictions):
    return [each["score"] for each in sorted(predictions, key=lambda each: each["index"])]


@pytest.mark.timeout(900)  # the first of them waits for every engine
def test_each_runs_on_the_fast_path(served):
    for name, model in served[0].models().items():
        assert (model["state"], model["precision"]) == ("ready", "fp16"), name
        assert not model["fallbacks"].keys() - {"instance_norm"}, name


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", ROWS)
def test_grey_and_padding(served, name, size, format):
    (server, store), data = served, upload(size, format)
    got = scores(server.classify(data, model=name).json()["predictions"])
    # As logits, where a wrong colour of padding shows in every class.
    expected = np.log(reference(store.open(name), data))
    np.testing.assert_allclose(np.log(got), expected, atol=0.04)


@pytest.mark.parametrize("format", FORMATS)
def test_heads(served, format):
    (server, store), data = served, upload(SIZES[0], format)
    stored = store.open("heads")
    row = reference(stored, data)
    results = server.http.post("/analyze", content=data, params={"model": "heads"}).json()[
        "results"
    ]
    assert [each["output"] for each in results] == ["unsafe", "features", "pet"]
    for each in results:
        got = each.get("embedding") or scores(each["predictions"])
        np.testing.assert_allclose(got, stored.signature.part(row, each["output"]), atol=0.02)
    alone = server.classify(data, model="heads", output="pet").json()["predictions"]
    np.testing.assert_allclose(scores(alone), stored.signature.part(row, "pet"), atol=0.02)


@pytest.mark.parametrize("size", [*SIZES, (9, 5), (384, 384)])
def test_a_style_whose_sides_are_multiples_of_16(served, size):
    (server, store), data = served, upload(size, "PNG")
    assert store.open("unet").manifest.output == {"multiple": 16}
    reply = server.http.post("/stylize", content=data, params={"model": "unet", "format": "png"})
    assert reply.status_code == 200, reply.text
    painted = np.asarray(Image.open(io.BytesIO(reply.content)), float)
    np.testing.assert_allclose(painted, reference(store.open("unet"), data)[..., ::-1], atol=2)
