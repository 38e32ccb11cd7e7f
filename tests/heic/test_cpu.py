"""What the CPU makes of a HEIC file: libheif's pixels if it is sound, and a refusal if not."""

import io
import random
from contextlib import suppress

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from bench import fuzzing, heic_files
from bench.heic_files import as_grid, cpu_bgr
from bench.jpeg_files import scene
from foveate.errors import CorruptImage, ImageTooLarge, RequestError, UnsupportedMedia
from foveate.images import formats
from foveate.images.geometry import Box
from foveate.images.heif import hevc, tiles
from foveate.images.heif.grid import only_frame, read_grid
from tests.heic import cases
from tests.support.pictures import DATA, needs_data

SIZE = (256, 256)
# A phone's grid has a decoder of ours. Anything else is libheif's, such as a grid of turned tiles.
LAYOUTS = {
    "a phone's": lambda tile: as_grid([tile], SIZE),
    "another": lambda tile: as_grid([tile], SIZE, tile_properties=[(b"irot", b"\0")]),
}
layouts = pytest.mark.parametrize("wrap", LAYOUTS.values(), ids=LAYOUTS)


def by_libheif(file):
    return np.asarray(pillow_heif.open_heif(file, bgr_mode=True))


def by_us(file):
    grid = read_grid(file)
    return tiles.decode_grid(grid, [Box(0, 0, *grid.view.size)])


def slice_of(tile):
    return tile.partition(b"mdat")[2][4:]


def with_units(tile, *units):
    body = b"".join(len(unit).to_bytes(4) + unit for unit in units)
    return tile.partition(b"mdat")[0] + b"mdat" + body


@pytest.mark.parametrize("kind", sorted(cases.TAKEN_ON_A_GPU.keys() - {"48 and 67 megapixels"}))
def test_a_phones_grid_is_within_one_level_of_libheifs_pixels(kind):
    for file in {file for file, _ in cases.TAKEN_ON_A_GPU[kind]()}:
        assert np.abs(np.int16(by_us(file)) - by_libheif(file)).max() <= 1


@pytest.mark.parametrize("size", [(600, 300), (40_000, 256)])
def test_at_full_range_it_has_exactly_those_pixels_with_every_filter_applied(size):
    tile = heic_files.saved(scene(*SIZE), tile_size=0, preset="medium", quality=30)
    file = as_grid([tile], size, [cases.FULL, (b"irot", b"\1")])
    assert np.array_equal(by_us(file), by_libheif(file))


def test_a_file_with_mutated_boxes_is_refused_or_has_libheifs_pixels():
    rng, tile, taken = random.Random(0), cases.frame(*SIZE), 0
    file = as_grid([tile], (300, 200), [cases.FULL, (b"irot", b"\1")])
    start = file.rindex(b"meta") - 4
    for mutated in (file[:start] + fuzzing.damaged(file[start:], rng) for _ in range(1500)):
        with suppress(RequestError):
            assert np.abs(np.int16(cpu_bgr(mutated)) - by_libheif(mutated)).max() <= 1
            taken += 1
    assert taken > 10


@needs_data
def test_an_iphones_photo_has_exactly_libheifs_pixels():
    file = (DATA / "formats/heic/arrow.heic").read_bytes()
    assert np.array_equal(cpu_bgr(file), by_libheif(file))


@layouts
def test_a_frame_that_ends_early_is_refused(wrap):
    file = wrap(cases.half_a_frame())
    assert by_libheif(file).shape == (256, 256, 3)  # with a green lower half
    with pytest.raises(CorruptImage, match="pixels are missing"):
        cpu_bgr(file)


@layouts
def test_nearly_every_mutated_frame_is_refused_and_none_of_the_rest_is_ruined(wrap):
    rng, tile = random.Random(0), cases.frame(*SIZE)
    good, errors = np.int16(cpu_bgr(wrap(tile))), []
    for _ in range(300):
        try:
            pixels = cpu_bgr(wrap(with_units(tile, fuzzing.damaged(slice_of(tile), rng))))
            errors.append(np.abs(good - pixels).mean())
        except RequestError as error:
            assert error.status == 400
    assert np.count_nonzero(errors) <= 3
    assert max(errors, default=0) < 5


def test_a_wrong_offset_in_a_slices_header_gives_the_true_pixels_or_a_refusal():
    tile = cases.frame(*SIZE)
    unit = bytearray(slice_of(tile))
    unit[7] ^= 1
    phones, another = (wrap(with_units(tile, unit)) for wrap in LAYOUTS.values())
    good = by_libheif(as_grid([tile], SIZE))
    assert not np.array_equal(by_libheif(phones), good)
    assert np.array_equal(cpu_bgr(phones), good)  # as on NVDEC
    with pytest.raises(CorruptImage):
        cpu_bgr(another)


def test_as_on_a_gpu_a_box_is_refused_only_for_damage_to_its_own_tiles():
    tile = cases.frame(*SIZE)
    file, left = as_grid([tile, cases.half_a_frame()], (512, 256)), Box(10, 10, 256, 200)
    assert np.array_equal(cpu_bgr(file, left), cpu_bgr(as_grid([tile], SIZE), left))
    with pytest.raises(CorruptImage):
        cpu_bgr(file, left._replace(right=257))


def _with_last_frame_damaged(mode, **options):
    picture = pillow_heif.from_bytes(mode, SIZE, random.Random(0).randbytes(256 * 256 * len(mode)))
    picture.save(file := io.BytesIO(), enc_params={"preset": "ultrafast"}, **options)
    sound = file.getvalue()
    return sound, sound[:-300] + b"\xaa" * 100 + sound[-200:]


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_a_damaged_single_frame_or_transparency_is_refused(mode):
    sound, damaged = _with_last_frame_damaged(mode)
    assert cpu_bgr(sound).shape == (256, 256, 3)
    with pytest.raises(CorruptImage):
        cpu_bgr(damaged)


def test_a_damaged_thumbnail_is_passed_over():
    sound, damaged = _with_last_frame_damaged("RGB", thumbnails=[128])
    assert np.array_equal(cpu_bgr(damaged), cpu_bgr(sound))


def test_no_other_picture_stands_in_for_a_main_one_that_libheif_cannot_read():
    other = Image.fromarray(scene(*SIZE))
    sound = heic_files.saved(scene(255, 129), tile_size=0, save_all=True, append_images=[other])
    assert cpu_bgr(sound).shape == (129, 255, 3)
    # Its crop becomes a property that a reader must know, such as the one of a predicted frame.
    with pytest.raises(UnsupportedMedia, match="its main picture"):
        cpu_bgr(sound.replace(b"clap", b"rref"))


def test_a_frame_that_is_said_to_build_on_another_is_checked_too():
    frames = [cases.half_a_frame(), cases.frame(*SIZE)]
    file = as_grid(frames, (512, 256), tile_properties=[(b"irot", b"\0")], predicted=[(2, 3)])
    with pytest.raises(CorruptImage, match="pixels are missing"):
        cpu_bgr(file)


@pytest.mark.parametrize("brand", [b"mif1", b"mif2"])
def test_a_file_of_a_general_brand_is_a_picture(brand):
    file = as_grid([cases.frame(*SIZE)], SIZE)
    general = file.replace(b"ftypheic", b"ftyp" + brand)
    assert formats.identify(general) == "HEIF"
    assert np.array_equal(cpu_bgr(general), cpu_bgr(file))


@layouts
def test_a_picture_of_two_frames_is_refused(wrap):
    tile = cases.frame(*SIZE)
    with pytest.raises(CorruptImage, match="several frames"):
        cpu_bgr(wrap(with_units(tile, slice_of(tile), slice_of(tile))))


def test_a_frame_larger_than_stated_is_neither_decoded_nor_claimed():
    file = as_grid([cases.another_size_than_stated(512)], SIZE)
    assert heic_files.claim(file) is None
    with pytest.raises(CorruptImage, match="larger than the file states"):
        cpu_bgr(file)


def test_a_grid_of_no_width_is_the_files_fault():
    stated, zero = (b"mdat" + bytes(4) + width.to_bytes(2) for width in (256, 0))
    with pytest.raises(CorruptImage):
        cpu_bgr(as_grid([cases.frame(*SIZE)], SIZE).replace(stated, zero))


def test_a_frames_size_is_read_past_its_sublayers():
    units = only_frame(cases.frame(512, 256))
    assert len(hevc.needed_units(units, (384, 128))) == 3
    # Two sublayers, of which one states a profile and one a level. Then 4:4:4, 6 and 254 pixels.
    bits = f"{2 << 1:08b}" + "1" * 96 + "1001".ljust(16, "0") + "1" * 96 + "1" + "00100" + "0"
    bits += "00111" + "000000011111111"
    sps = memoryview(b"\x42\1" + int(bits.ljust(256, "1"), 2).to_bytes(32))
    assert hevc.needed_units([sps], (6, 126)) == [sps]
    with pytest.raises(ValueError, match="larger"):
        hevc.needed_units([sps], (6, 125))


def test_a_frame_of_very_many_units_is_refused():
    tile = cases.frame(*SIZE)
    filler = [b"\x4c\1\x80"] * 100_000
    with pytest.raises(ImageTooLarge, match="100,000"):
        cpu_bgr(as_grid([with_units(tile, slice_of(tile), *filler)], SIZE))
