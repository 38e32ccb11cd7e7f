"""The expected wait, by which a request is refused before it can miss its deadline."""

import http.client
import time

import pytest

from foveate.channel.wait import WaitEstimator
from tests.support.pictures import JPEG
from tests.support.server import problem, status_of, wait_for


def work_off(estimator, pictures, start, interval):
    arrivals = [estimator.enter(start) for _ in range(pictures)]
    for place, arrival in enumerate(arrivals, 1):
        estimator.leave(arrival, start + place * interval, answered=True)


def test_other_front_ends_count_in_the_pace_and_in_the_wait(tmp_path):
    quiet, busy = (
        WaitEstimator(tmp_path / "queues", 3, front_end, front_ends=2) for front_end in range(2)
    )
    behind = [quiet.enter(0) for _ in range(5)]
    work_off(busy, 100, start=0, interval=0.1)
    for place, arrival in enumerate(behind, 101):
        quiet.leave(arrival, place * 0.1, answered=True)
    for estimator in [quiet] * 10 + [busy] * 20:
        estimator.enter(20)
    assert (quiet.own, quiet.expected_wait(20)) == (10, pytest.approx(3))

    WaitEstimator(tmp_path / "queues", 3, front_end=1, front_ends=2)  # the busy one's successor
    assert quiet.expected_wait(20) == pytest.approx(1)


def test_the_time_that_a_picture_has_run_shortens_the_wait_and_not_the_pace(tmp_path):
    estimator = WaitEstimator(tmp_path / "queues", 3, front_end=0, front_ends=1)
    work_off(estimator, 5, start=0, interval=12)
    running = estimator.enter(100)
    for start in range(100, 220, 12):
        assert estimator.expected_wait(start + 8) == pytest.approx(4)
        following = estimator.enter(start + 8)
        estimator.leave(running, start + 12, answered=True)
        running = following
    assert estimator.interval == pytest.approx(12)

    estimator.enter(220)
    assert estimator.expected_wait(300) == pytest.approx(12)  # a late head gives the next no start


def test_one_slow_picture_or_many_quick_failures_leave_the_pace_alone(tmp_path):
    estimator = WaitEstimator(tmp_path / "queues", 3, front_end=0, front_ends=1)
    work_off(estimator, 20, start=0, interval=0.1)
    work_off(estimator, 1, start=10, interval=8)
    for _ in range(20):
        estimator.leave(estimator.enter(20), 20.001, answered=False)
    assert estimator.interval == pytest.approx(0.1)


def test_a_queue_too_slow_for_the_deadline_is_refused_early(start):
    server = start(request_timeout=4)
    worker = server.pause_worker()
    slow = [server.begin(JPEG) for _ in range(5)]
    server.wait_for_queue(5)
    with pytest.raises(TimeoutError):  # teaches the service that pictures take this long
        slow[0].settimeout(1.5)
        slow[0].recv(1)
    worker.resume()
    assert {status_of(connection) for connection in slow} == {200}

    server.pause_worker()
    burst = [server.begin(JPEG) for _ in range(30)]
    wait_for(lambda: server.metric("foveate_requests_total", status="503") >= 15)
    worker.resume()
    assert {status_of(connection) for connection in burst} == {200, 503}


def test_a_queue_in_which_all_miss_their_deadline_is_refused_early(start, models_folder):
    server = start(models=models_folder, request_timeout=3)
    worker = server.pause_worker()
    late = [server.begin(JPEG, path="/stylize") for _ in range(5)]
    assert {status_of(connection) for connection in late} == {504}
    server.wait_for_queue(0)
    admitted = server.begin(JPEG, path="/stylize")
    server.wait_for_queue(1)
    assert problem(server.http.post("/stylize", content=JPEG)) == (503, "overloaded")
    worker.resume()
    assert status_of(admitted) == 200


def connections_by_front_end(server, count):
    """At least `count` to each."""
    made = {}
    while True:
        for _ in range(count):
            connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
            connection.request("GET", "/healthz")
            connection.getresponse().read()
            made[connection.sock.getsockname()] = connection
        found = {
            front_end: [
                made[each.raddr] for each in front_end.net_connections() if each.raddr in made
            ]
            for front_end in server.children("api")
        }
        if min(map(len, found.values())) >= count:
            return found


def post(connections):
    for connection in connections:
        connection.request("POST", "/classify", JPEG)


def statuses(connections):
    replies = [connection.getresponse() for connection in connections]
    return {reply.status for reply in replies if reply.read()}


def test_a_wait_behind_another_front_end_causes_no_refusal(start, request):
    server = start(workers=2, request_timeout=20)
    (quiet, to_quiet), (_, to_busy) = connections_by_front_end(server, 80).items()
    for connection in to_quiet + to_busy:
        request.addfinalizer(connection.close)
    to_quiet, to_busy = to_quiet[:80], to_busy[:80]
    worker = server.pause_worker()
    post(to_quiet[:5])
    server.wait_for_queue(5)
    post(to_busy)
    server.wait_for_queue(85)
    quiet.suspend()  # so that its five are answered last
    time.sleep(1.5)  # if five alone had taken this long, eighty would miss their deadline
    worker.resume()
    assert statuses(to_busy) == {200}
    quiet.resume()
    assert statuses(to_quiet[:5]) == {200}

    server.pause_worker()
    post(to_quiet)
    wait_for(
        lambda: (
            server.metric("foveate_queue_depth") == 80
            or server.metric("foveate_requests_total", status="503")
        )
    )
    worker.resume()
    assert statuses(to_quiet) == {200}
