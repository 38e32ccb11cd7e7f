"""Good and bad pictures, clients that leave and workers that die. Exits 1 if anything suffers."""

import argparse
import asyncio
import json
import random
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import aiohttp
import uvloop

from bench import pictures, usage
from bench.servers import Foveate

_LIFE_SECONDS = 20
_HANGING_SECONDS = 35  # past the service's own deadline
_SCORE_TOLERANCE = 0.02  # engines of different batch sizes round differently
_MAX_GROWTH = 0.05


class Soak:
    def __init__(self, server):
        self.tally = Counter()
        self.faults = []
        self.memory = []
        self.answers = defaultdict(Counter)  # for each photo, how often it got each top score
        self._ready_at = time.monotonic()
        self._server = server
        self._random = random.Random(0)
        files = {path.name: path.read_bytes() for path in pictures.with_slow_ones(every=10)}
        # Asked one at a time, so these can't be crossed.
        self._good = [
            (name, data, server.http.post("/classify", content=data).json()["predictions"][0])
            for name, data in files.items()
        ]
        self._bad = [(b"", 400), (b"%PDF-1.7", 415), (b'{"image": 5}', 400)]
        self._bad += [(data[: len(data) // 2], 400) for _, data, _ in self._good[:11]]

    async def run(self, seconds, clients):
        timeout = aiohttp.ClientTimeout(_HANGING_SECONDS)
        connector = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(
            self._server.url, timeout=timeout, connector=connector
        ) as self._http:
            end = time.monotonic() + seconds
            killer = asyncio.create_task(self._kill_workers())
            await asyncio.gather(*(self._client(end) for _ in range(clients)))
            killer.cancel()

    async def _client(self, end):
        actions = (self._ask_good, self._ask_bad, self._leave)
        while time.monotonic() < end:
            (action,) = self._random.choices(actions, (8, 1, 1))
            try:
                self.tally[await action()] += 1
            except (TimeoutError, aiohttp.ClientError) as error:
                self.faults.append(f"No answer: {error!r}")

    async def _post(self, data, status):
        """None if the worker is being replaced."""
        async with self._http.post("/classify", data=data) as reply:
            answer = await reply.json(content_type=None)
        if reply.status == status:
            return answer | {"timing": reply.headers.get("server-timing")}
        if answer.get("code") != "not_ready":
            self.faults.append(f"{reply.status} in place of {status}: {answer}")
        return await asyncio.sleep(0.1)

    async def _ask_good(self):
        name, data, expected = self._random.choice(self._good)
        if not (answer := await self._post(data, 200)):
            return "not ready"
        scores = {each["index"]: each["score"] for each in answer["predictions"]}
        self.answers[name][max(scores.values())] += 1
        if abs(scores.get(expected["index"], -1) - expected["score"]) > _SCORE_TOLERANCE:
            age = time.monotonic() - self._ready_at
            self.faults.append(f"{name}, {age:.1f} s after ready: {answer} in place of {expected}")
        return "labelled"

    async def _ask_bad(self):
        return "refused" if await self._post(*self._random.choice(self._bad)) else "not ready"

    async def _leave(self):
        _, data, _ = self._random.choice(self._good)
        sent = data[: self._random.choice([len(data) // 2, len(data)])]
        _, writer = await asyncio.open_connection("127.0.0.1", self._server.http.base_url.port)
        writer.write(
            b"POST /classify HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % len(data) + sent
        )
        await asyncio.sleep(self._random.choice([0, 0.005, 0.1]))
        writer.close()
        return "left"

    async def _kill_workers(self):
        while True:
            await asyncio.sleep(_LIFE_SECONDS)
            self.memory.append(await asyncio.to_thread(usage.memory, self._server))
            self._server.marked(self._server.worker_mark)[0].kill()
            await asyncio.sleep(0.5)
            while not (await self._http.get("/readyz")).ok:
                await asyncio.sleep(0.1)
            self._ready_at = time.monotonic()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, required=True, help="a folder with resnet50")
    parser.add_argument("--seconds", type=int, default=600)
    arguments = parser.parse_args()
    with Foveate() as server:
        server.start(arguments.models)
        soak = Soak(server)
        uvloop.run(soak.run(arguments.seconds, clients=128 if usage.HAS_GPU else 12))
        restarts = server.counters()["foveate_worker_restarts_total", None]

    warm = soak.memory[len(soak.memory) // 3 :]  # each is taken just before a kill
    spreads = {}
    for kind in warm[0]:
        readings = [reading[kind] for reading in warm]
        spreads[kind] = round(max(readings) / min(readings) - 1, 4)
    if len(warm) < 2 or max(spreads.values()) > _MAX_GROWTH:
        soak.faults.append("Memory is not flat, or the run is too short to tell")
    report = {"restarts": restarts, "memory": soak.memory, "spread": spreads}
    # More top scores than there are engines is a sign of damage too slight for the tolerance.
    name, scores = max(soak.answers.items(), key=lambda photo: len(photo[1]))
    report["most_varied"] = {"photo": name, "top_scores": dict(scores.most_common(10))}
    print(json.dumps(dict(soak.tally) | report))
    print(f"{len(soak.faults)} faults", *soak.faults[:10], sep="\n")
    return bool(soak.faults)


if __name__ == "__main__":
    sys.exit(main())
