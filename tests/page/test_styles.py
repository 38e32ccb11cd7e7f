"""A picture in a style, beside its original."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.support import models
from tests.support.page import (
    add,
    choice,
    drag,
    expect,
    file,
    place,
    shown_corners,
    swipe,
    wait_until_done,
)
from tests.support.pictures import CORNERS, JPEG, assert_close, card, encoded, turned
from tests.support.server import wait_for


@pytest.fixture
def picture(page, server):
    """A styled picture on the page."""
    page.goto(server.url)
    choice(page, "style").select_option("tint")
    add(page)
    expect(page.get_by_role("slider")).to_be_visible()
    wait_until_done(page)
    return page.locator(".picture")


def test_the_original_lies_under_before_and_the_edge_can_be_dragged(page, server, picture):
    styled = Image.open(io.BytesIO(server.http.post("/stylize", content=JPEG).content))
    after = np.asarray(styled)[32::64, 48::96].reshape(4, 3).astype(int)
    assert abs(after - CORNERS)[:2].max(axis=1).min() > 8  # or the two would look alike
    before_at, after_at = (
        picture.get_by_text(tag).bounding_box()["x"] for tag in ("Before", "After")
    )
    assert before_at < place(picture, 0.5, 0)[0] < after_at
    assert_close(
        shown_corners(page, picture), [CORNERS[0], after[1], CORNERS[2], after[3]], levels=4
    )

    for start, end, expected in [(0.5, 0.9, CORNERS), (0.9, 0.1, after)]:
        drag(page, (start, 0.1), (end, 0.2))
        assert int(page.get_by_role("slider").input_value()) == pytest.approx(100 * end, abs=1)
        assert_close(shown_corners(page, picture), expected, levels=4)
    assert page.locator("#notice").is_hidden() and page.locator(".box").is_hidden()


def test_a_styled_picture_tells_its_size_and_whether_it_was_reduced(page, server):
    page.goto(server.url)
    choice(page, "style").select_option("tint")
    wide = turned(card((4032, 252)), 6)
    page.set_input_files("#files", [file("small.jpg"), file("wide.jpg", wide)])
    sizes = ["192 x 128", "2048 x 128, reduced from 4032 x 252"]
    expect(page.locator(".styled-size")).to_have_text(sizes)


def test_cards_are_styled_in_turn_and_one_that_fails_can_be_retried(page, server):
    held = []
    page.route("**/stylize?*", lambda route: held.append(route))
    page.goto(server.url)
    page.set_input_files("#files", [file(name) for name in "abcd"])
    wait_until_done(page, cards=4)
    choice(page, "style").select_option("tint")
    for turn in range(5):
        wait_for(lambda: page.title() and held)  # Playwright hears of requests only during a call
        page.wait_for_timeout(100)
        (route,) = held
        held.clear()
        if turn == 1:
            route.fulfill(status=504, json={"code": "deadline_exceeded", "detail": "Too slow."})
            expect(page.get_by_role("alert")).to_have_text("tint, version 1: Too slow.")
            page.get_by_role("button", name="Retry").click()
        else:
            route.continue_()
    expect(page.get_by_role("link", name="Save")).to_have_count(4)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_outdated_and_removed_requests_are_cancelled(page, server):
    held = []
    page.route("**/stylize?*", lambda route: held.append(route))
    page.goto(server.url)
    add(page)
    for cancel in (
        lambda: choice(page, "style").select_option("none"),
        page.get_by_role("button", name="Remove a.jpg").click,
    ):
        with page.expect_request("**/stylize?*"):
            choice(page, "style").select_option("tint")
        with page.expect_event("requestfailed", lambda request: "/stylize" in request.url):
            cancel()


def test_a_swipe_anywhere_moves_the_edge_and_draws_no_box(page, picture):
    swipe(page, place(picture, 0.1, 0.5), place(picture, 0.8, 0.6))
    expect(page.get_by_role("slider")).to_have_value("80")
    assert page.locator(".box").is_hidden()


def test_a_style_that_runs_out_of_time_is_offered_at_a_smaller_size(page, start, tmp_path):
    models.store(tmp_path / "tint", models.style_net(), models.style_manifest())
    server = start(models=tmp_path, request_timeout=3)
    page.goto(server.url)
    expect(choice(page, "style")).to_have_value("tint")
    worker = server.pause_worker()
    add(page, data=encoded(card((4032, 252))))
    expect(page.get_by_role("alert")).to_contain_text("tint, version 1: There was no answer")
    worker.resume()
    page.get_by_role("button", name="Style it at 1024 pixels").click()
    expect(page.locator(".styled-size")).to_have_text("1024 x 64, reduced from 4032 x 252")
    expect(page.locator(".cures button:visible")).to_have_count(0)
