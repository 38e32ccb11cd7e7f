"""What the benchmarks' command lines share."""

import argparse
import signal
from pathlib import Path


def parser(description, seconds, rounds=None):
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    made = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    made.add_argument("--models", type=Path, required=True, help="the folder of models")
    made.add_argument("--seconds", type=int, default=seconds, help="the length of one run")
    if rounds:
        made.add_argument("--rounds", type=int, default=rounds, help="runs of each kind")
    return made
