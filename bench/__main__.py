"""The README's table and chart: foveate on four cores and on all of them."""

import sys

from bench import command, compare, report
from bench.servers import Foveate

# Each setting's cores, and the flags that foveate is served with.
SETTINGS = {
    "4 cores, no JPEG hardware": ("0-3", "--decoder cuda"),
    "4 cores": ("4-7", ""),
    "All cores": (None, ""),
}


def main():
    given = command.parser(__doc__, seconds=3, rounds=3).parse_args()
    servers = [Foveate(name, flags, cores=cores) for name, (cores, flags) in SETTINGS.items()]
    workloads = ["photos", "lone", "camera", "multipart"]
    results = compare.compare(servers, workloads, given.models, given.rounds, given.seconds)
    return report.has_failures(results)


if __name__ == "__main__":
    sys.exit(main())
