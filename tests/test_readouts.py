import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from deep_prototypes import readouts, scores
from deep_prototypes.readouts import HeavyTails

LOGITS = arrays(float, (6, 4), elements=st.floats(-1000, 1000))


def observer(images=2000, seed=0):
    """Calibrated log-probabilities, and labels drawn from them."""
    rng = np.random.default_rng(seed)
    log_probs = scores.log_softmax(rng.normal(0, 5, (images, 5)))
    return log_probs, rng.multinomial(1, np.exp(log_probs)).argmax(axis=1)


def test_averaging_probabilities_and_logits():
    both = readouts.average([np.log([[0.9, 0.1]]), np.log([[0.5, 0.5]]) + 7])
    np.testing.assert_allclose(np.exp(both), [[0.7, 0.3]])
    np.testing.assert_allclose(np.exp(readouts.average_logits([np.log([[9, 1]]), [[7, 7]]])), [[0.75, 0.25]])


@given(LOGITS, st.floats(0.001, 0.999), st.floats(0.1, 100))
def test_read_outs_are_distributions_that_keep_the_order_and_lose_confidence(logits, lapse, degrees):
    log_probs = scores.log_softmax(logits)
    order = np.argsort(log_probs, axis=1)
    for changed in (readouts.with_lapse(log_probs, lapse), HeavyTails(1, degrees)(log_probs)):
        np.testing.assert_allclose(np.exp(changed).sum(axis=1), 1)
        assert (np.diff(np.take_along_axis(changed, order, axis=1)) > -1e-9).all()
        assert (changed.max(axis=1) < log_probs.max(axis=1) + 1e-9).all()


def test_a_lapse_rate_must_be_a_share():
    with pytest.raises(ValueError, match="above 0 and below 1"):
        readouts.with_lapse(np.zeros((1, 2)), 4)


def test_tails_from_labels_calibrate_and_then_match_the_lapse():
    log_probs, labels = observer()
    tails = HeavyTails.from_labels(3 * log_probs, labels, lapse=0.05)
    assert tails.temperature == pytest.approx(3, rel=0.1)
    lapsing = readouts.with_lapse(scores.log_softmax(3 * log_probs, tails.temperature), 0.05)
    assert np.exp(tails(3 * log_probs)).max(axis=1).mean() == pytest.approx(
        np.exp(lapsing).max(axis=1).mean()
    )


def test_a_model_at_chance_stays_at_chance():
    flat = np.zeros((8, 4))
    np.testing.assert_allclose(np.exp(HeavyTails.from_labels(flat, np.arange(8) % 4)(flat)), 0.25)


def test_tails_from_judgments_recover_the_observer():
    log_probs, _ = observer(300)
    found = HeavyTails.from_judgments(log_probs, np.exp(HeavyTails(1.5, 4)(log_probs)))
    assert (found.temperature, found.degrees) == pytest.approx((1.5, 4), rel=0.02)


def test_no_image_is_predicted_from_its_own_judgments():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 3))
    truth = scores.log_softmax(np.column_stack([2 * features, np.full(200, -50)]))
    votes = rng.multinomial(30, np.exp(truth))
    fitted = readouts.out_of_fold(readouts.fit_head, features, votes)
    assert scores.human_loss(fitted, votes).mean() < scores.human_loss(truth, votes).mean() + 0.02
    votes[7] = [0, 0, 0, 30]
    again = readouts.out_of_fold(readouts.fit_head, features, votes)
    np.testing.assert_array_equal(again[7], fitted[7])
    assert not np.array_equal(again, fitted)
