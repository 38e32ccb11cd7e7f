"""How many of a stream's pictures may be in flight, on a clock that the test moves."""

import asyncio
from types import SimpleNamespace

import pytest

from foveate.client import window


@pytest.mark.parametrize(
    ("grows", "answers_a_second", "expected"),
    [(True, 30, 128), (True, 2048, 205), (True, 20_000, 512), (False, 20_000, 128)],
)
def test_only_a_quick_service_gets_a_wider_window(monkeypatch, grows, answers_a_second, expected):
    clock = (number / answers_a_second for number in range(1000))
    monkeypatch.setattr(window, "time", SimpleNamespace(monotonic=lambda: next(clock)))

    async def width():
        each = window.Window(128, grows)
        for _ in range(1000):
            await each.enter(1)
            each.leave()
        entering = [asyncio.create_task(each.enter(1)) for _ in range(600)]
        await asyncio.sleep(0)
        return sum(task.done() for task in entering)

    assert asyncio.run(width()) == expected
