"""Each predictor against its textbook definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

from book_tools.held_out import held_out_log_probs
from deep_prototypes import gaussians, scores
from deep_prototypes.theories import predictors
from deep_prototypes.theories.observations import assign_folds
from deep_prototypes.theories.predictors import (
    PENALTIES,
    PREDICTORS,
    SENSITIVITIES,
    SHRINKAGES,
    ChoiceRule,
    Stored,
)


def stored_examples(width, count=18):
    rng, labels = np.random.default_rng(0), np.arange(count) % 3
    x = rng.normal(size=(count + 5, width)) * rng.uniform(0.5, 2, width)
    return Stored(x[:count], labels, x[:count], rng.integers(1, 9, (count, 3))), x[count:]


@pytest.mark.parametrize("width", [3, 25])
@pytest.mark.parametrize("covariance", ["identity", "scaled", "diagonal", "shared", "full"])
def test_prototypes_are_gaussian_classifiers(covariance, width):
    stored, new = stored_examples(width)
    x, y = stored.examples, stored.labels
    for layer, shrinkage in zip(
        predictors.prototype(covariance, stored, new, SHRINKAGES), SHRINKAGES, strict=False
    ):
        covariances = {
            "identity": np.ones(3),
            "scaled": gaussians.spherical_variances(x, y),
            "diagonal": gaussians.class_variances(x, y, shrinkage),
            "shared": [gaussians.shared_covariance(x, y, shrinkage)] * 3,
            "full": gaussians.class_covariances(x, y, shrinkage),
        }[covariance]
        pairs = zip(gaussians.class_means(x, y), covariances, strict=True)
        expected = np.stack([multivariate_normal(mean, cov).logpdf(new) for mean, cov in pairs], axis=1)
        np.testing.assert_allclose(layer - width / 2 * np.log(2 * np.pi), expected, rtol=1e-6)


def test_the_exemplar_model_is_the_generalised_context_model():
    stored, new = stored_examples(4)
    for layer, c in zip(predictors.exemplar(stored, new, SENSITIVITIES), SENSITIVITIES[:8], strict=False):
        summed = np.exp(-c * cdist(new, stored.examples)) @ np.eye(3)[stored.labels]
        np.testing.assert_allclose(np.exp(scores.log_softmax(layer)), scores.proportions(summed), atol=1e-5)


@pytest.mark.parametrize("width", [3, 25])
def test_the_linear_readout_is_logistic_regression_on_the_votes(width):
    stored, new = stored_examples(width)
    rows, answers = np.repeat(stored.judged, 3, axis=0), np.tile(range(3), len(stored.judged))
    reference = LogisticRegression(alpha=PENALTIES[0] * stored.votes.sum(), tol=1e-8)
    reference.fit(rows, answers, sample_weight=stored.votes.ravel())
    found = np.exp(scores.log_softmax(predictors.linear(stored, new, PENALTIES)[0]))
    np.testing.assert_allclose(found, reference.predict_proba(new), atol=3e-3)


@given(st.floats(0.5, 3), st.floats(0.01, 0.3), st.floats(-1, 1), st.floats(-3, 3))
def test_the_choice_rule_recovers_its_parameters_in_any_units(gain, lapse, bias, log_unit):
    evidence, unit = 3 * np.random.default_rng(0).normal(size=(200, 3)), 10**log_unit
    truth = (1 - lapse) * softmax(gain * evidence + [bias, 0, 0], axis=1) + lapse / 3
    rule = ChoiceRule.fit(evidence * unit + 1000, 100 * truth)
    assert rule.lapse == pytest.approx(lapse, abs=0.003)
    np.testing.assert_allclose(np.exp(rule(evidence * unit + 1000)), truth, atol=0.005)


@pytest.fixture
def experiment():
    rng, labels = np.random.default_rng(0), np.arange(45) % 3
    x = rng.normal(size=(45, 4)) + 2 * np.eye(4)[labels]
    return predictors.in_predictor_units(x), labels, rng.multinomial(20, softmax(1.5 * x[:, :3], axis=1))


@pytest.mark.parametrize("tuning_images", [9, 2000])
@pytest.mark.parametrize("name", ["linear", "prototype-shared", "exemplar"])
def test_a_folds_votes_and_labels_do_not_reach_its_predictions(experiment, monkeypatch, name, tuning_images):
    monkeypatch.setattr(predictors, "TUNING_IMAGES", tuning_images)
    x, labels, votes = experiment
    folds = assign_folds(np.ones(45, bool), labels)
    first = folds == 0
    changed = np.where(first, (labels + 1) % 3, labels), np.where(first[:, None], votes[:, ::-1], votes)
    before, after = (
        predictors.predict_held_out(PREDICTORS[name], x, *known, folds).held_out
        for known in ((labels, votes), changed)
    )
    np.testing.assert_array_equal(before[first], after[first])
    assert not np.allclose(before[~first], after[~first], atol=0.01)


@pytest.mark.parametrize("design", ["learned", "natural"])
def test_arrays_give_every_accounts_held_out_predictions(experiment, design):
    x, labels, votes = experiment
    votes[0] = 0
    predicted = held_out_log_probs(x.astype(np.float32), labels, votes, design)
    assert set(predicted) == {"linear", "prototype", "exemplar", "exemplar-no-gamma"}
    for log_probs in predicted.values():
        assert scores.entropy(votes[1:]).mean() < scores.human_loss(log_probs, votes[1:]).mean() < 0.7
