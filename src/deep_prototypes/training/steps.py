"""Gradient steps over an epoch's batches, in the way that is fastest on each backend."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import keras
import numpy as np

type Batches = Iterable[tuple[Any, Any]]
STEPS_AHEAD = 2


class Step(NamedTuple):
    loss: float
    accuracy: float
    image_losses: np.ndarray | None  # if the model was compiled with `BatchLosses`


type Stepper = Callable[[Batches], Iterator[Step]]


def _unread_step(model: keras.Model, logs: dict[str, Any], metrics: list[Any]) -> tuple[Any, Any, Any]:
    by_name = {variable.name: value for variable, value in zip(model.metrics_variables, metrics, strict=True)}
    return logs["loss"], logs["accuracy"], by_name.get("batch_losses")


def _read(loss: Any, accuracy: Any, image_losses: Any) -> Step:
    return Step(float(loss), float(accuracy), None if image_losses is None else np.array(image_losses))


def _one_by_one(model: keras.Model, batches: Batches) -> Iterator[Step]:
    for batch in batches:
        yield _read(
            *_unread_step(model, model.train_on_batch(*batch, return_dict=True), model.metrics_variables)
        )


def _tensorflow_stepper(model: keras.Model) -> Stepper:
    """`train_on_batch` resets each metric from Python, which takes as long as a small model's whole step."""
    import tensorflow as tf

    @tf.function(jit_compile=model.jit_compile, reduce_retracing=True, autograph=False)
    def advance(images: Any, targets: Any) -> tuple[Any, Any, Any]:
        model.reset_metrics()
        logs = model.train_step((images, targets))
        return _unread_step(model, logs, [variable.value for variable in model.metrics_variables])

    return lambda batches: (_read(*advance(*batch)) for batch in batches)


def _jax_stepper(model: keras.Model) -> Stepper:
    """JAX's `train_on_batch` copies every variable in and out and waits, which leaves a GPU mostly idle."""
    import jax

    groups = (model.trainable_variables, model.non_trainable_variables, model.optimizer.variables)

    @partial(jax.jit, donate_argnums=0)
    def advance(state: Any, batch: Any) -> tuple[Any, Any]:
        fresh = [jax.numpy.zeros(variable.shape, variable.dtype) for variable in model.metrics_variables]
        logs, (*state, metrics) = model.train_step((*state, fresh), batch)
        return state, _unread_step(model, logs, metrics)

    def steps(batches: Batches) -> Iterator[Step]:
        state = [[variable.value for variable in group] for group in groups]
        unread: deque[Any] = deque()
        for batch in batches:
            state, step = advance(state, batch)
            unread.append(step)
            if len(unread) > STEPS_AHEAD:
                yield _read(*unread.popleft())
        for group, values in zip(groups, state, strict=True):
            for variable, value in zip(group, values, strict=True):
                variable.assign(value)
        yield from (_read(*step) for step in unread)

    return steps


def stepper(model: keras.Model) -> Stepper:
    """A function that trains on batches and yields each one's scores. Leave the model alone until it ends."""
    fastest = {"tensorflow": _tensorflow_stepper, "jax": _jax_stepper}.get(keras.backend.backend())
    return fastest(model) if fastest else partial(_one_by_one, model)
