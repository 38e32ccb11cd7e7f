"""Goodput when requests arrive at three times capacity, whatever the answers."""

import asyncio
import itertools
import statistics
import time

import aiohttp
import uvloop

from bench import pictures, usage
from bench.load import wrk
from bench.service import serve
from foveate.backends.devices import gpu_present

_TIMEOUT = 3  # so that the queue reaches its full length early in the run
_FACTOR = 3


def overload(models, schedule):
    # No client on the same cores can send a GPU three times the photos that it labels.
    route = "/stylize" if gpu_present() else "/classify"
    files = pictures.enlarged(pictures.FULL_HD) if gpu_present() else pictures.photos()
    with serve(models, request_timeout=_TIMEOUT) as server:
        url = server.wait_until_ready().url + route
        wrk(url, files, 1, connections=2)
        peak = wrk(url, files, schedule.seconds, connections=8)["rate"]
        seconds = 2 * schedule.seconds
        replies = uvloop.run(_send(url, files, _FACTOR * peak, _TIMEOUT + seconds))
        memory = usage.memory(server)
    steady = [(status, took) for status, took, at in replies if 0 <= at - _TIMEOUT < seconds]
    goodput = sum(status == 200 for status, _ in steady) / seconds
    return memory | {
        "route": route,
        "peak": peak,
        "offered": len(steady) / seconds,
        "goodput": goodput,
        "share": goodput / peak,
        "statuses": sorted({status for status, _ in steady}),
        "refusal_p50_ms": 1000 * statistics.median(t for status, t in steady if status == 503),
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
