"""What every head shares with a Dense layer."""

from typing import Any

import keras
from keras import ops

from deep_prototypes.layers import arguments, host_models
from deep_prototypes.layers.backend import Tensor

type Shape = tuple[int | None, ...]


class Head(keras.layers.Layer):
    """Base class of the heads: (..., features) to (..., num_classes), in float32 under any dtype policy.

    A subclass creates its weights in `_add_weights` and maps a matrix of features to logits in `_logits`.
    """

    def __init__(self, num_classes: int, **kwargs: Any) -> None:
        # Logits are small differences between large distances, which half precision would round away.
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.num_classes = arguments.positive_integer("num_classes", num_classes)
        self.input_spec = keras.InputSpec(min_ndim=2)
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        if len(input_shape) < 2 or not input_shape[-1]:
            raise ValueError(
                "Expected inputs of shape (batch, ..., features) with a known number of features. "
                f"Received: {tuple(input_shape)}."
            )
        self.num_features = input_shape[-1]
        self.input_spec = keras.InputSpec(min_ndim=2, axes={-1: self.num_features})
        self._add_weights()

    def call(self, features: Tensor) -> Tensor:
        model = host_models.model_in_training()
        if any(output._keras_history.operation is self for output in getattr(model, "outputs", ())):
            host_models.check_loss_takes_logits(model)
        logits = self._logits(self._as_rows(features))
        if len(features.shape) == 2:
            return logits
        return ops.reshape(logits, (*ops.shape(features)[:-1], self.num_classes))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.num_classes)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_classes": self.num_classes}

    def _add_weights(self) -> None:
        raise NotImplementedError

    def _logits(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def _as_rows(self, features: Tensor) -> Tensor:
        return ops.reshape(ops.cast(features, "float32"), (-1, self.num_features))
