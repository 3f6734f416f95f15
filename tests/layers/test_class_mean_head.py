import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from keras.ops import convert_to_numpy as numpy
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from sklearn.neighbors import NearestCentroid

from deep_prototypes.layers import ClassMeanHead


def weighted_means(x, memberships):
    return memberships.T @ x / memberships.sum(axis=0)[:, None]


@pytest.mark.parametrize("steps_per_execution", [1, 4])
def test_online_means_are_exact_and_predict_as_nearest_centroid(steps_per_execution, classifier):
    if steps_per_execution > 1 and keras.backend.backend() == "torch":
        pytest.skip("Keras runs one step at a time on PyTorch")
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(403) % 100)
    x = (rng.normal(size=(100, 6))[y] + 0.5 * rng.normal(size=(403, 6))).astype("float32")
    model = classifier(ClassMeanHead(100), steps_per_execution=steps_per_execution)

    model.fit(x, y, batch_size=8, validation_data=(x[:8] + 50, y[:8]), verbose=0)

    reference = NearestCentroid().fit(x, y)
    np.testing.assert_allclose(model.head.means.numpy(), reference.centroids_, atol=1e-5)
    np.testing.assert_array_equal(model.head.counts.numpy(), np.bincount(y))
    np.testing.assert_array_equal(model.predict(x, verbose=0).argmax(axis=1), reference.predict(x))


def test_the_loss_uses_the_means_from_before_the_batch(iris, classifier):
    x, y = iris
    model = classifier(ClassMeanHead(3))
    model.head.adapt(x + 1, y)
    log_probabilities = log_softmax(-cdist(x, model.head.means.numpy(), "sqeuclidean"), axis=1)

    assert model.train_on_batch(x, y) == pytest.approx(-log_probabilities[np.arange(150), y].mean(), rel=1e-5)


def test_soft_labels_and_sample_weights_count(iris, classifier):
    rng = np.random.default_rng(0)
    x, soft, weights = iris[0], rng.dirichlet(np.ones(3), 150), rng.uniform(0, 2, 150)
    model = classifier(ClassMeanHead(3), soft_labels=True)

    model.fit(x, soft, sample_weight=weights, batch_size=50, verbose=0)

    np.testing.assert_allclose(
        model.head.means.numpy(), weighted_means(x, soft * weights[:, None]), atol=1e-5
    )


def test_one_class_is_enough(iris, classifier):
    model = classifier(ClassMeanHead(1))

    model.train_on_batch(iris[0] + 1, np.zeros(150, int))

    np.testing.assert_allclose(model.head.means.numpy(), 1, atol=1e-5)


def test_class_weights_count(iris, classifier):
    model = classifier(ClassMeanHead(3))

    model.fit(*iris, class_weight={0: 2.0, 1: 0.5, 2: 0.0}, batch_size=50, verbose=0)

    np.testing.assert_array_equal(model.head.counts.numpy(), [100, 25, 0])


@pytest.mark.parametrize("loop", ["fit", "fit with a callback list", "train_on_batch"])
def test_condensation_counts_the_past_as_one_example(loop, iris, classifier):
    x, y = iris
    model = classifier(ClassMeanHead(3, "condensation"))
    model.head.adapt(x + 51**2, y)

    if loop == "train_on_batch":
        for _ in range(2):
            model.start_epoch()
            model.train_on_batch(x, y)
    else:
        callbacks = None if loop == "fit" else keras.callbacks.CallbackList(add_history=True, model=model)
        model.fit(x, y, 50, 2, 0, callbacks)

    np.testing.assert_allclose(model.head.means.numpy(), weighted_means(x, np.eye(3)[y]) + 1, atol=1e-4)
    np.testing.assert_array_equal(model.head.counts.numpy(), [51, 51, 51])


@pytest.mark.parametrize(
    "head", [ClassMeanHead(3, "online"), ClassMeanHead(3, "condensation", trainable=False)]
)
def test_other_heads_do_not_condense(head, iris, classifier):
    head.adapt(*iris)

    classifier(head).start_epoch()

    np.testing.assert_array_equal(head.counts.numpy(), [50, 50, 50])


def test_decay_takes_a_first_batch_whole_and_skips_absent_classes():
    head = ClassMeanHead(3, "decay", decay=0.75)

    head.observe(np.array([[2.0], [6.0], [7.0]]), np.array([0, 0, 1]))
    head.observe(np.array([[8.0], [8.0], [-3.0]]), np.array([0, 0, 2]))

    np.testing.assert_allclose(head.means.numpy(), [[5], [7], [-3]], rtol=1e-6)


def test_a_trace_of_a_class_hardly_moves_its_decaying_mean():
    head = ClassMeanHead(2, "decay", decay=0.5)
    head.adapt([[0.0], [0.0]], [0, 1])

    head.observe(np.array([[100.0]]), np.array([[0.99, 0.01]]))

    np.testing.assert_allclose(head.means.numpy(), [[49.5], [0.5]], rtol=1e-6)


def test_frozen_means_do_not_move(iris, classifier):
    x, y = iris
    head = ClassMeanHead(3, trainable=False)
    head.adapt(x, y)
    means = head.means.numpy().copy()

    classifier(head, keras.layers.Dense(4)).train_on_batch(x, y)

    np.testing.assert_array_equal(head.means.numpy(), means)


def test_unseen_labels_give_a_sane_loss_and_gradient(iris, classifier):
    x, y = iris
    model = classifier(ClassMeanHead(3), keras.layers.Dense(4, kernel_initializer="identity"))

    first = model.train_on_batch(x, y % 2)
    np.testing.assert_array_equal(model.trunk.kernel.numpy(), np.eye(4))
    model.reset_metrics()
    second = model.train_on_batch(x, np.full_like(y, 2))

    assert first == pytest.approx(np.log(3))
    assert 10 < second < 20
    assert 0 < np.abs(model.trunk.kernel.numpy() - np.eye(4)).max() < 0.5


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(exponent=st.integers(-3, 12), seen=st.integers(0, 2))
def test_an_unseen_class_never_wins(iris, exponent, seen):
    head = ClassMeanHead(3)
    head.observe(iris[0] + 10.0**exponent, np.full(150, seen))

    logits = numpy(head(iris[0]))

    assert np.isfinite(logits).all()
    assert (logits.argmax(axis=1) == seen).all()


def test_sequences_take_a_label_for_each_step(iris):
    x, y = iris
    head = ClassMeanHead(3)

    head.observe(x.reshape(10, 15, 4), y.reshape(10, 15), sample_weight=np.arange(10) < 5)

    np.testing.assert_allclose(head.means.numpy(), weighted_means(x[:75], np.eye(3)[y[:75]]), atol=1e-5)


def test_labels_of_the_wrong_shape_are_refused(iris):
    with pytest.raises(ValueError, match=r"axis of 3 classes. Received shape \(150, 2\)"):
        ClassMeanHead(3).observe(iris[0], np.ones((150, 2)))
