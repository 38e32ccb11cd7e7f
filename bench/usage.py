"""What the machine is, and how much of its memory the servers use."""

import os
import re
import shutil
import subprocess
from collections import Counter
from contextlib import suppress
from pathlib import Path

HAS_GPU = bool(shutil.which("nvidia-smi"))


def _ask_gpu(query):
    command = ["nvidia-smi", "--id=0", f"--query-{query}", "--format=csv,noheader,nounits"]
    return [row.split(", ") for row in subprocess.check_output(command, text=True).splitlines()]


def machine():
    card, driver = _ask_gpu("gpu=name,driver_version")[0] if HAS_GPU else ("no GPU", None)
    return {"card": card, "driver": driver, "cores": len(os.sched_getaffinity(0))}


def memory(server):
    """PSS counts shared pages once. `card_mib` is all that anyone uses on the GPU.

    `data_mib` leaves out files, such as libraries, whose share changes as other programs end.
    """
    family, kib = server.family(), Counter()
    for process in family:
        with suppress(OSError):
            rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
            kib.update(
                {name: int(size) for name, size in re.findall(r"\n(Pss\w*): +(\d+)", rollup)}
            )
    used = {"pss_mib": kib["Pss"] // 1024, "data_mib": (kib["Pss"] - kib["Pss_File"]) // 1024}
    if HAS_GPU:
        pids = {str(process.pid) for process in family}
        # In a container, the driver may know the processes by other numbers.
        rows = _ask_gpu("compute-apps=pid,used_memory")
        if own := [int(row[1]) for row in rows if row[0] in pids and row[1].isdigit()]:
            used["gpu_mib"] = sum(own)
        else:
            used["card_mib"] = int(_ask_gpu("gpu=memory.used")[0][0])
    return used
