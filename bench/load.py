"""The workloads. A connection sends again as soon as it has its answer, unless a rate is set."""

import itertools
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench import pictures
from bench.servers import pinned

_HERE = Path(__file__).parent
_THREADS = 3
_BYSTANDERS = 16


class Workload(NamedTuple):
    files: Callable
    connections: int = 256
    transport: str = "raw"  # or "form", "json" or "grpc"
    path: str = ""  # for gRPC, the model's name
    beside: Callable | None = None  # files for most of the connections, whose latency is not taken
    rate: int = 0  # requests a second to aim at, by random pauses
    stretch: int = 1  # how many times as long a run lasts

    def run(self, address, seconds, cores=None):
        seconds *= self.stretch
        if self.connections == 1:  # with no queue to fill, it is steady at once
            seconds = max(1, seconds // 3)
        options = self.transport, cores, self.rate and 1000 * self.connections / self.rate
        if not self.beside:
            return send(address, self.files(), seconds, self.connections, *options)
        # wrk can't split its latencies by picture, so a second one sends the slow pictures.
        with ThreadPoolExecutor() as pool:
            many = max(1, self.connections - _BYSTANDERS)
            crowd = pool.submit(send, address, self.beside(), seconds, many, *options)
            few = send(address, self.files(), seconds, _BYSTANDERS, *options)
        return few | {key: few[key] + crowd.result()[key] for key in ("rate", "requests", "errors")}


def _boxes():
    """Makes a query for 32 squares of 400 pixels on a camera file."""
    corners = itertools.product(range(50, 4000, 500), range(150, 3000, 750))
    return "&".join(f"box={x},{y},{x + 400},{y + 400}" for x, y in corners)


WORKLOADS = {
    "photos": Workload(pictures.photos),
    "multipart": Workload(pictures.photos, transport="form"),
    "json": Workload(pictures.as_json, transport="json"),
    "grpc": Workload(pictures.photos, transport="grpc"),
    "lone": Workload(pictures.photos, 1),
    "camera": Workload(pictures.camera_files, 32),
    "boxes": Workload(pictures.camera_files, 16, path=f"/analyze?{_boxes()}"),
    "1080p": Workload(pictures.full_hd, 32),
    # Quick pictures overtake slow ones, and those still waiting at the end flatter a short run.
    "mix": Workload(pictures.web_mix, 128, stretch=3),
    "progressive": Workload(partial(pictures.saved_as, "progressive")),
    "webp": Workload(partial(pictures.saved_as, "webp")),
    "png": Workload(partial(pictures.saved_as, "png"), 128),
    "frames": Workload(pictures.png_frames, 32),
    "screenshots": Workload(pictures.screenshots, 32),
    "heic": Workload(pictures.phone_heic, 32),
    "beside_photos": Workload(pictures.photos, 128, beside=pictures.photos),
    "beside_mix": Workload(pictures.photos, 128, beside=pictures.web_mix),
    "beside_flat": Workload(pictures.photos, 128, beside=pictures.with_flat_ones),
}
SYNTAX = "NAME[@CONNECTIONS][~RATE][:PATH]"
HELP = f"{SYNTAX}, with a name from {', '.join(WORKLOADS)}"


def workload(text):
    """Reads `SYNTAX`, such as "lone", "mix~1000" or "photos@64:/embed?model=dinov2"."""
    match = re.fullmatch(r"(\w+)(?:@(\d+))?(?:~(\d+))?(?::(.+))?", text)
    if not match or not (known := WORKLOADS.get(match[1])):
        raise ValueError(f"{text!r} is not {HELP}")
    connections, rate = int(match[2] or known.connections), int(match[3] or 0)
    return known._replace(connections=connections, rate=rate, path=match[4] or known.path)


def send(address, files, seconds, connections, transport="raw", cores=None, pause_ms=0):
    """Gives one run's rate, latencies, requests and errors. The rate counts refusals too."""
    with tempfile.NamedTemporaryFile("w") as listing:
        print(*files, sep="\n", file=listing, flush=True)
        if transport == "grpc":
            script = _HERE / "grpc_load.py"
            command = [sys.executable, "-P", script, address, listing.name, seconds, connections]
        else:
            threads = 1 if connections <= _BYSTANDERS else _THREADS
            command = ["wrk", f"-t{threads}", f"-c{connections}", f"-d{seconds}s", "--timeout=30s"]
            command += ["-s", _HERE / "post.lua", address, "--", listing.name, transport, pause_ms]
        output = subprocess.check_output(pinned(cores, command), timeout=seconds + 20)
    return json.loads(output.splitlines()[-1])


def rate(url, files, seconds, connections):
    run = send(url, files, seconds, connections)
    if run["errors"] or not run["requests"]:
        raise RuntimeError(f"A run with errors is no result: {run}")
    return run["rate"]
