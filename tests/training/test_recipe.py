"""Each recipe key does what the manual says. Augmentation's keys are in `test_batches.py`."""

from pathlib import Path

import keras
import numpy as np
import pytest
from keras import ops

from deep_prototypes import gaussians, scores
from deep_prototypes.data.dataset import Split
from deep_prototypes.runs.config import Recipe
from deep_prototypes.runs.inputs import load_data
from deep_prototypes.runs.study import load_study
from deep_prototypes.training import loop, optimizers
from deep_prototypes.training.batches import batches
from deep_prototypes.training.device import Device
from deep_prototypes.training.model import build_model
from deep_prototypes.training.predictor import Predictor
from deep_prototypes.training.run import train
from deep_prototypes.training.trunks import build_trunk

IMAGES = np.random.default_rng(0).integers(256, size=(6, 8, 8, 1)).astype("float32")
ONE_HOT = np.eye(3, dtype="float32")[[0, 1, 2, 0, 1, 2]]
PLAIN_SGD = {"optimizer": "sgd", "momentum": 0, "learning_rate": 0.1}


def values(weights):
    return np.concatenate([np.ravel(weight.numpy()) for weight in weights])


def moved(built, gradient, steps=1, weights=None):
    """How far each weight falls when every entry of every gradient is `gradient`."""
    weights = weights or built.trainable_weights
    before = values(weights)
    for _ in range(steps):
        built.optimizer.apply([gradient * ops.ones_like(weight) for weight in built.trainable_weights])
    return before - values(weights)


def test_weight_decay_adds_its_share_of_each_weight_to_the_gradient(model):
    plain, decayed = (model("diagonal", trunk="pixels", weight_decay=rate, **PLAIN_SGD) for rate in (0, 0.5))
    before = values(plain.trainable_weights)
    for built in (plain, decayed):
        built.run_eagerly = True
        built.train_on_batch(IMAGES, ONE_HOT)
    extra = values(plain.trainable_weights) - values(decayed.trainable_weights)
    np.testing.assert_allclose(extra, 0.1 * 0.5 * before, atol=1e-6)


@pytest.mark.parametrize("optimizer", ["sgd", "muon"])
@pytest.mark.parametrize(("gradient", "step"), [(7, 0.2), (-7, -0.2), (0.5, 0.05)])
def test_clip_value_limits_each_entry(model, optimizer, gradient, step):
    built = model(trunk="pixels", clip_value=2, **PLAIN_SGD | {"optimizer": optimizer})
    assert moved(built, gradient) == pytest.approx(step, rel=1e-4)


@pytest.mark.parametrize(("nesterov", "steps"), [(False, 1 + 1.5), (True, 1.5 + 1.75)])
def test_momentum_and_nesterov(model, nesterov, steps):
    built = model(trunk="pixels", **PLAIN_SGD | {"momentum": 0.5, "nesterov": nesterov})
    assert moved(built, 1, steps=2) == pytest.approx(0.1 * steps, rel=1e-4)


def test_adams_first_step_is_its_learning_rate_and_momentum_is_its_first_beta(model):
    built = model(trunk="pixels", learning_rate=0.02, momentum=0.7)
    assert moved(built, 50) == pytest.approx(0.02, rel=1e-3)
    assert built.optimizer.beta_1 == 0.7


def test_bias_learning_rate_is_for_the_trunks_vectors_only(model):
    built = model(bias_learning_rate=0.4, **PLAIN_SGD)
    weights = [built.trunk.trainable_weights[-1], built.trunk.trainable_weights[0], built.head.bias]
    expected = np.repeat([0.4, 0.1, 0.1], [np.prod(weight.shape) for weight in weights])
    assert moved(built, 1, weights=weights) == pytest.approx(expected, rel=1e-4)


def test_the_linear_schedule_ends_at_zero():
    rate = optimizers.schedule(Recipe(schedule="linear", learning_rate=0.2), steps=10)
    assert [float(rate(step)) for step in (0, 5, 10)] == pytest.approx([0.2, 0.1, 0])


@pytest.mark.parametrize("loss", ["cross_entropy", "keras.losses:categorical_crossentropy"])
def test_label_smoothing_spreads_its_share_over_all_classes(model, loss):
    logits = IMAGES[:, 0, :3, 0] / 100
    found = model(trunk="pixels", label_smoothing=0.3, loss=loss).loss(*map(ops.array, (ONE_HOT, logits)))
    expected = scores.human_loss(scores.log_softmax(logits), 0.7 * ONE_HOT + 0.1).mean()
    assert float(ops.mean(found)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("soft", [True, False])
def test_soft_labels_are_each_images_own_votes_or_else_its_label(soft):
    votes = np.array([[3, 1, 0], [0, 0, 0], [1, 1, 2]])
    images = np.arange(3, dtype="uint8")[:, None, None, None] * np.ones((1, 8, 8, 1), "uint8")
    config = load_study("demo", {"soft_labels": soft}).config("softmax", 0)
    ((shown, targets),) = batches(Split(images, np.arange(3), votes), 3, config, 1)
    expected = np.array([[0.75, 0.25, 0], [0, 1, 0], [0.25, 0.25, 0.5]]) if soft else np.eye(3)
    np.testing.assert_array_equal(targets, expected[ops.convert_to_numpy(shown)[:, 0, 0, 0].astype(int)])


def test_dropout_width_and_feature_scale():
    plain = build_trunk(Recipe(trunk="pixels"), IMAGES)(IMAGES)
    trunk = build_trunk(Recipe(trunk="pixels", dropout=0.25, feature_scale=3), IMAGES)
    np.testing.assert_allclose(trunk(IMAGES), 3 * plain, rtol=1e-5)
    assert np.mean(ops.convert_to_numpy(trunk(IMAGES, training=True)) == 0) == pytest.approx(0.25, abs=0.1)
    assert build_trunk(Recipe(trunk="shallow", width=0.25), IMAGES).output.shape == (None, 32)


def test_precision_is_the_trunks_and_never_the_heads(tiny):
    config = load_study(tiny, {"precision": "mixed_bfloat16"}).config("softmax", 0)
    built = build_model(config, load_data(config))
    assert (built.trunk.layers[2].compute_dtype, built.head.compute_dtype) == ("bfloat16", "float32")


def test_batch_size_and_train_images(tiny):
    config = load_study(tiny, {"train_images": 30, "batch_size": 7}).config("softmax", 0)
    data = load_data(config)
    assert list(np.bincount(data.train.labels)) == [10, 10, 10]
    assert [len(targets) for _, targets in batches(data.train, 3, config, 1)] == [7] * 4


def test_test_flip_averages_probabilities_with_the_mirrors(model):
    built = model(trunk="pixels")
    log_probs = Predictor(built, Recipe(test_flip=True), Device("CPU", False, "float32"))(IMAGES)[1]
    both = [np.exp(scores.log_softmax(built(images))) for images in (IMAGES, IMAGES[:, :, ::-1].copy())]
    np.testing.assert_allclose(np.exp(log_probs), np.mean(both, axis=0), atol=1e-5)


@pytest.mark.parametrize("for_each_class", [loop.TRUE_MEAN_IMAGES, 5])
def test_exact_means_are_those_of_the_documented_sample(tiny, tmp_path, monkeypatch, for_each_class):
    manual = (Path(__file__).parents[2] / "docs/studies.md").read_text("utf-8")
    assert f"training images: {loop.TRUE_MEAN_IMAGES:,} for each class" in manual
    monkeypatch.setattr(loop, "TRUE_MEAN_IMAGES", for_each_class)
    study = load_study(tiny, {"exact_means": True, "epochs": 1, "precision": "float32"})
    run, whole = train(study, "ncm-decay", 0, tmp_path), load_data(study.config("ncm-decay", 0)).train
    sample = whole.divide(15)[0] if for_each_class == 5 else whole
    saved = keras.saving.load_model(run.path / "model.keras")
    true = gaussians.class_means(np.asarray(saved.trunk(1.0 * sample.images)), sample.labels)
    np.testing.assert_allclose(saved.head.means.numpy(), true, atol=1e-4)
    assert run.history["mean_drift"][0] > 1e-4


@pytest.mark.parametrize(("momentum", "kept"), [(None, 0.9), (0.997, 0.997), (0, 0)])
def test_norm_momentum_is_the_share_of_the_running_mean_that_a_batch_keeps(momentum, kept):
    trunk = build_trunk(Recipe(trunk="shallow", norm_momentum=momentum), IMAGES)
    norms = [layer for layer in trunk.layers if isinstance(layer, keras.layers.BatchNormalization)]
    inputs = keras.Model(trunk.input, [norm.input for norm in norms])(IMAGES, training=True)
    assert len(norms) == 3
    for norm, seen in zip(norms[:2], inputs, strict=False):
        batch_mean = ops.convert_to_numpy(seen).mean(axis=(0, 1, 2))
        np.testing.assert_allclose(norm.moving_mean.numpy(), (1 - kept) * batch_mean, atol=1e-5)
