"""The page at /, in headless Chromium."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image

from foveate.repository.manifest import Manifest
from tests.support import models
from tests.support.pictures import CORNERS, JPEG, assert_close, card, encoded, turned
from tests.support.server import wait_for
from tests.support.versions import NAME, store_with

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)  # some steps wait for a service to start
MARKUP = "<img src=x onerror=alert(1)>"
HAND_OVER = """([kind, bytes]) => {
  const files = new DataTransfer();
  files.items.add(new File([new Uint8Array(bytes)], `${kind}.jpg`));
  document.body.dispatchEvent(kind === "drop"
    ? new DragEvent(kind, { dataTransfer: files, bubbles: true })
    : new ClipboardEvent(kind, { clipboardData: files, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(viewport={"width": 360, "height": 740}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
    yield page
    page.close()
    assert not faults


def file(name, data=JPEG):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def style_choice(page):
    return page.locator("#style [name=model]")


def tab_to(page, control):
    for _ in range(8):
        page.keyboard.press("Tab")
        if control.evaluate("control => control === document.activeElement"):
            return
    pytest.fail(f"Tab does not reach {control}")


def shown_corners(page, frame):
    """The colours on the screen, in the middle of each quarter."""
    wait_for(lambda: page.evaluate("[...document.images].every(image => image.complete)"))
    pixels = np.asarray(Image.open(io.BytesIO(frame.screenshot())).convert("RGB"))
    height, width, _ = pixels.shape
    return pixels[height // 4 :: height // 2, width // 4 :: width // 2].reshape(4, 3)


def test_by_keyboard_from_a_picture_to_its_labels_and_a_style(page, server):
    page.goto(server.url)
    expect(style_choice(page)).to_contain_text("tint")
    with page.expect_file_chooser() as chooser:
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
    chooser.value.set_files([file("a" * 200 + ".jpg")])
    best = server.classify(JPEG).json()["predictions"]
    expect(page.locator(".label")).to_have_text([each["label"] for each in best])
    assert page.locator("meter").first.evaluate("m => m.value") == pytest.approx(best[0]["score"])
    expect(page.locator(".times")).to_contain_text("infer")

    tab_to(page, style_choice(page))
    page.keyboard.press("ArrowDown")
    expect(page.locator(".after")).to_have_js_property("naturalWidth", 192)
    tab_to(page, page.get_by_role("slider"))
    page.keyboard.press("End")
    expect(page.get_by_role("slider")).to_have_value("100")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("kind", ["drop", "paste"])
def test_drop_and_paste(page, server, kind):
    page.goto(server.url)
    page.evaluate(HAND_OVER, [kind, list(encoded(card(), "PNG"))])
    expect(page.locator("h2")).to_have_text(f"{kind}.jpg")
    expect(page.locator(".label")).to_have_count(5)
    expect(page.locator(".before")).to_have_js_property("naturalWidth", 192)


def test_formats_that_a_browser_cannot_draw_have_an_upright_preview(page, server):
    page.goto(server.url)
    formats = ("HEIF", "TIFF", "WEBP")
    page.set_input_files("#files", [file(each, turned(card(), 6, each)) for each in formats])
    for frame in page.locator(".frame").all():
        expect(frame.locator(".before")).to_have_js_property("naturalWidth", 192)
        assert_close(shown_corners(page, frame), CORNERS)
    expect(page.locator(".label")).to_have_count(15)


def test_the_slider_shows_more_of_the_style_toward_after(page, server):
    styled = Image.open(io.BytesIO(server.http.post("/stylize", content=JPEG).content))
    after = np.asarray(styled)[32::64, 48::96].reshape(4, 3).astype(int)
    assert abs(after - CORNERS)[:2].max(axis=1).min() > 8  # or the two would look alike
    page.goto(server.url)
    style_choice(page).select_option("tint")
    page.set_input_files("#files", [file("a.jpg")])
    half = [after[0], CORNERS[1], after[2], CORNERS[3]]
    for value, expected in {"0": CORNERS, "50": half, "100": after}.items():
        page.get_by_role("slider").fill(value)
        assert_close(shown_corners(page, page.locator(".frame")), expected, levels=4)


def test_a_bad_file_is_explained_once(page, server):
    page.goto(server.url)
    style_choice(page).select_option("tint")
    page.set_input_files("#files", [file("a.pdf", b"%PDF-1.7")])
    expect(page.locator("article")).to_have_attribute("aria-busy", "false")
    assert page.get_by_role("alert").inner_text().count("This is a PDF") == 1
    expect(page.get_by_text("No preview")).to_be_visible()


def test_a_file_that_cannot_be_read_is_given_up(page, server, tmp_path):
    page.goto(server.url)
    (path := tmp_path / "a.jpg").write_bytes(JPEG)
    page.set_input_files("#files", path)
    expect(page.locator("article")).to_have_attribute("aria-busy", "false")
    path.unlink()
    style_choice(page).select_option("tint")
    expect(page.get_by_role("alert")).to_contain_text("can't be sent")


def test_a_restart_is_announced_and_the_card_is_finished_after_it(page, start, models_folder):
    first = start()
    page.goto(first.url)
    expect(page.get_by_label("Classifier")).to_have_value("quadrants")
    first.process.terminate()
    first.process.wait()
    expect(page.get_by_role("status")).to_contain_text("The service is away")
    page.set_input_files("#files", [file("a.jpg")])
    expect(page.locator("article")).to_contain_text("The service is away")

    start(port=first.port, models=models_folder)
    expect(page.locator(".label")).to_have_count(5)
    expect(page.locator(".before")).to_have_js_property("naturalWidth", 192)
    expect(style_choice(page)).to_contain_text("tint")
    expect(page.locator("body")).not_to_contain_text("away")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_outdated_and_removed_requests_are_cancelled(page, start, models_folder):
    server = start(models=models_folder)
    page.goto(server.url)
    page.set_input_files("#files", [file("a.jpg")])
    expect(page.locator("article")).to_have_attribute("aria-busy", "false")
    worker = server.pause_worker()
    for cancel in (
        lambda: style_choice(page).select_option("none"),
        page.get_by_role("button", name="Remove a.jpg").click,
    ):
        style_choice(page).select_option("tint")
        server.wait_for_queue(1)
        cancel()
        server.wait_for_queue(0)
    worker.resume()
    assert server.metric("foveate_requests_total", route="/stylize", status="499") == 2


def test_top_k_and_threshold(page, server):
    scores = [each["score"] for each in server.classify(JPEG, top_k=13).json()["predictions"]]
    page.goto(server.url)
    page.set_input_files("#files", [file("a.jpg")])
    for control, value, labels in [
        ("Top-k", 10, 10),
        ("Threshold", (scores[7] + scores[8]) / 2, 8),
        ("Top-k", 2, 2),
        ("Top-k", "", 8),
        ("Threshold", 0.99, 0),
    ]:
        page.get_by_label(control).fill(str(value))
        page.keyboard.press("Enter")
        expect(page.locator(".label")).to_have_count(labels)
    expect(page.locator(".labelled-by")).to_have_text(
        "quadrants, version 1: no label reaches the threshold"
    )


def test_a_version_can_be_chosen_and_the_card_names_it(page, start, tmp_path):
    store_with(tmp_path, 2).use(NAME, ["1", "2"])
    server = start(models=tmp_path)
    page.goto(server.url)
    page.set_input_files("#files", [file("a.jpg")])
    expect(page.locator(".labelled-by")).to_have_text(f"{NAME}, version 1")
    page.get_by_label("Version").first.select_option("2")
    expect(page.locator(".labelled-by")).to_have_text(f"{NAME}, version 2")
    best = server.classify(JPEG, version=2).json()["predictions"]
    expect(page.locator(".label")).to_have_text([each["label"] for each in best])


def test_one_card_or_all_can_be_removed(page, server):
    page.goto(server.url)
    page.set_input_files("#files", [file(name) for name in "abc"])
    page.get_by_role("button", name="Remove b").click()
    expect(page.locator("h2")).to_have_text(["a", "c"])
    expect(page.get_by_role("button", name="Remove c")).to_be_focused()
    page.get_by_role("button", name="Remove all").click()
    expect(page.locator("article")).to_have_count(0)
    expect(page.get_by_text("Remove all")).to_be_hidden()


def test_every_request_stays_under_a_proxys_prefix(page, server):
    def proxy(route):
        if "/team/vision/" not in route.request.url:
            return route.fulfill(status=404)
        return route.continue_(url=route.request.url.replace("/team/vision/", "/"))

    page.route(f"{server.url}/**", proxy)
    page.goto(f"{server.url}/team/vision/")
    style_choice(page).select_option("tint")
    page.set_input_files("#files", [file("a.jpg")])
    expect(page.locator(".label")).to_have_count(5)
    for image in (".before", ".after"):
        expect(page.locator(image)).to_have_js_property("naturalWidth", 192)
    link = page.get_by_role("link", name="API")
    expect(link).to_have_js_property("href", f"{server.url}/team/vision/docs")


def test_a_key_is_asked_for_and_names_stay_text(page, start, tmp_path):
    models.store(tmp_path / "m", models.quadrants(), models.classifier_manifest(), [MARKUP] * 13)
    page.goto(start(models=tmp_path, api_keys="first-key").url)
    expect(page.get_by_label("API key")).to_be_focused()
    page.set_input_files("#files", [file(MARKUP)])
    expect(page.locator("article")).to_contain_text("needs an API key")
    for key, words in {"wrong": "key is wrong", "first-key": "·"}.items():
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text(words)
    expect(page.locator("h2, .label")).to_have_text([MARKUP] * 6)


def test_scores_of_any_size_are_not_shown_as_percentages(page, start, tmp_path):
    raw = models.classifier_manifest().model_dump() | {
        "format": 2,
        "output": {"activation": "none"},
    }
    models.store(tmp_path / "raw", models.quadrants(), Manifest(**raw))
    server = start(models=tmp_path)
    best = server.classify(JPEG).json()["predictions"][0]["score"]
    assert best > 1
    page.goto(server.url)
    page.locator("input[type=file]").set_input_files([file("a.jpg")])
    expect(page.locator(".score").first).to_have_text(f"{best:.3f}")
    expect(page.locator("meter").first).to_be_hidden()
