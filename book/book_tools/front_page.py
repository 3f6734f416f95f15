"""The answer that the front page and the README both give, checked against the published runs."""

from book_tools import explanation, full_scale
from deep_prototypes.analysis.results import published
from deep_prototypes.runs.heads import SINGH

SMALLER_STUDIES = ("laptop", "overfit-sgd", "overfit-adam")


def answer(book: str) -> str:
    """In Markdown. `book` is the path from the page to the book's folder."""
    for study in map(published, SMALLER_STUDIES):
        for head in SINGH[1:]:
            parts = explanation.split(study, head)
            assert parts["Gap"].mean > 0 and parts["The rest"].low < 0 < parts["The rest"].high
    readings = published("overfit-sgd") | published("readings-small")
    raw, calibrated = (readings.paired("unsquared", loss) for loss in ("human_loss", "human_loss_calibrated"))
    assert raw.high < 0 < calibrated.low
    assert published("paper-low-rate").paired("euclidean", "human_loss").mean < 0
    return (
        "**In every study that we could repeat over seeds, the answer is no.** Prototype heads, as the paper "
        "defines them, come no closer to people than the usual softmax head, and "
        f"[the gaps between them]({book}evidence/step-size.md) are almost wholly confidence and accuracy. "
        "A head that leaves its distances unsquared does show the paper's gap, and loses it once every "
        "network is calibrated.\n\n"
        "Those studies are smaller than the paper's, and one undertrained seed at its width leans its way. "
        + full_scale.summary()
    )
