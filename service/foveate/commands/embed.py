"""Turn pictures, given as files or folders, into vectors."""

import argparse
from functools import partial
from typing import Any

from foveate.client import Embedding
from foveate.commands import client, job
from foveate.commands.output import Output
from foveate.commands.results import JsonLines
from foveate.commands.vectors import vector_output
from foveate.errors import SetupError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    job.add_arguments(parser, "write here: an array if the name ends in .npy, and else JSON lines")


def run(arguments: argparse.Namespace) -> int:
    work = job.Job(arguments)
    as_array = arguments.output and arguments.output.suffix.lower() == ".npy"
    with (
        vector_output(arguments.output, arguments.resume)
        if as_array
        else work.output(JsonLines("embedding")) as output,
        client.connect(arguments, "embed") as service,
    ):
        outcomes = service.embed_many(
            work.left_for(output), in_flight=arguments.in_flight, **client.model_choice(arguments)
        )
        return work.record(outcomes, partial(_fields, output), output)


def _fields(output: Output, reply: Embedding) -> dict[str, Any]:
    """Two models' vectors can't be compared, so one output never holds both."""
    if last := output.last_answer:
        model, version = last["model"], last["version"]
        if (reply.model, reply.version) != (model, version):
            raise SetupError(
                f"The vectors so far are from {model} version {version}, but {reply.model} "
                f"version {reply.version} has answered. "
                f"To go on, give --model {model} --model-version {version}."
            )
    return reply.model_dump()
