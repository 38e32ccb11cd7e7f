"""Neither side of the channel is stopped for good by the other."""

import asyncio
import os
import secrets
import socket

from foveate.channel.arena import Arena
from foveate.channel.link import Link
from foveate.channel.messages import TO_FRONT_END, FrameReader
from foveate.channel.peer import Peer


def test_a_stalled_front_end_blocks_no_worker_and_loses_nothing():
    ours, theirs = socket.socketpair()
    arena, payloads = Arena(4096), [str(number) * 100_000 for number in range(50)]
    with ours, theirs:
        socket.send_fds(ours, [b"\0"], [arena.fd])
        os.close(arena.fd)
        peer = Peer(theirs, pin=lambda *_: lambda: None)
        for payload in payloads:
            peer.send([payload])
        reader, received = FrameReader(TO_FRONT_END), []
        while len(received) < len(payloads):
            received += reader.feed(ours.recv(70_000))
        assert received == payloads


def test_a_link_tries_again_after_a_failed_connect(caplog):
    async def connect_late():
        address, arena = f"\0foveate-test-{secrets.token_hex(8)}", Arena(4096)
        link = Link(address, arena, on_status=lambda: None)
        keeping = asyncio.create_task(link.keep_connected())
        await asyncio.sleep(0)
        with socket.create_server(address, family=socket.AF_UNIX) as listener:
            listener.settimeout(30)
            connection, _ = await asyncio.to_thread(listener.accept)
        with connection:
            first = await asyncio.to_thread(connection.recv, 1)
            keeping.cancel()
        await link._closed.wait()
        os.close(arena.fd)
        return first

    assert asyncio.run(connect_late()) == b"\0"
    assert "Trying again" in caplog.text
