"""Error consistency: Cohen's kappa of two observers' right and wrong answers (Geirhos et al. 2020)."""

import numpy as np
import pandas as pd

from deep_prototypes import scores
from deep_prototypes.analysis.intervals import Interval, t_interval

MAX_PEOPLE = 1000  # pairs grow as the square


@np.errstate(invalid="ignore", divide="ignore")
def _kappas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each row of one against each of the other, over the images that both answered. NaN marks the rest."""
    seen_a, seen_b = np.isfinite(first).astype(float), np.isfinite(second).astype(float)
    right_a, right_b = np.nan_to_num(first), np.nan_to_num(second)
    shared = seen_a @ seen_b.T
    a, b, both = right_a @ seen_b.T / shared, seen_a @ right_b.T / shared, right_a @ right_b.T / shared
    return np.where(shared > 1, scores.kappa(both - a * b, a, b), np.nan)


def error_consistency(trials: pd.DataFrame, labels: np.ndarray, is_right: np.ndarray) -> dict[str, Interval]:
    """The mean kappa of the model with each person, and that of the pairs of people, where it is defined.

    `trials` is the table of `Judgments`. Whoever saw an image several times is right on a share of it.
    """
    person, label = trials["participant"].cat.codes.to_numpy(int), labels[trials["image"]]
    sampled = person % (person.max() // MAX_PEOPLE + 1) == 0
    trials = trials.assign(right=(trials["response"] == label) * trials["count"])[sampled & (label >= 0)]
    sums = trials.groupby(["participant", "image"], observed=True)[["right", "count"]].sum()
    right = (sums["right"] / sums["count"]).unstack()
    people = right.to_numpy()
    with_model = _kappas(people, is_right[None, right.columns].astype(float))
    between = _kappas(people, people)[np.triu_indices(len(people), 1)]
    return {
        "error_consistency": t_interval(with_model[np.isfinite(with_model)]),
        # Pairs share people, so their spread gives no interval.
        "error_consistency_people": Interval(t_interval(between[np.isfinite(between)]).mean, np.nan, np.nan),
    }
