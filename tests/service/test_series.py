"""Our shared-memory metrics must read as prometheus_client's own."""

import math

import prometheus_client
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.channel.state import SharedState
from foveate.monitoring.series import SeriesTable

BOUNDS = [0.001, 0.25, 1, 30]


def samples(collector):
    found = (sample for family in collector.collect() for sample in family.samples)
    return {(s.name, *sorted(s.labels.items())): s.value for s in found if "_created" not in s.name}


@given(
    st.lists(st.tuples(st.integers(0, 1), st.text(max_size=3), st.sampled_from([0, 1, 0.3, 99])))
)
def test_two_processes_sum_to_what_one_registry_would_hold(events):
    registry = prometheus_client.CollectorRegistry()
    counter = prometheus_client.Counter("c", "", ["label"], registry=registry)
    histogram = prometheus_client.Histogram("h", "", ["label"], buckets=BOUNDS, registry=registry)
    with SharedState.create(1, 2, None) as state:
        tables = [SeriesTable(state.path("metrics"), process) for process in range(2)]
    ours = [(t.counter("c", "", "label"), t.histogram("h", "", BOUNDS, "label")) for t in tables]
    for process, label, value in events:
        for count, observe in (ours[process], (counter.labels, histogram.labels)):
            count(label).inc(value)
            observe(label).observe(value)
    assert samples(tables[0]) == pytest.approx(samples(registry))


@given(st.lists(st.sampled_from([-1, 0.3, 99, math.inf, *BOUNDS])))
def test_a_batch_of_values_is_observed_as_each_would_be(values):
    with SharedState.create(1, 1, None) as state:
        table = SeriesTable(state.path("metrics"), 0)
    registry = prometheus_client.CollectorRegistry()
    histogram = prometheus_client.Histogram("h", "", buckets=BOUNDS, registry=registry)
    table.histogram("h", "", BOUNDS)().observe_all(values)
    for value in values:
        histogram.observe(value)
    assert samples(table) == pytest.approx(samples(registry))


def test_a_successor_carries_counts_on_and_a_dead_process_has_no_gauges():
    with SharedState.create(1, 2, None) as state:
        watcher, dead = (SeriesTable(state.path("metrics"), n) for n in (0, 1))
        for table in (watcher, dead):
            table.counter("c", "")().inc()
        dead.gauge("g", "", "model")("a").set(math.nan)
        SeriesTable(state.path("metrics"), 1).counter("c", "")().inc()
    watcher.gauge("g", "", "model")
    assert math.isnan(samples(watcher)["g", ("model", "a")])
    watcher.drop_gauges(1)
    assert samples(watcher) == {("c_total",): 3}
