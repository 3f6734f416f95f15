"""What Keras does not offer publicly, or not on every backend."""

from typing import Any

import keras
import numpy as np
from keras import ops
from keras.src.backend.common import global_state, masking
from numpy.typing import NDArray

type Tensor = Any


def to_numpy(value: Any) -> NDArray:
    is_backend_value = ops.is_tensor(value) or isinstance(value, keras.Variable)
    return np.asarray(ops.convert_to_numpy(value) if is_backend_value else value)


def is_traced(value: Any) -> bool:
    """Whether `value` stands for numbers that are not there yet, as in a model that is being compiled."""
    return any(base.__name__ in ("KerasTensor", "SymbolicTensor", "Tracer") for base in type(value).__mro__)


def is_within_a_layer() -> bool:
    return global_state.get_global_attribute("current_call_ctx") is not None


def mask_of(value: Tensor) -> Tensor | None:
    return masking.get_keras_mask(value)


def refused_if(condition: Tensor, message: str, value: Tensor) -> Tensor:
    """Return `value`, or raise. In compiled code the error comes when the returned value is needed."""

    def refuse(value: Tensor) -> Tensor:
        raise ValueError(message)

    if not is_traced(condition):
        return refuse(value) if condition else value
    if keras.backend.backend() == "jax":
        import jax

        shape = jax.ShapeDtypeStruct(value.shape, value.dtype)
        return ops.cond(condition, lambda: jax.pure_callback(refuse, shape, value), lambda: value)
    import tensorflow as tf

    with tf.control_dependencies([tf.debugging.Assert(~condition, [message])]):
        return tf.identity(value)


def from_all_replicas(rows: Tensor) -> Tensor:
    """The rows of the whole batch, when each device has a part. JAX's arrays already span their devices."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        if tf.distribute.has_strategy() and (replica := tf.distribute.get_replica_context()):
            return replica.all_gather(rows, axis=0)
    if keras.backend.backend() == "torch":
        from torch import distributed

        if distributed.is_available() and distributed.is_initialized() and distributed.get_world_size() > 1:
            raise ValueError(
                "A head that learns from labels cannot combine PyTorch replicas. Use one device."
            )
    return rows
