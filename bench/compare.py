"""Starts several servers at once, and loads them in alternation, since a host's speed drifts.

    python -m bench.compare --models DIR -w photos lone camera 'photos@64:/embed?model=dinov2' \\
        -c 'ours cores=0-3 --decoder cuda' \\
        -c 'old cores=0-3 tree=../release FOVEATE_DECODER=cpu' \\
        -c 'peer cores=0-3 peer=triton instances=4 hardware=0'

A contender is a name, then options (lower case) and variables (upper case), then flags to serve
with. From Python, call `compare([Foveate("ours", "--decoder cuda", cores="0-3")], ["lone"], DIR)`.
"""

import itertools
import json
import shlex
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from bench import command, load, pictures, report, usage
from bench.peer.triton import Triton
from bench.servers import CORES, REFERENCE_MODEL, Foveate

_KINDS = {"foveate": Foveate, "triton": Triton}
_DRAIN_SECONDS = 5
_FAILURES = (OSError, RuntimeError, subprocess.SubprocessError, httpx.HTTPError, psutil.Error)


def compare(servers, workloads, models, rounds=3, seconds=3, out=None, only=None):
    """Returns the results, and rewrites them to `out` after every run.

    `only` maps a server's name to the workloads that it gets, if not all. A server that fails to
    start is reported and left out, since the others' figures are still worth having.
    """
    workloads = {text: load.workload(text) for text in workloads}
    results = {"seconds": seconds, "servers": {server.name: {} for server in servers}}
    if len(results["servers"]) < len(servers):
        raise ValueError("Two contenders have the same name")

    def save():
        if out:
            Path(out).write_text(json.dumps(results, indent=1) + "\n")

    pool = ThreadPoolExecutor(len(servers) + 1)
    try:
        grpc = any(workload.transport == "grpc" for workload in workloads.values())
        starts = {s: pool.submit(_start, s, models, grpc) for s in servers if s.can_start(models)}
        results["machine"] = usage.machine()
        for workload in workloads.values():  # makes the files while the servers start
            workload.files(), workload.beside and workload.beside()
        if late := [server for server in servers if server not in starts]:
            wait(starts.values())
            starts |= {server: pool.submit(_start, server, models, grpc) for server in late}
        for server, start in starts.items():
            results["servers"][server.name] = start.result()
        running = [s for s in servers if "failure" not in results["servers"][s.name]]

        for number, (text, workload) in itertools.product(range(rounds), workloads.items()):
            asked = [s for s in running if text in (only or {}).get(s.name, workloads)]
            takers = [server for server in asked if server.address(workload)]
            if number == 0:
                for server in set(asked) - set(takers):
                    print(f"{text} | {server.name}: not offered", flush=True)
                list(pool.map(_warm_up, takers, itertools.repeat(workload)))
            for server in takers[:: -1 if number % 2 else 1]:
                run = _run(server, workload, seconds)
                print(report.run_line(text, server.name, run), flush=True)
                outcomes = results["servers"][server.name]["workloads"]
                outcomes[text] = report.summary([*outcomes.get(text, {}).get("runs", []), run])
                save()
        for server, memory in zip(running, pool.map(usage.memory, running), strict=True):
            results["servers"][server.name]["memory"] = memory
        save()
        print(report.table(results), flush=True)
    finally:
        with ThreadPoolExecutor(len(servers)) as stopper:
            list(stopper.map(lambda server: server.stop(), servers))
        pool.shutdown(wait=False)
    return results


def _start(server, models, grpc):
    about = {"cores": server.cores, "flags": server.flags, "env": server.env}
    begun = time.monotonic()
    try:
        about |= server.start(models, grpc)
        about["start_s"] = round(time.monotonic() - begun, 1)
        if server.model == REFERENCE_MODEL:
            about["agreement"] = pictures.agreement(server)
    except Exception as error:
        about["failure"] = repr(error)
        print(f"{server.name} FAILED: {error!r}\n{server.log[-2500:]}", flush=True)
    else:
        print(f"{server.name}: {json.dumps(about)}", flush=True)
    return about | {"workloads": {}}


def _warm_up(server, workload):
    with suppress(*_FAILURES):  # the run itself will tell
        workload._replace(stretch=1).run(server.address(workload), 1, server.other_cores)
    server.settle(_DRAIN_SECONDS)


def _run(server, workload, seconds):
    logged = len(server.log)
    try:
        counted, spent = server.counters(), server.cpu_seconds()
        run = workload.run(server.address(workload), seconds, server.other_cores)
        spent = server.cpu_seconds() - spent
        server.settle(_DRAIN_SECONDS)
        run |= _profile(server.counters() - counted)
    except _FAILURES as error:
        run, spent = {"requests": 0, "errors": 1, "failure": str(error)}, Counter()
    if not report.counts(run):
        # wrk hangs up at the end of every run, which the server logs as 499.
        lines = [line for line in server.log[logged:].splitlines() if " 499 " not in line]
        return run | {"log": "\n".join(lines)[:600]}
    return run | {f"{p}_ms": 1000 * spent[p] / run["requests"] for p in ("front_ends", "worker")}


def _profile(counted):
    """Says where a picture's time went, by foveate's own metrics."""
    if not (count := counted["foveate_batch_size_sum", None]):
        return {}

    def each(metric, scale):
        parts = {label: value for (name, label), value in counted.items() if name == metric}
        return {label: round(scale * value / count, 2) for label, value in parts.items()}

    return {
        "batch": count / counted["foveate_batch_size_count", None],
        "stage_ms": each("foveate_stage_duration_seconds_sum", 1000),
        "decoders": each("foveate_images_decoded_total", 1),
    }


def servers_on(count, rivals):
    """Makes this checkout's server and each rival's, all pinned to the first `count` cores."""
    cores, setting = f"0-{count - 1}" if count < CORES else None, f"{count} cores"
    servers = [Foveate(f"{report.OURS}, {setting}", cores=cores)]
    for rival in rivals:
        if rival == "peer":
            instances = min(count, 8)  # the peer did best so, both on 4 cores and on 16
            servers.append(Triton(f"{report.PEER}, {setting}", cores=cores, instances=instances))
        else:
            servers.append(Foveate(f"{rival}, {setting}", cores=cores, tree=rival))
    return servers


def contender(text):
    name, *words = shlex.split(text)
    settings = list(itertools.takewhile(lambda word: not word.startswith("-"), words))
    pairs = dict(word.split("=", 1) for word in settings)
    env = {key: pairs.pop(key) for key in list(pairs) if key.isupper()}
    kind = _KINDS[pairs.pop("peer", "foveate")]
    return kind(name, shlex.join(words[len(settings) :]), env, **pairs)


def main():
    parser = command.parser(__doc__, seconds=3, rounds=3)
    parser.add_argument("-c", "--contender", action="append", required=True)
    parser.add_argument("-w", "--workloads", nargs="+", default=["photos", "lone"], help=load.HELP)
    parser.add_argument("--out", type=Path, help="a file for the results, as JSON")
    given = parser.parse_args()
    servers = [contender(text) for text in given.contender]
    results = compare(
        servers, given.workloads, given.models, given.rounds, given.seconds, given.out
    )
    return report.has_failures(results)


if __name__ == "__main__":
    sys.exit(main())
