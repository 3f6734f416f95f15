"""Measures of likeness to people that a more accurate model does not win by default.

Each stands beside what the true label alone achieves, and beside the best that any model could or, for
error consistency, that people do.
"""

import numpy as np
import pandas as pd

from deep_prototypes import scores
from deep_prototypes.analysis.intervals import t_interval

TITLES = {
    "human_loss": "Human loss (nats)",
    "matched_accuracy_gap": "Human loss, less that of the same answers shuffled within each class (nats)",
    "off_label_loss": "Loss on the votes that did not go to the label (nats)",
    "second_choice_agreement": "Same second choice (share of images)",
    "typicality": "Typicality: the model's doubt against people's, within classes (rank correlation)",
    "pooled_error_consistency": "Error consistency with a voter drawn afresh for each image (kappa)",
}
HALVINGS = 10


def label_lookup(judgments: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Log-probabilities from the label alone: the votes on the class's other images, and one uniform row."""
    share = scores.proportions(judgments)
    totals = pd.DataFrame(share).groupby(labels).transform("sum").to_numpy()
    return scores.log_softmax(np.log(totals - share + 1 / share.shape[1]))


def shuffled_loss(log_probs: np.ndarray, judgments: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's expected human loss on a random image of its class. That keeps accuracy and confidence."""
    class_share = pd.DataFrame(scores.proportions(judgments)).groupby(labels).transform("mean")
    return scores.human_loss(log_probs, class_share.to_numpy())


def off_label_loss(log_probs: np.ndarray, judgments: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The cross-entropy of a vote, given that it is not the label. Images count by their share of such votes.

    There is a value for each image that has any, scaled so that a plain mean and its interval are right.
    """
    is_label = np.eye(judgments.shape[1], dtype=bool)[labels]
    dissent = np.where(is_label, 0, scores.proportions(judgments))
    rows = dissent.any(axis=1)
    if not rows.any() or judgments.shape[1] < 3:
        return np.array([])
    among_others = scores.log_softmax(np.where(is_label, -np.inf, log_probs)[rows])
    losses, weights = scores.human_loss(among_others, dissent[rows]), dissent[rows].sum(axis=1)
    mean = np.average(losses, weights=weights)
    return mean + (losses - mean) * weights / weights.mean()


def doubt(log_probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The log-odds against the label. For a prototype head, how far its prototype is beside the others."""
    is_label = np.eye(log_probs.shape[1], dtype=bool)[labels]
    return np.logaddexp.reduce(np.where(is_label, -np.inf, log_probs), axis=1) - log_probs[is_label]


def within_class_ranks(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Ranks within each class, with mean 0 in each and variance 1 over all. NaN if no class varies."""
    # Rounded, since equal entropies that were summed in another order must still tie.
    ranks = pd.Series(values).round(10).groupby(labels).rank(pct=True)
    centred = (ranks - ranks.groupby(labels).transform("mean")).round(12)
    return (centred / centred.std(ddof=0)).to_numpy()


def typicality(distances: np.ndarray, judgments: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each image's part in the within-class rank correlation of `distances` with its votes' entropy."""
    return within_class_ranks(distances, labels) * within_class_ranks(scores.entropy(judgments), labels)


def _are_counts(judgments: np.ndarray) -> bool:
    return np.array_equal(judgments, judgments.round())


def typicality_ceiling(judgments: np.ndarray, labels: np.ndarray) -> float:
    """The typicality that each image's true entropy would have. NaN without counts."""
    if not _are_counts(judgments):
        return np.nan
    votes, correlations = judgments.astype(int), []
    for seed in range(HALVINGS):
        half = np.random.default_rng(seed).binomial(votes, 0.5)
        rows = half.any(axis=1) & (votes - half).any(axis=1)
        if not rows.any():
            return np.nan
        correlations.append(typicality(scores.entropy(half[rows]), (votes - half)[rows], labels[rows]).mean())
    return scores.highest_correlation(correlations)


def pooled_error_consistency(log_probs: np.ndarray, judgments: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each image's part in the error consistency (Geirhos et al. 2020) of the model and a random voter."""
    model = log_probs.argmax(axis=1) == labels
    people = scores.proportions(judgments)[np.arange(len(labels)), labels]
    return scores.kappa((model - model.mean()) * (people - people.mean()), model.mean(), people.mean())


def error_consistency_of_voters(judgments: np.ndarray, labels: np.ndarray) -> float:
    """The same between two different voters. NaN without counts."""
    votes, right = judgments.sum(axis=1), judgments[np.arange(len(labels)), labels]
    if not _are_counts(judgments) or votes.max() < 2:
        return np.nan
    votes, right = votes[votes > 1], right[votes > 1]
    accuracy, both_right = (right / votes).mean(), (right * (right - 1) / (votes * (votes - 1))).mean()
    return float(scores.kappa(both_right - accuracy**2, accuracy, accuracy))


def by_image(log_probs: np.ndarray, judgments: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """For each measure, values whose mean it is. They pair up between two models of the same images."""
    loss = scores.human_loss(log_probs, judgments)
    values = {
        "human_loss": loss,
        "matched_accuracy_gap": loss - shuffled_loss(log_probs, judgments, labels),
        "off_label_loss": off_label_loss(log_probs, judgments, labels),
        "second_choice_agreement": scores.second_choice_agreement(log_probs, judgments),
        "typicality": typicality(doubt(log_probs, labels), judgments, labels),
        "pooled_error_consistency": pooled_error_consistency(log_probs, judgments, labels),
    }
    return {name: value[~np.isnan(value)] for name, value in values.items()}


def measures(log_probs: np.ndarray, judgments: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    """A row for each of `TITLES`: its `value` from `low` to `high`, `label_only` and `best_possible`.

    The interval is 95%, over images. A negative label leaves its image out. What the data cannot give is NaN.
    """
    log_probs, judgments, labels = (array[labels >= 0] for array in (log_probs, judgments, labels))

    def means(predictions: np.ndarray) -> dict[str, float]:
        values = by_image(predictions, judgments, labels)
        return {name: t_interval(value).mean for name, value in values.items()}

    own = {name: t_interval(value) for name, value in by_image(log_probs, judgments, labels).items()}
    table = pd.DataFrame(own.values(), list(own)).rename(columns={"mean": "value"})
    # The label says nothing of single images, though leaving each one out of the lookup makes it seem to.
    table["label_only"] = means(label_lookup(judgments, labels)) | {
        "matched_accuracy_gap": 0.0,
        "typicality": 0.0,
    }
    best = means(np.log(scores.proportions(judgments).clip(np.finfo(float).tiny)))
    table["best_possible"] = best | {
        "matched_accuracy_gap": best["human_loss"] - shuffled_loss(log_probs, judgments, labels).mean(),
        "typicality": typicality_ceiling(judgments, labels),
        "pooled_error_consistency": error_consistency_of_voters(judgments, labels),
    }
    return table.rename_axis("measure")
