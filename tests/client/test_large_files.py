"""A large file goes from its disk to the socket, and meets what a small one would."""

import asyncio
import socket
import threading
import tracemalloc

import psutil
import pytest
import uvloop

import foveate
from foveate import errors
from foveate.client import reading
from tests.support import models
from tests.support.pictures import assert_close, card, encoded, numbered
from tests.support.server import wait_for


def saved(path, number=0, size=(900, 600)):
    path.write_bytes(encoded(card(size, numbered(number)), "BMP"))
    assert isinstance(reading.load(path), reading.LargeFile)
    return path


def colours(reply):
    return models.colours_of(reply.model_dump()["predictions"])


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_each_gets_its_own_answer_and_none_is_held_in_memory(server, tmp_path, run):
    paths = [saved(tmp_path / f"{number}.bmp", number, (2000, 1500)) for number in range(4)]

    async def outcomes():
        async with foveate.AsyncClient(server.url) as client:
            await client.models()
            tracemalloc.start()
            return [each async for each in client.classify_many(paths * 3, top_k=13)]

    try:
        replies, peak = [each.result() for each in run(outcomes())], tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak[1] < paths[0].stat().st_size
    for reply, number in zip(replies, [*range(4)] * 3, strict=True):
        assert_close(colours(reply), numbered(number))


def test_a_refusal_that_comes_during_the_upload_keeps_its_cause(start, tmp_path):
    path = saved(tmp_path / "a.bmp", size=(4000, 3000))
    with foveate.Client(start(max_body_mib=2).url) as client:
        for _ in range(5):
            with pytest.raises(errors.BodyTooLarge):
                client.classify(path)
        assert_close(colours(client.classify(saved(path, 1), top_k=13)), numbered(1))


def test_a_file_that_changes_before_it_is_sent_is_read_again(server, tmp_path, monkeypatch):
    paths = grown, shrunk, gone = [saved(tmp_path / f"{name}.bmp") for name in "abc"]
    measured = {path: reading.load(path) for path in paths}
    saved(grown, 1, (1000, 700)), saved(shrunk, 2, (800, 500)), gone.unlink()
    monkeypatch.setattr(reading, "load", measured.get)
    with foveate.Client(server.url) as client:
        first, second, third = client.classify_many(paths, top_k=13)
    assert_close(colours(first.result()), numbered(1))
    assert_close(colours(second.result()), numbered(2))
    assert isinstance(third.error, FileNotFoundError)


def test_an_upload_that_nobody_reads_ends_with_its_request(tmp_path):
    path, process = saved(tmp_path / "a.bmp", size=(4000, 3000)), psutil.Process()
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        port = deaf.getsockname()[1]
        with foveate.Client(f"127.0.0.1:{port}", timeout=0.5) as client:
            with pytest.raises(errors.DeadlineExceeded):
                client.classify(path)
            wait_for(lambda: deaf.getsockname() not in [c.raddr for c in process.net_connections()])
    wait_for(lambda: not [each for each in threading.enumerate() if "foveate-send" in each.name])
