"""Draws docs/accuracy.svg from the first table of docs/results.md, so that each figure is written only there.

python benchmarks/chart.py
"""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
SYSTEMS = [("paths", "#2563c9"), ("default", "#d9772b"), ("implicit ALS", "#5d6778")]


def main() -> None:
    table = (DOCS / "results.md").read_text().split("\n| Data | `--model paths`")[1].split("\n\n")[0]
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines()[2:]]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "recgraph", "font.size": 9})
    figure, charts = plt.subplots(1, len(rows), figsize=(2.1 * len(rows), 2.6), layout="constrained")
    for chart, (name, *cells) in zip(charts, rows, strict=True):
        for (system, colour), cell in zip(SYSTEMS, cells, strict=False):
            for recall, seconds in re.findall(r"([\d.]+) in ([\d.]+) s", cell):
                chart.plot(float(seconds), float(recall), "o", color=colour, label=system, markersize=7)
        chart.set(title=name, xscale="log", xlim=(0.05, 400), xlabel="seconds")
        chart.set_xticks([0.1, 1, 10, 100], ["0.1", "1", "10", "100"])
        chart.margins(y=0.25)
        chart.spines[["top", "right"]].set_visible(False)
    charts[0].set_ylabel("test Recall@20")
    figure.legend(*charts[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(DOCS / "accuracy.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
