"""The training loss: cross-entropy, or a user's own."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras

from deep_prototypes.errors import InputError
from deep_prototypes.runs.config import RunConfig
from deep_prototypes.signatures import parameters_of

type Loss = Callable[[Any, Any], Any]  # of targets and logits, both images x classes


def _on_logits(own: Any, reference: str) -> Loss:
    """Keras's losses expect probabilities unless told otherwise, and on logits learn nothing in silence."""
    is_class = isinstance(own, type)
    if "from_logits" in parameters_of(own):
        return own(from_logits=True) if is_class else partial(own, from_logits=True)
    if getattr(own, "__module__", "").startswith("keras.") and "hinge" not in repr(own).lower():
        raise InputError(f"{reference} does not take logits. Call it from a function of your own.")
    return own() if is_class else own


def build_loss(config: RunConfig, num_classes: int, own: Any = None) -> Loss:
    smoothing = config.label_smoothing
    if own is None:
        return keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=smoothing)
    try:
        loss = _on_logits(own, config.loss)
        loss(keras.ops.eye(num_classes), keras.ops.eye(num_classes))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The loss {config.loss} must take targets and logits. It failed with: {error}"
        ) from error
    return lambda targets, logits: loss((1 - smoothing) * targets + smoothing / num_classes, logits)
