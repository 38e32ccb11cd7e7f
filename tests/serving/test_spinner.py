import asyncio
import os
from types import SimpleNamespace

from foveate.serving import spinner
from tests.support.pictures import JPEG


def test_it_spins_for_a_quick_answer_and_only_until_its_time_is_up(monkeypatch):
    clock, yields = SimpleNamespace(now=0), []

    async def spins():
        yields.clear()
        for _ in range(5):
            await asyncio.sleep(0)
        return len(yields) > 1

    async def scenario():
        awake = spinner.Spinner(3)
        awake.expect(4)
        assert not await spins()
        awake.expect(2)
        assert await spins()
        clock.now = 3
        assert not await spins()

    monkeypatch.setattr(spinner, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(os, "sched_yield", lambda: yields.append(1))
    asyncio.run(scenario())


def test_a_spinning_service_gives_the_same_answers(start, server):
    spinning = start(spin_ms=100)
    expected = server.classify(JPEG).json()
    assert [spinning.classify(JPEG).json() for _ in range(20)] == [expected] * 20
