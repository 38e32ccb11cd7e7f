"""The servers' figures as a Markdown table and a chart."""

import json

from matplotlib.figure import Figure

_OURS, _THEIRS = "#1c64d1", "#9aa3ad"


def write(results, folder):
    print(*(f"{name}: {json.dumps(part)}" for name, part in results.items()), sep="\n")
    if "headline" not in results:
        return
    servers = {"foveate": results["headline"], **results.get("peers", {})}
    machine = f"{results['machine']['card']}, {results['machine']['cores']} cores"
    print(table := f"{machine}\n\n{_table(servers)}")
    (folder / "table.md").write_text(table)
    _chart(servers, machine).savefig(folder / "chart.png", dpi=130)


def _table(servers):
    rows = [
        "| Server | Requests/s, 256 connections | p99 there | p50, one connection | Agreement |",
        "|---|--:|--:|--:|--:|",
    ]
    for name, server in servers.items():
        loaded, lone = server["loaded"], server["lone"]
        rows.append(
            f"| {name} | {loaded['rate']:,.0f} | {loaded['p99_ms']:.0f} ms "
            f"| {lone['p50_ms']:.2f} ms | {server['agreement']} |"
        )
    return "\n".join(rows) + "\n"


def _chart(servers, machine):
    figure = Figure((9, 2.6), layout="constrained")
    figure.suptitle(f"JPEG to label over HTTP with ResNet-50 ({machine})")
    panels = [
        ("Requests a second, 256 connections", "loaded", "rate", "{:,.0f}"),
        ("Median milliseconds, one connection", "lone", "p50_ms", "{:.1f}"),
    ]
    colours = [_OURS] + [_THEIRS] * (len(servers) - 1)
    both = figure.subplots(1, 2, sharey=True)
    for axes, (title, load, figure_name, style) in zip(both, panels, strict=True):
        values = [server[load][figure_name] for server in servers.values()]
        axes.bar_label(axes.barh(list(servers), values, color=colours), fmt=style, padding=3)
        axes.set(xlabel=title, xticks=[], xlim=(0, 1.2 * max(values)))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    both[0].invert_yaxis()
    return figure
