"""The scores of a model after an epoch. They are recorded, and only validation accuracy is acted on."""

import keras
import numpy as np
from keras import ops

from deep_prototypes import gaussians, layers, scores
from deep_prototypes.data.dataset import Dataset, Split
from deep_prototypes.training.predictor import Predictor

type Row = dict[str, float]


def _label_scores(prefix: str, log_probs: np.ndarray, labels: np.ndarray) -> Row:
    return {
        f"{prefix}_loss": scores.label_loss(log_probs, labels).mean(),
        f"{prefix}_accuracy": (log_probs.argmax(axis=1) == labels).mean(),
    }


def _human_scores(log_probs: np.ndarray, judgments: np.ndarray, temperature: float) -> Row:
    second = scores.second_choice_agreement(log_probs, judgments)
    return {
        "human_loss": scores.human_loss(log_probs, judgments).mean(),
        "human_accuracy": scores.human_agreement(log_probs, judgments).mean(),
        "human_loss_calibrated": scores.human_loss(
            scores.log_softmax(log_probs, temperature), judgments
        ).mean(),
        "human_loss_clipped": scores.human_loss(scores.clipped(log_probs), judgments).mean(),
        "second_choice_agreement": np.nanmean(second),
    }


def relative_mean_distance(head: layers.PrototypeHead, features: np.ndarray, labels: np.ndarray) -> float:
    """DeepNCM's R: each prototype's squared distance from its class's true mean, over that mean's own."""
    means = ops.convert_to_numpy(head.means)
    true = gaussians.class_means(features, labels, len(means))
    return float(np.nanmean(np.square(means - true).sum(axis=1) / np.square(true).sum(axis=1)))


def _variance_scores(head: keras.Layer) -> Row:
    if not isinstance(head, layers.GaussianHead) or head.covariance == "identity" or head.rank:
        return {}
    log_variances = np.log(head.variances)
    return {"log_variance_mean": log_variances.mean(), "log_variance_spread": log_variances.std()}


def evaluate(
    predictor: Predictor, data: Dataset, train_sample: Split, size: tuple[int, ...], validation_only: bool
) -> tuple[Row, dict[str, np.ndarray]]:
    """A row of the history, and the arrays behind it."""
    features, val = predictor(data.val.images, size)
    arrays = {"val": val}
    row = {
        **_label_scores("train_sample", predictor(train_sample.images, size)[1], train_sample.labels),
        **_label_scores("val", val, data.val.labels),
        **_variance_scores(predictor.model.head),
        "temperature": scores.fit_temperature(val, data.val.labels),
        "logit_scale": val.std(axis=1).mean(),
        "feature_norm": np.linalg.norm(features, axis=1).mean(),
    }
    if not validation_only and np.isfinite(row["val_loss"]):
        features, test = predictor(data.test.images, size)
        arrays |= {"test": test, "test_plane": scores.principal_plane(features)}
        row |= _label_scores("test", test, data.test.labels)
        row["pca_separation"] = scores.separation(arrays["test_plane"], data.test.labels)
        if data.judgments is not None:
            row |= _human_scores(test, data.judgments, row["temperature"])
    return {key: float(value) for key, value in row.items()}, arrays
