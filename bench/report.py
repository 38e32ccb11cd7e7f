"""A comparison's figures as text."""

import statistics

OURS, PEER = "foveate", "Triton with DALI"

# Each figure's heading and format.
_FIGURES = {
    "rate": ("Requests/s", ",.0f"),
    "p50_ms": ("p50 ms", ".2f"),
    "p99_ms": ("p99 ms", ".1f"),
    "front_ends_ms": ("Front ends' CPU ms", ".3f"),
    "worker_ms": ("Worker's CPU ms", ".3f"),
}
_WITH_RANGE = ("rate", "p50_ms", "p99_ms")


def counts(run):
    """Refusals are quick, so a run with any error is no result."""
    return run["requests"] and not run["errors"]


def summary(runs):
    """Takes the median of each figure, over the runs that count."""
    good = list(filter(counts, runs))
    medians = {name: statistics.median(run[name] for run in good) for name in _FIGURES if good}
    return medians | {"errors": sum(run["errors"] for run in runs), "runs": runs}


def has_failures(results):
    servers = results["servers"].values()
    runs = [run for s in servers for outcome in s["workloads"].values() for run in outcome["runs"]]
    return any("failure" in server for server in servers) or not all(map(counts, runs))


def run_line(workload, server, run):
    if not counts(run):
        cause = run.get("failure") or f"{run['errors']} errors in {run['requests']} requests"
        return f"{workload} | {server}: NO RESULT, {cause}\n{run['log']}".rstrip()
    line = (
        "{rate:,.0f}/s p50 {p50_ms:.2f} p99 {p99_ms:.1f} cpu {front_ends_ms:.3f}+{worker_ms:.3f}"
    ).format(**run)
    for name in ("batch", "busiest_sender"):
        line += f" {name} {run[name]:.1f}" if name in run else ""
    for name in ("stage_ms", "decoders"):
        line += " |" * (name in run) + "".join(f" {k} {v:g}" for k, v in run.get(name, {}).items())
    return f"{workload} | {server}: {line}"


def table(results):
    """Gives Markdown: medians, with the lowest and highest run in brackets.

    The lead is how many times as fast the first server on the same cores is.
    """
    servers = results["servers"]
    figures = [heading for heading, _ in _FIGURES.values()]
    headings = ["Workload", "Server", *figures, "Errors", "Lead"]
    rows = [headings, ["---"] * 2 + ["--:"] * (len(headings) - 2)]
    for workload in dict.fromkeys(w for server in servers.values() for w in server["workloads"]):
        firsts = {}
        for name, server in servers.items():
            if outcome := server["workloads"].get(workload):
                cells = (_cell(outcome, figure) for figure in _FIGURES)
                lead = _lead(firsts.setdefault(server.get("cores"), outcome), outcome)
                rows.append([workload, name, *cells, str(outcome["errors"]), lead])
    notes = [f"- {name}: {s.get('failure') or s.get('memory')}" for name, s in servers.items()]
    return "\n".join(["", *(f"| {' | '.join(row)} |" for row in rows), "", *notes, ""])


def _lead(first, outcome):
    is_comparable = first is not outcome and "rate" in first and "rate" in outcome
    return f"{first['rate'] / outcome['rate']:.2f}" if is_comparable else ""


def _cell(outcome, figure):
    if figure not in outcome:
        return "none"
    style, values = _FIGURES[figure][1], [run[figure] for run in outcome["runs"] if counts(run)]
    spread = f" ({min(values):{style}} to {max(values):{style}})"
    return f"{outcome[figure]:{style}}" + spread * (figure in _WITH_RANGE and len(values) > 1)
