"""Labelling a part of a picture."""

import pytest

from tests.support.page import add, drag, expect, labels_of, place, swipe, tab_to, wait_until_done
from tests.support.pictures import card, turned
from tests.support.server import wait_for

SIZE = 1920, 1280  # larger than its preview


@pytest.fixture
def photo(page, server):
    """On the page, and stored on its side as a phone's would be."""
    page.goto(server.url)
    add(page, data=(data := turned(card(SIZE), 6)))
    expect(page.locator(".label")).to_have_count(5)
    wait_until_done(page)
    return data


def shown_box(page):
    return [int(side) for side in page.locator(".corners").inner_text().split("=")[1].split(",")]


def assert_labels_match(page, server, photo, **query):
    reply = server.classify(photo, **query)
    expect(page.locator(".label")).to_have_text(labels_of(reply))
    expect(page.locator(".score").first).to_have_text(
        f"{reply.json()['predictions'][0]['score']:.1%}"
    )


def test_a_dragged_box_is_labelled(page, server, photo):
    drag(page, (1.02, 0.4), (0.6, -0.02))  # from outside, which draws nothing
    assert page.locator(".box").is_hidden()
    drag(page, (0.6, 0.4), (1.02, -0.02))
    box = shown_box(page)
    assert box == pytest.approx([1152, 0, 1920, 512], abs=6)
    assert_labels_match(page, server, photo, box=",".join(map(str, box)))
    assert {label[0] for label in page.locator(".label").all_inner_texts()[:4]} == {"g"}
    outline = page.locator(".box").bounding_box()
    corner = place(page.locator(".picture"), 0.6, 0)
    assert (outline["x"], outline["y"]) == pytest.approx(corner, abs=1)

    page.locator(".picture").click()
    assert shown_box(page) == box
    page.get_by_role("button", name="Use the whole picture").click()
    assert_labels_match(page, server, photo)


def test_the_keyboard_does_the_same(page, server, photo):
    button = page.locator(".crop")
    tab_to(page, button)
    page.keyboard.press("Enter")
    assert shown_box(page) == [480, 320, 1440, 960]
    for key in ["ArrowLeft"] * 12 + ["ArrowDown"] * 12:
        page.keyboard.down(key)
    page.keyboard.press("Shift+ArrowLeft")
    assert shown_box(page) == [0, 640, 912, 1280]
    assert_labels_match(page, server, photo, box="0,640,912,1280")
    page.keyboard.press("Escape")
    expect(button).to_be_focused()
    assert_labels_match(page, server, photo)


def test_a_finger_drags_the_boxs_handles(page, server, photo):
    page.get_by_role("button", name="Label a region").tap()
    picture = page.locator(".picture")
    for path in [[(0.75, 0.75), (0.75, 0.9), (0.4, 0.9)], [(0.25, 0.25), (0.1, 0.5)]]:
        swipe(page, *(place(picture, *each) for each in path))
    wait_for(lambda: shown_box(page) == pytest.approx([192, 640, 768, 1152], abs=6), 10)
    assert_labels_match(page, server, photo, box=",".join(map(str, shown_box(page))))


def test_a_finger_scrolls_the_page_over_a_picture_that_has_a_box(page, photo):
    page.get_by_role("button", name="Label a region").tap()
    box = shown_box(page)
    page.evaluate("document.body.style.height = '3000px'")
    picture = page.locator(".picture")
    swipe(page, place(picture, 0.5, 0.9), place(picture, 0.52, 0.1))
    wait_for(lambda: page.evaluate("scrollY") > 50, 10)
    assert shown_box(page) == box


@pytest.mark.parametrize("end", [(0.9, 0.5), (0.9, 0.53), (0.21, 0.9)])
def test_a_level_or_upright_drag_draws_no_sliver(page, photo, end):
    drag(page, (0.2, 0.5), end)
    assert page.locator(".box").is_hidden() and not page.locator(".corners").inner_text()
