"""Draw what speed.py and batches.py measure."""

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
    save(figure, file)


def draw_batches(curves: dict[str, dict[str, dict[int, float]]], title: str, file: Path) -> None:
    """Takes the total tok/s by weight type, program and number of sequences."""
    figure = Figure(figsize=(4 * len(curves), 3.4), layout="constrained")
    plots = figure.subplots(1, len(curves), sharey=True, squeeze=False)[0]
    for plot, (weights, programs) in zip(plots, curves.items(), strict=True):
        for name, speeds in programs.items():
            colour = COLOURS.get(name, "#3a7d44")
            plot.plot(list(speeds), list(speeds.values()), ".-", color=colour, label=name)
        plot.set_xscale("log", base=2)
        plot.set_yscale("log")
        for axis in (plot.xaxis, plot.yaxis):
            axis.set_major_formatter("{x:,.0f}")
        plot.set(title=weights, xlabel="answers at once")
        plot.grid(alpha=0.3)
        plot.spines[["top", "right"]].set_visible(False)
    plots[0].set_ylabel("tokens a second, in all")
    plots[0].legend(frameon=False)
    figure.suptitle(title)
    save(figure, file)


def save(figure: Figure, file: Path) -> None:
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "adder"}):
        figure.savefig(file, metadata={"Date": None})
