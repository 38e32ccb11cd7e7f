"""The file that `--report` writes, opened from the disk in a browser."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from foveate.cli import main
from tests.support import models
from tests.support.pictures import card, numbered, turned
from tests.support.teaching import bright, store_base, write_examples

MARKUP = '<img src=x onerror=alert(1)> & "é"'


@pytest.fixture
def report(tab, tmp_path, monkeypatch):
    """Runs a command, and opens its report, which must ask for nothing but itself."""
    monkeypatch.chdir(tmp_path)
    path, events = tmp_path / "report.html", []

    def note(event):
        events.append(getattr(event, "url", event))

    def report(*words):
        assert main([*words, "--models", "models", "--report", str(path)]) == 0
        tab.goto(path.as_uri())
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return tab

    for event in ("request", "console"):
        tab.on(event, note)
    yield report
    for event in ("request", "console"):
        tab.remove_listener(event, note)
    assert set(events) == {path.as_uri()}


def rows(page, section):
    return page.locator(f"#{section} tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def test_teach_shows_its_mistakes_and_names_stay_text(report):
    store_base(Path("models"))
    write_examples(Path("cards"), {MARKUP: ("nw", 9), "b": ("sw", 9)})
    Path("cards/b", "<b>stray.png").write_bytes(bright("nw", seed=100))
    page = report("teach", "cards", "--base", "corners", "--always-answer")
    assert rows(page, "matrix") == [["", MARKUP, "b"], [MARKUP, "9", ""], ["b", "1", "9"]]
    assert rows(page, "classes")[1:] == [
        ["b", "100.0%", "90.0%", "10"],
        [MARKUP, "90.0%", "100.0%", "9"],
    ]
    assert rows(page, "curve")[-1][1:] == ["100.0%", "94.7%"]
    expect(page.locator("#curve circle")).to_have_count(19)
    expect(page.locator("#mistakes figure")).to_contain_text([f"class: bgot: {MARKUP} (0."])
    expect(page.locator("#mistakes small")).to_have_text(["cards/b/<b>stray.png"])
    expect(page.locator("#least-sure img")).to_have_count(19)
    expect(page.locator("b, script, [onerror]")).to_have_count(0)

    report("teach", "cards", "--new-version")  # an earlier report is replaced
    expect(page.locator("h1")).to_contain_text("cards version 2")


def test_evaluate_shows_where_two_versions_differ(report):
    swapped = [{"r ne": "r sw", "r sw": "r ne"}.get(label, label) for label in models.LABELS]
    for path, labels in {"models/pets": models.LABELS, "models/pets/2": swapped}.items():
        models.store(Path(path), models.quadrants(), models.classifier_manifest(), labels)
    Path("new").mkdir()
    for quarter in range(2):
        corners = [(250 * (each == quarter), 0, 0) for each in range(4)]
        Path(f"new/{quarter}.jpg").write_bytes(turned(card((400, 200), corners), 6))
    page = report("evaluate", "new", "--against", "2")
    expect(page.locator("#differences small")).to_have_text(["new/1.jpg"])
    expect(page.locator("#differences bdi")).to_contain_text(["1: r ne", "2: r sw"])
    size = page.locator("#differences img").evaluate("i => [i.naturalWidth, i.naturalHeight]")
    assert size == [160, 80]


def test_its_size_is_bounded(report):
    width = 120
    labels = [f"{index} {'long ' * 400}name" for index in range(width)]
    after = [models.node("Tile", ["logits", "times"], ["tiled"])]
    after += [models.node("Slice", ["tiled", "from", "to", "axis"], ["output"])]
    constants = {"times": [1, 10], "from": [0], "to": [width], "axis": [1]}
    graph = models.quadrants(after=after, constants=constants)
    graph.graph.output[0].type.tensor_type.shape.dim[1].dim_value = width
    models.store(Path("models/wide"), graph, models.classifier_manifest(), labels)
    for number in range(360):
        card((32, 32), numbered(number)).save(f"{number}.png")
    Path("truth.csv").write_text("".join(f"{n}.png,{labels[n % width]}\n" for n in range(360)))
    page = report("evaluate", "truth.csv")
    expect(page.locator("#mistakes figure")).to_have_count(100)
    expect(page.locator("#mistakes p")).to_contain_text("These are the first 100 of 3")
    expect(page.locator("#matrix p")).to_contain_text("30 most confused of 120")
    assert Path("report.html").stat().st_size < 500_000
