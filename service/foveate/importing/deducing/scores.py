"""What a row of numbers means: an embedding, or scores, to which nothing must be done twice."""

from functools import partial

import numpy as np
import onnx

from foveate.errors import SetupError
from foveate.importing.deducing.probe import Probe
from foveate.importing.sources.facts import Facts, Origin, of_head
from foveate.importing.sources.findings import Findings, Question
from foveate.repository.graph import activation, editing
from foveate.tasks.classify import Activation, sigmoid, softmax

_LAYERS = ("Conv", "Gemm", "MatMul")
_INTEGER_LAYERS = ("QLinearConv", "QLinearMatMul", "QGemm", "ConvInteger", "MatMulInteger")
_SQUASHING = ("Softmax", "Sigmoid", "HardSigmoid", "QLinearSoftmax", "QLinearSigmoid")
_BOUNDING = ("Exp", "Tanh", "Erf", "Clip", "Min")  # a sigmoid that is written out, or a clamp
_ROUNDING = 0.01  # of 8-bit probabilities, with room to spare


def deduce_output(model: onnx.ModelProto, found: Findings, head: str) -> None:
    """Finds one head's labels and activation, or its length. A model's only head has no name."""
    facts = found.outputs[head]
    if facts["task"] == "embed":
        if not (head or found.flag("output")) and (last := activation.final_node(model.graph)):
            cure = "Pass --output with the name of the tensor that holds the embedding"
            raise SetupError(f"The graph ends in {last.op_type}, as a classifier does. {cure}")
        facts.state("from a test run", embedding=Probe(model, found).rows().shape[1])
        return
    ending = editing.upstream(model.graph, stop_at=_LAYERS + _INTEGER_LAYERS)
    _refuse_sorted(ending)
    rows = Probe(model, found).rows()
    _deduce_labels(found, head, rows.shape[1])
    flags = found.choices.activations
    asked = flags.get(head or found["output"]) or flags.get("")
    facts.learn(Origin.FLAG, "", activation=asked)
    if asked != "none" and not _read_activation(model, found, facts, ending, rows):
        _ask_activation(found, head, ending, rows)
    if (most := max(facts["thresholds"] or [0])) > 1 and facts["activation"] != "none":
        raise SetupError(f"Scores run from 0 to 1, so none would reach the threshold {most:g}")


def are_probabilities(rows: np.ndarray) -> bool:
    return bool(rows.min() >= 0 and rows.max() <= 1 + _ROUNDING)


def activation_flag(head: str, kind: Activation) -> str:
    return f"--activation {head}={kind}" if head else f"--activation {kind}"


def _deduce_labels(found: Findings, head: str, width: int) -> None:
    facts = found.outputs[head]
    if facts.origin("labels") > facts.origin("thresholds"):  # they went with other labels
        facts.forget("thresholds")
    count = len(facts["labels"] or ())
    if (count, width) == (2, 1) and head:
        facts.state("", logits=width)
    if count == width or (count, width) == (2, 1) or (count and found.asks("output")):
        return
    if facts.origin("labels") > Origin.INHERITED:
        raise SetupError(of_head(head, f"There are {count} labels for {width} classes"))
    if found.asks("labels"):
        return
    flags = f"--head {head}=FILE" if head else "--labels FILE"
    more = f": {count} don't fit {width} classes" if count else ", or --task embed for embeddings"
    text = f"What are the names of the classes? Pass {flags}{more}."
    found.ask(Question("labels", text, flags, head=head))


def _read_activation(
    model: onnx.ModelProto,
    found: Findings,
    facts: Facts,
    ending: list[onnx.NodeProto],
    rows: np.ndarray,
) -> bool:
    """Takes the activation from the graph, and says whether it could. That wins over a config."""
    own: Activation
    squashing = _first(ending, _SQUASHING)
    sum_to_one = rows.shape[1] > 1 and np.allclose(rows.sum(axis=1), 1, atol=_ROUNDING)
    if (last := activation.final_node(model.graph)) and _stands_for(last, model, found, rows):
        own = ours = activation.OPERATORS[last.op_type]
        reason = f"the graph ends in {last.op_type}"
    elif are_probabilities(rows) and (sum_to_one or squashing):
        own = "softmax" if sum_to_one or "Softmax" in str(squashing) else "sigmoid"
        ours, reason = "none", "the graph gives probabilities already"
    else:
        return False
    if (asked := facts.flag("activation")) not in (None, own):
        raise SetupError(f"--activation {asked} would spoil the scores, as {reason}. Leave it out")
    facts.forget("activation")
    facts.state(reason, activation=ours)
    return True


def _ask_activation(
    found: Findings, head: str, ending: list[onnx.NodeProto], rows: np.ndarray
) -> None:
    facts, in_range = found.outputs[head], are_probabilities(rows)
    if facts.origin("activation") == Origin.INHERITED and facts["bounded"] and not in_range:
        facts.forget("activation")  # the version in use made its own scores, and this one doesn't
    doubt = ""
    if squashing := _first(ending, _SQUASHING):
        doubt = f" The graph has a {squashing} near its end, yet gives values from "
        doubt += f"{rows.min():.3g} to {rows.max():.3g}."
    elif in_range and _first(ending, _BOUNDING):
        doubt = " The graph keeps its output between 0 and 1."
    if facts.origin("activation") > (Origin.IMPLIED if doubt else Origin.OPEN):
        return
    flag = partial(activation_flag, head)
    usual: Activation = "sigmoid" if rows.shape[1] == 1 else "softmax"
    logits = {
        "sigmoid": f"{flag('sigmoid')} for the logit of a yes or no",
        "softmax": f"{flag('softmax')} if a picture has one label, "
        f"{flag('sigmoid')} if it can have several",
    }
    text = f"What turns the output into scores?{doubt} Pass {logits[usual]}, "
    text += f"or {flag('none')} to serve the numbers as they are."
    answer = None if doubt else {"activation": usual}
    found.ask(Question("activation", text, flag("none" if doubt else usual), answer, head))


def _first(nodes: list[onnx.NodeProto], operators: tuple[str, ...]) -> str | None:
    return next((node.op_type for node in nodes if node.op_type in operators), None)


def _refuse_sorted(ending: list[onnx.NodeProto]) -> None:
    """Sorted scores would give every picture the first label. Pooling may sort too, unharmed."""
    for node in ending:
        if node.op_type in ("ReduceMean", "ReduceSum"):
            return
        if node.op_type == "TopK":
            raise SetupError(
                "The graph sorts its scores with TopK, which parts them from their labels: "
                f"pass --output {node.input[0]}"
            )


def _stands_for(
    last: onnx.NodeProto, model: onnx.ModelProto, found: Findings, rows: np.ndarray
) -> bool:
    """Whether the worker's activation gives what this node gives. Its axis may be another."""
    own = activation.OPERATORS[last.op_type]
    ours = (softmax if own == "softmax" else sigmoid)(Probe(model, found, own).rows())
    if last.op_type != "LogSoftmax":
        return np.allclose(ours, rows, atol=_ROUNDING)
    if not np.allclose(ours, np.exp(rows), atol=_ROUNDING):
        raise SetupError("The graph's LogSoftmax is not over all classes: pass --activation none")
    return True
