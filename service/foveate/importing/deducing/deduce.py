"""Takes a graph from any source to the one that is stored, or to the questions that remain."""

import copy
from contextlib import suppress

import onnx

from foveate.errors import ModelError, SetupError
from foveate.importing.deducing import examples, inheritance, levels, outputs, scores, styles
from foveate.importing.deducing.inheritance import Previous
from foveate.importing.graph import heads
from foveate.importing.sources import conventions, kinds
from foveate.importing.sources.facts import Origin
from foveate.importing.sources.findings import Findings, Question
from foveate.repository.graph import quantized
from foveate.repository.graph.normalize import declared_planes, declared_size
from foveate.repository.graph.quantized import FOR_A_GPU

_NOT_TRIED = ("size", "filter")  # by --examples


class OpenQuestions(SetupError):
    def __init__(self, found: Findings) -> None:
        super().__init__(" ".join(question.text for question in found.questions))
        self.questions, self.table = found.questions, found.table
        classifies = any(facts["task"] == "classify" for facts in found.outputs.values())
        self.measurable = classifies and (found.asks("levels") or found.asks("geometry"))
        """Whether labelled examples could answer some of the questions."""


def deduce(model: onnx.ModelProto, found: Findings, previous: Previous | None) -> onnx.ModelProto:
    """Gives the graph to store, or raises OpenQuestions. It changes `model` on the way."""
    if found.choices.examples and not (found["output"] or found.heads):
        _measure_output(model, found, previous)
    branches = outputs.choose(model, found)
    refuse_idle_flags(found)
    _read_input(model, found)
    levels.read(model, found)
    if previous:
        inheritance.inherit_input(model, found, previous)
    levels.ask(found)
    for graph in branches.values():
        levels.widen_whole_levels(graph, found)
    model = styles.adapt(model, found) if found.is_style else _deduce_rows(model, branches, found)
    if found.questions:
        raise OpenQuestions(found)
    if "siglip" in (found["zero_shot"] or "") and found["activation"] == "sigmoid":
        found.remarks.append(
            "SigLIP's own scores are tiny: the right label often gets about 0.001, so a threshold "
            "such as 0.3 keeps almost nothing. To pick one label, add it with --activation "
            "softmax, whose scores add up to 1"
        )
    if quantized.computes_on_integers(model.graph):
        cause = "computes on 8-bit integers, which TensorRT can't"
        found.remarks.append(f"The graph {cause}, so it runs only on the CPU. {FOR_A_GPU}")
    elif kind := quantized.unsupported_kind(model.graph):
        cause = f"uses {kind}, which is unsupported on a GPU"
        found.remarks.append(f"The graph {cause}, so it runs only on the CPU. {FOR_A_GPU}")
    return model


def refuse_idle_flags(found: Findings) -> None:
    """A flag that does nothing shows that the user has another model in mind."""
    choices, tasks = found.choices, {facts["task"] for facts in found.outputs.values()}
    classifies = "classify" in tasks
    for flag, given, is_used in (
        ("labels", choices.labels, classifies),
        ("activation", choices.activations, classifies),
        ("examples", choices.examples, classifies),
        ("size", choices.input.get("size"), not found.is_style),
        ("resize", choices.input.get("resize"), not found.is_style),
        ("fit", found.flag("fit"), not found.is_style),
        ("output-range", choices.output_range, found.is_style),
    ):
        if given and not is_used:
            raise SetupError(f"--{flag} is not for a model to {' and '.join(sorted(tasks))}")
    if choices.prompt and not found["zero_shot"]:
        raise SetupError("--prompt is for a zero-shot model, such as CLIP or SigLIP, with --labels")
    for name in choices.activations.keys() - {"", found["output"]}:
        if name not in found.heads or found.heads[name]["task"] != "classify":
            raise SetupError(f"--activation names {name}, which no --head makes a classifier")


def _measure_output(model: onnx.ModelProto, found: Findings, previous: Previous | None) -> None:
    """Where several outputs fit the labels, each is judged on its own, and the best is taken."""
    losses = {}
    for name in outputs.rivals(model, found):
        attempt = copy.deepcopy(found)
        attempt.learn(Origin.MEASURED, "", output=name)
        with suppress(SetupError):
            deduce(copy.deepcopy(model), attempt, previous)
        if attempt["loss"] is not None:  # it is known even if a question stays open
            losses[name] = attempt["loss"]
    if losses:
        shown = ", ".join(f"{name} {loss:.3f}" for name, loss in losses.items())
        best = min(losses, key=losses.__getitem__)
        found.learn(Origin.MEASURED, f"the least log loss on the examples ({shown})", output=best)


def _read_input(model: onnx.ModelProto, found: Findings) -> None:
    planes = declared_planes(model)
    if planes and found["channels"] and (planes == 1) != (found["channels"] == "grey"):
        takes = "one channel" if planes == 1 else "three channels"
        raise SetupError(f"The graph takes {takes}, so its channels can't be {found['channels']}")
    if found.is_style and planes == 1:
        raise SetupError("The graph takes grey pictures, but a style must take colour")
    if found.is_style:
        found.forget("size")
        found.drop("size")
    elif declared_size(model) != found["size"]:
        found.state("from the graph's input", size=declared_size(model))


def _deduce_rows(
    model: onnx.ModelProto, branches: dict[str, onnx.ModelProto], found: Findings
) -> onnx.ModelProto:
    _ask_geometry(found)
    try:
        for name, branch in branches.items():
            kinds.refuse_training_mode(branch)
            scores.deduce_output(branch, found, name)
    except ModelError:
        if found.asks("size"):  # it may not run at the size that stands in
            raise OpenQuestions(found) from None
        raise
    if found.heads:
        levels.widen_whole_levels(model, found)
        heads.join(model, {name: head["activation"] for name, head in found.heads.items()})
    unanswerable = [each for each in found.questions if not each.usual or each.topic in _NOT_TRIED]
    if found.choices.examples and unanswerable:
        found.questions = unanswerable  # the examples will answer the others
    elif found.choices.examples:
        examples.measure(model, found, found.choices.examples)
    elif found.asks("levels") and not found.asks("size"):
        levels.drop_if_idle(model, found)
    return model


def _ask_geometry(found: Findings) -> None:
    found.ask_size()
    if not found["fit"]:
        flags, usual = next(iter(conventions.fits(found["size"]).items()))
        text = (
            "How is a picture fitted to the input? Pass --fit crop, stretch or pad, "
            "or --resize N for a crop from a picture whose short side is N."
        )
        found.ask(Question("geometry", text, flags, usual))
    elif found.origin("fit") == Origin.STATED and not found["filter"]:
        text = "Which filter resizes a picture? The source names none that we have. Pass --filter."
        found.ask(Question("filter", text, "--filter bilinear", {"filter": "bilinear"}))
