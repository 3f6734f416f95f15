"""Scores of predictions against labels and judgments, in float64 and in nats.

Training and analysis both use these, so a score has one definition. `judgments` is always an
images x classes array of counts or proportions; every image weighs the same, whatever its votes.
"""

import numpy as np
from numpy.typing import ArrayLike

from deep_prototypes.gaussians import class_means

NO_CLASS = -1  # the label of an image that has none
KERAS_EPSILON = 1e-7
TEMPERATURE_RANGE = (0.01, 100.0)


def log_softmax(logits: ArrayLike, temperature: float = 1.0) -> np.ndarray:
    z = np.asarray(logits, dtype=np.float64) / temperature
    z -= z.max(axis=-1, keepdims=True)
    return z - np.log(np.exp(z).sum(axis=-1, keepdims=True))


def proportions(judgments: ArrayLike) -> np.ndarray:
    votes = np.asarray(judgments, dtype=np.float64)
    return votes / votes.sum(axis=-1, keepdims=True)


def label_loss(log_probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each image's cross-entropy against its one label."""
    return -log_probs[np.arange(len(labels)), labels]


def human_loss(log_probs: np.ndarray, judgments: ArrayLike) -> np.ndarray:
    """Each image's cross-entropy against its judgments. A class with no votes adds nothing."""
    share = proportions(judgments)
    return -(share * np.where(share > 0, log_probs, 0.0)).sum(axis=-1)


def clipped(log_probs: np.ndarray) -> np.ndarray:
    """Log-probabilities as Keras's cross-entropy sees them when it is given probabilities."""
    return np.clip(log_probs, np.log(KERAS_EPSILON), np.log1p(-KERAS_EPSILON))


def entropy(judgments: ArrayLike) -> np.ndarray:
    """Each image's entropy. Its mean is the floor: no model has a lower human loss."""
    share = proportions(judgments)
    return human_loss(np.log(np.where(share > 0, share, 1.0)), share)


def human_agreement(log_probs: np.ndarray, judgments: np.ndarray) -> np.ndarray:
    """For each image, whether no class has more votes than the model's first choice."""
    return judgments[np.arange(len(judgments)), log_probs.argmax(axis=-1)] == judgments.max(axis=-1)


def second_choice_agreement(log_probs: np.ndarray, judgments: np.ndarray) -> np.ndarray:
    """For each image, whether the model's runner-up is the judges'. NaN where theirs is not unique."""
    ranked = -np.sort(-np.pad(judgments, ((0, 0), (0, 1))), axis=-1)
    unique = (ranked[:, 0] > ranked[:, 1]) & (ranked[:, 1] > ranked[:, 2])
    same = np.argsort(-log_probs, axis=-1)[:, 1] == np.argsort(judgments, axis=-1)[:, -2]
    return np.where(unique, same, np.nan)


def kappa(covariance: ArrayLike, one: ArrayLike, other: ArrayLike) -> np.ndarray:
    """Cohen's kappa of two observers' being right, from its covariance and their accuracies."""
    by_chance = np.add(one, other) - 2 * np.multiply(one, other)  # how often just one would be right
    return np.multiply(2, covariance) / np.where(by_chance > 0, by_chance, np.nan)


def highest_correlation(between_halves: ArrayLike) -> float:
    """What the truth would reach with all the votes, from two halves' correlations, by Spearman and Brown."""
    r = np.maximum(np.mean(np.asarray(between_halves)), 0)
    return float(np.sqrt(2 * r / (1 + r)))


def fit_temperature(logits: ArrayLike, targets: np.ndarray) -> float:
    """The temperature with the least cross-entropy against `targets`: labels or judgments."""
    from scipy.optimize import minimize_scalar  # a slow import that most callers never need

    loss = label_loss if targets.ndim == 1 else human_loss
    best = minimize_scalar(
        lambda log_t: loss(log_softmax(logits, np.exp(log_t)), targets).mean(),
        bounds=np.log(TEMPERATURE_RANGE),
        method="bounded",
    )
    return float(np.exp(best.x))


def principal_plane(features: np.ndarray) -> np.ndarray:
    """Each image's first two principal components."""
    from sklearn.decomposition import PCA  # a slow import that most callers never need

    with np.errstate(invalid="ignore"):  # constant features have no share of variance to report
        return PCA(min(2, *features.shape), random_state=0).fit_transform(features.astype(np.float64))


def separation(points: np.ndarray, labels: np.ndarray) -> float:
    """The share of variance that lies between classes."""
    centred = points - points.mean(axis=0, dtype=np.float64)
    means = class_means(centred, labels)
    return float(np.square(means[labels]).sum() / max(np.square(centred).sum(), np.finfo(float).tiny))
