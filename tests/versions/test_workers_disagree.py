"""What the supervisor decides when two workers' checks end differently."""

import os

import pytest

from foveate.lifecycle.rollouts import Rollouts
from foveate.lifecycle.snapshot import Snapshot
from tests.support.versions import NAME, store_with

WORKERS = os.getpid(), os.getppid()  # any two processes that are alive


@pytest.fixture
def roll_out(tmp_path):
    """Gives the version that is then served, and the request's error."""
    store, rollouts = store_with(tmp_path, 2), Rollouts(len(WORKERS))

    def roll_out(version, *errors):
        request = rollouts.load(NAME, ())
        rollouts.propose(NAME, request, [Snapshot.take(store.open(NAME, version))])
        candidate = rollouts.models()[0][0].candidate
        for worker, error in zip(WORKERS, errors, strict=True):
            rollouts.report(NAME, candidate, worker, error)
        (state,), _ = rollouts.models()
        assert state.answered == request
        return [key.version for key in state.serving], state.error

    return roll_out


@pytest.mark.parametrize("errors", [(None, "No room"), ("No room", None)])
def test_one_pass_starts_a_model_but_one_failure_stops_a_switch(roll_out, errors):
    assert roll_out("1", "Broken", "Broken") == ([], "Broken")
    assert roll_out("1", *errors) == (["1"], None)
    assert roll_out("2", *errors) == (["1"], "No room")
    assert roll_out("2", None, None) == (["2"], None)
