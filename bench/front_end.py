"""A front end's CPU time for one photo, by each route, and against that of /classify.

The worker must outrun the front end, as a GPU does. So the model does next to no work, though it
has 1,000 labels, and each file is a photo's thumbnail that is padded to the photo's length.
Name several checkouts to run them in turn.
"""

import argparse
import statistics
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image

from bench import pictures
from bench.load import Workload
from bench.servers import ROOT, Foveate
from tests.support import models
from tests.support.pictures import encoded, with_segment

_CLASSES = 1000
_CONNECTIONS = 64
_MAX_COMMENT_BYTES = 65_000
ROUTES = {
    "/classify": ("raw", ""),
    "/classify, form": ("form", ""),
    "/v2, raw": ("raw", "/v2/models/tiny/infer"),
    "/v2, tensor": ("tensor", "/v2/models/tiny/infer"),
    "/hf": ("raw", "/hf/tiny"),
    "gRPC": ("grpc", ""),
}


def write_thumbnails(folder):
    for photo in pictures.photos():
        with Image.open(photo) as image:
            small = encoded(image.convert("RGB").reduce(12))
        while (missing := photo.stat().st_size - len(small)) > 0:
            small = with_segment(small, 0xFE, bytes(min(missing, _MAX_COMMENT_BYTES)))
        (folder / photo.name).write_bytes(small)
    return [folder / photo.name for photo in pictures.photos()]


def store_tiny_model(folder):
    weights = np.random.default_rng(0).normal(size=(3, _CLASSES)).astype(np.float32)
    nodes = [
        models.node("GlobalAveragePool", ["input"], ["means"]),
        models.node("Flatten", ["means"], ["colour"]),
        models.node("MatMul", ["colour", "weights"], ["logits"]),
    ]
    inputs, outputs = {"input": ["N", 3, models.SIDE, models.SIDE]}, {"logits": ["N", _CLASSES]}
    graph = models.graph(nodes, inputs, outputs, {"weights": weights})
    labels = [f"class {index}" for index in range(_CLASSES)]
    models.store(folder / "tiny", graph, models.classifier_manifest(), labels)


def microseconds(server, workload, seconds):
    before = server.cpu_seconds()["front_ends"]
    run = workload.run(server.address(workload), seconds)
    if run["errors"]:
        raise RuntimeError(f"A run with errors is no result: {run}")
    server.settle(seconds)
    return 1e6 * (server.cpu_seconds()["front_ends"] - before) / run["requests"]


def compare(trees, seconds, rounds):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        store_tiny_model(stored := Path(folder) / "models")
        files = write_thumbnails(Path(folder))
        servers = [stack.enter_context(Foveate(str(at), "--workers 1", tree=at)) for at in trees]
        for server in servers:
            server.start(stored, grpc=True)
        costs = defaultdict(list)
        for _ in range(rounds):
            for route, way in ROUTES.items():
                workload = Workload(lambda: files, _CONNECTIONS, *way)
                for server in servers:
                    costs[server.name, route].append(microseconds(server, workload, seconds))
    for server in servers:
        print(server.name)
        medians = {route: statistics.median(costs[server.name, route]) for route in ROUTES}
        for route, cost in medians.items():
            print(f"  {route:16} {cost:5.0f} µs  {cost / medians['/classify']:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees", nargs="*", type=Path, default=[ROOT], metavar="CHECKOUT")
    parser.add_argument("--seconds", type=int, default=3, help="the length of one run")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each kind")
    compare(**vars(parser.parse_args()))
