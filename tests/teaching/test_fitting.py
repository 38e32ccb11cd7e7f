"""The figures that `teach` prints must come true on vectors that it has not seen."""

import numpy as np
import pytest

from foveate.tasks.classify import softmax
from foveate.teaching.fitting import Examples, fit
from tests.support.teaching import Clusters


def held_out_accuracy(examples, keep=None):
    fitted = fit(examples, keep)
    return np.mean(fitted.scores.argmax(axis=1) == examples.truth[fitted.tested])


def test_a_score_is_the_chance_of_being_right():
    clusters = Clusters(5, spread=3)
    examples = Examples(*clusters.draw(100), 5)
    vectors, truth = clusters.draw(4000)
    scores = softmax(fit(examples, None).head.logits(vectors))
    right, best = scores.argmax(axis=1) == truth, scores.max(axis=1)
    assert 0.6 < right.mean() < 0.95
    assert held_out_accuracy(examples) == pytest.approx(right.mean(), abs=0.04)
    for level in (0.5, 0.7, 0.9):
        assert right[abs(best - level) < 0.05].mean() == pytest.approx(level, abs=0.06)


@pytest.mark.parametrize("keep", [0.8, 0.95])
def test_the_chosen_share_is_kept_and_strangers_are_refused(keep):
    clusters = Clusters(4, spread=0.8)
    head = fit(Examples(*clusters.draw(400), 4), keep).head
    kept = head.logits(clusters.draw(1000)[0]).argmax(axis=1) < 4
    assert kept.mean() == pytest.approx(keep, abs=(1 - keep) / 4 + 0.01)
    assert (head.logits(Clusters(20, seed=1).draw(5)[0]).argmax(axis=1) == 4).all()


def test_counter_examples_refuse_near_strangers_and_the_share_kept_holds():
    clusters = Clusters(4, spread=2.5)
    vectors, truth = clusters.draw(100)
    new, classes = clusters.draw(1000)

    def refused(rows):
        none = fit(Examples(vectors[rows], truth[rows], 3), 0.95).head.logits(new).argmax(1) == 3
        return none[classes < 3].mean(), none[classes == 3].mean()

    own, strangers = refused(truth <= 3)
    assert own == pytest.approx(0.05, abs=0.03)
    assert strangers > refused(truth < 3)[1] + 0.3


@pytest.mark.parametrize("noise", [0, 0.15])
def test_copies_do_not_make_random_classes_look_learnable(noise):
    random = np.random.default_rng(0)
    vectors, truth = random.normal(size=(60, 256)), np.arange(60) % 3
    copies = np.tile(vectors, (4, 1)) + noise * random.normal(size=(240, 256))
    examples = Examples(copies, np.tile(truth, 4), 3)
    assert len(examples.copies.groups) == 60
    assert held_out_accuracy(examples) < 0.5


def test_a_small_class_is_not_drowned_by_a_large_one():
    clusters = Clusters(2, spread=1.2)
    head = fit(Examples(*clusters.draw([600, 8]), 2), None).head
    vectors, truth = clusters.draw(500)
    assert (head.logits(vectors).argmax(axis=1)[truth == 1] == 1).mean() > 0.85


def test_a_fixed_camera_whose_frames_all_look_alike():
    clusters = Clusters(2, spread=0.7)
    scene = 8 * clusters.random.normal(size=64)
    (vectors, truth), (new, classes) = clusters.draw(30), clusters.draw(200)
    examples = Examples(vectors + scene, truth, 2)
    assert len(examples.copies.groups) == 60
    assert np.mean(fit(examples, 0.95).head.logits(new + scene).argmax(axis=1) == classes) > 0.88


def test_a_class_whose_pictures_are_all_alike_is_marked_and_still_tested():
    vectors, truth = Clusters(3, spread=0.05).draw(10)
    vectors[:10] = Clusters(3, spread=1).draw(10)[0][:10]
    examples = Examples(vectors, truth, 3)
    assert examples.copies.alike.tolist() == [False, True, True]
    assert len(fit(examples, 0.95).tested) == 30


def test_many_near_copies_of_one_picture_count_once_among_a_few_others():
    clusters = Clusters(2, spread=1)
    vectors, truth = clusters.draw(14)
    vectors[:10] = vectors[0] + 0.3 * clusters.random.normal(size=(10, 64))
    assert Examples(vectors, truth, 2).copies.distinct().tolist() == [5, 14]


@pytest.mark.parametrize("counts", [[2, 2, 0], [2, 2, 1], [2, 50, 2]])
def test_the_fewest_examples_still_teach(counts):
    vectors, truth = Clusters(3).draw(counts)
    head = fit(Examples(vectors, truth, 2), 0.95).head
    assert (head.logits(vectors).argmax(axis=1) == truth).all()
