"""A stream's small files share requests, and each still gets its own outcome."""

import numpy as np
import pytest

import foveate
from foveate import errors
from tests.support import models
from tests.support.pictures import assert_close, card, encoded, numbered

FILES = [encoded(card(corners=numbered(number))) for number in range(20)]
COUNT = 200


def check_stream(server, pictures):
    """Returns the errors by their place. Every other picture must have its own answer."""
    with foveate.Client(server.url) as client:
        outcomes = list(client.classify_many(pictures, top_k=13, in_flight=32))
        digest = client.classify(FILES[0]).digest
    assert [each.picture for each in outcomes] == pictures
    for place, outcome in enumerate(outcomes):
        if not outcome.error:
            reply = outcome.result()
            assert (reply.model, reply.version, reply.digest) == ("quadrants", "1", digest)
            assert_close(models.colours_of(reply.model_dump()["predictions"]), numbered(place % 20))
    return {place: type(each.error) for place, each in enumerate(outcomes) if each.error}


def test_small_files_share_requests_among_large_and_bad_ones(server):
    pictures = [FILES[place % 20] for place in range(COUNT)]
    pictures[150] = encoded(card((600, 400), numbered(10)), "BMP")
    pictures[151] = card(corners=numbered(11))
    pictures[152:156] = FILES[0][:-300], b"", "gone.jpg", b"%PDF"
    before = server.metric("foveate_requests_total", model="quadrants")
    assert check_stream(server, pictures) == {
        152: errors.TruncatedImage,
        153: errors.EmptyBody,
        154: FileNotFoundError,
        155: errors.UnsupportedMedia,
    }
    assert server.metric("foveate_requests_total", model="quadrants") - before < COUNT * 3 / 4


@pytest.mark.parametrize("limit", [{"max_files": 3}, {"max_body_mib": 1.5 * len(FILES[0]) / 2**20}])
def test_a_service_with_low_limits_still_answers_every_picture(start, limit):
    server = start(**limit)
    assert not check_stream(server, [FILES[place % 20] for place in range(COUNT)])
    assert 0 < server.metric("foveate_requests_total", status="413") < 12


def test_an_analysis_shares_requests_within_the_limit_on_views(start):
    server, pictures = start(max_views=10), [FILES[place % 20] for place in range(COUNT)]
    pictures[150] = b"%PDF"
    with foveate.Client(server.url) as client:
        boxes = [(0, 0, 96, 64), (96, 64, 192, 128)]
        outcomes = list(client.analyze_many(pictures, boxes=boxes, top_k=13, in_flight=32))
        assert [each.result().results for each in client.analyze_many(FILES, boxes=[])] == [[]] * 20
    assert isinstance(outcomes[150].error, errors.UnsupportedMedia)
    for place in {*range(COUNT)} - {150}:
        results = outcomes[place].result().model_dump()["results"]
        seen = [models.colours_of(each["predictions"])[0] for each in results]
        assert_close(np.array(seen), numbered(place % 20)[[0, 3]])
    for status in ("200", "413"):
        assert server.metric("foveate_requests_total", route="/analyze/batch", status=status)
