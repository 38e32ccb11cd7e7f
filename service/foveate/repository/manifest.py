"""model.toml: what a model does and how pictures are prepared for it."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import tomli_w
from pydantic import ConfigDict, Field, PositiveInt, ValidationError, model_validator

from foveate.errors import ModelError, explain
from foveate.tasks import TASKS, TaskName
from foveate.tasks.input import Input, Table
from foveate.tasks.signature import Signature

FORMAT = 3

Precision = Literal["fp16", "fp32"]
"""The precisions that a GPU's engines can have."""
StoredPrecision = Literal[Precision, "int8"]


class Source(Table):
    """Where the weights come from, on huggingface.co."""

    repo: str
    revision: str | None = None
    file: str | None = None
    sha256: str | None = None
    license: str | None = None


class Head(Table):
    """One of several outputs. Its other keys are those of its task's `[output]` table."""

    model_config = ConfigDict(extra="allow")

    task: TaskName
    labels: list[str] = Field([], exclude_if=lambda labels: not labels)


class Manifest(Table):
    format: Literal[1, 2, 3]
    task: TaskName
    """With several heads, this is the task of the first."""
    precision: StoredPrecision = "fp16"
    instance_norm: Literal["auto", "plugin", "native"] = "auto"
    max_batch: PositiveInt | None = None
    input: Input
    output: dict[str, Any] = Field({}, exclude_if=lambda table: not table)
    """The task's own table, which the task validates."""
    heads: dict[str, Head] = Field({}, exclude_if=lambda table: not table)
    """A model with several outputs has these in place of `output`, by the outputs' names."""
    source: Source | None = None

    @model_validator(mode="after")
    def _suits_task(self) -> Self:
        if self.heads and (self.output or self.task != self.tasks[0]):
            raise ValueError("with heads, there is no [output], and task is that of the first head")
        for name, head in self.signature().heads.items():
            output = self.heads[name].model_fields_set if self.heads else self.output
            if head.labelled and self.format > 1 and "activation" not in output:
                raise ValueError("a classifier needs output.activation: softmax, sigmoid or none")
        return self

    @property
    def tasks(self) -> list[TaskName]:
        return list(dict.fromkeys(head.task for head in self.heads.values())) or [self.task]

    @property
    def is_style(self) -> bool:
        """A style takes a picture of any size, and every other model takes one size."""
        return not self.input.size

    @property
    def has_labels_file(self) -> bool:
        """Heads have their labels in the manifest."""
        return TASKS[self.task].labelled and not self.heads

    @property
    def least_format(self) -> int:
        """The oldest format that has all these keys, which lets older releases open most models."""
        spec = self.input
        new_input = spec.pad or spec.planes == 1 or spec.filter == "lanczos"
        new_output = self.heads or self.output.keys() & {"thresholds", "multiple"}
        return 3 if new_input or new_output or self.precision == "int8" else 2

    def signature(self, labels: Sequence[str] = ()) -> Signature:
        heads = {
            name: TASKS[head.task](self.input, head.model_extra or {}, head.labels)
            for name, head in self.heads.items()
        }
        task = TASKS[self.task]
        return Signature(heads or {task.tensor: task(self.input, self.output, labels)})

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            table = tomllib.loads(path.read_text("utf-8-sig"))
            if isinstance(table.get("format"), int) and table["format"] > FORMAT:
                raise ModelError(f"{path} has format {table['format']}: upgrade foveate")
            return cls.model_validate(table)
        except ValidationError as error:
            raise ModelError(f"{path}: {explain(error.errors())}") from None
        except (OSError, ValueError) as error:
            raise ModelError(f"Can't read {path}: {error}") from None

    def write(self, path: Path) -> None:
        table = self.model_dump(exclude_none=True)
        if self.format > 1:  # format 1 also implies a softmax
            table["format"] = self.least_format
        path.write_text(tomli_w.dumps(table), "utf-8")
