"""What a new version takes from the version in use, and how the two differ."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx

from foveate.importing.deducing.levels import own_input
from foveate.importing.deducing.scores import are_probabilities
from foveate.importing.deducing.styles import stored_range
from foveate.importing.sources import prompts
from foveate.importing.sources.facts import Facts, Origin, of_head, show
from foveate.importing.sources.findings import LEVELS, Findings, Question
from foveate.repository.checks import check
from foveate.repository.graph import files
from foveate.repository.graph.normalize import declared_planes
from foveate.repository.manifest import Manifest
from foveate.repository.reference import Reference
from foveate.repository.store import StoredModel
from foveate.tasks.base import Task
from foveate.tasks.classify import Classify

_MOST_REWORDINGS_SHOWN = 5


class Previous(NamedTuple):
    stored: StoredModel
    graph: onnx.ModelProto

    @classmethod
    def read(cls, stored: StoredModel) -> "Previous":
        return cls(stored, files.read(stored.graph))

    @property
    def reason(self) -> str:
        return f"from version {self.stored.version}"


def inherit_outputs(found: Findings, previous: Previous) -> None:
    """Call this before the source is read, since it decides what a checkpoint is exported as."""
    stored, choices, reason = previous.stored, found.choices, previous.reason
    manifest, heads = stored.manifest, stored.signature.heads
    found.learn(Origin.INHERITED, reason, size=manifest.input.size)
    if manifest.precision == "fp32":
        found.learn(Origin.INHERITED, reason, precision="fp32")
    if manifest.heads and not (choices.heads or choices.labels or choices.output or choices.task):
        found.heads = {name: Facts() for name in heads}
    pairs = [(name, facts) for name, facts in found.heads.items() if name in manifest.heads]
    if not (manifest.heads or found.heads):
        pairs = [(stored.signature.first.tensor, found)]
        kept = prompts.read(previous.graph, stored.labels)
        found.learn(Origin.INHERITED, reason, prompt=kept["prompt"])
        found.learn(Origin.INHERITED, "", prompts=kept["prompts"], stored_family=kept["family"])
        found.learn(Origin.INHERITED, "", stored_output=previous.graph.graph.output[0].name)
    for name, facts in pairs:
        facts.learn(Origin.INHERITED, reason, task=heads[name].name)
        if facts["task"] != heads[name].name:
            continue
        facts.learn(Origin.INHERITED, reason, **_settings(heads[name]))
        if facts["activation"] == "none":
            rows = stored.signature.postprocess(np.array(check(Reference(stored)).outputs))
            bounded = are_probabilities(stored.signature.part(rows, name))
            facts.learn(Origin.INHERITED, "", bounded=bounded)


def inherit_input(model: onnx.ModelProto, found: Findings, previous: Previous) -> None:
    spec = previous.stored.manifest.input
    table = dict(spec)
    if found.is_style or not spec.size:
        table = {key: table[key] for key in ("channels", *LEVELS)}
    other_planes = declared_planes(model) == 3 if spec.planes == 1 else found["channels"] == "grey"
    # What suits a graph that normalizes pixels itself says nothing of one that doesn't.
    other_start = own_input(model) != own_input(previous.graph)
    if other_planes or other_start:
        del table["channels"]
    if other_planes or other_start or "white" in found.choices.input:  # which says all the levels
        table = {key: value for key, value in table.items() if key not in LEVELS}
    found.offer_input(Origin.INHERITED, previous.reason, **table)
    if spec.channels == "bgr" and not found["channels"]:
        text = "The version in use takes BGR, but this graph begins in another way. "
        text += "Which order does it take? Pass --channels bgr or rgb."
        found.ask(Question("channels", text, "--channels bgr"))
    if found.is_style and found["white"] and found.input().gain == spec.gain:
        span = stored_range(previous.graph.graph, spec.white)
        found.learn(Origin.INHERITED, previous.reason, output_range=span)


def rewordings(previous: Previous, found: Findings) -> list[str]:
    """A line for each label that a zero-shot model now looks for in other words."""
    labels = previous.stored.labels
    kept = prompts.read(previous.graph, labels)
    if not (kept["prompt"] and found["zero_shot"]):
        return []
    old = dict(zip(labels, prompts.texts(labels, kept["prompt"], kept["prompts"]), strict=True))
    new = prompts.texts(found["labels"], found["prompt"], found["prompts"])
    lines = [
        f'{label}: "{old[label]}" -> "{text}"'
        for label, text in zip(found["labels"], new, strict=True)
        if old.get(label, text) != text
    ]
    more = len(lines) - _MOST_REWORDINGS_SHOWN
    return lines[:_MOST_REWORDINGS_SHOWN] + [f"and {more} more prompts"] * (more > 0)


def differences(
    stored: StoredModel, manifest: Manifest, labels: Sequence[str], others: Sequence[str] = ()
) -> list[str]:
    """A heading, a line for each setting that differs from `stored`, and then the `others`."""
    old, new = _all(stored.manifest, stored.labels), _all(manifest, labels)
    lines = []
    for head, key in old | new:
        values = old.get((head, key)), new.get((head, key))
        if values[0] != values[1]:
            was, now = (f"no {key}" if value is None else show(key, value) for value in values)
            if was == now:
                now += ", with other names or another order"
            lines.append("  " + of_head(head, f"{was} -> {now}"))
    lines += [f"  {line}" for line in others]
    if not lines:
        return [f"No setting differs from version {stored.version}"]
    return [f"What differs from version {stored.version}:", *lines]


def _settings(head: Task) -> dict[str, Any]:
    if not isinstance(head, Classify):
        return {}
    stated = "activation" in head.output.model_fields_set  # format 1 only implies its softmax
    activation = head.activation if stated else None
    return {"labels": head.labels, "activation": activation, "thresholds": head.output.thresholds}


def _all(manifest: Manifest, labels: Sequence[str]) -> dict[tuple[str, str], Any]:
    """Every setting, by its head and its key."""
    spec = manifest.input
    table = dict(spec) | {"resize": spec.resize or spec.size, "precision": manifest.precision}
    settings = {("", key): value for key, value in table.items()}
    for name, head in manifest.signature(labels).heads.items():
        if isinstance(head, Classify):
            table = _settings(head) | {"activation": head.activation}
        else:
            table = {"embedding": getattr(head, "width", None)}
        settings |= {(name if manifest.heads else "", key): value for key, value in table.items()}
    return settings
