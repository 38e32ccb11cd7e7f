import pytest

from bench import heic_files
from bench.heic_files import crop, nclx
from bench.jpeg_files import scene
from foveate.images.geometry import Box
from foveate.images.heif.grid import only_frame
from tests.heic.cases import SIZE, grid, lossless_tiles
from tests.support.pictures import DATA, needs_data


def _with_first_unit_of_type(number):
    file = grid()
    unit = lossless_tiles()[0].partition(b"mdat")[2][4:]
    return file.replace(unit, bytes([number << 1]) + unit[1:])


def _pps():
    return bytes(only_frame(lossless_tiles()[0])[2])


_LEFT_TO_THE_CPU = {
    "one frame": lambda: lossless_tiles()[0],
    "4:4:4": lambda: heic_files.saved(scene(300, 300), tile_size=256, chroma=444),
    "odd tiles": lambda: heic_files.saved(scene(400, 400), tile_size=300),
    "odd size": lambda: grid(size=(701, 402)),
    "odd crop": lambda: grid(crop(SIZE, Box(1, 0, 101, 100))),
    "crop outside": lambda: grid(crop(SIZE, Box(0, 0, 702, 100))),
    "HDR": lambda: grid(nclx(9, True, transfer=16)),
    "HDR tiles": lambda: grid(on_tiles=[nclx(9, True, transfer=18)]),
    "RGB": lambda: grid(nclx(0, True)),
    "turned tiles": lambda: grid(on_tiles=[(b"irot", b"\1")]),
    "scaled": lambda: grid((b"iscl", bytes(4) + b"\0\1\0\2" * 2)),
    "transparent": lambda: grid((b"auxC", bytes(4) + b"urn:mpeg:hevc:2015:auxid:1\0")),
    "a frame that needs earlier ones": lambda: _with_first_unit_of_type(1),
    "a damaged PPS": lambda: grid().replace(_pps(), _pps()[:2].ljust(len(_pps()), b"\1")),
    "cut off": lambda: heic_files.saved(scene(300, 300), tile_size=256)[:-1],
}


@pytest.mark.parametrize("kind", _LEFT_TO_THE_CPU)
def test_other_files_are_left_to_the_cpu(kind):
    assert heic_files.claim(_LEFT_TO_THE_CPU[kind]()) is None


@needs_data
def test_an_iphones_photo_is_claimed_upright():
    claim = heic_files.claim((DATA / "formats/heic/arrow.heic").read_bytes())
    assert (claim.width, claim.height, claim.orientation, claim.full_size) == (3024, 4032, 1, None)


def test_a_box_of_a_huge_photo_is_cut_before_shrinking_and_needs_only_its_tiles():
    file = grid(size=(5712, 4284))
    whole, part = heic_files.claim(file), heic_files.claim(file, Box(5600, 10, 6000, 110))
    assert (whole.width, whole.height, whole.full_size) == (2856, 2142, (5712, 4284))
    assert (part.width, part.height, part.box) == (112, 100, Box(5600, 10, 5712, 110))
    assert part.scratch_bytes < whole.scratch_bytes / 100
