"""Closed-loop load from wrk."""

import json
import statistics
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_SCRIPT = Path(__file__).with_name("post.lua")
_THREADS = 3


@dataclass(frozen=True)
class Schedule:
    seconds: int
    runs: int

    def median(self, measure):
        """Warms up, then takes the median of each figure that `measure(seconds)` gives."""
        with suppress(RuntimeError):  # a cold server may answer nothing in its first second
            measure(1)
        runs = [measure(self.seconds) for _ in range(self.runs)]
        figures = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
        return figures | {"rates": [round(run["rate"]) for run in runs]}

    def load(self, url, files, connections=256, form=False):
        return self.median(lambda seconds: wrk(url, files, seconds, connections, form))

    @property
    def brief(self):
        """For what has no queue to fill, and so is steady at once."""
        return Schedule(max(1, self.seconds // 3), self.runs)


def wrk(url, files, seconds, connections=256, form=False):
    """Raises if any request fails: wrk counts refusals in its rate."""
    with tempfile.NamedTemporaryFile("w") as listing:
        print(*files, sep="\n", file=listing, flush=True)
        threads = 1 if connections <= 16 else _THREADS
        options = [f"-t{threads}", f"-c{connections}", f"-d{seconds}s", "--timeout=30s"]
        script = ["-s", _SCRIPT, url, "--", listing.name, "form" if form else "raw"]
        output = subprocess.check_output(["wrk", *options, *script], timeout=seconds + 60)
    figures = json.loads(output.splitlines()[-1])
    if figures.pop("errors") or not figures["requests"]:
        raise RuntimeError(f"A run with errors is no result:\n{output.decode()}")
    return figures
