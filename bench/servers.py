"""The servers under test, each a real process on a free loopback port."""

import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).resolve().parents[1]
CORES = len(os.sched_getaffinity(0))
REFERENCE_MODEL = "resnet50"
_START_SECONDS = 240
_IDLE_WINDOW, _IDLE_CPU = 0.08, 0.025  # seconds, and the CPU seconds that may pass in them


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_building(fallbacks):
    """On a GPU, a model serves on its first engine while the other batch sizes are built."""
    return "Still building" in fallbacks.get("batch_sizes", "")


def check_batch_sizes(fallbacks):
    if "batch_sizes" in fallbacks:
        raise RuntimeError(f"An engine is missing: {fallbacks['batch_sizes']}")


def pinned(cores, command):
    return [*(["taskset", "-c", cores] if cores else []), *map(str, command)]


class Server:
    """What foveate and its peer have in common. `cores` is a list for taskset, such as "0-3"."""

    worker_mark = ""  # in the command line of the processes that run the model
    process = None

    def __init__(self, name, flags="", env=None, cores=None):
        self.name, self.flags, self.env, self.cores = name, shlex.split(flags), env or {}, cores
        self.other_cores = _all_but(cores)
        self.http = httpx.Client(timeout=60, verify=False)  # plain HTTP needs no CA bundle
        self._folder = tempfile.TemporaryDirectory(prefix="bench-")
        self.folder = Path(self._folder.name)
        (self.folder / "log").touch()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def can_start(self, models):
        """False if it needs what another server has yet to build."""
        return True

    def spawn(self, command, env):
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                pinned(self.cores, [*command, *self.flags]),
                stdout=log,
                stderr=log,
                env=os.environ | env | self.env,
            )

    def stop(self):
        self.http.close()
        if family := self.family():
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(3)
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()
        self._folder.cleanup()

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def wait_for(self, condition, what, seconds=_START_SECONDS):
        """Returns the condition's first true value. Gives up as soon as the server exits."""
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            if self.process.poll() is not None:
                raise RuntimeError(f"It exited with status {self.process.returncode}")
            if time.monotonic() > deadline:
                raise TimeoutError(f"Waited {seconds} s for {what}")
            time.sleep(0.05)
        return value

    def family(self):
        if not self.process or self.process.poll() is not None:
            return []
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def marked(self, mark):
        """Finds its processes that have `mark` in their command line."""
        found = []
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                found += [process] if mark in " ".join(process.cmdline()) else []
        return found

    def cpu_seconds(self):
        seconds, workers = Counter(), self.marked(self.worker_mark)
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                part = "worker" if process in workers else "front_ends"
                seconds[part] += sum(process.cpu_times()[:4])  # with the children that have ended
        return seconds

    def settle(self, seconds):
        """Waits until it is idle, so that what is left in its queue slows nobody's next run."""
        deadline, spent = time.monotonic() + seconds, self.cpu_seconds().total()
        while time.monotonic() < deadline:
            time.sleep(_IDLE_WINDOW)
            before, spent = spent, self.cpu_seconds().total()
            if spent - before < _IDLE_CPU:
                return
        print(f"{self.name} is still busy after {seconds} s with no load", flush=True)

    def counters(self):
        """Gives running totals of where the time goes, if the server keeps any."""
        return Counter()


class Foveate(Server):
    """`foveate serve` from the checkout at `tree`, which may be of another version."""

    worker_mark = "foveate.worker"

    def __init__(self, name="foveate", flags="", env=None, cores=None, tree=ROOT):
        self._source = Path(tree).resolve() / "service"
        if not (self._source / "foveate").is_dir():
            raise FileNotFoundError(f"{tree} is not a checkout of foveate")
        super().__init__(name, flags, env, cores)
        self.temporary = self.folder / "tmp"
        self.temporary.mkdir()

    def start(self, models, grpc=False):
        """Returns what it runs on, once every model is ready."""
        path = os.pathsep.join(filter(None, [str(self._source), os.environ.get("PYTHONPATH")]))
        env = {"PYTHONPATH": path, "TMPDIR": str(self.temporary)}
        self._grpc_port = free_port()
        if grpc:  # not as a flag, which a version with no gRPC would refuse
            env["FOVEATE_GRPC_PORT"] = str(self._grpc_port)
        self.spawn(
            [sys.executable, "-P", "-m", "foveate", "serve", "--port=0", "--models", models], env
        )
        serving = self.wait_for(
            lambda: re.search(r"Serving on (http://[\w.:]+)", self.log), "its start"
        )
        self.url = self.http.base_url = serving[1]
        self.wait_until_built()
        for model in self.models():
            check_batch_sizes(model["fallbacks"])
        if failed := {m["name"]: m["detail"] for m in self.models() if m["state"] == "failed"}:
            print(f"{self.name} could not load {failed}", flush=True)
        default = next(m for m in self.models() if m["default"] and m["task"] == "classify")
        self.model = default["name"]
        shown = {name: default[name] for name in ("runtime", "decoder", "precision", "fallbacks")}
        return {"source": str(self._source), "model": self.model} | shown

    def wait_until_built(self):
        self.wait_for(lambda: all(map(_has_loaded, self.models())), "its models and engines")

    def models(self):
        return self.http.get("/models").raise_for_status().json()["models"]

    def address(self, workload):
        """Says where the workload goes, or None if this server can't take it."""
        if workload.transport != "grpc":
            return self.url + (workload.path or "/classify")
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self._grpc_port)):
            return f"127.0.0.1:{self._grpc_port}/{workload.path or self.model}"
        return None

    def best_class(self, picture):
        reply = self.http.post("/classify", content=picture).raise_for_status()
        return reply.json()["predictions"][0]["index"]

    def counters(self):
        totals = Counter()
        for family in text_string_to_metric_families(
            self.http.get("/metrics").raise_for_status().text
        ):
            for name, labels, value, *_ in family.samples:
                totals[name, labels.get("stage") or labels.get("decoder")] += value
        return totals


def _has_loaded(model):
    return model["state"] != "loading" and not is_building(model["fallbacks"])


def _all_but(cores):
    """Lists the cores that are left for the load generator. None means that it has to share."""
    taken = set()
    for span in cores.split(",") if cores else []:
        first, _, last = span.partition("-")
        taken |= set(range(int(first), int(last or first) + 1))
    return (cores and ",".join(map(str, sorted(os.sched_getaffinity(0) - taken)))) or None
