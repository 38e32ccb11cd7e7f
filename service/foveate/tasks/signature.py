"""What a model takes, and the named outputs that it gives."""

from collections.abc import Iterable, Mapping
from itertools import accumulate, pairwise

import numpy as np

from foveate.errors import BadParameter, ModelError
from foveate.tasks.base import Outputs, RowTask, Task


class Signature:
    """A graph has one tensor for an output, in which the rows of several heads lie side by side."""

    def __init__(self, heads: Mapping[str, Task]) -> None:
        self.heads = heads
        self.first = first = next(iter(heads.values()))
        self.input, self.window = first.input, first.window
        self._heads_by_task: dict[str, list[str]] = {}
        for name, head in heads.items():
            self._heads_by_task.setdefault(head.name, []).append(name)
        self.tasks = list(self._heads_by_task)
        self.rows = {name: head for name, head in heads.items() if isinstance(head, RowTask)}
        self.is_style = not self.rows
        """A style takes one whole picture of any size, and gives a picture."""
        if len(heads) > max(1, len(self.rows)):
            raise ValueError("a model with several heads must give a row of numbers for each")
        leading = list(self.rows.values())[:-1]
        self._in_graph = self._parts(head.graph_width for head in leading)
        self._finished = self._parts(head.width for head in leading)

    def describe(self) -> str:
        """Gives its sizes, for `foveate list`."""
        size = ["x".join(map(str, self.input.size))] if self.input.size else []
        return ", ".join([*size, *(head.describe() for head in self.heads.values())])

    def postprocess(self, outputs: np.ndarray) -> np.ndarray:
        """Turns a batch of the graph's outputs into what clients get."""
        parts = [
            self.heads[name].postprocess(outputs[:, part]) for name, part in self._in_graph.items()
        ]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def part(self, finished: np.ndarray, head: str) -> np.ndarray:
        """Gives one head's share of a postprocessed output, or of a batch of them."""
        return finished[..., self._finished[head]]

    def head_for(self, task: str, name: str | None) -> str:
        """Names the output that a request for this task means."""
        names = self._heads_by_task[task]
        if name in names or (not name and len(names) == 1):
            return name or names[0]
        fault = f"there is no {name[:100]!r}" if name else "choose one"
        raise BadParameter(
            f"output: {fault}. The model's outputs to {task} are: {', '.join(names)}."
        )

    def counterpart(self, other: "Signature", head: str) -> str | None:
        """Names the head that would answer what one of another version's heads does."""
        task = other.heads[head].name
        names = self._heads_by_task.get(task, [])
        alone = len(names) == len(other._heads_by_task[task]) == 1
        return head if head in names else names[0] if alone else None

    def check_sense(self, outputs: Outputs) -> None:
        """Judges what can be judged with nothing to compare against. Raises ModelError."""
        for name, part in self._in_graph.items():
            self.heads[name].check_sense([output[part] for output in outputs])

    def compare(self, got: Outputs, expected: Outputs) -> None:
        """Raises ModelError unless `got` is as good as ONNX Runtime's outputs."""
        if [output.shape for output in got] != [output.shape for output in expected]:
            raise ModelError(f"The output has shape {got[0].shape}, not {expected[0].shape}")
        self.check_sense(got)
        for name, part in self._in_graph.items():
            self.heads[name].compare(*([each[part] for each in side] for side in (got, expected)))

    def _parts(self, leading_widths: Iterable[int]) -> dict[str, slice]:
        """The last head takes what is left, so that its check sees a wrong width."""
        edges = [*accumulate(leading_widths, initial=0), None]
        return {name: slice(*ends) for name, ends in zip(self.heads, pairwise(edges), strict=True)}
