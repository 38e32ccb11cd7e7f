"""What a user does on the page, and sees there."""

import io
import itertools

import numpy as np
import pytest
from PIL import Image

from tests.support.pictures import JPEG
from tests.support.server import wait_for

expect = pytest.importorskip("playwright.sync_api").expect


def file(name, data=JPEG):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def add(page, name="a.jpg", data=JPEG):
    page.set_input_files("#files", [file(name, data)])


def hurry(page):
    """Until the next page is opened, its timers run eight times as fast."""
    page.evaluate("(usual => { setTimeout = (task, ms) => usual(task, ms / 8); })(setTimeout)")


def choice(page, form, field="model"):
    """`form` is "first", "second" or "style"."""
    return page.locator(f"#{form} [name={field}]")


def wait_until_done(page, cards=1):
    expect(page.locator("article[aria-busy=false]")).to_have_count(cards)


def labels_of(reply):
    return [each["label"] for each in reply.json()["predictions"]]


def tab_to(page, control):
    for _ in range(12):
        page.keyboard.press("Tab")
        if control.evaluate("control => control === document.activeElement"):
            return
    pytest.fail(f"Tab does not reach {control}")


def place(picture, x, y):
    """The point on the screen that lies at these shares of the picture's sides."""
    picture.scroll_into_view_if_needed()
    area = picture.bounding_box()
    return area["x"] + x * area["width"], area["y"] + y * area["height"]


def drag(page, start, end):
    picture = page.locator(".picture")
    page.mouse.move(*place(picture, *start))
    page.mouse.down()
    page.mouse.move(*place(picture, *end), steps=4)
    page.mouse.up()


def swipe(page, *points):
    """A finger goes through these points on the screen, in small steps as a real one does."""
    screen = page.context.new_cdp_session(page)
    path = [each for pair in itertools.pairwise(points) for each in np.linspace(*pair, 12)]
    for kind, places in [("Start", path[:1]), *(("Move", [each]) for each in path), ("End", [])]:
        touches = [{"x": x, "y": y} for x, y in places]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})


def shown_corners(page, picture):
    """The colours on the screen, in the middle of each quarter."""
    wait_for(lambda: page.evaluate("[...document.images].every(image => image.complete)"))
    pixels = np.asarray(Image.open(io.BytesIO(picture.screenshot())).convert("RGB"))
    height, width, _ = pixels.shape
    return pixels[height // 4 :: height // 2, width // 4 :: width // 2].reshape(4, 3)
