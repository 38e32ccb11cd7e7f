"""Finds how a classifier's pictures are prepared, by trying the usual ways on labelled ones."""

from collections.abc import Iterable
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
import onnx

from foveate.errors import SetupError
from foveate.images.records import Pixels
from foveate.images.resize import resample
from foveate.importing.deducing.probe import Probe
from foveate.importing.deducing.scores import activation_flag, are_probabilities
from foveate.importing.sources import conventions
from foveate.importing.sources.choices import Examples
from foveate.importing.sources.facts import Origin
from foveate.importing.sources.findings import Findings
from foveate.tasks.classify import sigmoid, softmax

_MOST_PICTURES = 100
_LEAST_SCORE = 1e-6  # so that one mislabelled picture does not outweigh all the others
_LEAST_GAIN = 0.2  # of the way from chance to every picture right
_CLEAR = 2  # standard errors
_SMALL_LOSS = 0.1  # less than this costs a picture a tenth of its score
_CENTRED = 0.25  # of the logits' spread, for their mean

Ways = dict[str, dict[str, Any]]
"""Settings, by the name that the table shows."""


class Unconvincing(SetupError):
    def __init__(self, message: str, table: list[str]) -> None:
        super().__init__(message)
        self.table = table


class _Trial(NamedTuple):
    levels: str
    fit: str
    losses: np.ndarray
    right: np.ndarray
    rows: np.ndarray
    """What the graph gave for each picture."""


def measure(model: onnx.ModelProto, found: Findings, examples: Examples) -> None:
    """Answers the open questions of the input, and of the head that the examples are for."""
    bench = _Bench(model, found, examples)
    # Levels matter far more than the fit, so each is varied with the best of the other.
    best = bench.best_of(bench.levels, list(bench.fits)[:1])
    best = bench.best_of([best.levels], bench.fits)
    best = bench.best_of(bench.levels, [best.fit])
    ranked = bench.ranked()
    table = _table(ranked)
    _refuse_chance(best, bench.truth, table)
    found.remarks += table + _runner_up(ranked)
    settings = bench.levels[best.levels] | bench.fits[best.fit]
    if found.origin("fit") == Origin.ASSUMED:
        found.forget("resize")
    found.learn(Origin.MEASURED, "the least log loss on the examples", **settings)
    found.learn(Origin.MEASURED, "", loss=best.losses.mean())
    if found.outputs[bench.head].origin("activation") == Origin.ASSUMED:
        _measure_activation(bench, best.rows, found)
    for question in found.questions:
        if question.topic in ("labels", "output"):  # with others, the answers would be by chance
            found.learn(Origin.MEASURED, "the examples bear it out", **question.usual or {})
    found.questions = [each for each in found.questions if each.head not in ("", bench.head)]


def _measure_activation(bench: "_Bench", logits: np.ndarray, found: Findings) -> None:
    facts = found.outputs[bench.head]
    if logits.shape[1] == 1:
        facts.learn(Origin.MEASURED, "one logit tells the examples apart", activation="sigmoid")
        return
    one, several = (_log_loss(finish(logits), bench.is_true) for finish in (softmax, sigmoid))
    # Training with softmax leaves the logits centred. Sigmoid then wins only by being less sure.
    centred = np.abs(logits.mean(axis=1)).mean() < _CENTRED * logits.std(axis=1).mean()
    best = "sigmoid" if _is_worse(one - _SMALL_LOSS, several) and not centred else "softmax"
    losses = f"softmax {one.mean():.3f}, sigmoid {several.mean():.3f}"
    facts.learn(Origin.MEASURED, f"by the log loss over all classes ({losses})", activation=best)
    if best == "softmax" and not _is_worse(several - _SMALL_LOSS, one):
        flag = activation_flag(bench.head, "sigmoid")
        found.remarks.append(
            "Sigmoid is as good on these examples. Softmax was kept, since each has one class. "
            f"If a picture can have several labels, pass {flag}"
        )


def _log_loss(scores: np.ndarray, is_true: np.ndarray) -> np.ndarray:
    """Each picture's, with every class as a yes or no. Classes that share a name count as one."""
    yes = np.clip((scores * is_true).sum(axis=1), _LEAST_SCORE, 1)
    no = np.where(is_true, 1, np.maximum(1 - scores, _LEAST_SCORE))
    return np.asarray(np.log(1 / yes) - np.log(no).sum(axis=1))


def _is_worse(losses: np.ndarray, others: np.ndarray) -> bool:
    """By more than the luck of the draw."""
    gaps = losses - others
    return bool(gaps.mean() > _CLEAR * gaps.std(ddof=1) / np.sqrt(len(gaps)))


def _levels(found: Findings) -> Ways:
    known = found["channels"] if found.origin("channels") > Origin.ASSUMED else None
    orders = [known] if known else ["rgb", "bgr"]
    if found.origin("white") > Origin.ASSUMED:
        return {f"as known, {order}": {"channels": order} for order in orders}
    return {
        f"{name}, {order}": conventions.levels(name, order)
        for name in conventions.LEVELS
        for order in orders
    }


def _fits(found: Findings) -> Ways:
    if found.origin("fit") > Origin.ASSUMED:
        return {"as known": {}}
    return {name: {"resize": None} | way for name, way in conventions.fits(found["size"]).items()}


class _Bench:
    """The graph, and each picture as each fit leaves it."""

    def __init__(self, model: onnx.ModelProto, found: Findings, examples: Examples) -> None:
        self.levels, self.fits, self._found = _levels(found), _fits(found), found
        self._fitted: dict[str, list[Pixels]] = {name: [] for name in self.fits}
        self._trials: dict[tuple[str, str], _Trial] = {}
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
        self.is_true = self.truth[:, np.newaxis] == np.array(labels)
        """By picture and class. Two classes may share a name."""
        heads = found.manifest().signature(labels).rows
        place = list(found.outputs).index(self.head)
        *before, self._task = list(heads.values())[: place + 1]
        start = sum(head.graph_width for head in before)
        self._columns = slice(start, start + self._task.graph_width)
        self._probe = Probe(model, found, found["activation"] or "none")

    def best_of(self, levels: Iterable[str], fits: Iterable[str]) -> _Trial:
        """Tries these pairs, and gives the best of all that were tried."""
        for pair in product(levels, fits):
            if pair not in self._trials:
                self._trials[pair] = self._try(*pair)
        return self.ranked()[0]

    def ranked(self) -> list[_Trial]:
        return sorted(self._trials.values(), key=lambda trial: trial.losses.mean())

    def _try(self, levels: str, fit: str) -> _Trial:
        spec = self._found.input(**self.levels[levels], fit="stretch", resize=None)
        rows = np.stack([self._probe.row(picture, spec) for picture in self._fitted[fit]])
        rows = np.nan_to_num(rows[:, self._columns])
        scores = self._task.postprocess(rows)
        if not are_probabilities(scores):  # logits that are served as they are
            scores = softmax(scores)
        scores = np.maximum(scores, np.finfo(np.float32).tiny)
        shares = (scores * self.is_true).sum(axis=1) / scores.sum(axis=1)
        right = self.is_true[np.arange(len(scores)), scores.argmax(axis=1)]
        return _Trial(levels, fit, np.log(1 / np.maximum(shares, _LEAST_SCORE)), right, rows)

    def _take(self, pictures: Iterable[tuple[Pixels, str]]) -> np.ndarray:
        specs, truth = {name: self._found.input(**way) for name, way in self.fits.items()}, []
        for pixels, label in islice(pictures, _MOST_PICTURES):
            truth.append(label)
            for name, spec in specs.items():
                window = spec.window((pixels.shape[1], pixels.shape[0]))
                fill = spec.pad and spec.pad[::-1]
                self._fitted[name].append(resample(pixels, window, spec.filter, fill))
        return np.array(truth)


def _table(ranked: list[_Trial]) -> list[str]:
    rows = [("levels", "fit", "log loss", "right")] + [
        (levels, fit, f"{losses.mean():.3f}", f"{right.sum()} of {len(right)}")
        for levels, fit, losses, right, _ in ranked
    ]
    first, second = (max(len(row[at]) for row in rows) for at in (0, 1))
    return [f"{a:{first}}  {b:{second}}  {c:>8}  {d:>10}" for a, b, c, d in rows]


def _runner_up(ranked: list[_Trial]) -> list[str]:
    close = [each for each in ranked[1:] if not _is_worse(each.losses, ranked[0].losses)]
    if not close:
        return []
    others = f", like {len(close) - 1} more of the ways" if close[1:] else ""
    return [
        f"The runner-up ({close[0].levels}, {close[0].fit}) is as good on these examples{others}. "
        "More examples may tell them apart, and so will your training code"
    ]


def _refuse_chance(best: _Trial, truth: np.ndarray, table: list[str]) -> None:
    """Each class counts alike, or a model that always names the commonest would pass."""
    classes, counts = np.unique(truth, return_counts=True)
    accuracy = np.mean([best.right[truth == each].mean() for each in classes])
    chance = 1 / len(classes)
    luck = np.sqrt(chance * (1 - chance) * (1 / counts).sum()) / len(classes)
    if accuracy - chance < max(_LEAST_GAIN * (1 - chance), (_CLEAR + 0.5) * luck):
        raise Unconvincing(
            f"At best {best.right.sum()} of {len(truth)} examples are right, which is near chance, "
            "so nothing was stored. Check the order of the labels, give more examples, "
            "or say how pictures are prepared with flags",
            table,
        )
