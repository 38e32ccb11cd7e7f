"""foveate's own ways in. Each part takes a `Setup`, and words its result."""

import io
import itertools
import shutil
import signal
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import timeit
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import psutil
from PIL import Image, ImageOps

import foveate
from bench import load, pictures
from bench.servers import Foveate
from foveate.settings import MIB

_CONNECTIONS, _FEW_CONNECTIONS = 256, 32
_LARGE_FILE_BYTES = 400_000
_RAY_BATCH = 1024
_SHARD_FILES, _SHARD_BYTES = 1000, 120 * MIB
_MENTIONS = 2000  # of one folder or shard, which is more than a command does in the time
_WARM_SECONDS = 0.3


class Skipped(Exception):
    pass


class Setup:
    """Holds what several parts share, and makes each thing when it is first needed."""

    def __init__(self, given, paths, stack):
        self.given, self.seconds, self.paths, self._stack = given, given.seconds, paths, stack
        self.files = [path.read_bytes() for path in paths]
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        fitting = _SHARD_BYTES * len(paths) // sum(map(len, self.files))
        self.shard = list(itertools.islice(itertools.cycle(paths), min(_SHARD_FILES, fitting)))

    def model(self, option):
        if not (name := getattr(self.given, option)):
            raise Skipped(f"it needs --{option}")
        return name

    @cached_property
    def url(self):
        server = self._stack.enter_context(Foveate(flags=f"--default-model {self.given.model}"))
        server.start(self.given.models)
        return server.url

    @cached_property
    def client(self):
        return self._stack.enter_context(foveate.Client(self.url))

    @cached_property
    def predictor(self):
        made = foveate.Predictor(self.given.model, models=self.given.models)
        return self._stack.enter_context(made)

    @cached_property
    def folder(self):
        (folder := self.scratch / "folder").mkdir()
        for number, path in enumerate(self.shard):
            shutil.copyfile(path, folder / f"{number:06}.jpg")
        return folder.name

    @cached_property
    def tar(self):
        """It has a class beside each picture, as a shard of WebDataset's does."""
        with tarfile.open(self.scratch / "shard.tar", "w") as tar:
            for number, path in enumerate(self.shard):
                tar.add(path, f"{number:06}.jpg")
                (label := tarfile.TarInfo(f"{number:06}.cls")).size = 1
                tar.addfile(label, io.BytesIO(b"7"))
        return "shard.tar"


def rate(counts, seconds):
    """`counts` tells how many pictures each step has done. The first moments are left out."""
    begun = start = cpu = None
    for count in counts:
        now = time.monotonic()
        begun = begun or now
        if start is None and now >= begun + _WARM_SECONDS:
            start, cpu, done = now, time.process_time(), 0
        elif start is not None:
            done += count
            if now >= start + seconds:
                each = 1e6 * (time.process_time() - cpu) / done
                return f"{done / (now - start):,.0f}/s ({each:,.0f} µs of this process's CPU each)"
    raise RuntimeError("It ended too soon")


def _answered(columns):
    if any(columns["error"]):
        raise RuntimeError(
            f"A run with errors is no result: {next(filter(None, columns['error']))}"
        )
    return len(columns["error"])


def _one_frame(ask):
    frame = np.asarray(ImageOps.fit(Image.open(pictures.photos()[0]).convert("RGB"), (1280, 720)))
    return (
        f"{1000 * statistics.median(timeit.repeat(lambda: ask(frame), number=1, repeat=50)):.1f} ms"
    )


def route(setup, path="/classify", connections=_CONNECTIONS):
    if statistics.mean(map(len, setup.files)) > _LARGE_FILE_BYTES:
        connections = _FEW_CONNECTIONS
    return f"{load.rate(setup.url + path, setup.paths, setup.seconds, connections):,.0f}/s"


def client(setup):
    outcomes = setup.client.classify_many(itertools.cycle(setup.paths))
    return rate((bool(outcome.result()) for outcome in outcomes), setup.seconds)


def library(setup, paths=False):
    stream = setup.predictor.stream(itertools.cycle(setup.paths if paths else setup.files))
    return rate(map(_answered, stream), setup.seconds)


def library_batches(setup):
    """Calls a Predictor as Ray Data does, with one batch at a time."""
    batch = {"bytes": np.resize(np.array(setup.files, object), _RAY_BATCH)}
    results = map(partial(setup.predictor, column="bytes"), itertools.repeat(batch))
    return rate(map(_answered, results), setup.seconds)


def route_styles(setup):
    return route(setup, f"/stylize?model={setup.model('style')}", _FEW_CONNECTIONS)


def client_styles(setup):
    outcomes = setup.client.stylize_many(itertools.cycle(setup.paths), model=setup.model("style"))
    return rate((bool(outcome.result()) for outcome in outcomes), setup.seconds)


def library_styles(setup):
    with foveate.Predictor(setup.model("style"), models=setup.given.models) as style:
        return rate(map(_answered, style.stream(itertools.cycle(setup.files))), setup.seconds)


def _command(setup, task, *words):
    model = setup.model({"classify": "model", "embed": "embedder", "stylize": "style"}[task])
    models = setup.given.models.absolute()
    return [sys.executable, "-m", "foveate", task, "--models", models, "--model", model, *words]


def command(setup, source="folder", suffix=".jsonl", url=False):
    """Reads the output as it grows, so the start does not count."""
    output = Path(tempfile.mkdtemp(dir=setup.scratch)) / f"out{suffix}"
    words = [
        *[getattr(setup, source)] * _MENTIONS,
        "-o",
        output,
        *(["--url", setup.url] if url else []),
    ]
    task, lines_each = "embed" if suffix == ".npy" else "classify", 5 if suffix == ".csv" else 1
    lines = output.with_suffix(".files.jsonl") if suffix == ".npy" else output
    with subprocess.Popen(_command(setup, task, *words), cwd=setup.scratch) as job:

        def written():
            while job.poll() is None and not (lines.exists() and lines.stat().st_size):
                time.sleep(0.02)
            with lines.open("rb") as file:
                while job.poll() is None:
                    time.sleep(0.02)
                    if count := (new := file.read()).count(b"\n"):
                        if b'"error": ' in new or b'"","","",""' in new:
                            raise RuntimeError("A run with errors is no result")
                        yield count / lines_each

        try:
            speed = rate(written(), setup.seconds).partition(" ")[0]
            return f"{speed} ({psutil.Process(job.pid).memory_info().rss / MIB:,.0f} MiB)"
        finally:
            job.send_signal(signal.SIGINT)


def command_once(setup, task, *output):
    """Times a command on one picture. The first run may have to build an engine."""
    words = _command(setup, task, setup.paths[0].absolute(), *output)
    run = partial(subprocess.run, words, cwd=setup.scratch, capture_output=True, check=True)
    return f"{min(timeit.repeat(run, number=1, repeat=2)):.1f} s"


PARTS = {
    "route": route,
    "client": client,
    "client-frame": lambda setup: _one_frame(setup.client.classify),
    "command-url": partial(command, url=True),
    "library": library,
    "library-paths": partial(library, paths=True),
    "library-batches": library_batches,
    "library-frame": lambda setup: _one_frame(lambda frame: setup.predictor.predict([frame])),
    "command": command,
    "command-csv": partial(command, suffix=".csv"),
    "command-tar": partial(command, source="tar"),
    "command-embed": partial(command, suffix=".npy"),
    "command-start": partial(command_once, task="classify"),
    "route-styles": route_styles,
    "client-styles": client_styles,
    "library-styles": library_styles,
    "command-style": lambda setup: command_once(setup, "stylize", "out.jpg"),
}
