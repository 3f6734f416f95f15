"""Seven ways to predict the answers to new images, for when nothing is known of what people learned.

Each turns stored images into evidence shaped settings x images x classes: a layer for each value of its own
parameter, so that the work which those values share is done once. One rule turns evidence into answers:
`(1 - lapse) softmax(gain evidence + bias) + lapse / K`.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from deep_prototypes import gaussians
from deep_prototypes.regression import logistic_path, principal_axes
from deep_prototypes.scores import NO_CLASS
from deep_prototypes.theories import fitting
from deep_prototypes.theories.judge import Judge
from deep_prototypes.theories.memory import FixedDistances, soft_minima

PENALTIES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
SHRINKAGES = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
SENSITIVITIES = tuple(2 ** (step / 2) for step in range(15))
# Nobody is perfectly attentive, and without a least lapse one stray vote could cost any amount.
LEAST_LAPSE = 1e-4
TUNING_IMAGES = 2000  # more add time, and nothing to a dozen parameters


class Stored(NamedTuple):
    """What a predictor may know: examples of each class, and how some images were judged."""

    examples: np.ndarray
    labels: np.ndarray
    judged: np.ndarray
    votes: np.ndarray

    def by_class(self) -> list[np.ndarray]:
        return [self.examples[self.labels == label] for label in range(self.labels.max() + 1)]


def _diagonal_densities(x: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Log-densities up to a constant, for `variances` that broadcast to settings x classes x features."""
    means, variances = np.broadcast_arrays(means, variances)
    own = (np.square(means) / variances + np.log(variances)).sum(axis=2)
    distances = np.tensordot(1 / variances, np.square(x), (2, 1)) - 2 * np.tensordot(
        means / variances, x, (2, 1)
    )
    return -0.5 * (distances + own[..., None]).mT


def _shrunk_densities(
    x: np.ndarray, means: np.ndarray, residuals: np.ndarray, shrinkages: Sequence[float]
) -> np.ndarray:
    """Log-densities about each mean, under the residuals' covariance at every shrinkage.

    Shrinkage moves a covariance's eigenvalues and keeps its axes, so one decomposition serves them all and
    no features x features matrix is inverted.
    """
    variances, axes = principal_axes(residuals)
    width, shrinkage = x.shape[1], np.array(shrinkages)[:, None, None]
    rest = shrinkage * max(variances.sum(), gaussians.VARIANCE_FLOOR) / width
    along, centres = x @ axes, means @ axes
    densities = _diagonal_densities(along, centres, (1 - shrinkage) * variances + rest)
    if flat := width - len(variances):
        across = euclidean_distances(x, means, squared=True)
        if len(variances):
            across -= euclidean_distances(along, centres, squared=True)
        densities -= 0.5 * (across / rest + flat * np.log(rest))
    return densities


def prototype(covariance: str, stored: Stored, x: np.ndarray, shrinkages: Sequence[float]) -> np.ndarray:
    """The log-density of a Gaussian at each class's mean."""
    examples, labels = stored.examples, stored.labels
    moments = gaussians.Moments([(examples, labels)])
    means = moments.means
    if covariance == "shared":
        return _shrunk_densities(x, means, examples - means[labels], shrinkages)
    if covariance == "full":
        classes = zip(means, stored.by_class(), strict=True)
        return np.concatenate(
            [_shrunk_densities(x, mean[None], rows - mean, shrinkages) for mean, rows in classes], -1
        )
    if covariance == "diagonal":
        return _diagonal_densities(x, means, np.stack([moments.variances(value) for value in shrinkages]))
    variances = moments.spherical_variances() if covariance == "scaled" else np.ones(len(means))
    return _diagonal_densities(x, means, variances[None, :, None])


def exemplar(stored: Stored, x: np.ndarray, sensitivities: Sequence[float]) -> np.ndarray:
    """The log of the mean of exp(-c distance) over each class's examples."""
    distances = [soft_minima(euclidean_distances(rows, x), sensitivities) for rows in stored.by_class()]
    return -np.array(sensitivities)[:, None, None] * np.stack(distances, axis=2)


def linear(stored: Stored, x: np.ndarray, penalties: Sequence[float]) -> np.ndarray:
    """A ridge-penalised multinomial regression of the votes on the features."""
    return np.stack([readout(x) for readout in logistic_path(stored.judged, stored.votes, penalties)])


class AnswerPredictor(NamedTuple):
    description: str
    evidence: Callable[[Stored, np.ndarray, Sequence[float]], np.ndarray]
    parameter: str = ""
    settings: tuple[float, ...] = (np.nan,)


def _prototype(covariance: str, description: str, shrinks: bool = False) -> AnswerPredictor:
    predictor = AnswerPredictor(description, partial(prototype, covariance))
    return predictor._replace(parameter="shrinkage", settings=SHRINKAGES) if shrinks else predictor


PREDICTORS = {
    "linear": AnswerPredictor("A weighted sum of the features for each class", linear, "penalty", PENALTIES),
    "prototype-identity": _prototype("identity", "Plain distance to each class's mean"),
    "prototype-scaled": _prototype("scaled", "Each class has its own spread"),
    "prototype-diagonal": _prototype("diagonal", "Each class has its own spread along each feature", True),
    "prototype-shared": _prototype("shared", "One full covariance for all classes", True),
    "prototype-full": _prototype("full", "Each class has its own full covariance", True),
    "exemplar": AnswerPredictor(
        "Plain distance to every stored image", exemplar, "sensitivity", SENSITIVITIES
    ),
}


def in_predictor_units(features: np.ndarray) -> np.ndarray:
    """Centred, and a root-mean-square distance of 1 from the centre: the units of every setting."""
    scaled = features / np.abs(features).max()  # so that squares neither overflow nor vanish
    centred = scaled - scaled.mean(axis=0)
    return centred / (np.sqrt(np.square(centred).sum(axis=1).mean()) or 1.0)


class ChoiceRule(NamedTuple):
    offset: np.ndarray  # this and `scale` bring evidence to the range of a judge's parameters
    scale: float
    theta: np.ndarray
    log_likelihood: float

    @classmethod
    def fit(cls, evidence: np.ndarray, votes: np.ndarray) -> ChoiceRule:
        centred = evidence - evidence.mean(axis=0)
        scale = max(float(np.abs(centred - centred.mean(axis=1, keepdims=True)).mean()), 1e-9)
        rule = cls(evidence.mean(axis=0), scale, np.empty(0), np.nan)
        judge = rule._judge(evidence)
        theta, value = fitting.maximise(judge, votes.T[None], judge.starts()[None, :1])
        return rule._replace(theta=theta, log_likelihood=float(value[0]))

    def _judge(self, evidence: np.ndarray) -> Judge:
        distances = FixedDistances((self.offset - evidence).T / self.scale)
        return Judge(distances, {"bias", "lapse"}, least_lapse=LEAST_LAPSE)

    @property
    def lapse(self) -> float:
        return float(self._judge(self.offset[None]).values(self.theta)["lapse"][0])

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        return self._judge(evidence).log_probs(self.theta)[0].T


class Prediction(NamedTuple):
    held_out: np.ndarray  # log-probabilities, images x classes; zeros for an image in no fold
    setting: float  # this and the lapse are medians over the folds
    lapse: float


def predict_held_out(
    predictor: AnswerPredictor, x: np.ndarray, labels: np.ndarray, votes: np.ndarray, folds: np.ndarray
) -> Prediction:
    """Each fold from a predictor that saw neither its images nor their votes. `x` is `in_predictor_units`.

    A stored image is at distance zero from itself, so parameters fitted on stored images would suit no new
    one. They are fitted on other folds' evidence, with each of those set aside in turn as well.
    """

    def evidence(aside: tuple[int, ...], images: np.ndarray, settings: Sequence[float]) -> np.ndarray:
        kept = ~np.isin(folds, aside)
        examples, judged = kept & (labels != NO_CLASS), kept & (folds >= 0)
        return predictor.evidence(
            Stored(x[examples], labels[examples], x[judged], votes[judged]), x[images], settings
        )

    @cache
    def without_both(*pair: int) -> dict[int, np.ndarray]:
        images = np.isin(folds, pair)
        layers = evidence(pair, images, predictor.settings)
        return {fold: layers[:, folds[images] == fold] for fold in pair}

    count = folds.max() + 1
    tuning_folds = min(count - 1, -(-TUNING_IMAGES * count // np.sum(folds >= 0)))
    log_probs, chosen = np.zeros(votes.shape), []
    for fold in range(count):
        # Neighbours tune each other, so that one memory serves both.
        others = sorted(set(range(count)) - {fold}, key=lambda other: other // 2 != fold // 2)[:tuning_folds]
        layers = np.concatenate([without_both(*sorted((fold, other)))[other] for other in others], axis=1)
        tuning_votes = np.concatenate([votes[folds == other] for other in others])
        rules = dict(
            zip(predictor.settings, (ChoiceRule.fit(layer, tuning_votes) for layer in layers), strict=True)
        )
        setting, rule = max(rules.items(), key=lambda item: item[1].log_likelihood)
        log_probs[folds == fold] = rule(evidence((fold,), folds == fold, [setting])[0])
        chosen.append((setting, rule.lapse))
    return Prediction(log_probs, *map(float, np.median(chosen, axis=0)))
