"""Closed-form estimates of class Gaussians, by maximum likelihood, in NumPy.

`features` have shape (examples, features) and `labels` are integers. Results have a row for each label that
occurs, in order. `shrinkage` blends a covariance with the identity times its mean variance, as scikit-learn
does. Whatever the shrinkage, what comes back can be inverted: see `Moments._invertible`.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Labels = NDArray[np.int64]
type Batches = Iterable[tuple[NDArray, Labels]]

# No direction is narrower than a thousandth of the data's spread, which float32 can still resolve.
VARIANCE_FLOOR = 1e-6
_MAX_KMEANS_STEPS = 100


class Moments:
    """Each class's `counts`, `means` and spread, from one pass over batches of (features, labels).

    `matrices` says what `covariances` is to return: one for each class, or one that they share.
    """

    def __init__(self, batches: Batches, matrices: Literal["full", "shared"] | None = None) -> None:
        # Sums are taken about a point within each class, so that they do not cancel far from the origin.
        origins: dict[int, NDArray] = {}
        totals: list[dict[int, Any]] = [defaultdict(np.float64) for _ in range(4)]
        counts, sums, squares, products = totals
        # Small blocks stay in the cache, but matrix products need larger ones.
        for block, labels in _sorted_blocks(batches, 2048 if matrices else 512):
            classes, starts = np.unique(labels, return_index=True)
            for label, rows in zip(classes, np.split(block, starts[1:]), strict=True):
                if label not in origins:
                    origins[label] = rows[0] + np.mean(rows - rows[0], axis=0)
                rows -= origins[label]
                counts[label] += len(rows)
                sums[label] += rows.sum(axis=0)
                squares[label] += np.einsum("ij,ij->j", rows, rows)
                if matrices == "full":
                    products[label] += rows.T @ rows
            if matrices == "shared":
                products[0] += block.T @ block

        self.counts = _stacked(counts)
        offsets = _stacked(sums) / self.counts[:, None]
        self.means = _stacked(origins) + offsets
        self._variances = _stacked(squares) / self.counts[:, None] - offsets**2
        if matrices == "full":
            self._matrices = _stacked(products) / self.counts[:, None, None]
            self._matrices -= offsets[:, :, None] * offsets[:, None]
        elif matrices == "shared":
            self._matrices = (products[0] - offsets.T @ _stacked(sums)) / self.counts.sum()

    def spherical_variances(self) -> Floats:
        """Each class's variance, averaged over the features: (classes,)."""
        return np.maximum(self._variances.mean(axis=1), VARIANCE_FLOOR * self._spread()[0].mean())

    def variances(self, shrinkage: float) -> Floats:
        """Each class's variance along each feature: (classes, features)."""
        return self._invertible(self._variances, shrinkage)

    def covariances(self, shrinkage: float) -> Floats:
        """(classes, features, features) if full, and (features, features) if shared."""
        diagonal = np.arange(self.means.shape[1])
        variances = self._invertible(self._matrices[..., diagonal, diagonal], shrinkage)
        shrunk = (1 - shrinkage) * self._matrices
        shrunk[..., diagonal, diagonal] = variances
        # Collinear features, or fewer examples than features, leave flat directions off the axes.
        spread = self._spread()[0]
        try:
            np.linalg.cholesky(shrunk - np.diag(VARIANCE_FLOOR * spread))
        except np.linalg.LinAlgError:
            units = np.sqrt(np.outer(spread, spread))
            values, vectors = np.linalg.eigh(shrunk / units)
            shrunk += units * ((vectors * np.maximum(VARIANCE_FLOOR - values, 0)[..., None, :]) @ vectors.mT)
        return shrunk

    def _spread(self) -> tuple[Floats, NDArray[np.bool_]]:
        """Each feature's overall variance, and whether it has any. If not, it borrows the others' average."""
        shares, gaps = self.counts / self.counts.sum(), self.means - self.means[0]
        variances = shares @ (self._variances + (gaps - shares @ gaps) ** 2)
        varies = variances > 0
        return np.where(varies, variances, variances[varies].mean() if varies.any() else 1.0), varies

    def _invertible(self, variances: Floats, shrinkage: float) -> Floats:
        """Shrink, then lift what is still near zero.

        The floor follows each feature's own spread, so well-posed estimates stay exact in any units. A
        feature that never varies gets an ordinary variance instead: it says nothing about the class, and at
        the floor its first other value would drown the features that do.
        """
        check_shrinkage(shrinkage)
        shrunk = (1 - shrinkage) * variances + shrinkage * variances.mean(axis=-1, keepdims=True)
        spread, varies = self._spread()
        floor = VARIANCE_FLOOR * spread
        return np.where(shrunk < floor, np.where(varies, floor, spread), shrunk)


def check_shrinkage(shrinkage: float) -> None:
    if not (isinstance(shrinkage, int | float | np.floating) and 0 <= shrinkage <= 1):
        raise ValueError(f"Expected `shrinkage` to be a number from 0 to 1. Received: {shrinkage!r}.")


def class_means(features: NDArray, labels: Labels, num_classes: int | None = None) -> Floats:
    """The mean of each class from 0 up, and NaN for a class with no examples: (classes, features)."""
    means = np.full((num_classes or labels.max() + 1, features.shape[1]), np.nan)
    if len(labels):
        means[np.unique(labels)] = Moments([(features, labels)]).means
    return means


def spherical_variances(features: NDArray, labels: Labels) -> Floats:
    return Moments([(features, labels)]).spherical_variances()


def class_variances(features: NDArray, labels: Labels, shrinkage: float = 0.0) -> Floats:
    return Moments([(features, labels)]).variances(shrinkage)


def class_covariances(features: NDArray, labels: Labels, shrinkage: float = 0.0) -> Floats:
    return Moments([(features, labels)], "full").covariances(shrinkage)


def shared_covariance(features: NDArray, labels: Labels, shrinkage: float = 0.0) -> Floats:
    return Moments([(features, labels)], "shared").covariances(shrinkage)


def whitening(covariances: Floats) -> Floats:
    """The lower-triangular W for which |W (x - mean)|^2 is the squared Mahalanobis distance."""
    if (half := covariances.shape[-1] // 2) < 16:
        return np.tril(np.linalg.inv(np.linalg.cholesky(covariances)))
    # NumPy has no triangular inverse. By halves, the work is matrix products.
    first = whitening(covariances[..., :half, :half])
    cross = covariances[..., half:, :half] @ first.mT
    second = whitening(covariances[..., half:, half:] - cross @ cross.mT)
    return np.block([[first, np.zeros_like(cross.mT)], [-second @ cross @ first, second]])


def component_labels(features: NDArray, labels: Labels, components: int) -> Labels:
    """Split each class by k-means. Component k of class c gets the label c * components + k."""
    split = labels * components
    for label in np.unique(labels):
        rows = features[labels == label].astype(np.float64)
        if len(rows) < components:
            raise ValueError(
                f"Expected at least {components} examples of each class, one for each component. "
                f"Received {len(rows)} of class {label}."
            )
        split[labels == label] += _kmeans(rows - rows.mean(axis=0), components)
    return split


def _sorted_blocks(batches: Batches, size: int) -> Batches:
    """Copies of the examples, in order of label. Only a whole block stays float32, which halves its cost."""
    for features, labels in batches:
        order = np.argsort(labels, kind="stable")
        for rows in np.split(order, range(size, len(labels), size)):
            is_single = features.dtype == np.float32 and len(rows) == size
            yield features[rows].astype(np.float32 if is_single else np.float64, copy=False), labels[rows]


def _stacked(by_label: dict[int, Any]) -> NDArray:
    return np.stack([by_label[label] for label in sorted(by_label)])


def _kmeans(rows: Floats, clusters: int) -> Labels:
    # Equal slices along the principal axis: a start that needs no seed and leaves no cluster empty.
    axis = np.linalg.svd(rows, full_matrices=False).Vh[0]
    labels = np.argsort(np.argsort(rows @ axis)) * clusters // len(rows)
    for _ in range(_MAX_KMEANS_STEPS):
        means = class_means(rows, labels)
        nearest = np.argmin(np.sum(means**2, axis=1) - 2 * rows @ means.T, axis=1)
        if np.array_equal(nearest, labels) or len(np.unique(nearest)) < clusters:
            break
        labels = nearest
    return labels
