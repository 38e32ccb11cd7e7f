"""Draws the README's chart from the results of `bench`: `bench.chart RESULTS.json OUT.png`."""

import json
import math
import sys
from pathlib import Path

from matplotlib.figure import Figure

from bench.report import OURS, PEER

_BARS = {OURS: (-0.2, "#1c64d1"), PEER: (0.2, "#9aa3ad")}
_PANELS = [
    ("JPEG photos a second", "photos", "rate", "{:,.0f}"),
    ("The web mix a second", "mix", "rate", "{:,.0f}"),
    ("PNG photos a second", "png", "rate", "{:,.0f}"),
    ("WebP photos a second", "webp", "rate", "{:,.0f}"),
    ("Progressive JPEGs a second", "progressive", "rate", "{:,.0f}"),
    ("5 MP PNG frames a second", "frames", "rate", "{:,.0f}"),
    ("12 MP camera files a second", "camera", "rate", "{:,.0f}"),
    ("One photo in ms (less is better)", "lone", "p50_ms", "{:.1f}"),
]
_COLUMNS = 4


def draw(results, path):
    """Draws a panel for each workload that was run."""
    servers = results["servers"]
    settings = [name.split(", ", 1)[1] for name in servers if name.startswith(f"{OURS}, ")]
    ran = {workload for server in servers.values() for workload in server["workloads"]}
    if not (shown := [panel for panel in _PANELS if panel[1] in ran]):
        return
    columns, lines = min(len(shown), _COLUMNS), math.ceil(len(shown) / _COLUMNS)
    figure = Figure((11, 0.8 + 1.6 * lines), layout="constrained")
    figure.suptitle(
        f"Picture to label over HTTP, with ResNet-50 on an {results['machine']['card']}"
    )
    panels = figure.subplots(lines, columns, sharey=True, squeeze=False).ravel()
    for spare in panels[len(shown) :]:
        spare.remove()
    for axes, (title, workload, name, style) in zip(panels, shown, strict=False):
        for server, (offset, colour) in _BARS.items():
            outcomes = (
                servers.get(f"{server}, {each}", {}).get("workloads", {}) for each in settings
            )
            values = [outcome.get(workload, {}).get(name, math.nan) for outcome in outcomes]
            rows = [row + offset for row in range(len(settings))]
            bars = axes.barh(rows, values, 0.38, color=colour, label=server)
            axes.bar_label(bars, fmt=style, padding=3)
        axes.margins(x=0.2)
        axes.set(xlabel=title, xticks=[])
        axes.tick_params(left=False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].set_yticks(range(len(settings)), settings)
    panels[0].invert_yaxis()
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    draw(json.loads(Path(sys.argv[1]).read_text()), sys.argv[2])
