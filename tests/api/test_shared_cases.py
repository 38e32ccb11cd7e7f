"""Odd files that other people's programs wrote, each beside a plain one that shows the same."""

import pytest

from tests.support.models import seen
from tests.support.pictures import DATA, assert_close, needs_data
from tests.support.server import problem

pytestmark = needs_data
CASES = DATA / "cases" / "pictures"
PLAIN, AS_SHOWN = CASES / "plain.png", CASES / "cropped_as_shown.jpg"
REFUSED = {"many_scans.jpg": 413, "grey_float32_to_4095.tif": 415, "grey_signed16.tif": 415}


@pytest.mark.parametrize(
    "path", sorted(set(CASES.glob("*")) - {PLAIN, AS_SHOWN}), ids=lambda path: path.name
)
def test_case(server, path):
    if path.name in REFUSED:
        assert problem(server.classify(path.read_bytes()))[0] == REFUSED[path.name]
        return
    plain = AS_SHOWN if path.suffix == ".avif" else PLAIN
    expected = seen(server, plain.read_bytes())
    if path.name.startswith("grey_"):
        expected = expected @ [[0.299], [0.587], [0.114]]
    assert_close(seen(server, path.read_bytes()), expected, 5 if path.suffix == ".avif" else 2)
