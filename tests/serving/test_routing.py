import pytest
from PIL import Image

from foveate.backends.base import ALL_SAMPLINGS, DecoderLimits
from foveate.channel.messages import Queue
from foveate.images.jpeg import read_frame
from foveate.images.upload import Upload
from foveate.serving.routing import Race, route
from tests.support.pictures import card, encoded

DECODERS = [
    DecoderLimits("hardware", ALL_SAMPLINGS, max_pixels=2_000_000, coarse=True),
    DecoderLimits("baseline", ALL_SAMPLINGS, slow_if_flat=True),
    DecoderLimits("progressive", ALL_SAMPLINGS, progressive=True),
]
WHITE = Image.new("RGB", (3000, 2000), "white")


@pytest.mark.parametrize(
    ("picture", "progressive", "wish", "expected"),
    [
        (card(), False, {}, (0, Queue.QUICK)),
        (card(), False, {"boxes": True}, (1, Queue.QUICK)),
        (card(), False, {"style": True}, (1, Queue.ANY_SIZE)),
        (WHITE, False, {}, (1, Queue.SLOW)),
        (card(), True, {}, (2, Queue.PROGRESSIVE)),
        (WHITE, True, {}, (2, Queue.SLOW)),
        (card(), True, {"style": True}, None),
        (card().convert("CMYK"), True, {}, None),
    ],
)
def test_each_kind_of_file_has_its_decoder_and_queue(picture, progressive, wish, expected):
    data = encoded(picture, progressive=progressive)
    assert route(DECODERS, read_frame(data), Upload([data]), **wish) == expected


def wins_of_the_core(race, core, gpu, count=1000):
    wins = 0
    for _ in range(count):
        wins += (on_core := race.core_wins())
        race.note(on_core, core if on_core else gpu)
    return wins


def test_the_quicker_side_gets_nearly_all_and_a_change_is_noticed():
    race = Race()
    assert wins_of_the_core(race, core=2, gpu=1) < 50
    assert wins_of_the_core(race, core=2, gpu=4) > 900
    assert wins_of_the_core(race, core=2, gpu=1) < 70
