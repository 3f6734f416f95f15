"""The models that a head is part of. Keras gives a layer no link to them, so they are looked up."""

import gc
import inspect
import traceback
from typing import Any

import keras

from deep_prototypes.signatures import parameters_of


def model_in_training() -> keras.Model | None:
    """The model whose training step, or the dry run that Keras makes before it, led to this call."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name.endswith(("train_step", "_symbolic_build")):
            model = frame.f_locals.get("self")
            return model if isinstance(model, keras.Model) else None
    return None


def models_holding(head: keras.Layer) -> list[keras.Model]:
    """Inner models come before those around them."""
    models = [item for item in gc.get_objects() if issubclass(type(item), keras.Model)]
    # A model whose constructor failed has no layers to ask for.
    holders = [model for model in models if hasattr(model, "_layers") and head in model._flatten_layers()]
    return sorted(holders, key=lambda model: len(model._flatten_layers()))


def refresh(head: keras.Layer, models: list[keras.Model]) -> None:
    """Drop the functions that models compiled, and infer their shapes again, after `head` was resized."""
    nodes = list(head._inbound_nodes)
    for model in models:
        model.train_function = model.test_function = model.predict_function = None
        for _, level in sorted(getattr(model, "_nodes_by_depth", {}).items(), reverse=True):
            nodes += [node for node in level if not node.is_input]
    for node in nodes:
        specs = node.operation.compute_output_spec(*node.arguments.args, **node.arguments.kwargs)
        for output, spec in zip(node.outputs, keras.tree.flatten(specs), strict=True):
            output._shape = spec.shape


def check_loss_takes_logits(model: keras.Model) -> None:
    losses = keras.tree.flatten(model.loss)
    # A dictionary may leave some outputs, perhaps the logits, without a loss.
    is_partial = isinstance(model.loss, dict) and len(losses) < len(getattr(model, "outputs", ()))
    if not is_partial and all(loss is not None and _expects_probabilities(loss) for loss in losses):
        raise ValueError(
            f"'{model.name}' returns logits, but its loss expects probabilities and would learn nothing. "
            "Compile it with a loss such as `keras.losses.SparseCategoricalCrossentropy(from_logits=True)`."
        )


def loss_settings(loss: Any) -> dict[str, Any]:
    return loss.get_config() if isinstance(loss, keras.Loss) else {}


def _expects_probabilities(identifier: Any) -> bool:
    loss = keras.losses.get(identifier)
    function = getattr(loss, "fn", loss)
    if parameter := parameters_of(function).get("from_logits"):
        return not loss_settings(loss).get("from_logits", parameter.default)
    return function is keras.losses.kl_divergence
