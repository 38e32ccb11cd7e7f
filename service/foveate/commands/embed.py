"""Turn pictures, given as files, folders or archives, into vectors."""

import argparse

from foveate.commands import job
from foveate.commands.outputs.vectors import vector_output
from foveate.commands.results import JsonLines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    job.add_arguments(parser, "write here: an array if the name ends in .npy, and else JSON lines")


def run(arguments: argparse.Namespace) -> int:
    work = job.FileJob(arguments, "embed", ["jsonl", "npy"])
    as_array = arguments.output and arguments.output.suffix.lower() == ".npy"
    with (
        vector_output(arguments.output, arguments.resume)
        if as_array
        else work.output(JsonLines("embedding"))
    ) as output:
        return work.run(output)
