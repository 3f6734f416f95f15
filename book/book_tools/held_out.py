"""From arrays to each account's held-out predictions, with no simulations and no report."""

import numpy as np
from threadpoolctl import threadpool_limits

from deep_prototypes.theories.fits import default_free, fit_theories
from deep_prototypes.theories.memory import Metric
from deep_prototypes.theories.observations import Observations, assign_folds
from deep_prototypes.theories.predictors import PREDICTORS, in_predictor_units, predict_held_out


def held_out_log_probs(
    features: np.ndarray, labels: np.ndarray, votes: np.ndarray, design: str
) -> dict[str, np.ndarray]:
    """Judged images x classes, for `linear`, `prototype`, `exemplar` and `exemplar-no-gamma`.

    `labels` is -1 for an image that is no class's example, and `votes` a row of zeros for one that nobody
    judged. `design` is `learned` or `natural`. No image's votes reach its own prediction. Distance is
    always Euclidean and similarity exponential, so that different features are compared alike.
    """
    features, observed = np.asarray(features, dtype=np.float64), Observations(labels[None], votes[None])
    judged = observed.judged[0]
    with threadpool_limits(1):
        fits = fit_theories(features, observed, design, Metric(), default_free(features, observed))
        folds = assign_folds(judged, labels)
        linear = predict_held_out(PREDICTORS["linear"], in_predictor_units(features), labels, votes, folds)
        return {"linear": linear.held_out[judged]} | {
            name: fit.held_out[0, judged] for name, fit in fits.items()
        }
