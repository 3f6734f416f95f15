"""The papers' claims, each as a test of published runs. The front page, chapters and README all read it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from book_tools import noise
from deep_prototypes.analysis.intervals import Interval
from deep_prototypes.analysis.results import Results, published
from deep_prototypes.runs.heads import NCM, SINGH
from deep_prototypes.runs.study import load_study

ACCURACY_MARGIN = 0.01  # "no cost" and "on par" mean less than this far below softmax
GAUSSIAN = SINGH[1:]
# For each score: the factor, format and unit that it is shown with.
UNITS = {
    "test_accuracy": (100, "+z.2f", " points"),
    "human_loss_clipped": (1, "+z.3f", " nats"),
    "rise": (1, "+z.2f", " nats"),
    "pca_separation": (100, "+z.1f", " points"),
    "median_drift": (1, "+z.3f", ""),
}


class Part(NamedTuple):
    """`head`'s score, less `other`'s, is claimed to lie on one side of `threshold`."""

    head: str
    other: str | None
    direction: int  # 1 for above, -1 for below
    threshold: float = 0.0

    def __str__(self) -> str:
        return f"{self.head} \N{MINUS SIGN} {self.other}" if self.other else self.head

    def clearance(self, gap: Interval) -> float:
        """In half-widths of the interval: above 1 the part holds, and below -1 its opposite does."""
        return self.direction * (gap.mean - self.threshold) / (gap.high - gap.mean)


class Claim(NamedTuple):
    text: str
    score: str
    parts: Callable[[Results], list[Part]]
    heads: tuple[str, ...]
    full_scale: str
    smaller: str  # the study that is shown until the full one is whole


def _no_cost(_: Results) -> list[Part]:
    return [Part(head, "softmax", 1, -ACCURACY_MARGIN) for head in GAUSSIAN]


def _fit_better(_: Results) -> list[Part]:
    ahead_of_softmax = [Part(head, "softmax", -1) for head in GAUSSIAN]
    return ahead_of_softmax + [Part("euclidean", head, -1) for head in GAUSSIAN[1:]]


def _dip_then_rise(_: Results) -> list[Part]:
    return [Part(head, None, 1) for head in SINGH] + [Part("softmax", head, 1) for head in GAUSSIAN]


def _separates_best(_: Results) -> list[Part]:
    return [Part("euclidean", head, 1) for head in SINGH if head != "euclidean"]


def _on_par(results: Results) -> list[Part]:
    best = max(NCM, key=lambda head: results.mean(head, "val_accuracy").mean)
    return [Part(best, "softmax", 1, -ACCURACY_MARGIN)]


def _track_closer(_: Results) -> list[Part]:
    return [Part(head, "ncm-online", -1) for head in NCM[1:]]


def _singh(text: str, score: str, parts: Callable[[Results], list[Part]], smaller: str = "laptop") -> Claim:
    return Claim(text, score, parts, SINGH, "paper", smaller)


def _deepncm(text: str, score: str, parts: Callable[[Results], list[Part]], data: str = "") -> Claim:
    return Claim(text, score, parts, ("softmax", *NCM), f"deepncm{data}", f"laptop{data}")


# Each key is also the label of the claim's figure in the book, after `claim-`.
CLAIMS = {
    "accuracy": _singh("Gaussian heads cost under a point of accuracy", "test_accuracy", _no_cost),
    "people": _singh(
        "They fit people better than softmax, Euclidean best", "human_loss_clipped", _fit_better
    ),
    "rise": _singh(
        "The human loss dips, then rises, most for softmax", "rise", _dip_then_rise, "overfit-sgd"
    ),
    "separation": _singh("Euclidean features separate best under PCA", "pca_separation", _separates_best),
    "ncm-cifar10": _deepncm(
        "Class means are within a point of softmax on CIFAR-10", "test_accuracy", _on_par
    ),
    "ncm-cifar100": _deepncm("The same on CIFAR-100", "test_accuracy", _on_par, "-cifar100"),
    "ncm-drift": _deepncm("Condensation and decay follow the true means best", "median_drift", _track_closer),
}


def whole_seeds(results: Results, heads: tuple[str, ...]) -> list[int]:
    """The seeds for which each of these heads has a run of the study's full length."""
    study = load_study(results.folder.name)
    whole = {key for key, run in results.runs.items() if run.config.epochs >= study.config(*key).epochs}
    return sorted({seed for _, seed in whole if all((head, seed) in whole for head in heads)})


@dataclass(frozen=True)
class Finding:
    """What one study says of a claim."""

    claim: Claim
    results: Results
    seeds: list[int]
    gaps: dict[Part, Interval]

    @classmethod
    def of(cls, claim: Claim, study: str) -> Finding | None:
        results = published(study)
        if not (seeds := whole_seeds(results, claim.heads)):
            return None
        parts = claim.parts(results)
        gaps = {part: noise.gap(results, seeds, claim.score, part.head, part.other) for part in parts}
        return cls(claim, results, seeds, gaps)

    @property
    def weakest(self) -> Part:
        """The part that decides the outcome."""
        return min(self.gaps, key=lambda part: np.nan_to_num(part.clearance(self.gaps[part])))

    @property
    def outcome(self) -> str:
        clearance = self.weakest.clearance(self.gaps[self.weakest])
        return "Reproduced" if clearance > 1 else "Contradicted" if clearance < -1 else "Inconclusive"

    @property
    def is_full_scale(self) -> bool:
        return self.results.folder.name == self.claim.full_scale

    @property
    def verdict(self) -> str:
        """A smaller study is evidence, and never a verdict."""
        return self.outcome if self.is_full_scale else "Not run"

    @property
    def number(self) -> str:
        factor, spec, unit = UNITS[self.claim.score]
        return f"{self.gaps[self.weakest].times(factor):{spec}}{unit}"

    @property
    def basis(self) -> str:
        runs = "one run of each head" if len(self.seeds) == 1 else f"{len(self.seeds)} seeds"
        if self.is_full_scale:
            return runs
        words = {"Reproduced": "holds", "Contradicted": "fails", "Inconclusive": "unclear"}
        return f"{words[self.outcome]} at small scale, {runs}"


def finding(key: str) -> Finding:
    """From the study at the paper's scale if every head has a whole run, and otherwise from the smaller."""
    claim = CLAIMS[key]
    found = Finding.of(claim, claim.full_scale) or Finding.of(claim, claim.smaller)
    if found is None:
        raise ValueError(f"Neither {claim.full_scale} nor {claim.smaller} is published with every head.")
    return found


def table(link: Callable[[str], str]) -> str:
    """In Markdown. `link` gives the address of a claim's figure from its key."""
    rows = [("Claim", "Verdict", "Evidence"), ("---",) * 3]
    for key, claim in CLAIMS.items():
        found, source = finding(key), "Singh" if claim.heads == SINGH else "DeepNCM"
        evidence = f"{found.weakest}: [{found.number}]({link(key)}); {found.basis}"
        rows.append((f"{source}: {claim.text}", f"**{found.verdict}**", evidence))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
