"""Whole pictures from our own kernels, against ONNX Runtime's."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from PIL import Image

from foveate.backends import selfcheck
from foveate.images.samples import Sample, psnr, sample
from foveate.repository.checks import prepare
from foveate.repository.graph import files
from foveate.repository.graph.layers import read_layers
from foveate.repository.graph.normalize import normalize
from foveate.repository.reference import Reference
from foveate.repository.store import StoredModel
from tests.support import models, styles
from tests.support.pictures import DATA, encoded, needs_data, texture
from tests.support.recipes import recipe_for, usual_library

# Around the edges of the tiles, whose sides are 8 to 128 pixels of the picture, and long strips.
SIZES = [(1, 1), (9, 5), (64, 32), (63, 33), (129, 68), (333, 200), (2048, 3), (5, 2048)]
# The least PSNR, and the most levels in any pixel, which a seam or a wrong border would pass.
# mosaic magnifies FP16's rounding at a few sharp edges.
GENERATED, MOSAIC = (52, 4), (48, 40)


def drawing(size, seed=0):
    return np.array(Image.fromarray(sample(seed).bgr).resize(size))


class Style:
    def __init__(self, graph, folder, limits=GENERATED):
        from foveate.backends.cuda.models.pictures import PictureModel
        from foveate.backends.cuda.stage import CudaStage
        from foveate.backends.cuda.styles.layered import LayeredNet

        manifest, self._limits = models.style_manifest(), limits
        stored = StoredModel.open(models.store(folder / "style", graph, manifest))
        self._reference, self._stage = Reference(stored), CudaStage(0)
        layers = read_layers(normalize(files.read(stored.graph), manifest), manifest)
        net = LayeredNet(layers)
        self._model = PictureModel(recipe_for(manifest, "fp16"), net)

    def paint(self, bgr):
        pictures = [Sample(bgr, bgr)]
        with selfcheck.views_of(pictures, self._reference.signature, self._stage) as views:
            return np.array(self._model.run(views).outputs[0])

    def assert_right(self, bgr):
        picture, signature = Sample(bgr, bgr), self._reference.signature
        window = signature.window(picture.size, max(picture.size))
        (expected,) = self._reference.infer(prepare(picture, signature)[np.newaxis], window)
        got = self.paint(bgr)
        closeness, worst = psnr(got, expected), np.abs(np.int16(got) - expected).max()
        print(f"{picture.size}: {closeness:.1f} dB, {worst} levels at most")
        assert closeness > self._limits[0] and worst <= self._limits[1]


@pytest.fixture
def mosaic(tmp_path):
    return Style(onnx.load(DATA / "style/mosaic.onnx"), tmp_path, MOSAIC)


@pytest.mark.parametrize(
    ("padding", "nvidia"), [("reflect", False), ("edge", True), ("own", False)]
)
def test_a_net_with_odd_channels_at_awkward_sizes(padding, nvidia, tmp_path):
    style = Style(styles.family_net(padding, nvidia), tmp_path)
    for size in SIZES:
        style.assert_right(drawing(size))


def test_the_largest_picture_that_max_side_can_allow(tmp_path):
    Style(styles.family_net(), tmp_path).assert_right(drawing((4096, 4096)))


@needs_data
def test_mosaic_at_awkward_sizes(mosaic):
    for size in [*SIZES[1:], (1921, 1079)]:
        mosaic.assert_right(drawing(size))


@needs_data
def test_mosaic_on_pictures_that_strain_fp16(mosaic):
    flat = np.full((200, 300, 3), 230, np.uint8)
    dot = np.full((1024, 1024, 3), 255, np.uint8)
    dot[500, 700] = 0
    for bgr in (pixel := flat[:1, :1].copy(), flat, flat + texture(300, 200) % 2, dot):
        mosaic.assert_right(bgr)
    assert (mosaic.paint(flat) == mosaic.paint(pixel)).all()


def test_a_picture_does_not_depend_on_those_before_or_beside_it(tmp_path):
    style = Style(styles.family_net(), tmp_path)
    pictures = [drawing(size, seed) for seed, size in enumerate(SIZES)]
    alone = [style.paint(each) for each in pictures]
    with ThreadPoolExecutor(4) as pool:
        together = pool.map(style.paint, pictures[::-1] * 10)
        assert all(map(np.array_equal, together, alone[::-1] * 10))


def test_the_service_says_which_way_each_style_runs(start, tmp_path):
    for wish in ("auto", "plugin", "native"):
        manifest = models.style_manifest(instance_norm=wish)
        models.store(tmp_path / wish, styles.family_net(), manifest)
    models.store(tmp_path / "other", models.style_net(), models.style_manifest())
    server = start(models=tmp_path)
    served, engine = server.models(), usual_library().title
    for name in ("auto", "plugin"):
        way = served[name]["runtime"].split()[0], served[name]["instance_norm"]
        assert way == ("foveate", "plugin") and "instance_norm" not in served[name]["fallbacks"]
    assert (served["native"]["runtime"], served["native"]["instance_norm"]) == (engine, "native")
    assert served["other"]["runtime"] == engine
    assert "no kernel for this Conv" in served["other"]["fallbacks"]["instance_norm"]

    def painted(model):
        upload, query = encoded(Image.fromarray(drawing((333, 200)))), {"format": "png"}
        reply = server.http.post("/stylize", content=upload, params=query | {"model": model})
        return np.asarray(Image.open(io.BytesIO(reply.content)))

    assert psnr(painted("auto"), painted("native")) > 40
