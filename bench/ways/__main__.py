"""Every way in, on the same pictures and model, beside the usual PyTorch jobs.

Each part takes `--seconds`, plus its start. To give them four cores, run this under taskset.

    python -m bench.ways --models DIR library command --pictures web_mix
"""

import traceback
from contextlib import ExitStack

from bench import command, pictures
from bench.servers import CORES, REFERENCE_MODEL
from bench.ways import ours, usual

PARTS = ours.PARTS | usual.PARTS
PICTURES = [
    "photos",
    "web_mix",
    "full_hd",
    "camera_files",
    "png_frames",
    "screenshots",
    "phone_heic",
]


def main():
    parser = command.parser(__doc__, seconds=2)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"by default all: {', '.join(PARTS)}"
    )
    parser.add_argument("--pictures", choices=PICTURES, default="photos")
    parser.add_argument("--model", default=REFERENCE_MODEL, help="a classifier")
    parser.add_argument("--embedder", help="the model for command-embed")
    parser.add_argument("--style", help="the model for the parts that time styles")
    given = parser.parse_args()
    if unknown := {*given.parts} - {*PARTS}:
        parser.error(f"There is no part {unknown.pop()}")
    print(f"{given.model}, {given.pictures}, {CORES} cores\n\n| Way in | Result |\n|---|--:|")
    failed = False
    with ExitStack() as stack:
        setup = ours.Setup(given, getattr(pictures, given.pictures)(), stack)
        for name in given.parts or PARTS:
            try:
                result = PARTS[name](setup)
            except (ModuleNotFoundError, ours.Skipped) as reason:
                result = f"not run: {reason}"
            except Exception:
                traceback.print_exc()
                result, failed = "failed", True
            print(f"| {name} | {result} |", flush=True)
    return failed


if __name__ == "__main__":
    raise SystemExit(main())
