"""Starts, checks and loads the servers in peers/."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import NamedTuple

import httpx

from bench import pictures
from tests.support.server import wait_for


class Peer(NamedTuple):
    module: str
    package: str
    form: bool = False
    decoders: int = 0
    networks: int = 0
    servers: int = 0
    batch: int = 0
    wait_ms: int = 1
    zmq: int = 0  # 1 for LitServe's fast queue


# For 16 cores: docs/performance.md lists the settings that were tried.
PEERS = {
    "mosec, GPU decode": Peer("mosec_gpu", "mosec", networks=6, batch=32),
    "mosec, CPU decode": Peer("mosec_cpu", "mosec", decoders=12, networks=2, batch=32),
    "LitServe": Peer("lit_serve", "litserve", form=True, networks=8, servers=4, batch=16),
}
BARE = Peer("bare_uvicorn", "uvicorn", servers=10)


@contextmanager
def running(peer):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--address", "127.0.0.1", "--timeout", "60000", "--log-level", "error"]
    settings = {f"PEER_{name.upper()}": str(value) for name, value in peer._asdict().items()}
    process = subprocess.Popen(
        [sys.executable, "-m", f"bench.peers.{peer.module}", *options, "--port", str(port)],
        env=os.environ | settings | {"PYTHONWARNINGS": "ignore"},  # mosec warns of each large batch
        start_new_session=True,
    )
    url = f"http://127.0.0.1:{port}/inference"

    def answers():
        assert process.poll() is None, f"{peer.module} has exited"
        with suppress(httpx.TransportError):
            return pictures.post(httpx, url, pictures.photos()[0], peer.form).is_success

    try:
        wait_for(answers, 90)
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def measure(peer, schedule):
    with running(peer) as url:
        photos = pictures.photos()
        return peer._asdict() | {
            "version": version(peer.package),
            "agreement": pictures.agreement(url, peer.form),
            "lone": schedule.brief.load(url, photos, 1, peer.form),
            "loaded": schedule.load(url, photos, form=peer.form),
        }


def peers(models, schedule):
    return {name: measure(peer, schedule) for name, peer in PEERS.items()}
