"""The peer: NVIDIA's Triton server with DALI, on Triton's Python back end.

It runs the engines that foveate has built for ResNet-50, so only the serving differs. PEER_VENV
names a virtual environment that holds requirements.txt.
"""

import os
import shutil
import string
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
from platformdirs import user_cache_path

from bench import pictures
from bench.servers import REFERENCE_MODEL, ROOT, Server, free_port

_MODEL = Path(__file__).with_name("model")
_BATCH_SIZES = (1, 4, 16, 32)
_HEADER_LENGTH = "Inference-Header-Content-Length"


class Triton(Server):
    """`hardware` is the share of the files that DALI gives to the JPEG hardware, from 0 to 1.

    Each of the `instances` is a process, with `threads` threads for DALI.
    """

    worker_mark = "triton_python_backend_stub"
    model = REFERENCE_MODEL

    def __init__(self, name, flags="", env=None, cores=None, instances=4, hardware=1, threads=2):
        super().__init__(name, flags, env, cores)
        self._tuning = {"instances": instances, "hardware": hardware, "threads": threads}
        self._venv = Path(os.environ.get("PEER_VENV", ROOT / "bench/out/peer")).absolute()

    def can_start(self, models):
        return bool(_plans(models))

    def start(self, models, grpc=False):
        home = next(self._venv.glob("lib/python3*/site-packages/pytriton/tritonserver"), None)
        if not home:
            raise FileNotFoundError(f"{self._venv} has no Triton. Set PEER_VENV")
        version = home.parents[2].name.removeprefix("python")
        if not (plans := _plans(models)):
            raise FileNotFoundError(f"foveate has built no engines for {self.model}. Serve it once")
        repository = self._write_repository(plans)
        stub = home / "python_backend_stubs" / version / self.worker_mark
        with suppress(FileExistsError):  # the wheel leaves it to us to pick one for our Python
            (home / "backends/python" / stub.name).symlink_to(stub)

        port = free_port()
        self.url = self.http.base_url = f"http://127.0.0.1:{port}"
        self._infer = f"{self.url}/v2/models/{self.model}/infer"
        flags = {
            "model-repository": repository,
            "backend-directory": home / "backends",
            "backend-config": f"python,shm-region-prefix-name={self.folder.name}",
            "http-address": "127.0.0.1",
            "http-port": port,
            "allow-grpc": "false",
            "allow-metrics": "false",
            "disable-auto-complete-config": None,
            "exit-timeout-secs": 1,
            "log-info": "false",  # its tables would bury an error
        }
        words = (f"--{k}" if v is None else f"--{k}={v}" for k, v in flags.items())
        self.spawn([home / "bin/tritonserver", *words], self._environment())
        self.wait_for(self._is_ready, "its model")
        return self._tuning | {"engines": str(plans[-1].parent)}

    def stop(self):
        super().stop()
        for region in Path("/dev/shm").glob(f"{self.folder.name}*"):  # left if it had to be killed
            region.unlink()

    def _write_repository(self, plans):
        folder = self.folder / "models" / self.model
        shutil.copytree(_MODEL, folder / "1")
        config = string.Template((_MODEL / "config.pbtxt").read_text())
        text = config.substitute(self._tuning, plans=":".join(map(str, plans)))
        (folder / "config.pbtxt").write_text(text)
        return folder.parent

    def _environment(self):
        """The stub embeds Python: it ignores PYTHONPATH, and takes the first python3 on PATH."""
        ask = "import sysconfig; print(sysconfig.get_config_var('LIBDIR'))"
        libpython = subprocess.check_output([self._venv / "bin/python3", "-c", ask], text=True)
        libraries = filter(None, [os.environ.get("LD_LIBRARY_PATH"), libpython.strip()])
        return {
            "PATH": f"{self._venv / 'bin'}:{os.environ['PATH']}",
            "LD_LIBRARY_PATH": ":".join(libraries),
            "PYTHONPATH": "",
            "OPENBLAS_NUM_THREADS": "1",
        }

    def _is_ready(self):
        with suppress(httpx.TransportError):
            return self.http.get(f"/v2/models/{self.model}/ready").is_success

    def address(self, workload):
        """Its one route takes a bare file, and DALI has no decoder for HEIC."""
        plain = workload.transport == "raw" and not workload.path
        return self._infer if plain and workload.files is not pictures.phone_heic else None

    def best_class(self, picture):
        reply = self.http.post(self._infer, content=picture, headers={_HEADER_LENGTH: "0"})
        if not reply.is_success:
            raise RuntimeError(reply.text)
        return struct.unpack_from("<i", reply.content, int(reply.headers[_HEADER_LENGTH]))[0]


def _plans(models):
    """The cache names no model, but an FP16 engine is about half as large as its graph."""
    cache = Path(os.environ.get("FOVEATE_CACHE") or user_cache_path("foveate")).absolute()
    if not (graph := Path(models) / REFERENCE_MODEL / "model.onnx").exists():
        return []

    def misfit(plan):
        return abs(plan.stat().st_size / (graph.stat().st_size / 2) - 1)

    found = [[*cache.glob(f"[!.]*/**/batch-{size}.plan")] for size in _BATCH_SIZES]
    plans = [min(candidates, key=misfit) for candidates in found] if all(found) else []
    return plans if all(misfit(plan) < 0.1 for plan in plans) else []
