import pytest
from PIL import Image

from foveate import decoders
from foveate.images.upload import Upload
from tests.support.pictures import card, encoded, texture

WHITE = Image.new("RGB", (3000, 2000), "white")
GPU = ["cuda", "cuda-progressive"]


@pytest.mark.parametrize(
    ("names", "picture", "progressive", "expected"),
    [
        (GPU, card(), False, ("cuda", False)),
        (GPU, WHITE, False, ("cuda", True)),
        (GPU, card(), True, ("cuda-progressive", False)),
        (GPU, WHITE, True, ("cuda-progressive", True)),
        (GPU, card().convert("CMYK"), True, None),
        (["cuda"], card(), True, None),
        (["cpu"], card(), False, ("cpu", False)),
        (["cpu"], WHITE, False, None),
    ],
)
def test_each_kind_of_jpeg_has_its_decoder_and_queue(names, picture, progressive, expected):
    choice = decoders.choose(names, Upload([encoded(picture, progressive=progressive)]), "JPEG")
    assert (choice and (choice[0].name, choice[1].slow)) == expected


def test_a_decoder_is_offered_only_its_own_format():
    assert decoders.choose(GPU, Upload([encoded(card(), "PNG")]), "PNG") is None


@pytest.mark.parametrize(
    ("picture", "format", "name", "core_is_quicker"),
    [
        (card(), "WEBP", "cuda-webp", True),
        (card(), "JPEG", "cuda", False),
        (Image.fromarray(texture(400, 300)), "PNG", "cuda-png", False),
        (Image.fromarray(texture(200, 150)), "PNG", "cuda-png", True),
        (card((400, 300)), "PNG", "cuda-png", True),
    ],
)
def test_a_free_core_gets_only_the_files_that_it_decodes_sooner(
    picture, format, name, core_is_quicker
):
    upload = Upload([encoded(picture, format)])
    assert decoders.choose([name], upload, format)[0].name == name
    choice = decoders.choose([name], upload, format, has_free_core=True)
    assert (choice is None) == core_is_quicker
