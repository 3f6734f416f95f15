"""Trunks: raw pixels in, features out. Each takes the training images, for their shape and statistics."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import layers

from deep_prototypes.errors import InputError
from deep_prototypes.runs.config import FIXED_SIZE_TRUNKS, TRUNKS, Recipe
from deep_prototypes.signatures import parameters_of
from deep_prototypes.training.batch_norm import FusedBatchNormalization
from deep_prototypes.training.convolution import Convolution

type Tensor = Any
STATISTICS_SAMPLE = 1000


def _channels(count: int, width: float) -> int:
    return max(1, round(count * width))


def _standardize(x: Tensor, images: np.ndarray) -> Tensor:
    spread = float(images.std(dtype=np.float64)) or 1.0
    return layers.Rescaling(1 / spread, -float(images.mean(dtype=np.float64)) / spread)(x)


def _whiten(x: Tensor, images: np.ndarray) -> Tensor:
    """A frozen 2 x 2 convolution onto the patches' principal components, each with both signs."""
    pixels = (images - images.mean(dtype=np.float64)) / (images.std(dtype=np.float64) or 1.0)
    step = max(1, images.shape[1] // 32)
    windows = np.lib.stride_tricks.sliding_window_view(pixels, (2, 2), axis=(1, 2))[:, ::step, ::step]
    patches = np.moveaxis(windows, 3, -1).reshape(-1, 4 * images.shape[-1])
    variances, directions = np.linalg.eigh(np.cov(patches, rowvar=False))
    kernel = (directions / np.sqrt(variances + 5e-4))[:, ::-1]
    kernel = np.concatenate([kernel, -kernel], axis=1)
    convolution = layers.Conv2D(kernel.shape[1], 2, activation="relu", trainable=False, name="whiten")
    x = convolution(_standardize(x, images))
    convolution.set_weights([kernel.reshape(2, 2, images.shape[-1], -1), -patches.mean(axis=0) @ kernel])
    return x


def _near_identity_convolution(x: Tensor, filters: int) -> Tensor:
    initializer = keras.initializers.VarianceScaling(1 / 3, distribution="uniform")
    convolution = Convolution(filters, 3, padding="same", use_bias=False, kernel_initializer=initializer)
    outputs = convolution(x)
    kernel, copied = np.array(convolution.get_weights()[0]), np.arange(min(x.shape[-1], filters))
    kernel[..., copied] = 0
    kernel[1, 1, copied, copied] = 1
    convolution.set_weights([kernel])
    return outputs


def fast(x: Tensor, images: np.ndarray, width: float, dropout: float, blocks: Sequence[int]) -> Tensor:
    """A narrow network after the ideas of Jordan's airbench, for training with Muon."""
    x = _whiten(x, images)
    for filters in blocks:
        for pools in (True, False):
            x = _near_identity_convolution(x, _channels(filters, width))
            if pools:
                x = layers.MaxPooling2D(2, padding="valid" if min(images.shape[1:3]) >= 24 else "same")(x)
            # The usual momentum of 0.99 would lag far behind weights that change this fast.
            x = layers.ReLU()(FusedBatchNormalization(momentum=0.6, epsilon=1e-4, scale=False)(x))
    return _dropped(layers.GlobalMaxPooling2D(dtype="float32")(x), dropout)


def _dropped(x: Tensor, rate: float) -> Tensor:
    return layers.Dropout(rate)(x) if rate else x


def allcnn(x: Tensor, images: np.ndarray, width: float, dropout: float) -> Tensor:
    """All-CNN as in Singh's table 3, at the 96 and 192 filters that its text implies."""
    x = _standardize(x, images)
    for filters, stride in ((96, 1), (96, 1), (96, 2), (192, 1), (192, 1), (192, 2), (192, 1), (192, 1)):
        x = Convolution(_channels(filters, width), 3, stride, "same", activation="relu")(x)
        x = _dropped(x, dropout) if stride == 2 else FusedBatchNormalization(momentum=0.9)(x)
    return layers.GlobalAveragePooling2D(dtype="float32")(x)


def resnet32(x: Tensor, images: np.ndarray, width: float, dropout: float) -> Tensor:
    """The pre-activation ResNet-32 of DeepNCM, on images standardised one by one."""

    def convolve(x: Tensor, filters: int, size: int = 3, stride: int = 1) -> Tensor:
        return layers.Conv2D(
            _channels(filters, width), size, stride, "same", use_bias=False, kernel_initializer="lecun_normal"
        )(x)

    def activate(x: Tensor) -> Tensor:
        return layers.ReLU()(FusedBatchNormalization(momentum=0.9, epsilon=1e-5)(x))

    x = convolve(layers.LayerNormalization(axis=(1, 2, 3), center=False, scale=False)(x), 16)
    for filters, stride in ((16, 1), (32, 2), (64, 2)):
        for block in range(5):
            active = activate(x)
            shortcut = x if block else convolve(active, filters, 1, stride)
            x = shortcut + convolve(activate(convolve(active, filters, 3, 1 if block else stride)), filters)
    return _dropped(layers.GlobalAveragePooling2D(dtype="float32")(activate(x)), dropout)


def shallow(x: Tensor, images: np.ndarray, width: float, dropout: float) -> Tensor:
    """Two convolutions and a dense layer."""
    x = _standardize(x, images)
    for filters in (32, 64):
        x = layers.Conv2D(_channels(filters, width), 5, padding="same", use_bias=False)(x)
        x = layers.ReLU()(FusedBatchNormalization(momentum=0.9)(layers.MaxPooling2D(3, padding="same")(x)))
    x = layers.Dense(_channels(128, width), use_bias=False)(_dropped(layers.Flatten()(x), dropout))
    return layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))


def pixels(x: Tensor, images: np.ndarray, width: float, dropout: float) -> Tensor:
    """No learned features at all."""
    return _dropped(layers.Flatten()(_standardize(x, images)), dropout)


def _own(x: Tensor, images: np.ndarray, recipe: Recipe, make: Callable[..., keras.Layer]) -> Tensor:
    """A user's layer or model, on standardised images."""
    offered = {"input_shape": x.shape[1:], "width": recipe.width}
    try:
        asked_for = parameters_of(make)
        features = make(**{key: offered[key] for key in offered if key in asked_for})(_standardize(x, images))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The trunk {recipe.trunk} must return a Keras layer or model that takes images shaped "
            f"{x.shape[1:]}. Its arguments may be input_shape and width. It failed with: {error}"
        ) from error
    if len(features.shape) != 2:
        raise InputError(
            f"The trunk {recipe.trunk} gives {features.shape[1:]} for an image, and a head needs one vector. "
            "End it with GlobalAveragePooling2D or Flatten."
        )
    return _dropped(features, recipe.dropout)


def _set_norm_momentum(layer: keras.Layer, momentum: float) -> None:
    if isinstance(layer, layers.BatchNormalization):
        layer.momentum = momentum
    for inner in getattr(layer, "layers", ()):
        _set_norm_momentum(inner, momentum)


_BUILT_IN = {name: globals()[name] for name in TRUNKS}


def build_trunk(
    recipe: Recipe, images: np.ndarray, own: Callable[..., keras.Layer] | None = None
) -> keras.Model:
    """The recipe's trunk, or the user's `own`, for images like these. Its features are float32.

    `learned_metric` ends it with a linear map that starts as the identity: Mensink's metric W.
    """
    any_size = bool(recipe.image_scales) if own else recipe.trunk not in FIXED_SIZE_TRUNKS
    inputs = keras.Input((None, None, images.shape[-1]) if any_size else images.shape[1:], name="images")
    sample = images[:: max(1, len(images) // STATISTICS_SAMPLE)]
    if own:
        x = _own(inputs, sample, recipe, own)
    else:
        blocks = [recipe.fast_filters] if recipe.trunk == "fast" else []
        x = _BUILT_IN[recipe.trunk](inputs, sample, recipe.width, recipe.dropout, *blocks)
    if recipe.unit_features:
        x = layers.UnitNormalization(dtype="float32")(x)
    x = layers.Rescaling(recipe.feature_scale, dtype="float32")(x)
    if recipe.learned_metric:
        x = layers.Dense(x.shape[-1], use_bias=False, kernel_initializer="identity", dtype="float32")(x)
    trunk = keras.Model(inputs, x, name="trunk" if own else recipe.trunk)
    if recipe.norm_momentum is not None:
        _set_norm_momentum(trunk, recipe.norm_momentum)
    return trunk
