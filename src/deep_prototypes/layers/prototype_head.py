"""Heads whose classes are points in feature space, and so can be set straight from data."""

from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from deep_prototypes.gaussians import Batches, check_shrinkage
from deep_prototypes.layers import host_models
from deep_prototypes.layers.backend import Tensor, is_traced, is_within_a_layer, to_numpy
from deep_prototypes.layers.head import Head
from deep_prototypes.layers.label_checks import checked_batches

type Weights = dict[str, NDArray]
_NOVELTY_BATCH_SIZE = 1024


class PrototypeHead(Head):
    """Base class of the heads with `adapt`, `add_classes` and `novelty`.

    A subclass measures distances in `_distances` and fits its weights in closed form in `_estimate`.
    """

    def call(self, features: Tensor, *, novelty: bool = False) -> Tensor:
        if not novelty:
            return super().call(features)
        return ops.reshape(
            ops.min(self._distances(self._as_rows(features)), axis=1), ops.shape(features)[:-1]
        )

    def compute_output_spec(self, features: Tensor, novelty: bool = False, **kwargs: Any) -> Tensor:
        return keras.KerasTensor(
            features.shape[:-1] if novelty else self.compute_output_shape(features.shape)
        )

    def adapt(self, features: Any, labels: Tensor | None = None, shrinkage: float = 0.0) -> None:
        """Set every weight from data in closed form, building the layer if need be.

        Args:
            features: (examples, features) or, with no `labels`, an iterable of (features, labels) batches.
            labels: Integers or one-hot rows, with at least one example of every class.
            shrinkage: From 0 to 1. Pulls each covariance toward the identity times its mean variance.
        """
        check_shrinkage(shrinkage)
        was_built = self.built
        values = self._estimate(self._batches(features, labels, 0, self.num_classes - 1), shrinkage)
        if any(tuple(weight.shape) != values[weight.name].shape for weight in self.weights):
            self._resize(values, host_models.models_holding(self) if was_built else [])
        self.set_weights([values[weight.name] for weight in self.weights])

    def add_classes(self, features: Any, labels: Tensor | None = None, shrinkage: float = 0.0) -> None:
        """Append classes fitted as in `adapt`. Their labels continue from `num_classes`, with no gaps.

        The old classes, and a shared metric, stay as they are. The weights are replaced by larger ones, and
        the models that hold this head follow, each with a fresh copy of its optimiser.
        """
        check_shrinkage(shrinkage)
        self._check_built()
        added = self._estimate(self._batches(features, labels, self.num_classes, None), shrinkage)
        values = {weight.name: to_numpy(weight) for weight in self.weights}
        for name in values.keys() - self._shared_weights():
            values[name] = np.concatenate([values[name], added[name]])
        models = host_models.models_holding(self)
        # Copied first, so that an optimiser with no config fails while nothing has changed.
        in_use = [model for model in models if getattr(model, "optimizer", None) and model.optimizer.built]
        fresh = {model: model.optimizer.from_config(model.optimizer.get_config()) for model in in_use}
        self.num_classes += len(added["counts"])
        self._resize(values, models)
        self.set_weights([values[weight.name] for weight in self.weights])
        for model, optimizer in fresh.items():
            optimizer.build(model.trainable_variables)
            model.optimizer = optimizer

    def novelty(self, features: Tensor) -> Tensor:
        """The squared distance to the nearest prototype, in the head's metric. Higher is more novel.

        Maps (examples, ..., features) to (examples, ...): a tensor within a model, else a NumPy array.
        """
        self._check_built()
        if is_traced(features) or is_within_a_layer():
            return self(features, novelty=True)
        x = to_numpy(features)
        self._check_features(x)
        rows, scores = x.reshape(-1, self.num_features), np.empty(x.shape[:-1], np.float32)
        for start in range(0, len(rows), _NOVELTY_BATCH_SIZE):
            batch = slice(start, start + _NOVELTY_BATCH_SIZE)
            scores.flat[batch] = to_numpy(self(rows[batch].astype(np.float32), novelty=True))
        return scores

    def _distances(self, features: Tensor) -> Tensor:
        """Squared distances: (batch, prototypes)."""
        raise NotImplementedError

    def _estimate(self, batches: Batches, shrinkage: float) -> Weights:
        """The value of each weight, by name, for just these classes, and their `counts`."""
        raise NotImplementedError

    def _shared_weights(self) -> set[str]:
        """The names of the weights that belong to no class."""
        return set()

    def _batches(self, features: Any, labels: Tensor | None, first: int, last: int | None) -> Batches:
        for x, y in checked_batches(features, labels, first, last):
            if not self.built:
                self.build((None, x.shape[1]))
            self._check_features(x)
            yield x, y

    def _check_built(self) -> None:
        if not self.built:
            raise ValueError(f"'{self.name}' has no prototypes yet: train or `adapt` it.")

    def _check_features(self, features: NDArray) -> None:
        if features.ndim < 2 or features.shape[-1] != self.num_features:
            raise ValueError(
                f"Expected features of shape (examples, {self.num_features}). Received: {features.shape}."
            )

    def _resize(self, values: Weights, models: list[keras.Model]) -> None:
        """Make new weights that can take `values`."""
        # Keras has no public way to resize a weight. Its own layers use these calls to quantise theirs.
        self._tracker.unlock()
        for weight in self.weights:
            self._untrack_variable(weight)
        with keras.name_scope(self.name):
            self._add_weights()
        self._tracker.lock()
        host_models.refresh(self, models)
