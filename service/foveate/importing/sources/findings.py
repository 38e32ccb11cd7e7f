"""All that is known of a model that is being added, and the questions that are still open."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from foveate.errors import ModelError, SetupError, explain
from foveate.images.geometry import Size
from foveate.importing.label_files import import_labels
from foveate.importing.sources.choices import Choices, Fit
from foveate.importing.sources.conventions import as_resize, both_sides
from foveate.importing.sources.facts import Facts, Origin
from foveate.repository.labels import labels_from_json
from foveate.repository.manifest import FORMAT, Manifest
from foveate.tasks.input import Input

LEVELS = ("white", "mean", "std")
"""The keys that turn pixel levels into a model's values."""
STAND_IN_SIZE = (224, 224)
_LARGEST_FOR_WHITE_1 = 4  # a mean or a deviation above this is in levels of 255


class Question(NamedTuple):
    topic: str
    text: str
    flags: str
    """One answer, for the command to paste."""
    usual: Mapping[str, Any] | None = None
    """The facts that --assume takes, if it can answer this question."""
    head: str = ""


class Findings(Facts):
    """The facts of the input and, unless there are heads, those of the one output."""

    def __init__(self, choices: Choices) -> None:
        super().__init__()
        self.choices = choices
        self.heads: dict[str, Facts] = {}
        self.questions: list[Question] = []
        self.remarks: list[str] = []
        self.table: list[str] = []
        """How each way of preparing pictures did on the examples, if there are any."""
        given = ("task", "output", "output_range", "prompt", "precision")
        self.learn(Origin.FLAG, "", **{key: getattr(choices, key) for key in given})
        self._take_input_flags()
        _take_labels(self, choices.labels)
        for name, file in choices.heads.items():
            self.heads[name] = head = Facts()
            head.learn(Origin.FLAG, "", task="classify" if file else "embed")
            _take_labels(head, file)

    @property
    def outputs(self) -> dict[str, Facts]:
        return self.heads or {"": self}

    @property
    def is_style(self) -> bool:
        return bool(self["task"] == "stylize")

    def ask(self, question: Question) -> None:
        """Notes a question. Its usual answer stands in, so that the others can still be found."""
        facts, assume = self.heads.get(question.head, self), self.choices.assume
        facts.learn(Origin.ASSUMED, f"from --assume {assume}", **question.usual or {})
        if question.usual is None or not assume:
            self.questions.append(question)

    def ask_size(self, usual: Size | None = None) -> None:
        """Asks for the size unless it is known. `usual` is the architecture's own."""
        if not self["size"]:
            width, height = size = usual or STAND_IN_SIZE
            text = "What size was the model trained at? Pass --size N or WxH."
            flag = f"--size {width}" if width == height else f"--size {width}x{height}"
            self.ask(Question("size", text, flag, usual and {"size": usual}))
            self.learn(Origin.ASSUMED, "", size=size)

    def asks(self, topic: str) -> bool:
        return any(question.topic == topic for question in self.questions)

    def drop(self, topic: str) -> None:
        self.questions = [question for question in self.questions if question.topic != topic]

    def offer_labels(self, origin: Origin, reason: str, labels: object) -> None:
        """Takes a source's labels in any form that JSON has. They are for its one classifier."""
        if self["task"] != "embed" and not self.heads and origin > self.origin("labels"):
            self.learn(origin, reason, labels=labels_from_json(labels))

    def offer_input(self, origin: Origin, reason: str, /, **table: Any) -> None:
        """Takes keys of an input table, but never mixes two sources' levels or geometry."""
        levels = _pop(table, *LEVELS)
        geometry, padding = _pop(table, "resize", "keep_ratio"), _pop(table, "pad", "pad_offset")
        if levels and (origin > self.origin("white") or self["white"] == levels["white"]):
            self.learn(origin, reason, **{"mean": (0, 0, 0), "std": (1, 1, 1)} | levels)
        self.learn(origin, reason, **table)
        if geometry and origin > self.origin("fit"):
            size = table.get("size") or self["size"]
            resize = _rescaled(geometry["resize"] or size, size, self["size"])
            self.forget("resize")
            self.learn(origin, reason, fit=_fit_of(geometry | padding), resize=resize)
        if padding.get("pad") and self["fit"] == "pad":
            self.learn(origin, reason, **padding)

    def input(self, **changes: Any) -> Input:
        table = {key: self[key] for key in ("fit", *Input.model_fields)} | changes
        fit, pad = table.pop("fit"), table.pop("pad")
        if fit == "crop":
            table["resize"] = table["resize"] or as_resize(table["size"])
            table["keep_ratio"] = not isinstance(table["resize"], int)
        elif fit:
            table["resize"] = both_sides(table["resize"] or table["size"])
        if fit == "pad":
            table["pad"] = pad or 0
        known = {key: value for key, value in table.items() if value is not None}
        try:
            spec = Input.model_validate(Input().model_dump() | known)
        except ValidationError as error:
            raise ModelError(explain(error.errors()[:1]).removeprefix("Value error, ")) from None
        if max(spec.mean) > spec.white and not self.choices.input.get("white"):
            raise SetupError(f"The mean {spec.mean} is above white, {spec.white:g}: pass --white")
        return spec

    def manifest(self, **more: Any) -> Manifest:
        table = {"format": FORMAT, "input": self.input(), "precision": self["precision"] or "fp16"}
        if not self.heads:
            table |= {"task": self["task"], "output": _output_table(self)}
            return Manifest.model_validate(table | more)
        heads = {
            name: {"task": head["task"], "labels": head["labels"] or [], **_output_table(head)}
            for name, head in self.heads.items()
        }
        table |= {"task": next(iter(heads.values()))["task"], "heads": heads}
        return Manifest.model_validate(table | more)

    def report(self) -> list[str]:
        heads = [f"{name}: {line}" for name, head in self.heads.items() for line in head.lines()]
        return [*self.lines(), *heads, *self.remarks]

    def _take_input_flags(self) -> None:
        given, fit = self.choices.input, self.choices.fit
        if not fit and given.keys() & {"pad", "resize"}:
            fit = _fit_of(given)
        self.learn(Origin.FLAG, "", fit=fit, **given)
        numbers = [*given.get("mean", ()), *given.get("std", ())]
        if set(numbers) - {0, 1}:
            large = max(map(abs, numbers)) > _LARGEST_FOR_WHITE_1
            self.learn(Origin.FLAG, "from the size of --mean and --std", white=255 if large else 1)


def _take_labels(facts: Facts, file: Path | None) -> None:
    if file:
        labels, form, thresholds, prompts = import_labels(file)
        reason = f"from {file.name}, read as {form}"
        facts.learn(Origin.FLAG, reason, labels=labels, thresholds=thresholds)
        facts.learn(Origin.FLAG, "", prompts=prompts)


def _pop(table: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: table.pop(key) for key in keys if key in table}


def _fit_of(table: dict[str, Any]) -> Fit:
    if table.get("pad"):
        return "pad"
    return "crop" if table.get("keep_ratio") or isinstance(table["resize"], int) else "stretch"


def _rescaled(resize: int | Size, size: Size, new_size: Size) -> int | Size:
    """A margin keeps its share of the input when that is given another size."""
    if size == new_size:
        return resize
    sides = zip(both_sides(resize), size, new_size, strict=True)
    width, height = (max(new, side * new // old) for side, old, new in sides)
    return as_resize((width, height)) if isinstance(resize, int) else (width, height)


def _output_table(facts: Facts) -> dict[str, Any]:
    table = {key: facts[key] for key in ("activation", "thresholds", "multiple")}
    table["size"] = facts["embedding"] or facts["logits"]
    return {key: value for key, value in table.items() if value}
