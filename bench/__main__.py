"""The README's table and chart: foveate beside Triton with DALI, on four cores and on all.

It writes results.json, table.md and chart.png. It takes a GPU and at least eight cores.
To measure a few things against another commit, and leave the peer out:

    python -m bench --models DIR --cores 4 -w png heic --against ../release
"""

import sys
from pathlib import Path

from bench import chart, command, compare, load, report
from bench.servers import CORES

_WORKLOADS = ["photos", "mix", "progressive", "camera", "png", "webp", "frames", "lone"]
_MORE_ON_FEW_CORES = ["screenshots", "heic", "multipart", "json", "boxes"]


def main():
    parser = command.parser(__doc__, seconds=3, rounds=3)
    parser.add_argument("--out", type=Path, default=Path("bench/out"), help="a folder")
    parser.add_argument(
        "--cores", type=int, nargs="+", default=[4, CORES], help="how many, in each setting"
    )
    parser.add_argument(
        "--against",
        nargs="*",
        default=["peer"],
        help="the word peer, or folders of other checkouts",
    )
    parser.add_argument("-w", "--workloads", nargs="+", help=load.HELP)
    parser.add_argument("-c", "--contender", action="append", default=[], help="one more")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)

    servers = [each for count in given.cores for each in compare.servers_on(count, given.against)]
    servers += map(compare.contender, given.contender)
    workloads = given.workloads or [*_WORKLOADS, *_MORE_ON_FEW_CORES]
    only = {each.name: given.workloads or _WORKLOADS for each in servers if not each.cores}

    out = given.out / "results.json"
    results = compare.compare(
        servers, workloads, given.models, given.rounds, given.seconds, out, only
    )
    (given.out / "table.md").write_text(report.table(results))
    chart.draw(results, given.out / "chart.png")
    return report.has_failures(results)


if __name__ == "__main__":
    sys.exit(main())
