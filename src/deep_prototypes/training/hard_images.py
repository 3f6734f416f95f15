"""Spend an epoch on the images that the model still finds hard. The rest have almost no gradient."""

from typing import Any

import keras
import numpy as np
from keras import ops

from deep_prototypes.runs.config import RunConfig
from deep_prototypes.training.batches import images_in_epoch


class BatchLosses(keras.metrics.Metric):
    """Keeps each image's loss in the last batch, which `train_on_batch` would average away."""

    def __init__(self, batch_size: int) -> None:
        super().__init__(name="batch_losses")
        self.values = self.add_variable((batch_size,), "zeros", name="batch_losses")

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        self.values.assign(ops.categorical_crossentropy(y_true, y_pred, from_logits=True))

    def result(self) -> Any:
        return ops.mean(self.values)


def choose(losses: np.ndarray, config: RunConfig, epoch: int) -> np.ndarray:
    """An epoch's images in order, drawn without replacement in proportion to their losses. NaN is unseen."""
    rng = np.random.default_rng([config.seed, epoch, 2])
    priority = np.log(np.nan_to_num(losses, nan=1e9) + 1e-9) + rng.gumbel(size=len(losses))
    return rng.permutation(np.argsort(-priority)[: images_in_epoch(config, epoch, len(losses))])


def remember(losses: np.ndarray, rows: np.ndarray, seen: np.ndarray) -> None:
    """Half of the old loss stays, since one easy view of an image says little about its mirror."""
    losses[rows] = np.where(np.isnan(losses[rows]), seen, (losses[rows] + seen) / 2)
