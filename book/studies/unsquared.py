"""A "Euclidean distance layer" read literally: the distance itself, which Singh's equations square."""

from typing import Any

import keras
from keras import ops

from deep_prototypes import GaussianHead


@keras.saving.register_keras_serializable(package="book")
class UnsquaredHead(GaussianHead):
    def call(self, features: Any) -> Any:
        # The root has no gradient at zero.
        return -ops.sqrt(1e-6 - super().call(features))
