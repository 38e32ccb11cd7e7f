"""A front end's CPU time for one photo, by each route, and against that of /classify.

The model does next to no work, so this needs no GPU. It has 1,000 labels, as ResNet-50 has.
Name several checkouts to run them in turn.
"""

import argparse
import statistics
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bench import pictures
from bench.load import Workload
from bench.servers import ROOT, Foveate
from tests.support import models

_CLASSES = 1000
_CONNECTIONS = 64
ROUTES = {
    "/classify": Workload(pictures.photos, _CONNECTIONS),
    "/classify, form": Workload(pictures.photos, _CONNECTIONS, "form"),
    "/v2": Workload(pictures.photos, _CONNECTIONS, path="/v2/models/tiny/infer"),
    "/hf": Workload(pictures.photos, _CONNECTIONS, path="/hf/tiny"),
    "gRPC": Workload(pictures.photos, _CONNECTIONS, "grpc"),
}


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
        store_tiny_model(Path(folder))
        servers = [stack.enter_context(Foveate(str(at), "--workers 1", tree=at)) for at in trees]
        for server in servers:
            server.start(folder, grpc=True)
        costs = defaultdict(list)
        for _ in range(rounds):
            for route, workload in ROUTES.items():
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
