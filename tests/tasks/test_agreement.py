import numpy as np
import pytest

from foveate.tasks.agreement import Agreement
from foveate.tasks.classify import Classify
from foveate.tasks.embed import Embed
from foveate.tasks.input import Input

INPUT = Input(size=(8, 8))


def head(activation, labels="abc", **output):
    return Classify(INPUT, {"activation": activation, **output}, list(labels))


def judge(first, second, *pairs):
    ours, theirs = (np.array(side, np.float32) for side in zip(*pairs, strict=True))
    return Agreement(first, second).judge(ours, theirs).tolist()


def test_softmax_agrees_on_the_name_of_the_best_label():
    pairs = ([0.6, 0.3, 0.1], [0.0, 0.1, 0.9]), ([0.6, 0.3, 0.1], [0.6, 0.3, 0.1])
    assert judge(head("softmax"), head("softmax", "cba"), *pairs) == [True, False]


@pytest.mark.parametrize(
    ("ours", "theirs", "agrees"),
    [
        ([0.9, 0.6, 0.1], [0.7, 0.8, 0.4], True),
        ([0.9, 0.6, 0.1], [0.9, 0.4, 0.1], False),
        ([0.4, 0.1, 0.1], [0.2, 0.1, 0.1], True),
        ([0.4, 0.1, 0.1], [0.1, 0.4, 0.1], False),
        ([0.6, 0.1, 0.1], [0.4, 0.1, 0.1], False),
    ],
)
def test_sigmoid_agrees_on_the_labels_that_pass_or_else_on_the_best(ours, theirs, agrees):
    assert judge(head("sigmoid"), head("sigmoid"), (ours, theirs)) == [agrees]


def test_each_side_passes_by_its_own_thresholds():
    lenient = head("sigmoid", thresholds=[0.5, 0.2, 0.5])
    assert judge(head("sigmoid"), lenient, ([0.9, 0.6, 0.1], [0.9, 0.3, 0.1])) == [True]


def test_a_small_output_is_judged_by_its_own_spread():
    rows = np.random.default_rng(0).normal((2000, 5, 0.03), (100, 1, 0.002), (50, 3))
    near, lost = rows + np.array([10, 0.1, 0.0002]), rows * (1, 1, 0)
    assert all(judge(head("none"), head("none"), *zip(rows, near, strict=True)))
    assert all(judge(head("none"), head("none", "cba"), *zip(rows, near[:, ::-1], strict=True)))
    assert not any(judge(head("none"), head("none"), *zip(rows, lost, strict=True)))


def test_the_spread_is_learnt_across_calls():
    agreement, ones = Agreement(head("none"), head("none")), np.ones((1, 3))
    assert not agreement.judge(ones, ones + 1)[0]
    assert agreement.judge(101 * ones, 102 * ones)[0]


def test_vectors_agree_in_direction_and_length():
    embed = Embed(INPUT, {"size": 2}, [])
    pairs = [([1, 0], theirs) for theirs in ([0.99, 0.1], [0.7, 0.7], [2, 0])]
    assert judge(embed, embed, *pairs) == [True, False, False]
