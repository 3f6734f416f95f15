"""What a judge remembers of each class, and how far each stimulus lies from it.

Similarity is `exp(-c D)`, where `D = d^p` and `d = (sum_f w_f |x_f - y_f|^r)^(1/r)`. A class's distance is
the soft minimum `-log(mean similarity) / c` over its stored items, which for one item is `D` itself. So a
prototype memory is an exemplar memory that holds only each class's mean.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import euclidean_distances

from deep_prototypes import gaussians
from deep_prototypes.scores import NO_CLASS

SIMILARITIES = {"exponential": 1, "gaussian": 2}
DISTANCES = {"euclidean": 2, "cityblock": 1}
SENSITIVITY_RANGE = (0.02, 1000.0)  # for features of unit variance
# Past this many pairs of a stimulus and an exemplar, similarities are tabulated over the sensitivity.
EXACT_PAIRS = 20_000
_KNOTS = np.log(np.geomspace(*SENSITIVITY_RANGE, num=28))
_OUT_OF_REACH = 1e12
_CACHED = 65_536  # similarities at a time


class Metric(NamedTuple):
    similarity: str = "exponential"
    distance: str = "euclidean"

    @property
    def r(self) -> int:
        return DISTANCES[self.distance]

    @property
    def exponent(self) -> float:
        """p / r, which turns a weighted sum of gaps into `D`."""
        return SIMILARITIES[self.similarity] / self.r


@dataclass(frozen=True)
class Space:
    """The features at unit variance, so that one range of parameters suits every experiment."""

    points: np.ndarray
    stretch: np.ndarray  # what each feature was multiplied by
    metric: Metric
    attends: bool

    @classmethod
    def of(cls, features: np.ndarray, metric: Metric, attends: bool) -> Space:
        """Only attention can undo a scale for each feature. Without it they all share one."""
        varies = np.ptp(features, axis=0) > 0
        spread = features.std(axis=0)
        if attends:
            stretch = varies / np.where(varies, spread, 1.0)
        else:
            stretch = np.full(len(spread), 1 / np.sqrt(np.square(spread).mean()))
        return cls((features - features.mean(axis=0)) * stretch, stretch, metric, attends)

    def gaps(self, stored: np.ndarray, judged: np.ndarray) -> np.ndarray:
        """`|x - y|^r` as features x stored x judged. Without attention, the mean over the features."""
        if self.attends:
            return np.abs(stored.T[:, :, None] - judged.T[:, None, :]) ** self.metric.r
        if self.metric.distance == "cityblock":
            return cdist(stored, judged, "cityblock")[None] / stored.shape[1]
        return euclidean_distances(stored, judged, squared=True)[None] / stored.shape[1]

    def as_given(self, sensitivity: np.ndarray, attention: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sensitivity and attention weights that mean the same on the features as they came."""
        weights = attention * self.stretch**self.metric.r
        total = weights.sum(axis=1) if self.attends else weights.mean(axis=1)
        return sensitivity * total**self.metric.exponent, weights / weights.sum(axis=1, keepdims=True)


class Memory(Protocol):
    sizes: np.ndarray  # the items stored for each class
    work: int  # the numbers that one call handles for each judge

    def distances(self, c: np.ndarray, attention: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Judges x classes x stimuli, and derivatives on a new axis 1: by `log c`, then by each weight."""


class StoredItems:
    def __init__(self, space: Space, gaps: list[np.ndarray]) -> None:
        self._space = space
        self.sizes = np.array([part.shape[1] for part in gaps])
        width, _, stimuli = gaps[0].shape
        self._gaps = np.full((width, len(gaps), self.sizes.max(), stimuli), _OUT_OF_REACH)
        for label, part in enumerate(gaps):
            self._gaps[:, label, : part.shape[1]] = part + 1e-30  # a root has no derivative at zero
        self.work = self._gaps[0].size + self._gaps[:, :, 0].size

    def distances(self, c: np.ndarray, attention: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        c, exponent = c[:, None, None], self._space.metric.exponent
        summed = np.tensordot(attention, self._gaps, 1) if self._space.attends else self._gaps
        each = summed**exponent
        nearest = each.min(axis=2, keepdims=True)
        similarity = np.exp(np.maximum(c[..., None] * (nearest - each), -200))
        total = similarity.sum(axis=2)
        distances = nearest[:, :, 0] - np.log(total / self.sizes[:, None]) / c
        weighted = similarity * each
        slopes = [(weighted.sum(axis=2) / total - distances)[:, None]]
        if self._space.attends:
            by_weight = np.einsum("bkmn,fkmn->bfkn", weighted / summed, self._gaps)
            slopes.append(by_weight * (exponent / total)[:, None])
        return distances, np.concatenate(slopes, axis=1)


def soft_minima(distances: np.ndarray, sensitivities: ArrayLike) -> np.ndarray:
    """`-log(mean exp(-c distance)) / c` over the first axis, for each `c`."""
    c, nearest = np.array(sensitivities), distances.min(axis=0)
    behind, means = (nearest - distances).astype(np.float32), np.empty((len(c), len(nearest)))
    share, width = np.full(len(behind), 1 / len(behind), np.float32), 1 + _CACHED // len(behind)
    for start in range(0, len(nearest), width):
        block = behind[:, start : start + width].copy()
        farthest, similarity = block.min(), np.empty_like(block)
        for layer, rate in enumerate(c.astype(np.float32)):
            np.multiply(block, rate, out=similarity)
            if rate * farthest < -50:  # subnormal numbers are slow, and add nothing
                similarity.clip(-50, 0, out=similarity)
            means[layer, start : start + width] = share @ np.exp(similarity, out=similarity)
    return nearest - np.log(means) / c[:, None]


class TabulatedItems:
    """Without attention the distances depend on `c` alone, so a spline can stand for the stored items."""

    def __init__(self, space: Space, gaps: Iterable[np.ndarray]) -> None:
        table, sizes = [], []
        for (part,) in gaps:
            table.append(soft_minima(part**space.metric.exponent, np.exp(_KNOTS)))
            sizes.append(len(part))
        self._spline = make_interp_spline(_KNOTS, np.stack(table, axis=1), k=5)
        self.sizes, self.work = np.array(sizes), self._spline.c[0].size

    def distances(self, c: np.ndarray, attention: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._spline(np.log(c)), self._spline(np.log(c), nu=1)[:, None]


class FixedDistances:
    """Classes x stimuli, which no parameter moves."""

    def __init__(self, distances: np.ndarray) -> None:
        self._distances = np.ascontiguousarray(distances)
        self.sizes, self.work = np.ones(len(distances)), distances.size

    def distances(self, c: np.ndarray, attention: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shape = self._distances.shape
        return np.broadcast_to(self._distances, (len(c), *shape)), np.zeros((len(c), 1, *shape))


def exemplars(space: Space, labels: np.ndarray, judged: np.ndarray, design: str) -> Memory:
    """Every labelled stimulus. `judged` holds places in the space, and `labels` one for each point."""

    def gaps() -> Iterator[np.ndarray]:
        for label in range(labels.max() + 1):
            stored = np.flatnonzero(labels == label)
            part = space.gaps(space.points[stored], space.points[judged])
            if design == "natural":
                part[:, stored[:, None] == judged] = _OUT_OF_REACH
            yield part

    if space.attends or len(judged) * (labels != NO_CLASS).sum() <= EXACT_PAIRS:
        return StoredItems(space, list(gaps()))
    return TabulatedItems(space, gaps())


def prototypes(space: Space, labels: np.ndarray, judged: np.ndarray, design: str) -> Memory:
    """The mean of each class's labelled stimuli."""
    stored = labels != NO_CLASS
    gaps = space.gaps(gaussians.class_means(space.points[stored], labels[stored]), space.points[judged])
    if design == "natural":
        # The mean of the other n - 1 lies in the same direction, n / (n - 1) times as far.
        n = np.bincount(labels[stored])[:, None]
        gaps *= np.where(np.arange(len(n))[:, None] == labels[judged], n / (n - 1), 1) ** space.metric.r
    if space.attends:
        return StoredItems(space, np.split(gaps, gaps.shape[1], axis=1))
    return FixedDistances(gaps[0] ** space.metric.exponent)
