"""Good, bad and odd requests, then faults too. Exits 1 if an answer or the memory suffers.

No process is killed in the first half of the run, so that a leak has time to show. The second half
goes through all the faults at least once, even if that takes longer than was asked. Among them,
models are added, broken and removed, and no answer may come from the wrong one.
"""

import asyncio
import json
import re
import statistics
import sys
import time

import uvloop

from bench import command, pictures, usage
from bench.servers import REFERENCE_MODEL, Foveate
from bench.soak import churn, faults
from bench.soak.clients import Clients
from bench.soak.odd import OddClient

_MAX_GROWTH = 0.05
_MIN_READINGS = 5


async def soak(server, seconds, count):
    """Returns the clients, with their findings, and the memory readings of each half."""
    calm, troubled = [], []
    async with Clients(server, count) as clients:
        odd = OddClient(server, clients)

        async def odd_round(readings):
            await odd.send_each()
            # A process that builds an engine has a CUDA context of its own, which is no leak.
            await asyncio.to_thread(server.wait_until_built)
            readings.append(await asyncio.to_thread(usage.memory, server))

        end = time.monotonic() + seconds / 2
        while time.monotonic() < end or len(calm) < _MIN_READINGS:
            await odd_round(calm)
        print(f"With no faults: {dict(clients.tally)}", flush=True)
        end = time.monotonic() + seconds / 2
        while time.monotonic() < end or not troubled:
            for fault in faults.ALL:
                if not await faults.inject(fault, server, clients):
                    return clients, calm, troubled
                await odd_round(troubled)
    return clients, calm, troubled


def check_memory(clients, phase, earlier, later, typical):
    print(f"Data in MiB, {phase}:", *(r["data_mib"] for r in later[:: 1 + len(later) // 20]))
    for kind in sorted(set.intersection(*map(set, earlier + later)) - {"pss_mib"}):
        before, after = (typical([r[kind] for r in readings]) for readings in (earlier, later))
        print(change := f"{kind}, {phase}: from {before:.0f} to {after:.0f}")
        if after > before * (1 + _MAX_GROWTH):
            clients.found("memory", change)


def main():
    parser = command.parser(__doc__, seconds=600)
    parser.add_argument("--clients", type=int, default=128 if usage.HAS_GPU else 8)
    given, flags = parser.parse_known_args()  # the rest are the server's
    with Foveate(flags=" ".join([f"--hang-timeout {faults.HANG_SECONDS}", *flags])) as server:
        print(server.start(churn.mirror(given.models, server)), flush=True)
        if server.model == REFERENCE_MODEL:
            pictures.agreement(server)
        clients, calm, troubled = uvloop.run(soak(server, given.seconds, given.clients))
        for traceback in re.findall(r"Traceback .*\n(?: .*\n)+.*", server.log):
            clients.found("traceback", f"...{traceback[-900:]}")

    calm = calm[len(calm) // 3 :]  # the rest is warm-up
    half = len(calm) // 2
    check_memory(clients, "with no faults", calm[:half], calm[half:], statistics.median)
    if troubled:  # by the peaks, since a process that has just been replaced is still small
        check_memory(clients, "with faults", calm, troubled, max)
    print(json.dumps(clients.summary()))
    return bool(clients.findings)


if __name__ == "__main__":
    sys.exit(main())
