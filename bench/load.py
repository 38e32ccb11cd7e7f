"""The workloads. Each is a closed loop: a connection sends again as soon as it has its answer."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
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
    transport: str = "raw"  # or "form" or "grpc"
    path: str = ""  # for gRPC, the model's name
    beside: Callable | None = None  # files for most of the connections, whose latency is not taken

    def run(self, address, seconds, cores=None):
        if self.connections == 1:  # with no queue to fill, it is steady at once
            seconds = max(1, seconds // 3)
        if not self.beside:
            return send(address, self.files(), seconds, self.connections, self.transport, cores)
        # wrk can't split its latencies by picture, so a second one sends the slow pictures.
        with ThreadPoolExecutor() as pool:
            many = max(1, self.connections - _BYSTANDERS)
            crowd = pool.submit(send, address, self.beside(), seconds, many, self.transport, cores)
            few = send(address, self.files(), seconds, _BYSTANDERS, self.transport, cores)
        return few | {key: few[key] + crowd.result()[key] for key in ("rate", "requests", "errors")}


WORKLOADS = {
    "photos": Workload(pictures.photos),
    "multipart": Workload(pictures.photos, transport="form"),
    "lone": Workload(pictures.photos, 1),
    "camera": Workload(pictures.camera_files, 32),
    "1080p": Workload(pictures.full_hd, 32),
    "mixed": Workload(pictures.photos, beside=pictures.with_slow_ones),
    "grpc": Workload(pictures.photos, transport="grpc"),
}


def workload(text):
    """Reads NAME[@CONNECTIONS][:PATH], such as "lone" or "photos@64:/embed?model=dinov2"."""
    match = re.fullmatch(r"(\w+)(?:@(\d+))?(?::(.+))?", text)
    if not match or match[1] not in WORKLOADS:
        raise ValueError(f"{text!r} is not NAME[@CONNECTIONS][:PATH] with one of {[*WORKLOADS]}")
    known = WORKLOADS[match[1]]
    return known._replace(connections=int(match[2] or known.connections), path=match[3] or "")


def send(address, files, seconds, connections, transport="raw", cores=None):
    """One run's rate, latencies, requests and errors. The rate counts refusals too."""
    with tempfile.NamedTemporaryFile("w") as listing:
        print(*files, sep="\n", file=listing, flush=True)
        if transport == "grpc":
            script = _HERE / "grpc_load.py"
            command = [sys.executable, "-P", script, address, listing.name, seconds, connections]
        else:
            threads = 1 if connections <= _BYSTANDERS else _THREADS
            command = ["wrk", f"-t{threads}", f"-c{connections}", f"-d{seconds}s", "--timeout=30s"]
            command += ["-s", _HERE / "post.lua", address, "--", listing.name, transport]
        output = subprocess.check_output(pinned(cores, command), timeout=seconds + 20)
    return json.loads(output.splitlines()[-1])


def rate(url, files, seconds, connections):
    run = send(url, files, seconds, connections)
    if run["errors"] or not run["requests"]:
        raise RuntimeError(f"A run with errors is no result: {run}")
    return run["rate"]
