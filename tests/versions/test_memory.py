"""Nothing keeps a version that has been replaced."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.server import wait_for
from tests.support.versions import roll_out, served, store_with

MEGABYTES, MIB = 4, 2**20


def snapshots(processes):
    """The bytes of the copies that any of them holds, which count towards no process's RSS."""
    sizes = {}
    for link in (link for each in processes for link in Path(f"/proc/{each.pid}/fd").iterdir()):
        with suppress(FileNotFoundError):
            if "foveate-snapshot" in link.readlink().name:
                sizes[link.stat().st_ino] = link.stat().st_size
    return sum(sizes.values())


def gpu_bytes(server):
    """The worker's own, if the driver knows it by our number: other tests may share the card."""
    query = ["--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
    rows = subprocess.check_output(["nvidia-smi", *query], text=True).splitlines()
    own = dict(row.split(", ") for row in rows).get(str(server.worker.pid))
    return int(own) * MIB if own else server.metric("foveate_gpu_memory_used_bytes")


def test_memory_is_back_where_it_was_after_50_roll_outs(start, tmp_path, on_gpu, no_coverage):
    store = store_with(tmp_path, 3, MEGABYTES)
    # One small engine for each version, which a GPU then finds in its cache.
    server = start(models=tmp_path, model_control=True, batch_sizes=1, request_timeout=240)
    processes = [psutil.Process(server.process.pid), server.worker, *server.children("api")]

    def wait_for_unloads(count):
        wait_for(lambda: server.log.count("is unloaded") >= count, 20)  # far below the timeout

    def roll(numbers):
        for number in numbers:
            wait_for_unloads(number - 2)  # so that this version is truly loaded again
            version = str(number % 3 + 1)
            roll_out(server, store, version)
            assert served(server) == version
        wait_for_unloads(numbers[-1])

    def usage():
        return {
            "host": sum(each.memory_info().rss for each in processes) + snapshots(processes),
            "gpu": gpu_bytes(server) if on_gpu else 0,
        }

    roll(range(1, 7))  # allocators and caches reach their working size
    if on_gpu:
        time.sleep(3)  # the gauge is read every two seconds
    before, files = usage(), sum(each.num_fds() for each in processes)
    assert bool(before["gpu"]) == on_gpu
    assert MEGABYTES * MIB * 0.9 < snapshots(processes) < MEGABYTES * MIB * 1.1
    roll(range(7, 57))
    # Were each version kept, even in FP16, the growth would be 100 MiB.
    print("Before and after:", before, usage())
    limits = {kind: used + 16 * MIB for kind, used in before.items()}
    wait_for(lambda: all(used < limits[kind] for kind, used in usage().items()), 10)
    wait_for(lambda: sum(each.num_fds() for each in processes) <= files + 2, 10)
