"""Gaps between heads: the figure behind each verdict, the front page's, and a study's differences."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from book_tools.papers import SINGH_REPORTED
from book_tools.studies import STUDY_TITLES
from book_tools.verdicts import UNITS, Finding, whole_seeds
from deep_prototypes.analysis import tables
from deep_prototypes.analysis.figures import interval_rows, legend_below, panels
from deep_prototypes.analysis.results import Results, published
from deep_prototypes.analysis.style import REFERENCE, head_colours, head_marker
from deep_prototypes.runs.heads import SINGH

AXES = {
    "test_accuracy": "Test accuracy (points)",
    "human_loss_clipped": "Human loss (nats)",
    "rise": "Rise in human loss (nats)",
    "pca_separation": "Between-class variance (points)",
    "median_drift": "Relative mean distance",
}


def parts(found: Finding) -> Figure:
    """A row for each part of a claim: its gap and interval, on the side that is claimed."""
    factor = UNITS[found.claim.score][0]
    figure, (ax,) = panels(1, height=0.9 + 0.3 * len(found.gaps))
    gaps = {str(part): gap.times(factor) for part, gap in found.gaps.items()}
    interval_rows(ax, gaps, head_colours(found.claim.heads))
    # The parts of one claim share a side and a threshold.
    threshold = factor * found.weakest.threshold
    ax.axvline(threshold, color=REFERENCE, linewidth=1)
    limits = ax.get_xlim()
    claimed = (threshold, limits[found.weakest.direction > 0])
    ax.axvspan(*claimed, color=REFERENCE, alpha=0.15, linewidth=0, label="as claimed")
    ax.set(xlabel=AXES[found.claim.score], xlim=limits)
    legend_below(figure)
    return figure


def sentence(found: Finding) -> str:
    evidence = f"The deciding gap is {found.weakest}, at {found.number}"
    if found.is_full_scale:
        return f"{found.verdict}, from {found.basis}. {evidence}."
    study = STUDY_TITLES[found.results.folder.name]
    return f"Not run in full, so the figure is of {study}. {evidence}: {found.basis}."


def headline() -> Figure:
    """The human loss of Singh's four heads, by the paper's rule: the paper's, and ours at each scale."""
    scales = {
        "paper": "Ours: the\npaper's scale",
        "overfit-sgd": "Ours: small,\nmemorising",
        "laptop": "Ours: short\ntraining",
    }
    rows = {"Singh's\npaper": SINGH_REPORTED["human_loss"]}
    for name, title in scales.items():
        if seeds := whole_seeds(results := published(name), SINGH):
            losses = results.only(SINGH, seeds).scores("best_test")["human_loss_clipped"]
            rows[title] = losses.groupby("head").mean()
    figure, (ax,) = panels(1, height=1.0 + 0.55 * len(rows))
    for place, (head, colour) in enumerate(head_colours(SINGH).items()):
        heights = [row + 0.14 * (place - 1.5) for row in range(len(rows))]
        values = [losses[head] for losses in rows.values()]
        ax.plot(values, heights, head_marker(head), color=colour, markersize=7, label=head)
    ax.axvline(results.floor, color=REFERENCE, linestyle=":", label="best possible")
    ax.set_yticks(range(len(rows)), list(rows))
    ax.set(xlabel="Human loss (nats)", xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
    ax.xaxis.set_major_locator(MaxNLocator(5))
    legend_below(figure, 5)
    return figure


def differences(results: Results, columns: Sequence[str]) -> Figure:
    """Each head's paired difference from the baseline."""
    heads = [head for head in results.heads if head != results.baseline]
    figure, axes = panels(len(columns), 3, height=0.9 + 0.3 * len(heads), sharey=True)
    for ax, column in zip(axes, columns, strict=True):
        gaps = {head: results.paired(head, column).times(tables.factor(column)) for head in heads}
        ax.axvline(0, color=REFERENCE, linewidth=1)
        interval_rows(ax, gaps, head_colours(results.heads))
        ax.set_xlabel(tables.label(column, results.judge, difference=True).replace(" (", "\n("))
    figure.suptitle(f"Difference from {results.baseline}, with 95% intervals over seeds", fontsize="medium")
    return figure
