"""How well any model could predict the judgments, given how well people agree with each other."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize_scalar

from deep_prototypes import scores
from deep_prototypes.theories.observations import Observations

SPLITS = (10, 100)  # the more votes, the fewer splits they need


def correlation(predicted: np.ndarray, votes: np.ndarray) -> float:
    """Pearson's r between two sets of proportions, over every image and class. 0 if either is constant."""
    a, b = (scores.proportions(values).ravel() for values in (predicted, votes))
    return float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) and np.ptp(b) else 0.0


def splits_participants(observed: Observations) -> bool:
    """Whether named participants share a group. If not, answers are taken one by one."""
    return observed.people is not None and observed.people.shape[0] > len(observed.votes)


def loss_ceiling(observed: Observations) -> float:
    """The human loss of predicting each participant from the others who judged the same image.

    A perfect model would score between this and the floor. NaN if no image was judged twice.
    """
    classes, flat = observed.votes.shape[2], observed.votes.ravel()
    if splits_participants(observed):
        entries = observed.units.tocoo()
        cells, weight, own = entries.col, entries.data, entries.data
        _, visit = np.unique(entries.row * np.int64(flat.size) + cells // classes, return_inverse=True)
        all_own: np.ndarray = np.bincount(visit, own)[visit]
    else:
        cells = np.flatnonzero(flat)
        weight = flat[cells]
        own = all_own = np.ones(len(cells))
    group, image, _ = np.unravel_index(cells, observed.votes.shape)
    answers, offered = observed.votes.sum(axis=2)[group, image], observed.offered.sum(axis=1)[group]
    if np.all(answers == all_own):
        return np.nan
    weight = weight / answers / observed.judged.sum(axis=0)[image]

    def loss(log_prior: float) -> float:
        prior = np.exp(log_prior)  # imagined votes, spread evenly over the classes
        predicted = (flat[cells] - own + prior / offered) / (answers - all_own + prior)
        return -float(np.average(np.log(predicted), weights=weight))

    return float(minimize_scalar(loss, bounds=(-7, 9), method="bounded").fun)


def _halves(observed: Observations, votes: np.ndarray) -> Iterator[np.ndarray]:
    """The votes of a random half of the participants or, where they are not named, of each image's votes."""
    rng, people = np.random.default_rng(0), observed.units.shape[0]
    later = votes.sum(axis=1, keepdims=True) - votes.cumsum(axis=1)
    for _ in range(int(np.clip(1_000_000 // votes.size, *SPLITS))):
        if splits_participants(observed):
            yield ((rng.permutation(people) < people // 2) @ observed.units).reshape(votes.shape)
            continue
        half, wanted = np.zeros_like(votes), votes.sum(axis=1) // 2
        for label in range(votes.shape[1]):
            half[:, label] = rng.hypergeometric(votes[:, label], later[:, label], wanted)
            wanted = wanted - half[:, label]
        yield half


def correlation_ceiling(observed: Observations) -> float:
    """The correlation to expect of the true answer probabilities. NaN if no image was judged twice."""
    votes, agreements = observed.votes.reshape(-1, observed.votes.shape[2]).astype(np.int64), []
    for half in _halves(observed, votes):
        rest = votes - half
        if (both := half.any(axis=1) & rest.any(axis=1)).sum() > 1:
            agreements.append(correlation(half[both], rest[both]))
    return scores.highest_correlation(agreements) if agreements else np.nan
