"""Makes an INT8 copy of a stored model, and measures how far its answers move."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foveate.errors import SetupError
from foveate.images.geometry import Window
from foveate.images.records import Pixels
from foveate.importing.graph import int8
from foveate.repository.checks import check
from foveate.repository.graph import files
from foveate.repository.graph.normalize import normalize
from foveate.repository.labels import write_labels
from foveate.repository.manifest import FORMAT
from foveate.repository.reference import Reference
from foveate.repository.store import StoredModel
from foveate.repository.versions import GRAPH, LABELS, MANIFEST
from foveate.tasks.agreement import Agreement
from foveate.tasks.base import RowTask
from foveate.tasks.classify import Classify
from foveate.tasks.planes import preprocess

_MIN_AGREEMENT = 0.95


class Verdict(NamedTuple):
    passed: bool
    text: str


class Comparison(NamedTuple):
    pictures: int
    verdicts: dict[str, Verdict]
    """Each output's verdict, by its name."""
    milliseconds: tuple[float, float]
    """The CPU time for a picture, before and after."""


def check_suits(original: StoredModel) -> None:
    signature = original.signature
    if original.manifest.precision == "int8":
        raise SetupError(f"Version {original.version} of {original.name} is INT8 already.")
    if not signature.rows:
        raise SetupError(f"{original.name} is a style. Only classifiers and embedders quantize.")
    for name, head in signature.rows.items():
        if isinstance(head, Classify) and head.width == 1 and head.activation == "softmax":
            raise SetupError(f"The output {name} is always 1, the softmax of one number.")


def write_copy(original: StoredModel, pictures: Iterable[Pixels], folder: Path) -> StoredModel:
    manifest = original.manifest
    tensors = (tensor for tensor, _ in _inputs(original, pictures))
    int8.quantize(normalize(files.read(original.graph), manifest), tensors, folder / GRAPH)
    output = manifest.output
    if manifest.has_labels_file:
        output = {"activation": "softmax"} | output  # which format 1 implies
        write_labels(folder / LABELS, original.labels)
    changes = {"format": FORMAT, "precision": "int8", "output": output}
    manifest.model_copy(update=changes).write(folder / MANIFEST)
    return StoredModel.open(folder)


def compare(original: StoredModel, copy: StoredModel, pictures: Iterable[Pixels]) -> Comparison:
    signature, references = original.signature, [Reference(original), Reference(copy)]
    rows: list[list[np.ndarray]] = [[], []]
    seconds = np.zeros(2)
    for tensor, window in _inputs(original, pictures):
        for side, reference in enumerate(references):
            start = time.process_time()
            rows[side].append(reference.infer(tensor, window))
            seconds[side] += time.process_time() - start
    before, after = (signature.postprocess(np.concatenate(side)) for side in rows)
    verdicts = {
        name: _judge(head, signature.part(before, name), signature.part(after, name))
        for name, head in signature.rows.items()
    }
    if all(verdict.passed for verdict in verdicts.values()):
        check(references[1])  # as a service will
    slow, quick = seconds * 1000 / len(before)
    return Comparison(len(before), verdicts, (slow, quick))


def _inputs(model: StoredModel, pictures: Iterable[Pixels]) -> Iterator[tuple[np.ndarray, Window]]:
    spec = model.manifest.input
    for pixels in pictures:
        window = spec.window((pixels.shape[1], pixels.shape[0]))
        yield preprocess(pixels, window, spec)[None], window


def _judge(head: RowTask, before: np.ndarray, after: np.ndarray) -> Verdict:
    same = Agreement(head, head).judge(before, after)
    return Verdict(
        bool(same.mean() >= _MIN_AGREEMENT),
        f"the copy agrees on {same.sum()} of {len(same)} ({same.mean():.1%}, where "
        f"{_MIN_AGREEMENT:.0%} is needed) in {head.rule}, and {_movement(head, before, after)}",
    )


def _movement(head: RowTask, before: np.ndarray, after: np.ndarray) -> str:
    """Says how far the numbers move, for a user whose clients have thresholds of their own."""
    if head.labelled:
        moves = np.abs(after - before).max(axis=1)
        return f"scores move by {moves.mean():.3f} on average and {moves.max():.3f} at most"
    lengths = np.linalg.norm(before, axis=1) * np.linalg.norm(after, axis=1)
    cosines = (before * after).sum(axis=1) / np.maximum(lengths, np.finfo(np.float32).tiny)
    return f"the cosine is {cosines.mean():.4f} on average and {cosines.min():.4f} at least"
