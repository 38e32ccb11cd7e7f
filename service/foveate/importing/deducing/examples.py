"""Finds how a classifier's pictures are prepared, by trying the usual ways on labelled ones."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import onnx

from foveate.errors import SetupError
from foveate.images.records import Pixels
from foveate.images.resize import resample
from foveate.importing.deducing.probe import Probe
from foveate.importing.deducing.ranking import CLEAR, Attempt, answer_alike, contenders, is_more
from foveate.importing.deducing.scores import are_probabilities
from foveate.importing.sources import conventions
from foveate.importing.sources.choices import Examples
from foveate.importing.sources.facts import Origin
from foveate.importing.sources.findings import Findings, Question

_MOST_PICTURES = 100
_LEAST_GAIN = 0.2  # of the way from chance to every picture right
# Read as a tagger's, a softmax classifier's logits put about half of all labels on each picture.
_MOST_TAGS, _MOST_TAGGED_SHARE = 10, 1 / 3
_KNOWN = "as known"

Ways = dict[str, dict[str, Any]]
"""Each way of preparing pictures has its settings here, under the name that the table shows."""


class Unconvincing(SetupError):
    def __init__(self, message: str, table: list[str]) -> None:
        super().__init__(message)
        self.table = table


def measure(model: onnx.ModelProto, found: Findings, examples: Examples) -> None:
    """Answers the open questions that the examples can answer, and leaves the others open."""
    bench = _Bench(model, found, examples)
    # Levels matter far more than the fit, so each is varied with the best of the other.
    levels = contenders(bench.run(each, next(iter(bench.fits))) for each in bench.levels)[0].levels
    fit = min(bench.fits, key=lambda each: bench.run(levels, each).losses.mean())
    left = contenders(bench.run(each, fit) for each in bench.levels)
    best = _choose(left, bench.levels, found)
    ranked = sorted(bench.attempts.values(), key=lambda each: each.losses.mean())
    ranked.sort(key=lambda each: each is not best)
    found.table = _table(ranked)
    _refuse_chance(left[0], bench.truth, found.table)
    found.learn(Origin.MEASURED, "", loss=left[0].losses.mean())
    for question in found.questions:
        if question.topic in ("labels", "output"):  # with others, the answers would be by chance
            found.learn(Origin.MEASURED, "the examples bear it out", **question.usual or {})
    _measure_activation(bench, best or left[0], found)
    found.questions = [
        each
        for each in found.questions
        if each.topic == "activation"
        and found.outputs[each.head].origin(each.topic) < Origin.MEASURED
    ]
    if not best:
        found.questions.insert(0, _ask_levels(left, bench.levels))
        return
    found.remarks += found.table + _runner_up(ranked)
    if found.origin("fit") == Origin.ASSUMED:
        found.forget("resize")
    settings = bench.levels[best.levels] | bench.fits[best.fit]
    found.learn(Origin.MEASURED, "the best way on the examples", **settings)


def _choose(left: list[Attempt], ways: Ways, found: Findings) -> Attempt | None:
    """Where the examples leave several levels, --assume or the known levels may decide."""
    by_name = {each.levels: each for each in left}
    if all(answer_alike(left[0], each) for each in left):
        return next(by_name[name] for name in ways if name in by_name)
    name = _KNOWN if found.origin("white") > Origin.ASSUMED else found.choices.assume
    named = [each for each in left if each.levels.startswith(f"{name},")]
    return min(
        named, key=lambda each: not each.levels.endswith(found.input().channels), default=None
    )


def _ask_levels(left: list[Attempt], ways: Ways) -> Question:
    names = [name for name in ways if any(each.levels == name for each in left)]
    text = (
        "Which levels does the model take? The examples can't tell these apart, though they give "
        f"other scores: {'; '.join(names)}. Give more examples or harder ones, or name the levels "
        "of your training code with --assume and --channels, or with --white, --mean and --std."
    )
    return Question("levels", text, "--assume {} --channels {}".format(*names[0].split(", ")))


def _measure_activation(bench: "_Bench", best: Attempt, found: Findings) -> None:
    """An example has one class, so it seldom shows whether a picture can have several."""
    facts, classes = found.outputs[bench.head], best.logits.shape[1]
    tags = np.median((best.logits >= 0).sum(axis=1))
    if bench.has_one_logit:
        facts.learn(Origin.MEASURED, "one logit tells the examples apart", activation="sigmoid")
    elif tags > max(_MOST_TAGS, _MOST_TAGGED_SHARE * classes):
        reason = f"with sigmoid, a typical example would have {tags:.0f} labels"
        facts.learn(Origin.MEASURED, reason, activation="softmax")


def _levels(found: Findings) -> Ways:
    known = found["channels"] if found.origin("channels") > Origin.ASSUMED else None
    orders = [known] if known else ["rgb", "bgr"]
    if found.origin("white") > Origin.ASSUMED:
        return {f"{_KNOWN}, {order}": {"channels": order} for order in orders}
    return {
        f"{name}, {order}": conventions.levels(name, order)
        for name in conventions.LEVELS
        for order in orders
    }


def _fits(found: Findings) -> Ways:
    if found.origin("fit") > Origin.ASSUMED:
        return {_KNOWN: {}}
    return {name: {"resize": None} | way for name, way in conventions.fits(found["size"]).items()}


class _Bench:
    """Runs the graph on the examples, of which it keeps a small copy for each fit."""

    def __init__(self, model: onnx.ModelProto, found: Findings, examples: Examples) -> None:
        self.levels, self.fits, self._found = _levels(found), _fits(found), found
        self._fitted: dict[str, list[Pixels]] = {name: [] for name in self.fits}
        self.attempts: dict[tuple[str, str], Attempt] = {}
        for head, facts in found.outputs.items():  # the first whose classes the examples have
            self.head, labels = head, facts["labels"] or []
            self.truth = self._take(examples(labels) if labels else [])
            if len(self.truth):
                break
        if len(set(self.truth)) < 2:
            known = next(filter(None, (facts["labels"] for facts in found.outputs.values())))
            raise SetupError(
                "--examples needs pictures of at least two of the model's classes. "
                f"Its labels begin: {', '.join(map(repr, known[:5]))}"
            )
        self._is_true = self.truth[:, np.newaxis] == np.array(labels)
        heads = found.manifest().signature(labels).rows
        place = list(found.outputs).index(self.head)
        *before, task = list(heads.values())[: place + 1]
        start = sum(head.graph_width for head in before)
        self._columns = slice(start, start + task.graph_width)
        self._probe = Probe(model, found, found["activation"] or "none")
        self.has_one_logit = False

    def run(self, levels: str, fit: str) -> Attempt:
        """Runs the model on every example, unless this way has been tried already."""
        if (levels, fit) not in self.attempts:
            spec = self._found.input(**self.levels[levels], fit="stretch", resize=None)
            rows = np.stack([self._probe.row(picture, spec) for picture in self._fitted[fit]])
            logits = self._logits(np.nan_to_num(rows[:, self._columns]).astype(np.float64))
            self.attempts[levels, fit] = Attempt(levels, fit, logits, self._is_true)
        return self.attempts[levels, fit]

    def _logits(self, rows: np.ndarray) -> np.ndarray:
        """Gives a logit for each label, also where the graph makes its own probabilities."""
        self.has_one_logit = rows.shape[1] == 1
        if self.has_one_logit:
            return np.hstack([-rows / 2, rows / 2])
        if self._found.outputs[self.head]["activation"] == "none" and are_probabilities(rows):
            return np.asarray(np.log(np.maximum(rows, np.finfo(np.float32).tiny)))
        return rows

    def _take(self, pictures: Iterable[tuple[Pixels, str]]) -> np.ndarray:
        specs, truth = {name: self._found.input(**way) for name, way in self.fits.items()}, []
        for pixels, label in islice(pictures, _MOST_PICTURES):
            truth.append(label)
            for name, spec in specs.items():
                window = spec.window((pixels.shape[1], pixels.shape[0]))
                fill = spec.pad and spec.pad[::-1]
                self._fitted[name].append(resample(pixels, window, spec.filter, fill))
        return np.array(truth)


def _table(ranked: list[Attempt]) -> list[str]:
    rows = [("levels", "fit", "log loss", "right")] + [
        (way.levels, way.fit, f"{way.losses.mean():.3f}", f"{way.right.sum()} of {len(way.right)}")
        for way in ranked
    ]
    first, second = (max(len(row[at]) for row in rows) for at in (0, 1))
    return [f"{a:{first}}  {b:{second}}  {c:>8}  {d:>10}" for a, b, c, d in rows]


def _runner_up(ranked: list[Attempt]) -> list[str]:
    close = [each for each in ranked[1:] if not is_more(each.losses, ranked[0].losses)]
    if not close:
        return []
    others = f", like {len(close) - 1} more of the ways" if close[1:] else ""
    return [
        f"The runner-up ({close[0].levels}, {close[0].fit}) is as good on these examples{others}. "
        "More examples may tell them apart, and so will your training code"
    ]


def _refuse_chance(best: Attempt, truth: np.ndarray, table: list[str]) -> None:
    """Each class counts alike, or a model that always names the commonest would pass."""
    classes, counts = np.unique(truth, return_counts=True)
    accuracy = np.mean([best.right[truth == each].mean() for each in classes])
    chance = 1 / len(classes)
    luck = np.sqrt(chance * (1 - chance) * (1 / counts).sum()) / len(classes)
    if accuracy - chance < max(_LEAST_GAIN * (1 - chance), (CLEAR + 0.5) * luck):
        raise Unconvincing(
            f"At best {best.right.sum()} of {len(truth)} examples are right, which is near chance, "
            "so nothing was stored. Check the order of the labels, give more examples, "
            "or say how pictures are prepared with flags",
            table,
        )
