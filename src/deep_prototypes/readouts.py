"""Ways to turn trained networks' log-probabilities into a prediction of people's answers.

Each takes and returns images x classes log-probabilities. Only `out_of_fold` and its fits see judgments.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import logsumexp

from deep_prototypes import scores
from deep_prototypes.regression import logistic_path

# Fixed before any scoring: people mislabel roughly one image in twenty, some of which a network doubts too.
LAPSE = 0.04
DEGREES_RANGE = (0.01, 1e6)
FOLDS = 5
INVERSE_PENALTIES = (0.1, 1.0, 10.0)

type ReadoutFitter = Callable[[np.ndarray, np.ndarray], Callable[[np.ndarray], np.ndarray]]


def average(log_probs: Iterable[np.ndarray]) -> np.ndarray:
    """The mean of the probabilities: over the views of an image, or the members of an ensemble."""
    stack = scores.log_softmax(list(log_probs))
    return logsumexp(stack, axis=0) - np.log(len(stack))


def average_logits(log_probs: Iterable[np.ndarray]) -> np.ndarray:
    """The mean of the logits. For Euclidean heads, that is one head on all the members' features."""
    return scores.log_softmax(np.mean(list(log_probs), axis=0, dtype=np.float64))


def with_lapse(log_probs: np.ndarray, lapse: float | np.ndarray = LAPSE) -> np.ndarray:
    """An observer who answers at random on this share of trials."""
    if not np.all((lapse > 0) & (lapse < 1)):
        raise ValueError(f"Expected `lapse` above 0 and below 1. Received: {lapse!r}.")
    return np.log((1 - lapse) * np.exp(log_probs, dtype=np.float64) + lapse / log_probs.shape[-1])


@dataclass(frozen=True)
class HeavyTails:
    """Similarity that falls as (1 + d / degrees)^-degrees where a softmax's falls as exp(-d).

    d is how far a class's log-probability lies below the best, over `temperature`. For a Euclidean head
    that is the squared distance to the class's prototype, less that to the nearest.
    """

    temperature: float
    degrees: float

    def __call__(self, log_probs: np.ndarray) -> np.ndarray:
        behind = (log_probs.max(axis=-1, keepdims=True) - log_probs) / self.temperature
        return scores.log_softmax(-self.degrees * np.log1p(behind / self.degrees))

    @classmethod
    def from_labels(cls, log_probs: np.ndarray, labels: np.ndarray, lapse: float = LAPSE) -> Self:
        """Calibrated on labels, then with tails that take as much confidence away as `lapse` would."""
        temperature = scores.fit_temperature(log_probs, labels)
        wanted = _confidence(with_lapse(scores.log_softmax(log_probs, temperature), lapse))

        def excess(log_degrees: float) -> float:
            return _confidence(cls(temperature, np.exp(log_degrees))(log_probs)) - wanted

        low, high = np.log(DEGREES_RANGE)
        # A model at chance has no confidence to give up.
        found = brentq(excess, low, high) if excess(low) < 0 < excess(high) else high
        return cls(temperature, float(np.exp(found)))

    @classmethod
    def from_judgments(cls, log_probs: np.ndarray, judgments: np.ndarray) -> Self:
        best = minimize(
            lambda logs: scores.human_loss(cls(*np.exp(logs))(log_probs), judgments).mean(),
            x0=[0.0, 2.0],
            bounds=np.log([scores.TEMPERATURE_RANGE, DEGREES_RANGE]),
        )
        return cls(*map(float, np.exp(best.x)))


def _confidence(log_probs: np.ndarray) -> float:
    return float(np.exp(log_probs.max(axis=-1)).mean())


def _folds(rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    from sklearn.model_selection import KFold  # a slow import that most callers never need

    return KFold(min(FOLDS, len(rows)), shuffle=True, random_state=0).split(rows)


def out_of_fold(fit: ReadoutFitter, inputs: np.ndarray, judgments: np.ndarray) -> np.ndarray:
    """Each image's log-probabilities from a fit that saw none of that image's judgments."""
    predicted = np.empty(judgments.shape)
    for kept, held_out in _folds(inputs):
        predicted[held_out] = fit(inputs[kept], judgments[kept])(inputs[held_out])
    return predicted


def fit_head(features: np.ndarray, judgments: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A new linear head, which is to say new Euclidean prototypes. A fifth of the images picks its ridge."""
    shares = scores.proportions(judgments)
    # As if the features had a mean squared length of the number of classes, whatever the trunk's own scale.
    variance = float(features.var(axis=0).sum()) / shares.shape[1] or 1.0
    penalties = variance / np.array(INVERSE_PENALTIES)
    kept, held_out = next(_folds(features))
    path = logistic_path(features[kept], shares[kept], penalties / len(kept))
    losses = [scores.human_loss(readout(features[held_out]), shares[held_out]).mean() for readout in path]
    return next(logistic_path(features, shares, [penalties[np.argmin(losses)] / len(features)]))
