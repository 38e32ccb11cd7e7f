"""The page follows a service that changes under it."""

import pytest

from foveate.repository.manifest import Manifest
from tests.support import models
from tests.support.page import add, choice, expect, file, hurry, labels_of, wait_until_done
from tests.support.pictures import JPEG, card, encoded
from tests.support.server import wait_for
from tests.support.versions import NAME, load, roll_out, store_with


def test_cards_follow_a_roll_out_and_the_page_offers_what_is_left(page, start, tmp_path):
    store = store_with(tmp_path, 2)
    store.use(NAME, ["1"])
    embedder = Manifest(
        format=2, task="embed", input={"size": (models.SIDE, models.SIDE)}, output={"size": 13}
    )
    models.store(tmp_path / "vectors", models.quadrants(), embedder)
    models.store(tmp_path / "tint", models.style_net(), models.style_manifest())
    server = start(models=tmp_path, model_control=True)
    page.goto(server.url)
    hurry(page)
    add(page)
    expect(page.locator("h3")).to_have_text(f"{NAME}, version 1")
    roll_out(server, store, "2")
    expect(page.locator("h3")).to_have_text(f"{NAME}, version 2")
    expect(page.locator(".label")).to_have_text(labels_of(server.classify(JPEG)))

    assert load(server, action="unload").status_code == 200
    add(page, "b.jpg")
    expect(page.get_by_text("A vector of 13 numbers")).to_have_count(2)
    expect(page.get_by_label("Top-k")).to_be_hidden()

    assert load(server, "vectors", "unload").status_code == 200
    add(page, "c.jpg")
    expect(page.get_by_role("link", name="Save")).to_have_count(3)
    wait_until_done(page, cards=3)
    assert choice(page, "first").is_hidden() and page.get_by_role("alert").count() == 0


def test_cards_are_finished_after_a_restart_with_a_key_and_without_a_limit(page, start):
    first = start(max_megapixels=0.1)
    page.goto(first.url)
    hurry(page)
    add(page, "large.jpg", encoded(card((600, 400))))
    expect(page.get_by_text("No preview")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("megapixels")
    first.process.terminate()
    first.process.wait()
    expect(page.get_by_role("status")).to_contain_text("The service is away")
    add(page)
    expect(page.locator("article").first).to_contain_text("The service is away")

    start(port=first.port, api_keys="first-key")
    expect(page.get_by_label("API key")).to_be_focused()
    for key, words in {"wrong": "key is wrong", "first-key": "·"}.items():
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text(words)
    expect(page.locator(".label")).to_have_count(10)
    expect(page.locator(".before").first).to_have_js_property("naturalWidth", 192)
    expect(page.locator(".before").last).to_have_js_property("naturalWidth", 600)
    expect(page.locator(".no-preview:visible")).to_have_count(0)
    expect(page.locator("body")).not_to_contain_text("away")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_roll_back_that_leaves_both_sides_the_same_says_so(page, start, tmp_path):
    (store := store_with(tmp_path, 2)).use(NAME, ["2", "1"])
    server = start(models=tmp_path, model_control=True)
    page.goto(server.url)
    hurry(page)
    add(page)
    choice(page, "second").select_option(NAME)
    choice(page, "second", "version").select_option("1")
    expect(page.locator(".verdict")).to_have_text("The best labels differ.")
    roll_out(server, store, "1")
    expect(page.locator(".verdict")).to_contain_text(f"Both sides are {NAME}, version 1.")


RECORD_MESSAGES = """() => {
  window.messages = new Set();
  new MutationObserver(() => {
    for (const each of document.querySelectorAll(".error, .waiting")) messages.add(
      each.textContent && `${each.matches(".error") ? "Error: " : ""}${each.textContent}`);
  }).observe(document.body, { subtree: true, childList: true, attributes: true });
}"""


@pytest.mark.parametrize("whole", [True, False], ids=["the service", "its worker"])
def test_a_restart_while_cards_are_at_work_shows_one_steady_note(page, start, whole):
    server = start()
    page.goto(server.url)
    expect(choice(page, "first")).to_be_visible()
    hurry(page)
    page.evaluate(RECORD_MESSAGES)
    worker = server.pause_worker()
    page.set_input_files("#files", [file(name) for name in "abcde"])
    wait_for(lambda: server.metric("foveate_queue_depth"))
    if whole:
        server.process.kill()
        server.process.wait()
        start(port=server.port)
    else:
        worker.kill()
    expect(page.locator(".label")).to_have_count(25)
    wait_until_done(page, cards=5)
    (note,) = filter(None, page.evaluate("[...messages]"))
    assert note.startswith("The service is away")
