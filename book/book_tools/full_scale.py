"""The runs of Singh's heads at the paper's scale, however far they go."""

from book_tools import verdicts
from book_tools.papers import SINGH_REPORTED
from deep_prototypes.analysis.results import Results, published
from deep_prototypes.runs.heads import SINGH
from deep_prototypes.wording import listed

PAST_THE_DIP = 30  # epochs: twice as many as the paper's latest dip


def runs() -> Results:
    """The seeds that are whole, or else the first as far as it goes."""
    results = published("paper")
    return results.only(SINGH, verdicts.whole_seeds(results, SINGH) or [0])


def past_the_dip() -> Results:
    results = runs()
    return results.only(head for head in results.heads if results.first(head).config.epochs >= PAST_THE_DIP)


def summary() -> str:
    """In Markdown: how far the runs go, and the Euclidean head's gap by the paper's rule."""
    results, found = runs(), verdicts.finding("people")
    reported = SINGH_REPORTED["human_loss"].diff()["euclidean"]
    beside_paper = f"where the paper reports {reported:+.2f}; below zero is closer to people."
    clipped, calibrated = (
        results.paired("euclidean", loss, rule="best_test")
        for loss in ("human_loss_clipped", "human_loss_calibrated")
    )
    when_calibrated = f"With both networks calibrated, the gap is {calibrated:+.2f}."
    if found.is_full_scale:
        gap = found.gaps[verdicts.Part("euclidean", "softmax", -1)]
        is_excluded = reported < gap.low or gap.high < reported
        excluded = ", and its interval excludes the paper's figure" if is_excluded else ""
        return (
            f"**At the paper's scale, the Euclidean head's human loss is {gap:+.2f} nats from softmax's,** "
            f"{beside_paper} {when_calibrated} That rests on {found.basis}{excluded}."
        )
    reached = listed(f"{results.first(head).config.epochs} of {head}" for head in results.heads)
    return (
        "**At the paper's scale the question is open.** A verdict needs 100 epochs of all four heads, and we "
        f"have {reached}. So far, in one seed, the Euclidean head's human loss is {clipped:+.2f} nats from "
        f"softmax's, {beside_paper} {when_calibrated}"
    )
