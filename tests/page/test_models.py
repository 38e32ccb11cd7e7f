"""Choosing among many models, none of which is the default, and comparing them."""

import numpy as np
import pytest

from foveate.repository.manifest import Manifest
from tests.support import models
from tests.support.page import add, choice, expect, hurry, labels_of
from tests.support.pictures import JPEG
from tests.support.server import Server
from tests.support.versions import NAME, store_with

MARKUP = "<img src=x onerror=alert(1)>"
INPUT = {"size": (models.SIDE, models.SIDE)}
HEADS = {
    "red": {"task": "classify", "labels": list("abcd"), "activation": "softmax"},
    "green": {"task": "classify", "labels": list("efgh"), "activation": "softmax"},
    "features": {"task": "embed", "size": 5},
}


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    store_with(folder, 2).use(NAME, ["1", "2"])
    (folder / "defaults.toml").unlink()
    raw = Manifest(format=2, task="classify", input=INPUT, output={"activation": "none"})
    models.store(folder / "raw", models.quadrants(), raw, [MARKUP] * 13)
    models.store(folder / "mosaïque", models.style_net(), models.style_manifest())
    heads = Manifest(format=3, task="classify", input=INPUT, heads=HEADS)
    for version in ("heads", "heads/2"):
        models.store(folder / version, models.quadrants(), heads)
    (folder / "heads/versions.toml").write_text("use = [1, 2]\nlast = 2\n")
    lowered = [models.node("Sub", ["logits", "offset"], ["output"])]
    faint = models.quadrants(after=lowered, constants={"offset": np.float32([14])})
    tagger = Manifest(format=2, task="classify", input=INPUT, output={"activation": "sigmoid"})
    models.store(folder / "faint", faint, tagger)
    with Server(models=folder) as running:
        yield running.wait_until_ready()


@pytest.fixture
def page(page, many):
    page.goto(many.url)
    expect(choice(page, "first")).to_be_visible()
    add(page)
    return page


def test_with_no_default_nothing_answers_until_a_model_is_chosen(page, many):
    expect(page.get_by_text("No model is chosen")).to_be_visible()
    assert (choice(page, "first").input_value(), page.get_by_role("alert").count()) == ("", 0)
    choice(page, "first").select_option(NAME)
    expect(page.locator("h3")).to_have_text(f"{NAME}, version 1")
    choice(page, "first", "version").select_option("2")
    expect(page.locator("h3")).to_have_text(f"{NAME}, version 2")
    expect(page.locator(".label")).to_have_text(
        labels_of(many.classify(JPEG, model=NAME, version=2))
    )
    expect(page.get_by_text("No model is chosen")).to_be_hidden()


def test_two_versions_lie_side_by_side_with_their_differences_marked(page, many):
    for form in ("first", "second"):
        choice(page, form).select_option(NAME)
    expect(page.locator(".verdict")).to_contain_text(f"Both sides are {NAME}, version 1.")
    assert page.locator("mark:visible").count() == 0

    choice(page, "second", "version").select_option("2")
    expect(page.locator(".verdict")).to_have_text("The best labels differ.")
    expect(page.locator("h3")).to_have_text([f"{NAME}, version 1", f"{NAME}, version 2"])
    answers = [labels_of(many.classify(JPEG, model=NAME, version=each)) for each in (1, 2)]
    columns = page.locator(".answers section").all()
    for column, ours, theirs in zip(columns, answers, reversed(answers), strict=True):
        assert column.locator(".label").all_inner_texts() == ours
        alone = column.locator("li", has_text="only here").locator(".label").all_inner_texts()
        assert alone == [label for label in ours if label not in theirs] != []
    left, right = (column.bounding_box() for column in columns)
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]

    page.get_by_label("Top-k").fill("13")
    page.keyboard.press("Enter")
    expect(columns[1].locator("mark").first).to_have_text("+100.0")
    expect(columns[0].locator("li", has_text=answers[1][0]).locator("mark")).to_have_text("-100.0")

    page.get_by_label("Threshold").fill("1")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No label reaches")).to_have_count(2)
    assert page.locator(".verdict").is_hidden()


def test_every_head_of_a_model_is_shown_and_compared_with_its_namesake(page, many):
    choice(page, "first").select_option("heads")
    expect(page.locator("h4")).to_have_text(list(HEADS))
    red, green = (
        labels_of(many.classify(JPEG, model="heads", output=each)) for each in ("red", "green")
    )
    expect(page.locator(".label")).to_have_text(red + green)
    expect(page.get_by_text("A vector of 5 numbers")).to_be_visible()
    choice(page, "second").select_option("heads")
    choice(page, "second", "version").select_option("2")
    expect(page.locator(".verdict")).to_have_text("The best labels agree.")
    assert page.locator("mark:visible").count() == 0


def test_names_stay_text_and_raw_scores_are_not_shown_as_percentages(page, many):
    best = many.classify(JPEG, model="raw").json()["predictions"][0]["score"]
    assert best > 1
    page.get_by_role("button", name="Remove a.jpg").click()
    add(page, MARKUP)
    choice(page, "first").select_option("raw")
    expect(page.locator("h2, .label")).to_have_text([MARKUP] * 6)
    expect(page.locator(".score").first).to_have_text(f"{best:.3f}")
    expect(page.locator("meter").first).to_be_hidden()


def test_a_styles_name_keeps_its_accent(page):
    choice(page, "style").select_option("mosaïque")
    expect(page.locator(".styled-by")).to_have_text("mosaïque, version 1")
    expect(page.get_by_role("link", name="Save")).to_have_attribute("download", "mosaïque-a.jpg")


def test_a_tiny_best_score_keeps_two_digits(page, many):
    best = many.classify(JPEG, model="faint").json()["predictions"][0]["score"]
    assert 0 < best < 0.0005
    choice(page, "first").select_option("faint")
    expect(page.locator(".score").first).to_have_text(f"{100 * best:.2g}%")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda route: None, "There was no answer within 45 s."),
        (lambda route: route.fulfill(status=500, json={"detail": "It broke."}), "It broke."),
    ],
    ids=["hangs", "fails"],
)
def test_the_side_of_a_comparison_that_fails_is_named_and_can_be_retried(page, fault, words):
    choice(page, "first").select_option(NAME)
    choice(page, "second").select_option(NAME)
    expect(page.locator("h3")).to_have_count(2)
    hurry(page)
    page.route("**/analyze?*", fault, times=1)
    choice(page, "second", "version").select_option("2")
    expect(page.get_by_role("alert")).to_have_text(f"{NAME}, version 2: {words}")
    expect(page.get_by_text("working")).to_be_hidden()
    page.get_by_role("button", name="Retry").click()
    expect(page.locator(".verdict")).to_have_text("The best labels differ.")
