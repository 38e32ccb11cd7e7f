"""What a Predictor does differently in one of Ray's workers. Ray itself is never imported here."""

import logging
import math
import sys
from typing import Any

import cv2
import numpy as np

from foveate.backends import devices
from foveate.library.columns import Columns
from foveate.system import cores

log = logging.getLogger(__name__)


def given_resources() -> dict[str, float] | None:
    """Gives what Ray has set aside for this task or actor, or None anywhere else."""
    ray = sys.modules.get("ray")
    if not (ray and ray.is_initialized()):
        return None
    context = ray.get_runtime_context()
    return (
        dict(context.get_assigned_resources()) if context.worker.mode == ray.WORKER_MODE else None
    )


def keep_within(resources: dict[str, float]) -> dict[str, Any]:
    """Limits this process's threads, and gives the settings that keep it off others' GPUs."""
    cores.keep_to(count := max(1, math.floor(resources.get("CPU", 0))))
    cv2.setNumThreads(count)
    if resources.get("GPU") or not devices.gpu_present():
        return {}
    log.warning("Ray gave this worker no GPU, so it uses the CPU. To use one, pass num_gpus=1.")
    return {"device": "cpu"}


def typed(columns: Columns) -> dict[str, Any]:
    """Gives the columns types that are the same in every block, and that any Parquet reader knows.

    Ray would pickle a table of labels, and would take a block with no error for a column of nulls.
    """
    import pyarrow  # Ray Data brings it

    def rows(table: np.ndarray, kind: Any) -> Any:
        """Ray joins an array for each row five times as quickly as it copies one of lists."""
        lists = pyarrow.array(table.tolist(), pyarrow.list_(kind))
        return [row.values for row in lists] or lists

    text = pyarrow.string()
    kinds = {"index": pyarrow.int64(), "label": text, "score": pyarrow.float32()}
    tables = {name: rows(columns[name], kinds[name]) for name in kinds.keys() & columns.keys()}
    return columns | tables | {"error": pyarrow.array(columns["error"].tolist(), text)}
