"""Turns pictures' results into NumPy columns, with a row for each picture."""

import functools
from collections.abc import Sequence
from itertools import chain
from typing import Any, TypeAlias

import cv2
import numpy as np

from foveate.errors import InternalError, RequestError
from foveate.library.pictures import Fault
from foveate.library.pipeline import Result
from foveate.repository.store import StoredModel
from foveate.tasks.base import RowTask, Selection
from foveate.tasks.classify import Classify

Columns: TypeAlias = dict[str, np.ndarray]


def columns_of(
    results: Sequence[Result], stored: StoredModel, selections: Sequence[Selection]
) -> Columns:
    """Raises a fault that is not a picture's own, such as a lack of memory."""
    errors = [_message(each) if isinstance(each, Exception) else None for each in results]
    columns: Columns = {}
    for place, selection in enumerate(selections):
        outputs = [None if isinstance(each, Exception) else each[place] for each in results]
        head = stored.signature.heads[selection.head]
        if isinstance(head, Classify):
            columns |= _ranked(outputs, head, selection)
        elif isinstance(head, RowTask):
            failed = np.full(head.width, np.nan, np.float32)
            rows = [failed if each is None else each for each in outputs]
            columns["embedding"] = np.array(rows, np.float32).reshape(-1, head.width)
        else:
            styled = (
                each if each is None else cv2.cvtColor(each, cv2.COLOR_BGR2RGB) for each in outputs
            )
            columns["picture"] = np.fromiter(styled, object, len(outputs))
    columns["error"] = np.array(errors, object)
    columns["model"] = np.full(len(results), stored.name, object)
    columns["version"] = np.full(len(results), stored.version, object)
    return columns


def _ranked(outputs: Sequence[Any], head: Classify, selection: Selection) -> Columns:
    """A threshold with no `top_k` would give a column for every label, so the longest row rules."""
    indexes = [each[0] if each else () for each in outputs]
    scores = [each[1] if each else () for each in outputs]
    counts = np.fromiter(map(len, indexes), int, len(indexes))
    width = selection.top_k or 0
    if selection.threshold is not None and width == head.width:
        width = counts.max(initial=0)
    filled = np.arange(width) < counts[:, None]
    index, score = np.full(filled.shape, -1, np.int64), np.full(filled.shape, np.nan, np.float32)
    index[filled] = np.fromiter(chain.from_iterable(indexes), np.int64)
    score[filled] = np.fromiter(chain.from_iterable(scores), np.float32)
    return {"index": index, "label": _labels_and_none(head)[index], "score": score}


@functools.lru_cache(maxsize=8)
def _labels_and_none(head: Classify) -> np.ndarray:
    """The index -1 picks the None at the end."""
    return np.array([*head.labels, None], object)


def _message(fault: Fault) -> str:
    if isinstance(fault, RequestError) and fault.status > InternalError.status:
        raise fault
    if isinstance(fault, OSError) and fault.filename:
        is_url = "://" in str(fault.filename)
        cause = "This is a URL, and foveate fetches nothing" if is_url else fault.strerror
        return f"{fault.filename}: {cause}."
    return str(fault)
