"""Label pictures, given as files, folders or archives."""

import argparse
from typing import Literal

from foveate.commands import client, job
from foveate.commands.outputs.output import Format
from foveate.commands.results import Csv, JsonLines, Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--top-k", type=client.positive, metavar="K", help="the most labels for a picture [5]"
    )
    parser.add_argument(
        "--threshold",
        type=threshold,
        metavar="SCORE",
        help="keep every label that scores this or more; `model` takes each label's stored one",
    )
    parser.add_argument(
        "--format",
        choices=["table", "jsonl", "csv"],
        help="by default a table; in a FILE, csv if its name ends so, and else jsonl",
    )
    job.add_arguments(parser, "write here, not to standard output")


def run(arguments: argparse.Namespace) -> int:
    formats = {None: ["jsonl", "csv"], "table": ["txt"]}.get(arguments.format, [arguments.format])
    work = job.FileJob(arguments, "classify", formats)
    with work.output(_format(arguments, work)) as output:
        return work.run(output, top_k=arguments.top_k, threshold=arguments.threshold)


def threshold(text: str) -> float | Literal["model"]:
    return "model" if text == "model" else float(text)


def _format(arguments: argparse.Namespace, work: job.FileJob) -> Format:
    name = arguments.format or "table"
    if arguments.output and not arguments.format:
        name = "csv" if arguments.output.suffix.lower() == ".csv" else "jsonl"
    if name == "table":
        return Table(work.first)
    return Csv() if name == "csv" else JsonLines("predictions")
