"""Adding and removing pictures, and reading their labels."""

import numpy as np
import pytest

from tests.support import odd_pictures as odd
from tests.support.page import (
    add,
    choice,
    expect,
    file,
    hurry,
    labels_of,
    shown_corners,
    tab_to,
    wait_until_done,
)
from tests.support.pictures import CORNERS, JPEG, assert_close, card, encoded, turned

HAND_OVER = """([kind, bytes]) => {
  const files = new DataTransfer();
  files.items.add(new File([new Uint8Array(bytes)], `${kind}.jpg`));
  document.body.dispatchEvent(kind === "drop"
    ? new DragEvent(kind, { dataTransfer: files, bubbles: true })
    : new ClipboardEvent(kind, { clipboardData: files, bubbles: true }));
}"""


def test_by_keyboard_from_a_picture_to_its_labels_and_a_style(page, server):
    # Before the page opens: Playwright does not wait until the browser listens, so keys can win.
    with page.expect_file_chooser() as chooser:
        page.goto(server.url)
        expect(choice(page, "style")).to_contain_text("tint")
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
    chooser.value.set_files([file("a" * 200 + ".jpg")])
    best = server.classify(JPEG).json()["predictions"]
    expect(page.locator(".label")).to_have_text([each["label"] for each in best])
    assert page.locator("meter").first.evaluate("m => m.value") == pytest.approx(best[0]["score"])
    expect(page.locator(".times")).to_contain_text("infer")

    tab_to(page, choice(page, "style"))
    page.keyboard.press("ArrowDown")
    expect(page.locator(".after")).to_have_js_property("naturalWidth", 192)
    tab_to(page, page.get_by_role("slider"))
    page.keyboard.press("End")
    expect(page.get_by_role("slider")).to_have_value("100")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for control in page.locator(":is(a, button, input, select):visible").all():
        area = control.bounding_box()
        assert min(area["width"], area["height"]) >= 44, control.evaluate("each => each.outerHTML")


def test_drop_and_paste(page, server):
    page.goto(server.url)
    for kind in ("drop", "paste"):
        page.evaluate(HAND_OVER, [kind, list(encoded(card(), "PNG"))])
    expect(page.locator("h2")).to_have_text(["paste.jpg", "drop.jpg"])
    expect(page.locator(".label")).to_have_count(10)

    hurry(page)
    notice = page.evaluate("""() => {
      document.dispatchEvent(new DragEvent("drop", { dataTransfer: new DataTransfer() }));
      return document.getElementById("notice").innerText;
    }""")
    assert "not a file" in notice
    expect(page.locator("#notice")).to_be_hidden()


def test_formats_that_a_browser_cannot_draw_have_an_upright_preview(page, server):
    page.goto(server.url)
    formats = ("HEIF", "TIFF", "WEBP")
    page.set_input_files("#files", [file(each, turned(card(), 6, each)) for each in formats])
    for picture in page.locator(".picture").all():
        expect(picture.locator(".before")).to_have_js_property("naturalWidth", 192)
        assert_close(shown_corners(page, picture), CORNERS)
    expect(page.locator(".label")).to_have_count(15)


def test_a_bad_file_is_explained_once(page, server):
    page.goto(server.url)
    choice(page, "style").select_option("tint")
    page.set_input_files("#files", [file("a.pdf", b"%PDF-1.7")])
    wait_until_done(page)
    assert page.get_by_role("alert").inner_text().count("This is a PDF") == 1
    expect(page.get_by_text("No preview")).to_be_visible()


def test_a_file_that_cannot_be_read_is_given_up(page, server, tmp_path):
    page.goto(server.url)
    hurry(page)
    (path := tmp_path / "a.jpg").write_bytes(JPEG)
    page.set_input_files("#files", path)
    wait_until_done(page)
    path.unlink()
    choice(page, "style").select_option("tint")
    expect(page.get_by_role("alert")).to_contain_text("can't be sent")


def test_top_k_and_threshold(page, server):
    scores = [each["score"] for each in server.classify(JPEG, top_k=13).json()["predictions"]]
    page.goto(server.url)
    add(page)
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
    expect(page.locator(".answers")).to_contain_text("No label reaches the threshold")


def test_a_double_click_or_a_held_key_removes_one_card(page, server):
    page.goto(server.url)
    page.set_input_files("#files", [file(name) for name in "abcd"])
    wait_until_done(page, cards=4)
    page.get_by_role("button", name="Remove a", exact=True).dblclick()
    assert page.locator("h2").all_inner_texts() == ["b", "c", "d"]
    page.get_by_role("button", name="Remove b").focus()
    for _ in range(3):
        page.keyboard.down("Enter")
    assert page.locator("h2").all_inner_texts() == ["c", "d"]
    page.keyboard.up("Enter")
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
    choice(page, "style").select_option("tint")
    add(page)
    expect(page.locator(".label")).to_have_count(5)
    for image in (".before", ".after"):
        expect(page.locator(image)).to_have_js_property("naturalWidth", 192)
    link = page.get_by_role("link", name="API")
    expect(link).to_have_js_property("href", f"{server.url}/team/vision/docs")


def test_a_picture_that_needs_its_bits_gets_a_list_for_them(page, server):
    page.goto(server.url)
    deep = odd.tiff(np.uint16(card()) * 16)
    page.set_input_files("#files", [file("deep.tif", deep), file("plain.jpg")])
    wait_until_done(page, cards=2)
    expect(page.locator(".bits:visible")).to_have_count(1)
    first = page.locator("article").first
    for bits, colours in [("16", CORNERS / 16), ("12", CORNERS)]:
        first.get_by_label("Bits in use").select_option(bits)
        wait_until_done(page, cards=2)
        assert_close(shown_corners(page, first.locator(".picture")), colours)
    expect(first.locator(".label")).to_have_text(labels_of(server.classify(deep, bits=12)))
    expect(page.get_by_role("alert")).to_have_count(0)
