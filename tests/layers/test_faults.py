"""Mistakes in training give the right result or an error that says what to do, on every backend."""

import subprocess
import sys

import keras
import numpy as np
import pytest
from keras.ops import convert_to_numpy as numpy
from scipy.special import log_softmax

from deep_prototypes.layers import CenterLossHead, Classifier, ClassMeanHead, ExemplarHead, GaussianHead

ON_LOGITS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
every_observer = pytest.mark.parametrize("observer", [ClassMeanHead, CenterLossHead, ExemplarHead])


def only_on(backend):
    return pytest.mark.skipif(keras.backend.backend() != backend, reason=f"particular to {backend}")


def learned(head):
    return np.concatenate([weight.numpy().ravel() for weight in head.non_trainable_weights])


@pytest.mark.parametrize(
    ("loss", "make_model"),
    [
        ("sparse_categorical_crossentropy", lambda: Classifier(keras.layers.Dense(4), ClassMeanHead(3))),
        ("sparse_categorical_crossentropy", lambda: keras.Sequential([keras.Input((4,)), GaussianHead(3)])),
        ("SparseCategoricalCrossentropy", lambda: Classifier(keras.layers.Dense(4), keras.layers.Dense(3))),
        (keras.losses.CategoricalFocalCrossentropy(), lambda: keras.Sequential([GaussianHead(3)])),
        ([keras.losses.categorical_crossentropy], lambda: Classifier(keras.layers.Dense(4), GaussianHead(3))),
        ("kl_divergence", lambda: Classifier(keras.layers.Dense(4), GaussianHead(3))),
    ],
)
def test_a_loss_on_probabilities_is_refused_and_the_weights_survive(loss, make_model, iris):
    model = make_model()
    model.compile("sgd", loss)

    with pytest.raises((ValueError, RuntimeError), match="from_logits=True"):
        model.fit(*iris, verbose=0)

    assert all(np.isfinite(weight).all() for weight in model.get_weights())


def test_a_loss_by_name_suits_a_model_that_ends_in_a_softmax(iris):
    softmax_last = keras.Sequential([keras.Input((4,)), GaussianHead(3), keras.layers.Softmax()])

    for model in (softmax_last, Classifier(keras.layers.Identity(), keras.layers.Dense(3, "softmax"))):
        model.compile("sgd", "sparse_categorical_crossentropy")
        assert 0 < model.train_on_batch(*iris) < 5


def test_a_loss_may_be_annotated_with_names_that_only_a_type_checker_imports(iris):
    def loss(labels: Labels, logits: Logits):  # noqa: F821
        return ON_LOGITS(labels, logits)

    model = keras.Sequential([keras.Input((4,)), GaussianHead(3)])
    model.compile("sgd", loss)
    expected = float(ON_LOGITS(iris[1], model(iris[0])))

    assert model.train_on_batch(*iris) == pytest.approx(expected, rel=1e-4)


def test_logits_may_be_a_further_output_with_no_loss(iris):
    inputs = keras.Input((4,))
    logits = GaussianHead(3)(inputs)
    model = keras.Model(inputs, {"logits": logits, "chances": keras.layers.Softmax()(logits)})
    model.compile("sgd", {"chances": "sparse_categorical_crossentropy"})

    assert 0 < model.train_on_batch(iris[0], {"chances": iris[1]}) < 5


@pytest.mark.parametrize("shift", [1, -1, 0.5, np.nan])
def test_stray_labels_are_refused_before_anything_changes(shift, iris, classifier):
    x, y = iris
    model = classifier(ClassMeanHead(3))

    for learn in (model.head.observe, model.fit):
        with pytest.raises(ValueError, match="labels from 0 to 2"):
            learn(x, y + shift)

    assert not learned(model.head).any()


@pytest.mark.parametrize("head", [ClassMeanHead, keras.layers.Dense])
def test_stray_labels_are_refused_within_a_compiled_step(head, iris, classifier):
    with pytest.raises(Exception, match="labels from 0 to 2"):
        classifier(head(3), keras.layers.Dense(4)).train_on_batch(iris[0], iris[1] + 1)


def test_a_label_that_the_loss_ignores_is_no_mistake(iris):
    x, y = iris
    model = Classifier(keras.layers.Dense(4), ClassMeanHead(3))
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=255))

    model.fit(x, np.where(y == 1, 255, y), batch_size=150, verbose=0)

    assert model.head.counts.numpy().tolist() == [50, 0, 50]


@every_observer
def test_empty_batches_and_rows_that_do_not_count_teach_nothing(observer, iris):
    x, y = iris
    clean, head = observer(3), observer(3)
    clean.observe(x, y, np.arange(150) > 2)
    spoiled = np.concatenate([np.full((3, 4), [[np.nan], [np.inf], [1e30]], "float32"), x[3:]])

    terms = [head.observe(x[:0], y[:0]), head.observe(spoiled, np.r_[-1, 0, 0, y[3:]], np.arange(150) > 2)]
    overflowed = head.observe(np.full_like(x, np.inf), y)

    np.testing.assert_array_equal(learned(head), learned(clean))
    assert np.isfinite([numpy(term) for term in terms]).all()
    assert np.isnan(numpy(overflowed))


@every_observer
def test_masked_steps_count_neither_in_the_head_nor_in_the_loss(observer, iris, classifier):
    x, y = iris
    real = np.arange(150) % 15 < 10
    model, unpadded = classifier(observer(3), keras.layers.Masking(7.0)), observer(3)
    unpadded.observe(x, y, real)
    batch = np.where(real[:, None], x, 7.0).reshape(10, 15, 4), y.reshape(10, 15)

    model.train_on_batch(*batch)

    np.testing.assert_allclose(learned(model.head), learned(unpadded), atol=1e-5)
    model.reset_metrics()
    expected = -log_softmax(numpy(model.head(x)), axis=1)[real, y[real]].mean()
    np.testing.assert_allclose(model.test_on_batch(*batch), expected, rtol=1e-4)


def test_a_head_that_would_get_no_labels_refuses_to_train_until_frozen(iris, classifier):
    inner = classifier(ClassMeanHead(3), keras.layers.Dense(4))
    inner.build((None, 4))

    def train(*parts):
        model = keras.Sequential(parts)
        model.compile("sgd", ON_LOGITS)
        return model.train_on_batch(*iris)

    with pytest.raises(ValueError, match=r"Classifier\(trunk, head\)"):
        train(keras.layers.Dense(4), ClassMeanHead(3))
    with pytest.raises(ValueError, match="into the trunk"):
        train(inner)
    with pytest.raises(ValueError, match="compiled Classifier"):
        Classifier(inner.trunk, inner.head)(iris[0], training=True)
    inner.head.trainable = False
    assert train(inner) > 0


def test_every_model_around_a_head_follows_add_classes(iris):
    x, y = iris
    head, inputs = GaussianHead(2), keras.Input((4,))
    inner = keras.Sequential([keras.Input((4,)), head])
    outer = keras.Model(inputs, keras.layers.Softmax()(Classifier(keras.layers.Identity(), inner)(inputs)))
    inner.compile("adam", ON_LOGITS)
    inner.train_on_batch(x, y % 2)
    outer.predict_on_batch(x)

    head.add_classes(x[y == 2], y[y == 2])

    assert head.output.shape == inner.output_shape == outer.output_shape == (None, 3)
    assert outer.predict_on_batch(x).shape == (150, 3)
    assert np.isfinite(inner.train_on_batch(x, y))


TWO_REPLICAS = """
import tensorflow as tf
[cpu] = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import keras, numpy as np
from deep_prototypes.layers import CenterLossHead, Classifier, ExemplarHead

x, y = np.random.default_rng(0).normal(size=(16, 2)).astype("float32"), np.arange(16) % 2

def trained(head, strategy):
    keras.utils.set_random_seed(0)
    with strategy.scope():
        model = Classifier(keras.Sequential([keras.Input((2,)), keras.layers.Dense(2)]), head())
        model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(x, y, batch_size=8, shuffle=False, verbose=0)
    return model.get_weights()

strategies = tf.distribute.get_strategy(), tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
for head in (lambda: CenterLossHead(2, weight=1.0), lambda: ExemplarHead(2, capacity=5)):
    for one, two in zip(*(trained(head, strategy) for strategy in strategies)):
        np.testing.assert_allclose(one, two, atol=1e-5)
"""


@only_on("tensorflow")
def test_two_replicas_learn_what_one_does():
    result = subprocess.run([sys.executable, "-c", TWO_REPLICAS], capture_output=True, text=True, check=False)

    assert result.returncode == 0, result.stderr


@only_on("torch")
def test_pytorch_replicas_are_refused(iris, monkeypatch):
    monkeypatch.setattr("torch.distributed.is_initialized", lambda: True)
    monkeypatch.setattr("torch.distributed.get_world_size", lambda: 2)

    with pytest.raises(ValueError, match="replicas"):
        ClassMeanHead(3).observe(*iris)
