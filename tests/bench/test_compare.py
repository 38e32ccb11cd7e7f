"""The comparison's reading of its arguments and of its runs. Nothing here is timed."""

import importlib
from contextlib import ExitStack

import pytest

from bench import compare, load, report
from bench.servers import ROOT


def run(rate, errors=0):
    figures = dict.fromkeys(["p50_ms", "p99_ms", "front_ends_ms", "worker_ms"], 1)
    return figures | {"rate": rate, "requests": rate, "errors": errors}


def test_a_run_with_errors_is_no_result():
    outcome = report.summary([run(10), run(30), run(9000, errors=5)])
    results = {"servers": {"ours": {"workloads": {"photos": outcome}}}}
    assert (outcome["rate"], outcome["errors"]) == (20, 5)
    assert "| photos | ours | 20 (10 to 30) |" in report.table(results)
    assert report.has_failures(results)


def test_the_lead_compares_servers_on_the_same_cores():
    def server(cores, rate):
        return {"cores": cores, "workloads": {"png": report.summary([run(rate)])}}

    servers = {"a": server("0-3", 30), "b": server(None, 90), "c": server("0-3", 20)}
    rows = [row for row in report.table({"servers": servers}).splitlines() if "png" in row]
    assert [row.split("|")[-2].strip() for row in rows] == ["", "", "1.50"]


def test_a_setting_has_a_server_for_each_rival():
    with ExitStack() as stack:
        ours, peer, other = map(stack.enter_context, compare.servers_on(1, ["peer", ROOT]))
        assert (ours.name, peer.name) == ("foveate, 1 cores", "Triton with DALI, 1 cores")
        assert ours.cores == peer.cores == other.cores
        assert peer.address(load.workload("heic")) is None


def test_a_contender_has_options_variables_and_flags():
    with compare.contender("ours cores=0 FOVEATE_SPIN_MS=0 --decoder cpu --port=1") as server:
        assert (server.name, server.cores, server.env) == ("ours", "0", {"FOVEATE_SPIN_MS": "0"})
        assert server.flags == ["--decoder", "cpu", "--port=1"]
        assert "0" not in (server.other_cores or "").split(",")


def test_a_workload_takes_connections_and_a_path():
    workload = load.workload("multipart@64:/embed?model=a")
    assert workload[1:4] == (64, "form", "/embed?model=a")
    with pytest.raises(ValueError, match="photos"):
        load.workload("fotos")


@pytest.mark.parametrize("name", ["ceilings", "consistency", "kernels", "soak.__main__"])
def test_what_a_benchmark_imports_from_the_service_exists(name):
    assert importlib.import_module(f"bench.{name}").__doc__
