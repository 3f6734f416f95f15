"""Our counterparts of Singh's tables and figures."""

import pandas as pd
from matplotlib.figure import Figure

from book_tools.papers import SINGH_REPORTED
from deep_prototypes.analysis import figures, tables
from deep_prototypes.analysis.intervals import t_interval
from deep_prototypes.analysis.results import Results
from deep_prototypes.analysis.style import REFERENCE, head_colours, head_marker

# Our columns that stand for the paper's.
AS_REPORTED = {"train_accuracy": "train_sample_accuracy", "human_loss": "human_loss_clipped"}


def _shown(values: pd.Series) -> str:
    return tables.shown(t_interval(values), str(values.name))


def beside_singh(ours: pd.DataFrame) -> pd.DataFrame:
    """One of our tables, with the paper's figures for each head in a row below ours."""
    reported = SINGH_REPORTED.rename(columns=AS_REPORTED).groupby(level=0).agg(_shown)
    theirs = reported.rename(columns=tables.label)[ours.columns]
    return pd.concat({"ours": ours, "Singh": theirs}).swaplevel().loc[SINGH_REPORTED.index]


def lowest_losses(results: Results) -> pd.DataFrame:
    dips = results.dips("human_loss_clipped")[["lowest", "lowest_epoch"]]
    return dips.groupby("head", sort=False).agg(_shown).rename(columns=tables.label).rename_axis(None)


def train_and_test(results: Results, score: str) -> Figure:
    """A panel for each head, with the best test epoch dotted. `score` is `loss` or `accuracy`."""
    figure, axes = figures.panels(len(results.heads), height=2.1, sharex=True, sharey=True)
    for ax, (head, colour) in zip(axes, head_colours(results.heads).items(), strict=True):
        history = results.only([head]).history
        figures.curve(ax, history, f"train_sample_{score}", color=colour, linestyle="--")
        test = figures.curve(ax, history, f"test_{score}", color=colour)
        ax.axvline(test.idxmin() if score == "loss" else test.idxmax(), color=REFERENCE, linestyle=":")
        ax.set(title=head, ylabel="Loss (nats)" if score == "loss" else "Accuracy (%)")
        ax.label_outer()
    for text, style in {"training": "--", "test": "-", "best on test": ":"}.items():
        axes[0].plot([], [], style, color=REFERENCE, label=text)
    figures.legend_below(figure)
    return figure


def human_curves(results: Results) -> Figure:
    figure = figures.curves(results, ["human_loss_clipped", "human_accuracy"])
    loss_ax, accuracy_ax = figure.axes
    for head, colour in head_colours(SINGH_REPORTED.index).items():
        paper = SINGH_REPORTED.loc[head]
        hollow = {"marker": head_marker(head), "color": colour, "markerfacecolor": "white", "linestyle": ""}
        if head not in results.heads:
            hollow["label"] = f"{head} (Singh's)"
        loss_ax.plot(
            paper[["lowest_epoch", "epoch"]], paper[["lowest", "human_loss"]], markersize=7, **hollow
        )
        accuracy_ax.plot(paper["epoch"], 100 * paper["human_accuracy"], markersize=7, **hollow)
    figure.legends.clear()
    figures.legend_below(figure, 3)
    return figure
