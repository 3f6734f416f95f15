"""95% intervals: over seeds by Student's t, and over images by the bootstrap."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 2000
VALUES_PER_BATCH = 100_000  # of resamples: they stay in a CPU's cache


class Interval(NamedTuple):
    """A mean and its interval. With one observation the ends are NaN."""

    mean: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        # `z`, which follows any alignment and sign, drops the minus of a value that rounds to zero.
        spec = re.sub(r"^((?:.?[<>=^])?[-+ ]?)z?", r"\1z", spec)
        mean, low, high = (f"{float(value):{spec}}" for value in self)
        return f"{mean} [{low}, {high}]" if self.low < self.high else mean

    def times(self, factor: float) -> Interval:
        return Interval(*(factor * value for value in self))


def t_interval(values: ArrayLike) -> Interval:
    from scipy.special import stdtrit

    x = np.asarray(values, dtype=np.float64)
    if len(x) < 2:
        return Interval(float(x[0]) if len(x) else np.nan, np.nan, np.nan)
    half = stdtrit(len(x) - 1, 0.975) * x.std(ddof=1) / np.sqrt(len(x))
    return Interval(float(x.mean()), float(x.mean() - half), float(x.mean() + half))


def bootstrap_interval(values: ArrayLike) -> Interval:
    """The percentile interval of the mean, one value for each image. NaNs are left out."""
    x = np.asarray(values, dtype=np.float64)
    x = x[~np.isnan(x)]
    if len(x) < 2:
        return t_interval(x)
    from scipy.stats import bootstrap

    batch = max(1, VALUES_PER_BATCH // len(x))
    resampled = bootstrap((x,), np.mean, n_resamples=RESAMPLES, batch=batch, method="percentile", rng=0)
    return Interval(float(x.mean()), *map(float, resampled.confidence_interval))
