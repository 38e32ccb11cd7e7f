"""What the machine is, and what a service uses of it."""

import os
import subprocess
from contextlib import suppress

import psutil

from foveate.backends.devices import gpu_present

MIB = 2**20


def _ask_gpu(field):
    query = ["nvidia-smi", "--id=0", f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    return subprocess.check_output(query, text=True).strip()


def machine():
    card = {"card": _ask_gpu("name"), "driver": _ask_gpu("driver_version")} if gpu_present() else {}
    return card | {"cores": len(os.sched_getaffinity(0))}


def family(server):
    supervisor = psutil.Process(server.process.pid)
    return [supervisor, *supervisor.children(recursive=True)]


def memory(server):
    """PSS counts shared pages once. The GPU's figure is all that is in use on the card."""
    pss = 0
    for process in family(server):
        with suppress(psutil.NoSuchProcess):
            pss += process.memory_full_info().pss
    gpu = {"gpu_mib": int(_ask_gpu("memory.used"))} if gpu_present() else {}
    return {"pss_mib": pss // MIB} | gpu


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)
