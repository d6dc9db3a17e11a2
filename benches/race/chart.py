"""A bar chart of speed-ups."""

from collections.abc import Mapping
from pathlib import Path


def save_chart(ratios: Mapping[str, float], against: str, path: Path) -> None:
    # Only those who ask for a chart need Matplotlib.
    from matplotlib.figure import Figure

    names = sorted(ratios, key=ratios.__getitem__)
    values = [ratios[name] for name in names]
    figure = Figure(figsize=(7, 1 + 0.25 * len(names)), layout="constrained")
    axes = figure.subplots()
    colours = ["tab:blue" if value >= 1 else "tab:orange" for value in values]
    bars = axes.barh(names, [value - 1 for value in values], left=1, color=colours)
    axes.bar_label(bars, [f"{value:.2f}x" for value in values], padding=3, fontsize=8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlim(min(*values, 1) / 1.6, max(*values, 1) * 1.6)
    axes.margins(y=0.01)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel(f"speed of toyc relative to {against}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})
