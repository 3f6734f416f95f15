"""Heads that learn from labels directly, beside or instead of gradients."""

import numpy as np
from keras import ops

from deep_prototypes.layers.backend import Tensor, from_all_replicas, mask_of
from deep_prototypes.layers.head import Head
from deep_prototypes.layers.label_checks import checked_labels, example_weights

UNSEEN_MARGIN = 10.0


class LabelObserver(Head):
    """Base class of the heads that must be shown each training batch's labels.

    Keras gives a layer no labels, so `Classifier` passes them to `observe`. Anywhere else such a head would
    never learn, so it refuses to be called with `training=True` unless it is frozen.
    """

    def call(self, features: Tensor, training: bool = False, **kwargs: bool) -> Tensor:
        if training and self.trainable:
            raise ValueError(
                f"{type(self).__name__} learns from labels, which Keras does not pass to layers. Train it as "
                "`Classifier(trunk, head)`, or freeze it with `head.trainable = False`. In your own loop, "
                "call `head(features)` without `training`, then `head.observe(features, labels)`."
            )
        return super().call(features, **kwargs)

    def observe(self, features: Tensor, labels: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        """Learn from a batch, unless frozen, and return the head's own term of the loss.

        Examples that are masked, have no weight or are not finite teach nothing. The last make the term NaN.

        Args:
            features: (batch, ..., features).
            labels: Integers of shape (batch, ...), or one-hot or soft rows of shape (batch, ..., classes).
            sample_weight: How much each example counts, of shape (batch,) or (batch, ...).
        """
        mask, features = mask_of(features), ops.convert_to_tensor(features)
        if not self.built:
            self.build(tuple(features.shape))
        if 0 in tuple(features.shape):
            return ops.zeros(())
        weights = example_weights(features, sample_weight, mask)
        memberships = self._memberships(ops.convert_to_tensor(labels), weights)
        features, weights = self._as_rows(features), ops.reshape(weights, (-1, 1))
        memberships = ops.reshape(memberships, (-1, self.num_classes)) * weights
        is_finite = ops.all(ops.isfinite(ops.concatenate([features, memberships], 1)), axis=1, keepdims=True)
        teaches = is_finite & (weights > 0)
        features, memberships = ops.where(teaches, features, 0.0), ops.where(teaches, memberships, 0.0)
        penalty = self._penalty(features, memberships)
        if self.trainable:
            self._update(*(from_all_replicas(ops.stop_gradient(x)) for x in (features, memberships)))
        return penalty + ops.where(ops.any(~is_finite & (weights > 0)), np.nan, 0.0)

    def start_epoch(self) -> None:
        """Called before each training epoch. Most heads have nothing to do."""

    def _penalty(self, features: Tensor, memberships: Tensor) -> Tensor:
        return ops.zeros(())

    def _update(self, features: Tensor, memberships: Tensor) -> None:
        raise NotImplementedError

    def _memberships(self, labels: Tensor, weights: Tensor) -> Tensor:
        """How much each example belongs to each class: (batch, ..., classes)."""
        shape, axes = tuple(labels.shape), len(weights.shape)
        if len(shape) == axes or shape[axes:] == (1,):
            labels = ops.reshape(checked_labels(labels, weights, self.num_classes), (*ops.shape(weights), 1))
            labels = ops.equal(ops.cast(labels, "int32"), ops.arange(self.num_classes, dtype="int32"))
        elif shape[axes:] != (self.num_classes,):
            raise ValueError(
                f"Expected integer labels with {axes} axes, or one-hot or soft labels with a further "
                f"axis of {self.num_classes} classes. Received shape {shape}."
            )
        return ops.cast(labels, "float32")


def batch_means(features: Tensor, memberships: Tensor) -> tuple[Tensor, Tensor]:
    """Each class's mean in a batch and the weight behind it. An absent class has weight 0, and no NaN."""
    weights = ops.sum(memberships, axis=0)
    centre = ops.divide_no_nan(ops.dot(ops.sum(memberships, axis=1), features), ops.sum(weights))
    shares = ops.transpose(ops.divide_no_nan(memberships, weights))
    return centre + ops.matmul(shares, features - centre), weights


def with_unseen_last(logits: Tensor, seen: Tensor) -> Tensor:
    """Score each class that has not been seen a margin below the lowest that has, or below zero."""
    lowest = ops.min(ops.where(seen, logits, 0.0), axis=1, keepdims=True)
    # The factor keeps a gap where logits are so large that float32 would absorb the margin.
    return ops.where(seen, logits, lowest * (1 + 1e-6) - UNSEEN_MARGIN)
