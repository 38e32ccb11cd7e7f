"""Measures foveate, its peers and its ceilings. Writes JSON, a table and a chart."""

import argparse
import json
import signal
import sys
import traceback
from pathlib import Path

from bench import ceilings, cpu, kernels, overload, report, rivals, service, usage
from bench.load import Schedule
from foveate.backends.devices import gpu_present

ON_GPU = [
    service.headline,
    rivals.peers,
    ceilings.ceilings,
    service.workloads,
    service.multipart,
    service.style,
    kernels.kernels,
    overload.overload,
]
ON_CPU = [cpu.cpu, overload.overload]


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    parts = {part.__name__: part for part in (ON_GPU if gpu_present() else ON_CPU)}
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--models", type=Path, required=True, help="with resnet50 and mosaic")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seconds", type=int, default=5, help="of one run")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("bench/out"))
    arguments = parser.parse_args()
    schedule = Schedule(arguments.seconds, arguments.runs)
    arguments.out.mkdir(parents=True, exist_ok=True)

    results = {"machine": usage.machine(), "schedule": vars(schedule)}
    for name in arguments.only:
        try:
            results[name] = parts[name](arguments.models, schedule)
        except Exception:  # the other parts are still worth having
            traceback.print_exc()
        (arguments.out / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    report.write(results, arguments.out)
    return any(name not in results for name in arguments.only)


if __name__ == "__main__":
    sys.exit(main())
