"""The exemplar and prototype models, fitted to every group of an experiment."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deep_prototypes.readouts import with_lapse
from deep_prototypes.theories import fitting
from deep_prototypes.theories.judge import Judge
from deep_prototypes.theories.memory import Metric, Space, exemplars, prototypes
from deep_prototypes.theories.observations import Observations, assign_folds

EXEMPLAR, UNSCALED, PROTOTYPE, GUESSING = "exemplar", "exemplar-no-gamma", "prototype", "guessing"
# Attention is free by default for measured dimensions, not for a network's features or a very large memory.
ATTENDED_FEATURES, ATTENDED_PAIRS = 16, 1_000_000
MAX_ATTENDED, MAX_ATTENDED_GAPS = 50, 20_000_000  # when asked for: features, and features x pairs
ANSWERS_PER_BIAS = 20
# Another metric must lower the best AIC by this much to replace the usual one.
METRIC_MARGIN = 4.0
LEAVE_ONE_OUT = 20  # up to this many stimuli
IMPOSSIBLE = -700.0  # the log-probability of a class that a group was not offered


@dataclass(frozen=True)
class Fit:
    """One model's maximum-likelihood fit to each group."""

    name: str
    observed: Observations
    parameters: np.ndarray  # how many each group has
    log_probs: np.ndarray  # groups x images x classes

    @cached_property
    def log_likelihood(self) -> np.ndarray:
        return np.asarray((self.observed.votes * self.log_probs).sum(axis=(1, 2)))

    @property
    def aic(self) -> np.ndarray:
        return 2 * self.parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> np.ndarray:
        return self.parameters * np.log(self.observed.votes.sum(axis=(1, 2))) - 2 * self.log_likelihood

    def predict_from(self, votes: np.ndarray) -> np.ndarray:
        """Log-probabilities after a fresh fit to each of several sets of votes."""
        raise NotImplementedError

    @cached_property
    def held_out(self) -> np.ndarray:
        """`log_probs` with each image's votes left out of the fit that predicts them. Memory stays whole."""
        votes, judged = self.observed.votes, np.asarray(self.observed.judged.any(axis=0))
        if judged.sum() <= LEAVE_ONE_OUT:
            folds = np.where(judged, judged.cumsum() - 1, -1)
        else:
            folds = assign_folds(judged, self.observed.labels[0])
        kept = folds != np.arange(folds.max() + 1)[:, None]
        predicted = self.predict_from(votes * kept[:, None, :, None])[folds, :, np.arange(len(folds))]
        # No finite number of answers shows that another is impossible.
        return with_lapse(predicted.swapaxes(0, 1), 1 / (2 + votes.sum(axis=(1, 2), keepdims=True)))


class Guessing(Fit):
    """Each group's overall rate of each answer, whatever the image."""

    @classmethod
    def to(cls, observed: Observations) -> Guessing:
        return cls(GUESSING, observed, observed.offered.sum(axis=1) - 1, cls.predict_from(observed.votes))

    @staticmethod
    def predict_from(votes: np.ndarray) -> np.ndarray:
        totals = votes.sum(axis=-2, keepdims=True) + np.exp(IMPOSSIBLE / 2)
        return np.broadcast_to(np.log(totals / totals.sum(axis=-1, keepdims=True)), votes.shape)


def _log_probs(observed: Observations, judges: list[Judge], thetas: list[np.ndarray]) -> np.ndarray:
    """Replicates x groups x images x classes."""
    replicates = len(thetas[0]) // len(observed.cohorts[0].groups)
    log_probs = np.full((replicates, *observed.votes.shape), IMPOSSIBLE)
    for cohort, judge, theta in zip(observed.cohorts, judges, thetas, strict=True):
        found = judge.log_probs(theta).mT
        log_probs[cohort.cells] = found.reshape(replicates, -1, *found.shape[1:])
    return log_probs


@dataclass(frozen=True)
class TheoryFit(Fit):
    space: Space
    judges: list[Judge]  # this and `thetas` have an entry for each cohort
    thetas: list[np.ndarray]

    @classmethod
    def to(cls, observed: Observations, name: str, space: Space, judges: list[Judge]) -> TheoryFit:
        thetas, parameters = [], np.zeros(len(observed.votes), dtype=int)
        for cohort, judge in zip(observed.cohorts, judges, strict=True):
            thetas.append(fitting.fit(judge, cohort.votes(observed.votes[None])))
            # Attention weights and biases each sum to 1, and a constant feature needs no weight.
            tied = ("bias" in judge.place) + (1 + np.sum(space.stretch == 0) if space.attends else 0)
            parameters[cohort.groups] = len(judge.low) - tied
        return cls(name, observed, parameters, _log_probs(observed, judges, thetas)[0], space, judges, thetas)

    @property
    def free(self) -> set[str]:
        """The parameters fitted besides sensitivity."""
        return set(self.judges[0].place) - {"gain"}

    def predict_from(self, votes: np.ndarray) -> np.ndarray:
        pairs = zip(self.observed.cohorts, self.judges, strict=True)
        thetas = [fitting.search(judge, cohort.votes(votes)) for cohort, judge in pairs]
        return _log_probs(self.observed, self.judges, thetas)

    def refit(self, votes: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Parameters, and replicates x groups log-likelihoods, for sets of votes much like those observed."""
        thetas, values = [], np.zeros(votes.shape[:2])
        for cohort, judge, fitted in zip(self.observed.cohorts, self.judges, self.thetas, strict=True):
            starts = np.tile(judge.inside(fitted), (1, len(votes), 1))
            theta, value = fitting.maximise(judge, cohort.votes(votes), starts)
            thetas.append(theta)
            values[:, cohort.groups] = value.reshape(len(votes), -1)
        return thetas, values

    def values(self, thetas: list[np.ndarray] | None = None) -> dict[str, np.ndarray]:
        """Each parameter as replicates x groups x its size, for the features as given. NaN if not offered."""
        thetas = thetas or self.thetas
        groups, _, classes = self.observed.votes.shape
        replicates = len(thetas[0]) // len(self.observed.cohorts[0].groups)
        sizes = dict.fromkeys(("sensitivity", "gamma", "lapse"), 1)
        sizes |= {"attention": len(self.space.stretch), "bias": classes}
        values = {name: np.full((replicates, groups, size), np.nan) for name, size in sizes.items()}
        for cohort, judge, theta in zip(self.observed.cohorts, self.judges, thetas, strict=True):
            found = judge.values(theta)
            found["sensitivity"], found["attention"] = self.space.as_given(
                found["sensitivity"], found["attention"]
            )
            for name, value in found.items():
                columns = cohort.classes if name == "bias" else np.arange(sizes[name])
                values[name][:, cohort.groups[:, None], columns] = value.reshape(replicates, -1, len(columns))
        return values

    def at_bound(self) -> list[list[str]]:
        """For each group, the parameters that ran to a limit."""
        names: list[list[str]] = [[] for _ in self.parameters]
        for cohort, judge, theta in zip(self.observed.cohorts, self.judges, self.thetas, strict=True):
            for group, limited in zip(cohort.groups, judge.at_bound(theta), strict=True):
                names[group] = limited
        return names


def default_free(features: np.ndarray, observed: Observations) -> set[str]:
    """All that the design can pin down. Attention comes first, as both theories are stated with it."""
    free = {"gamma", "lapse"}
    cells = min(len(cohort.images) * (len(cohort.classes) - 1) for cohort in observed.cohorts)
    if 1 < features.shape[1] <= min(ATTENDED_FEATURES, cells / 2) and observed.pairs <= ATTENDED_PAIRS:
        free.add("attention")
    biases = observed.offered.sum(axis=1).max() - 1
    if biases == 1 or np.median(observed.votes.sum(axis=(1, 2))) >= ANSWERS_PER_BIAS * biases:
        free.add("bias")
    return free


def fit_theories(
    features: np.ndarray, observed: Observations, design: str, metric: Metric, free: Collection[str]
) -> dict[str, TheoryFit]:
    """Both theories, with one metric and response rule. If gamma is free, exemplars without it too."""
    space = Space.of(features, metric, "attention" in free)
    items, means = (
        [remember(space, cohort.labels, cohort.images, design) for cohort in observed.cohorts]
        for remember in (exemplars, prototypes)
    )
    # A prototype model's gamma only multiplies its sensitivity, which is free already.
    unscaled = set(free) - {"gamma"}
    models = {EXEMPLAR: (items, set(free)), UNSCALED: (items, unscaled), PROTOTYPE: (means, unscaled)}
    if "gamma" not in free:
        del models[UNSCALED]
    return {
        name: TheoryFit.to(
            observed, name, space, [Judge(memory, names, features.shape[1]) for memory in memories]
        )
        for name, (memories, names) in models.items()
    }


def candidate_metrics(width: int) -> list[Metric]:
    """The pairs that the field uses. City-block distance is for a few separable dimensions."""
    separable = [Metric(distance="cityblock")] if 1 < width <= ATTENDED_FEATURES else []
    return [Metric(), Metric(similarity="gaussian"), *separable]


def fit_by_default(features: np.ndarray, observed: Observations, design: str) -> dict[str, TheoryFit]:
    """With `default_free`, in whichever metric fits best. The theories still share it.

    In the wrong metric the more flexible theory wins, whichever is true.
    """
    free, metrics = default_free(features, observed), candidate_metrics(features.shape[1])

    def cost(fits: dict[str, TheoryFit]) -> float:
        unusual = fits[PROTOTYPE].space.metric != Metric()
        return min(fit.aic.sum() for fit in fits.values()) + (METRIC_MARGIN if unusual else 0)

    return min((fit_theories(features, observed, design, metric, free) for metric in metrics), key=cost)
