"""How the loop waits between its steps."""

import os

import pytest

from foveate.core.sleep import Sleeper


@pytest.mark.parametrize(
    ("spin_seconds", "jobs", "spins"), [(60, 1, True), (60, 2, False), (0, 1, False)]
)
def test_it_spins_only_for_a_lone_job_and_offers_its_core(monkeypatch, spin_seconds, jobs, spins):
    yields = []
    monkeypatch.setattr(os, "sched_yield", lambda: yields.append(1))
    sleeper = Sleeper(spin_seconds, max_seconds=0)
    sleeper.note_arrivals(jobs)
    sleeper.sleep([], None)
    assert len(yields) == spins
