"""Draw Adder's speed over each peer's, as speed.py measures it."""

import statistics
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

COLOURS = {"llama.cpp": "#2a6f97", "ik_llama.cpp": "#d98324"}


def draw(rows: list[dict[str, Any]], file: Path) -> None:
    figure = Figure(figsize=(8, 0.27 * len(rows) / 2 + 1.2), layout="constrained")
    for plot, work in zip(figure.subplots(1, 2, sharey=True), ("prompt", "decode"), strict=True):
        own = [row for row in rows if row["work"] == work and row["peer"] in COLOURS][::-1]
        for peer, colour in COLOURS.items():
            places = [i for i, row in enumerate(own) if row["peer"] == peer]
            middles = [statistics.median(own[i]["ratios"]) for i in places]
            plot.barh(places, middles, color=colour, label=peer if work == "prompt" else None)
        for i, row in enumerate(own):
            plot.plot([min(row["ratios"]), max(row["ratios"])], [i, i], color="black", linewidth=1)
        plot.axvline(1, color="black", linestyle=":", linewidth=1)
        plot.set_yticks(range(len(own)), [row["case"] for row in own])
        plot.set_xlabel(f"{work}: Adder's speed over the peer's")
        plot.margins(y=0.01)
        plot.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "adder"}):
        figure.savefig(file, metadata={"Date": None})
