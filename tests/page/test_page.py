"""The page at /, in headless Chromium."""

import shutil

import pytest

from tests.support import models
from tests.support.pictures import JPEG, card, encoded

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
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


def test_by_keyboard_from_a_picture_to_its_labels_and_a_style(page, server):
    page.goto(server.url)
    expect(page.get_by_label("Style")).to_contain_text("tint")
    with page.expect_file_chooser() as chooser:
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
    chooser.value.set_files([file("a" * 200 + ".jpg")])
    best = server.classify(JPEG).json()["predictions"]
    expect(page.locator(".label")).to_have_text([each["label"] for each in best])
    assert page.locator("meter").first.evaluate("m => m.value") == pytest.approx(best[0]["score"])
    expect(page.locator(".times")).to_contain_text("infer")

    for key in ("Tab", "Tab", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator(".after")).to_have_js_property("naturalWidth", 192)
    for key in ("Tab", "End"):
        page.keyboard.press(key)
    expect(page.locator(".after")).to_have_css("clip-path", "inset(0px 0px 0px 100%)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("kind", ["drop", "paste"])
def test_drop_and_paste(page, server, kind):
    page.goto(server.url)
    page.evaluate(HAND_OVER, [kind, list(encoded(card(), "PNG"))])
    expect(page.locator("h2")).to_have_text(f"{kind}.jpg")
    expect(page.locator(".label")).to_have_count(5)
    expect(page.locator(".before")).to_have_js_property("naturalWidth", 192)


def test_errors_are_words_and_a_picture_needs_no_preview(page, server):
    page.goto(server.url)
    page.set_input_files("#files", [file("a.pdf", b"%PDF-1.7"), file("b", encoded(card(), "TIFF"))])
    expect(page.get_by_role("alert")).to_contain_text("This is a PDF")
    expect(page.locator(".label")).to_have_count(5)
    expect(page.get_by_text("No preview").last).to_be_visible()


def test_a_bad_file_is_explained_once_with_a_style_chosen(page, server):
    page.goto(server.url)
    page.get_by_label("Style").select_option("tint")
    page.set_input_files("#files", [file("a.pdf", b"%PDF-1.7")])
    expect(page.get_by_text("This is a PDF")).to_have_count(2)
    expect(page.get_by_role("alert")).to_have_count(1)


def test_a_key_is_asked_for_and_names_stay_text(page, start, tmp_path):
    models.store(tmp_path / "m", models.quadrants(), models.classifier_manifest(), [MARKUP] * 13)
    page.goto(start(models=tmp_path, api_keys="first-key").url)
    expect(page.get_by_label("API key")).to_be_focused()
    page.set_input_files("#files", [file(MARKUP)])
    expect(page.get_by_role("alert")).to_contain_text("needs an API key")
    for key, words in {"wrong": "key is wrong", "first-key": "·"}.items():
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text(words)
    expect(page.locator("h2, .label")).to_have_text([MARKUP] * 6)
