"""The texts that a zero-shot classifier looks for. Its graph keeps them for the next version."""

import json
from typing import Any

import onnx

from foveate.importing.sources.facts import Facts

_PROMPT, _PROMPTS, _FAMILY = "foveate.prompt", "foveate.prompts", "foveate.family"


def texts(labels: list[str], prompt: str, prompts: list[str] | None) -> list[str]:
    """Each label's text: its own prompt or else the common one, with the label in place of {}."""
    pairs = zip(labels, prompts or [""] * len(labels), strict=True)
    return [(own or prompt).replace("{}", label) for label, own in pairs]


def write(model: onnx.ModelProto, found: Facts) -> None:
    own = dict(zip(found["labels"], found["prompts"] or [], strict=False))
    table = {_PROMPT: found["prompt"], _PROMPTS: json.dumps(own), _FAMILY: found["zero_shot"]}
    for key, value in table.items():
        model.metadata_props.add(key=key, value=value)


def read(model: onnx.ModelProto, labels: list[str]) -> dict[str, Any]:
    """The facts that `write` kept. A graph that is not zero-shot has no prompt."""
    table = {entry.key: entry.value for entry in model.metadata_props}
    own = json.loads(table.get(_PROMPTS, "{}"))
    prompts = [own.get(label, "") for label in labels]
    return {"prompt": table.get(_PROMPT), "prompts": prompts, "family": table.get(_FAMILY)}
