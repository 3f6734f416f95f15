"""An experiment as the theories see it: what each group was taught, and what it answered."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.model_selection import KFold, StratifiedKFold

from deep_prototypes import scores
from deep_prototypes.readouts import FOLDS
from deep_prototypes.scores import NO_CLASS


class Cohort(NamedTuple):
    """Groups that were taught alike, and so share a memory."""

    groups: np.ndarray
    images: np.ndarray  # those that they judged
    classes: np.ndarray  # those that they had to choose from
    labels: np.ndarray  # for every image, a place in `classes` or `NO_CLASS`

    @property
    def cells(self) -> tuple[slice | np.ndarray, ...]:
        """Their part of an array of replicates x groups x images x classes."""
        return slice(None), *np.ix_(self.groups, self.images, self.classes)

    def votes(self, votes: np.ndarray) -> np.ndarray:
        """That part as judges x classes x stimuli, with a judge for each replicate and group."""
        return votes[self.cells].reshape(-1, len(self.images), len(self.classes)).mT


@dataclass(frozen=True)
class Observations:
    labels: np.ndarray  # groups x images; `NO_CLASS` where an image is no class's example
    votes: np.ndarray  # groups x images x classes
    people: csr_array | None = None  # each named participant's share of `votes.ravel()`

    @cached_property
    def judged(self) -> np.ndarray:
        """Groups x images."""
        return np.asarray(self.votes.any(axis=2))

    @cached_property
    def units(self) -> csr_array:
        """`people` or, where none is named, each group's share in the same form."""
        if self.people is not None:
            return self.people
        cells, groups = np.flatnonzero(self.votes), len(self.votes)
        return csr_array(
            (self.votes.flat[cells], (cells // self.votes[0].size, cells)), (groups, self.votes.size)
        )

    @property
    def pairs(self) -> int:
        """The most judged images times stored images that any group has."""
        return int(max(len(cohort.images) * np.sum(cohort.labels != NO_CLASS) for cohort in self.cohorts))

    def by_image(self, values: np.ndarray) -> np.ndarray:
        """From a value for each true cell of `judged` to each judged image's mean over the groups."""
        _, image = np.unique(np.nonzero(self.judged)[1], return_inverse=True)
        return np.asarray(np.bincount(image, values) / np.bincount(image))

    def losses(self, log_probs: np.ndarray) -> np.ndarray:
        """Each judged image's human loss, from log-probabilities shaped like `votes`."""
        return self.by_image(scores.human_loss(log_probs[self.judged], self.votes[self.judged]))

    @cached_property
    def offered(self) -> np.ndarray:
        """Groups x classes. A class belongs to other groups if only they met its examples or named it."""
        examples = self.labels[..., None] == np.arange(self.votes.shape[2])
        met = (examples & self.judged[..., None]).any(axis=1)
        return np.asarray(self.votes.any(axis=1) | met | (examples.any(axis=1) & ~met.any(axis=0)))

    @cached_property
    def cohorts(self) -> list[Cohort]:
        _, kinds = np.unique(np.hstack([self.labels, self.offered]), axis=0, return_inverse=True)
        cohorts = []
        for kind in range(kinds.max() + 1):
            groups = np.flatnonzero(kinds == kind)
            labels, offered = self.labels[groups[0]], self.offered[groups[0]]
            places = np.where((labels != NO_CLASS) & offered[labels], offered.cumsum()[labels] - 1, NO_CLASS)
            images = np.flatnonzero(self.judged[groups].any(axis=0))
            cohorts.append(Cohort(groups, images, np.flatnonzero(offered), places))
        return cohorts


def assign_folds(judged: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each image's fold, with every class spread evenly. An image that nobody judged is in none: -1."""
    images = np.flatnonzero(judged)
    commonest = np.unique_counts(classes[images]).counts.max()
    if commonest >= FOLDS - 1:
        splitter = StratifiedKFold(min(FOLDS, commonest), shuffle=True, random_state=0)
    else:
        splitter = KFold(min(FOLDS, len(images)), shuffle=True, random_state=0)
    assigned = np.full(len(judged), -1)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of classes smaller than `FOLDS`
        for fold, (_, held) in enumerate(splitter.split(images, classes[images])):
            assigned[images[held]] = fold
    return assigned
