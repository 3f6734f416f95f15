import os
from unittest.mock import ANY

import keras
import numpy as np
import pytest
from keras import ops

from deep_prototypes.errors import InputError
from deep_prototypes.runs.config import Recipe
from deep_prototypes.runs.heads import HEADS
from deep_prototypes.runs.study import load_study
from deep_prototypes.training import device, optimizers
from deep_prototypes.training.batch_norm import FusedBatchNormalization
from deep_prototypes.training.convolution import Convolution
from deep_prototypes.training.trunks import build_trunk

IMAGES = np.random.default_rng(0).integers(256, size=(8, 32, 32, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    ("name", "features", "convolutions"),
    [("fast", 128, 7), ("allcnn", 192, 8), ("resnet32", 64, 34), ("shallow", 128, 2), ("pixels", 3072, 0)],
)
def test_trunks_have_their_stated_shapes(name, features, convolutions):
    trunk = build_trunk(Recipe(trunk=name), IMAGES)
    assert trunk(IMAGES[:2].astype("float32")).shape == (2, features)
    assert sum(isinstance(layer, keras.layers.Conv2D) for layer in trunk.layers) == convolutions


def test_features_can_have_one_length_and_a_metric_that_starts_as_the_identity():
    trunk = build_trunk(
        Recipe(trunk="shallow", feature_scale=6, learned_metric=True, unit_features=True), IMAGES
    )
    assert np.linalg.norm(trunk(1.0 * IMAGES), axis=1) == pytest.approx(6, rel=1e-4)
    assert trunk.trainable_weights[-1].shape == (128, 128)


def test_the_whitening_layer_whitens():
    trunk = build_trunk(Recipe(), IMAGES)
    both_signs = ops.convert_to_numpy(
        keras.Model(trunk.input, trunk.get_layer("whiten").output)(1.0 * IMAGES)
    )
    whitened = (both_signs[..., :12] - both_signs[..., 12:]).reshape(-1, 12)
    np.testing.assert_allclose(np.cov(whitened, rowvar=False), np.eye(12), atol=0.01)


@pytest.mark.parametrize("scale", [True, False])
def test_fused_batch_normalization_agrees_with_keras(scale):
    x = np.random.default_rng(0).normal(3, 2, (4, 3, 3, 5)).astype("float32")
    fused, plain = (
        kind(momentum=0.6, scale=scale) for kind in (FusedBatchNormalization, keras.layers.BatchNormalization)
    )
    for training in (True, True, False):
        np.testing.assert_allclose(fused(x, training=training), plain(x, training=training), atol=1e-5)
    for ours, theirs in zip(fused.get_weights(), plain.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.skipif(
    keras.backend.backend() != "tensorflow" or os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "1",
    reason="only oneDNN leaves Keras's own path",
)
@pytest.mark.parametrize(
    ("side", "size", "stride"), [(3, 3, 1), (7, 3, 1), (8, 3, 2), (7, 3, 2), (8, 1, 2), (5, 2, 1), (12, 3, 1)]
)
def test_the_convolution_has_the_gradients_of_keras_own(side, size, stride, monkeypatch):
    import tensorflow as tf

    # Not every CPU has bfloat16 kernels, and float32 compares more closely.
    monkeypatch.setattr(Convolution, "_gains", lambda self, inputs: True)
    x = tf.constant(np.random.default_rng(0).normal(size=(4, side, side + 1, 6)), "float32")

    def gradients(kind):
        layer = kind(5, size, stride, "same", kernel_initializer=keras.initializers.HeNormal(seed=0))
        layer.build(x.shape)

        @tf.function(input_signature=[tf.TensorSpec((None, None, None, 6))])
        def step(images):
            with tf.GradientTape() as tape:
                tape.watch(images)
                loss = tf.reduce_sum(tf.sin(layer(images)))
            return tape.gradient(loss, [images, *layer.trainable_weights])

        return step(x)

    for ours, theirs in zip(gradients(Convolution), gradients(keras.layers.Conv2D), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("stride", [1, 2])
def test_the_bfloat16_convolution_has_the_gradients_of_the_definition(stride):
    if device.find_device(keras.backend.backend(), "auto") != device.Device(ANY, False, "mixed_bfloat16"):
        pytest.skip("needs TensorFlow on a CPU with native bfloat16")
    import tensorflow as tf

    rng, side = np.random.default_rng(0), 6 // stride + (stride == 2)
    x, upstream = rng.normal(size=(4, 5 + stride, 5 + stride, 64)), rng.normal(size=(4, side, side, 8))
    layer = Convolution(8, 3, stride, "same", use_bias=False, dtype="mixed_bfloat16")
    images = tf.constant(x, "bfloat16")
    with tf.GradientTape() as tape:
        tape.watch(images)
        loss = tf.reduce_sum(tf.cast(layer(images), "float32") * upstream)
    assert layer._gains(images)

    padded, kernel = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0))), layer.kernel.numpy()
    of_padded, of_kernel = np.zeros_like(padded), np.zeros_like(kernel)
    for down, across in np.ndindex(3, 3):
        window = np.s_[:, down : down + side * stride : stride, across : across + side * stride : stride]
        of_kernel[down, across] = np.einsum("nhwi,nhwo->io", padded[window], upstream)
        of_padded[window] += upstream @ kernel[down, across].T
    expected = (of_padded[:, 1:-1, 1:-1], of_kernel)
    for ours, true in zip(tape.gradient(loss, [images, layer.kernel]), expected, strict=True):
        np.testing.assert_allclose(tf.cast(ours, "float32"), true, atol=0.01 * np.abs(true).max())


def test_muon_follows_its_definition_on_singular_values():
    rng = np.random.default_rng(0)
    kernel, bias = rng.normal(size=(3, 3, 2, 5)), rng.normal(size=5)
    variables = [keras.Variable(value, dtype="float32") for value in (kernel, bias)]
    muon = optimizers.Muon([1.0, 3.0], momentum=0.85, compute_dtype="float32", learning_rate=0.1)
    kernel_velocity, bias_velocity = 0, 0
    for _ in range(3):
        of_kernel, of_bias = rng.normal(size=kernel.shape), rng.normal(size=bias.shape)
        muon.apply([ops.convert_to_tensor(each, "float32") for each in (of_kernel, of_bias)], variables)

        kernel_velocity, bias_velocity = 0.6 * kernel_velocity + of_kernel, 0.85 * bias_velocity + of_bias
        left, values, right = np.linalg.svd((of_kernel + 0.6 * kernel_velocity).reshape(-1, 5), False)
        values /= np.linalg.norm(values)
        for _ in range(3):
            values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
        kernel = kernel * 5**0.5 / np.linalg.norm(kernel) - 0.1 * (left * values @ right).reshape(
            kernel.shape
        )
        bias = bias - 0.3 * (of_bias + 0.85 * bias_velocity)
    for variable, expected in zip(variables, (kernel, bias), strict=True):
        np.testing.assert_allclose(variable.numpy(), expected, atol=1e-5)


def test_every_head_starts_from_the_same_trunk_for_a_seed(model):
    def start(head, seed):
        return np.concatenate([np.ravel(variable) for variable in model(head, seed).trunk.variables])

    reference = start("softmax", 0)
    for head in HEADS:
        np.testing.assert_array_equal(start(head, 0), reference)
    assert not np.array_equal(start("softmax", 1), reference)


def test_a_softmax_head_can_start_as_its_euclidean_twin(model):
    images = IMAGES[:, :8, :8, :1].astype("float32")
    dense, twin = model(euclidean_start=True), model("euclidean")
    np.testing.assert_allclose(ops.softmax(dense(images)), ops.softmax(twin(images)), atol=1e-5)


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "muon"])
def test_the_head_has_its_own_learning_rate(model, optimizer):
    def steps(rate):
        built = model(optimizer=optimizer, head_learning_rate=rate)
        weights = (built.head.kernel, built.trunk.trainable_weights[-1])
        before = [np.array(weight.numpy()) for weight in weights]
        built.optimizer.apply([ops.ones_like(weight) for weight in built.trainable_weights])
        return [np.abs(weight.numpy() - old).mean() for weight, old in zip(weights, before, strict=True)]

    assert np.divide(steps(0.04), steps(None)) == pytest.approx([4, 1], rel=1e-3)


def test_the_step_schedule_is_deepncms():
    rate = optimizers.schedule(load_study("deepncm").config("softmax", 0), steps=250)
    assert [float(rate(epoch)) for epoch in (99, 101, 151, 201)] == pytest.approx([0.1, 0.01, 1e-3, 1e-4])


@pytest.mark.parametrize(
    ("flags", "backend", "gpu", "precision"),
    [
        ("avx2 avx512_bf16", "tensorflow", None, "mixed_bfloat16"),
        ("avx2", "tensorflow", None, "float32"),
        ("avx2 avx512_bf16", "jax", None, "float32"),
        ("", "jax", ("H100", 9), "mixed_bfloat16"),
        ("", "tensorflow", ("T4", 7), "mixed_float16"),
    ],
)
def test_precision_is_mixed_only_where_the_hardware_gains(monkeypatch, flags, backend, gpu, precision):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")
    monkeypatch.setattr(device, "_cpu_info", lambda: flags)
    monkeypatch.setattr(device, "_gpu", lambda backend: gpu)
    assert device.find_device(backend, "auto").precision == precision


def test_the_fast_trunk_takes_its_own_channels_and_no_other_trunk_does(model):
    assert model(trunk="fast", width=1, fast_filters="4,6,9").trunk.output.shape == (None, 9)
    with pytest.raises(InputError, match="fast_filters is for the fast trunk"):
        model(fast_filters="4,6,9")


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="only TensorFlow leaves Keras's own path")
def test_a_cpu_without_native_bfloat16_gets_the_gradient_of_keras_own_convolution(monkeypatch):
    import tensorflow as tf

    monkeypatch.setattr(device, "_cpu_info", lambda: "flags: avx2")
    images = tf.constant(np.random.default_rng(0).normal(size=(4, 7, 7, 64)), "bfloat16")

    def gradient(kind):
        start = keras.initializers.HeNormal(seed=0)
        layer = kind(8, 3, 2, "same", kernel_initializer=start, dtype="mixed_bfloat16")
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.sin(tf.cast(layer(images), "float32")))
        return tape.gradient(loss, layer.kernel)

    np.testing.assert_array_equal(gradient(Convolution), gradient(keras.layers.Conv2D))
