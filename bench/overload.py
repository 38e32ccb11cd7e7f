"""Goodput when requests arrive at three times capacity, whatever the answers."""

import asyncio
import itertools
import json
import statistics
import time

import aiohttp
import uvloop

from bench import command, load, pictures, usage
from bench.servers import Foveate

_TIMEOUT = 3  # so that the queue reaches its full length early in the run
_FACTOR = 3


def overload(models, seconds):
    # No client on the same cores can send a GPU three times the photos that it labels.
    route = "/stylize" if usage.HAS_GPU else "/classify"
    files = pictures.full_hd() if usage.HAS_GPU else pictures.photos()
    with Foveate(flags=f"--request-timeout {_TIMEOUT}") as server:
        server.start(models)
        url = server.url + route
        load.send(url, files, 1, connections=2)
        peak = load.rate(url, files, seconds, connections=8)
        replies = uvloop.run(_send(url, files, _FACTOR * peak, _TIMEOUT + seconds))
        memory = usage.memory(server)
    steady = [(status, took) for status, took, at in replies if 0 <= at - _TIMEOUT < seconds]
    goodput = sum(status == 200 for status, _ in steady) / seconds
    refusals = [took for status, took in steady if status == 503]
    return memory | {
        "route": route,
        "peak": peak,
        "offered": len(steady) / seconds,
        "goodput": goodput,
        "share": goodput / peak,
        "statuses": sorted({status for status, _ in steady}),
        "refusal_p50_ms": 1000 * statistics.median(refusals) if refusals else None,
    }


async def _send(url, files, per_second, seconds):
    """Each reply's status, how long it took, and when it came."""
    bodies = itertools.cycle([file.read_bytes() for file in files])

    async def post():
        sent = time.monotonic()
        async with http.post(url, data=next(bodies)) as reply:
            await reply.read()
        return reply.status, time.monotonic() - sent, time.monotonic() - start

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        start, tasks = time.monotonic(), []
        for number in range(int(per_second * seconds)):
            await asyncio.sleep(start + number / per_second - time.monotonic())
            tasks.append(asyncio.create_task(post()))
        return await asyncio.gather(*tasks)


if __name__ == "__main__":
    given = command.parser(__doc__, seconds=6).parse_args()
    print(json.dumps(overload(given.models, given.seconds)))
