"""Finds how many cores a process may use."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath

_share = sys.maxsize


def keep_to(cores: int) -> None:
    """Lowers this process's quota, for a scheduler such as Ray that counts cores but binds none."""
    global _share
    _share = cores


def cpu_quota(root: Path = Path("/")) -> int:
    """Returns the cores that our affinity and cgroups allow. A container often sees far more."""
    cores = min(len(os.sched_getaffinity(0)), _share)
    for group in _cgroups(root):
        with suppress(OSError):  # a container does not see the groups above its own
            quota, period = _limit(group)
            if quota not in ("max", "-1"):
                cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def _cgroups(root: Path) -> Iterator[Path]:
    """Yields the folders of our cgroups and of those above them, whose limits apply too."""
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else []:
        _, controllers, name = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            mount = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
            group = PurePath(name.lstrip("/"))
            yield from (mount / each for each in (group, *group.parents))


def _limit(group: Path) -> list[str]:
    """Reads a group's CPU quota and period, in cgroup v2 or v1."""
    if (group / "cpu.max").exists():
        return (group / "cpu.max").read_text().split()
    return [(group / f"cpu.cfs_{name}_us").read_text().strip() for name in ("quota", "period")]
