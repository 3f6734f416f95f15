"""The figures that the report and several chapters share."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from deep_prototypes.analysis.intervals import Interval, t_interval
from deep_prototypes.analysis.projections import METHODS, QUICK_METHODS, run_projections
from deep_prototypes.analysis.results import Results
from deep_prototypes.analysis.style import MARKERS, REFERENCE, class_colours, head_colours, head_marker
from deep_prototypes.analysis.tables import factor, headline_columns, label
from deep_prototypes.runs.folder import Run

WIDTH = 7.2


def panels(count: int, columns: int = 2, height: float = 2.7, **shared: Any) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure, grid = plt.subplots(rows, columns, figsize=(WIDTH, height * rows + 0.4), squeeze=False, **shared)
    for unused in grid.flat[count:]:
        unused.remove()
    return figure, list(grid.flat[:count])


def legend_below(figure: Figure, columns: int = 4) -> None:
    """One legend for all panels."""
    entries = {
        text: handle
        for ax in figure.axes
        for handle, text in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def curve(ax: Axes, history: pd.DataFrame, column: str, log: bool = False, **style: Any) -> pd.Series:
    """The mean over seeds at each epoch, in a band of its 95% interval; both of logarithms if `log`."""
    scaled = history[column] * factor(column)
    values = (np.log(scaled) if log else scaled).groupby(history["epoch"])
    band = pd.DataFrame([t_interval(group) for _, group in values], index=list(values.groups))
    if log:
        band = np.exp(band)
        ax.set_yscale("log")
    (line,) = ax.plot(band.index, band["mean"], markevery=max(1, len(band) // 8), **style)
    # With two seeds the interval is so wide that it would flatten the curves, so it sets no limits.
    area = ax.fill_between(band.index, band["mean"], band["mean"], color=line.get_color(), alpha=0.15, lw=0)
    area.set_data(band.index, band["low"], band["high"])
    ax.set_xlabel("Epoch")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return band["mean"]


def curves(results: Results, columns: Sequence[str], floor: bool = True, **shared: Any) -> Figure:
    """A panel for each column, with a curve for each head."""
    figure, axes = panels(len(columns), **shared)
    for ax, column in zip(axes, columns, strict=True):
        for head, colour in head_colours(results.heads).items():
            history = results.history[results.history["head"] == head]
            if history[column].notna().any():
                curve(ax, history, column, color=colour, marker=head_marker(head), label=head)
        if floor and column.startswith("human_loss"):
            ax.axhline(results.floor, color=REFERENCE, linestyle=":", label="floor")
        ax.set_ylabel(fill(label(column, results.judge), 30))
    legend_below(figure, 5 if len(results.heads) <= 4 else 4)
    return figure


def interval_rows(ax: Axes, intervals: dict[str, Interval], colours: dict[str, str]) -> None:
    """A point and a bar for each label, from the top down. A label's first word is its head."""
    for row, (text, (mean, low, high)) in enumerate(intervals.items()):
        head = text.split()[0]
        ax.plot([low, high], [row, row], color=colours[head], linewidth=2)
        ax.plot(mean, row, head_marker(head), color=colours[head], markersize=7)
    ax.set_yticks(range(len(intervals)), list(intervals))
    ax.set_ylim(len(intervals) - 0.5, -0.5)
    ax.xaxis.set_major_locator(MaxNLocator(4))


def side_by_side(studies: Mapping[str, Results]) -> Figure:
    """Each head's mean and its interval: a row of panels for each study, on a scale that they share."""
    wanted = ("test_accuracy", "human_loss", "human_loss_calibrated")
    scored = [headline_columns(results) for results in studies.values()]
    columns = [column for column in wanted if all(column in each for each in scored)] or ["val_accuracy"]
    heights = [len(results.heads) + 1 for results in studies.values()]
    size = (WIDTH, 0.3 * sum(heights) + 0.5 * len(studies) + 0.6)
    figure, grid = plt.subplots(
        len(studies),
        len(columns),
        figsize=size,
        sharex="col",
        sharey="row",
        height_ratios=heights,
        squeeze=False,
    )
    for axes, (name, results) in zip(grid, studies.items(), strict=True):
        for ax, column in zip(axes, columns, strict=True):
            means = {head: results.mean(head, column).times(factor(column)) for head in results.heads}
            interval_rows(ax, means, head_colours(results.heads))
            ax.set_xlabel(fill(label(column, results.judge), 22))
            ax.tick_params(labelbottom=True)
        axes[0].set_title(name, loc="left", parse_math=False)
    return figure


def scatter_classes(ax: Axes, points: np.ndarray, labels: np.ndarray, means: np.ndarray) -> None:
    colours = np.array(class_colours(len(means)))
    ax.scatter(points[:, 0], points[:, 1], c=colours[labels], s=4, alpha=0.6, linewidths=0)
    for index in range(len(means)) if len(means) <= len(MARKERS) else ():
        ax.plot(*means[index], MARKERS[index], color=colours[index], markersize=7, markeredgecolor="black")
    ax.set(xticks=[], yticks=[])


def projections(results: Results, methods: Sequence[str] = QUICK_METHODS) -> Figure | None:
    """`projected_runs` for the first seed of each head."""
    return projected_runs({head: results.first(head) for head in results.heads}, methods)


def projected_runs(runs: Mapping[str, Run], methods: Sequence[str] = QUICK_METHODS) -> Figure | None:
    """A row for each run that kept its features, and a column for `methods` and any other that all have."""
    rows = {name: saved for name, run in runs.items() if (saved := run_projections(run, methods))}
    if not rows:
        return None
    drawn = [method for method in METHODS if all(method in saved for saved in rows.values())]
    height = min(WIDTH / len(drawn), 1.8 if len(rows) > 1 else WIDTH) * len(rows) + 0.9
    figure, grid = plt.subplots(len(rows), len(drawn), figsize=(WIDTH, height), squeeze=False)
    for axes, (name, saved) in zip(grid, rows.items(), strict=True):
        for ax, method in zip(axes, drawn, strict=True):
            scatter_classes(ax, saved[method], saved["labels"], saved[f"{method}_means"])
        axes[0].set_ylabel(name)
    for ax, method in zip(grid[0], drawn, strict=True):
        ax.set_title(METHODS[method])
    classes = runs[next(iter(rows))].record["classes"]
    if len(classes) <= len(MARKERS):
        handles = [
            Line2D([], [], linestyle="", marker=marker, color=colour, markersize=7, markeredgecolor="black")
            for marker, colour in zip(MARKERS, class_colours(len(classes)), strict=False)
        ]
        legend = figure.legend(handles, classes, loc="outside lower center", ncols=5)
        plt.setp(legend.get_texts(), parse_math=False)
    return figure
