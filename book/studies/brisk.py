"""The scaled head with a plain log-variance for each class, where ours takes slowed steps."""

from typing import Any

import keras

from deep_prototypes import GaussianHead


@keras.saving.register_keras_serializable(package="book")
class BriskVarianceHead(GaussianHead):
    def __init__(self, num_classes: int, covariance: str = "scaled", **kwargs: Any) -> None:
        super().__init__(num_classes, covariance, **kwargs)

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        super().build(input_shape)
        self._family.gain = 1.0
