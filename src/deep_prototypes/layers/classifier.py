"""A trunk and a head as one Keras model."""

import copy
from typing import Any, Self

import keras
from keras import ops

# Importing Keras imports this module, perhaps half-way through `layers`: use its names at call time only.
from deep_prototypes import layers


@keras.saving.register_keras_serializable(package="deep_prototypes")
class Classifier(keras.Model):
    """Computes logits as `head(trunk(inputs))`, and passes the labels to a head that learns from them.

    Under `fit` there is nothing more to do. With `train_on_batch`, call `start_epoch` before each epoch.

    Args:
        trunk: A layer or model that maps inputs to features.
        head: Any layer that maps features to logits.

    Example:
        >>> model = Classifier(keras.layers.Identity(), layers.ClassMeanHead(2))
        >>> model.compile(loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        >>> model.head.adapt([[0.0], [4.0]], [0, 1])
        >>> model.predict(np.array([[3.0]]), verbose=0).tolist()
        [[-9.0, -1.0]]
    """

    def __init__(self, trunk: keras.Layer, head: keras.Layer, **kwargs: Any) -> None:
        # The trunk casts its own inputs, and may want more precision than the global policy has.
        super().__init__(**{"autocast": False, **kwargs})
        for name, layer in (("trunk", trunk), ("head", head)):
            if not isinstance(layer, keras.Layer):
                raise TypeError(f"Expected `{name}` to be a Keras layer or model. Received: {layer!r}.")
        self.trunk = trunk
        self.head = head
        self._batch = _Batch()
        if input_shape := getattr(trunk, "input_shape", None):
            self.build(input_shape)

    def build(self, input_shape: Any) -> None:
        if not (self.trunk.built and self.head.built):
            self.head(self.trunk(keras.tree.map_shape_structure(keras.KerasTensor, input_shape)))

    def call(self, inputs: Any, training: bool = False) -> Any:
        features = self.trunk(inputs, training=training)
        if not isinstance(self.head, layers.LabelObserver):
            return self.head(features, training=training)
        if training:
            self._batch.features = features
            trained = layers.host_models.model_in_training() or self
            if self.head.trainable and not (trained is self and self.compiled):
                raise ValueError(
                    f"{type(self.head).__name__} gets labels only in a compiled Classifier's own training. "
                    "Move the layers of any model around it into the trunk, or set `head.trainable = False`."
                )
        return self.head(features, training=False)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        # This is the one step of training that sees the labels and may update weights on every backend.
        is_linear = getattr(self.head, "activation", None) is keras.activations.linear
        if is_linear or isinstance(self.head, layers.Head):
            layers.host_models.check_loss_takes_logits(self)
        weights = sample_weight
        # On PyTorch, Keras's dry run uses labels of 1, which a lone class would refuse.
        if self._takes_integer_labels() and ops.is_tensor(y_pred) and y_pred.shape[-1] > 1:
            weights = self._label_weights(y_pred, y, sample_weight)
            y = layers.label_checks.checked_labels(y, weights, y_pred.shape[-1])
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        features, self._batch.features = self._batch.features, None
        if training and features is not None:
            loss = loss + self.head.observe(features, y, weights)
        return loss

    def start_epoch(self) -> None:
        """Tell the head that an epoch begins, which is when a condensing `ClassMeanHead` condenses."""
        if isinstance(self.head, layers.LabelObserver):
            self.head.start_epoch()

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> keras.callbacks.History:
        """`keras.Model.fit`, with `start_epoch` called before each epoch."""
        is_column = getattr(y, "shape", (0, 0))[1:] in ((), (1,))
        if is_column and self._takes_integer_labels() and isinstance(self.head, layers.Head):
            # Found in a step, a stray label would cost a JAX model its weights.
            weights = self._label_weights(ops.ones((len(y), 1)), y, kwargs.get("sample_weight"))
            layers.label_checks.checked_labels(y, weights, self.head.num_classes)
        start_epoch = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, logs: self.start_epoch())
        if isinstance(callbacks, keras.callbacks.CallbackList):
            callbacks = copy.copy(callbacks)
            callbacks.callbacks = [start_epoch, *callbacks.callbacks]
        else:
            callbacks = [start_epoch, *keras.tree.flatten(callbacks or [])]
        return super().fit(x, y, batch_size, epochs, verbose, callbacks, *args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        parts = {name: keras.saving.serialize_keras_object(getattr(self, name)) for name in ("trunk", "head")}
        return {**super().get_config(), **parts}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        parts = {
            name: keras.saving.deserialize_keras_object(config[name], custom_objects)
            for name in ("trunk", "head")
        }
        return cls(**{**config, **parts})

    def _takes_integer_labels(self) -> bool:
        return "sparse_categorical_crossentropy" in str(getattr(self.loss, "fn", self.loss))

    def _label_weights(self, logits: Any, labels: Any, sample_weight: Any) -> Any:
        """How much the loss counts each label."""
        ignored = layers.host_models.loss_settings(self.loss).get("ignore_class")
        not_ignored = None if ignored is None else ops.not_equal(labels, ignored)
        return layers.label_checks.example_weights(
            logits, sample_weight, layers.backend.mask_of(logits), not_ignored
        )


class _Batch:
    """Carries a batch's features from `call` to `compute_loss`, where Keras will not track them as state."""

    features: Any = None
