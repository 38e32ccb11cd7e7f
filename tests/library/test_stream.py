"""A stream keeps its order, reads only a little way ahead, and makes no picture wait."""

import itertools
import queue
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from foveate.core.loop import Loop
from foveate.errors import DeviceLost
from tests.support.columns import seen
from tests.support.pictures import JPEG, assert_close, card, encoded, numbered

COLOURS = [numbered(number) for number in range(23)]
FILES = [
    encoded(card((64, 64), corners), ["JPEG", "JPEG", "PNG", "BMP"][number % 4])
    for number, corners in enumerate(COLOURS)
]


def colours_in(stream):
    return np.concatenate([seen(out) for out in stream])


@pytest.mark.parametrize("kind", [list, iter])
def test_the_order_is_kept_across_batches_formats_and_threads(quadrants, kind):
    def run(shift):
        files = (FILES[shift:] + FILES[:shift]) * 30
        expected = (COLOURS[shift:] + COLOURS[:shift]) * 30
        assert_close(colours_in(quadrants.stream(kind(files), top_k=13)), expected, 12)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(run, range(3)))


def test_a_source_may_reuse_its_buffer(quadrants):
    def frames():
        frame = np.empty((64, 64, 3), np.uint8)
        for corners in COLOURS:
            frame[:] = card((64, 64), corners)
            yield frame

    assert_close(colours_in(quadrants.stream(frames(), top_k=13)), COLOURS)


def test_each_answer_comes_while_the_source_waits(quadrants):
    camera = queue.SimpleQueue()
    stream = quadrants.stream(iter(camera.get, None), top_k=13)
    for data, corners in zip(FILES[:3], COLOURS, strict=False):
        camera.put(data)
        assert_close(seen(next(stream)), corners, 12)
    camera.put(None)
    assert list(stream) == []


@pytest.mark.parametrize(
    ("picture", "most"),
    [(JPEG, 9 * 32), (np.zeros((2100, 2100, 3), np.uint8), 9 * 2)],
    ids=["file", "4MP"],
)
def test_an_endless_stream_is_read_only_a_little_way_ahead(quadrants, picture, most):
    """Eight batches fly and one gathers. Each has at most 32 pictures here, or about 16 MiB."""
    taken, answered = itertools.count(1), 0
    pictures = (picture for _ in taken)
    for out in quadrants.stream(pictures):
        answered += len(out["error"])
        if answered > 3 * most:
            break
    assert next(taken) - answered <= most + 2
    assert quadrants.predict([JPEG])["error"][0] is None


def test_the_sources_error_comes_after_the_answers_before_it(quadrants):
    def pictures():
        yield from FILES
        raise KeyError("the camera is gone")

    answered = 0
    with pytest.raises(KeyError, match="camera"):
        for out in quadrants.stream(pictures()):
            answered += len(out["error"])
    assert answered == len(FILES)


def test_closing_ends_a_stream(load):
    predictor = load("quadrants")
    next(stream := predictor.stream(itertools.repeat(JPEG)))
    predictor.close()
    for work in (lambda: next(stream), lambda: predictor.predict([JPEG])):
        with pytest.raises(RuntimeError, match="closed"):
            work()


def test_no_call_hangs_once_the_loop_has_died(load, monkeypatch):
    predictor, step = load("quadrants"), Loop.step

    def fatal(loop, arrived):
        if arrived:
            raise RuntimeError("an illegal memory access")
        return step(loop, arrived)

    monkeypatch.setattr(Loop, "step", fatal)
    for data in FILES[1:4]:
        with pytest.raises(DeviceLost, match="illegal memory access"):
            predictor.predict([data])


@pytest.mark.parametrize("kind", [list, iter])
def test_large_files_are_spread_over_batches_before_they_are_read(quadrants, tmp_path, kind):
    (path := tmp_path / "frame.jpg").write_bytes(JPEG.ljust(9 * 2**20, b"\0"))
    parts = [out["error"] for out in quadrants.stream(kind([path] * 64))]
    assert max(map(len, parts)) == 2
    assert np.concatenate(parts).tolist() == [None] * 64
