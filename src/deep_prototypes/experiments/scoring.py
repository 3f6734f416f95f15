"""One model's predictions against judgments."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deep_prototypes import scores
from deep_prototypes.analysis import likeness
from deep_prototypes.analysis.intervals import Interval, t_interval
from deep_prototypes.data.names import name_key
from deep_prototypes.errors import InputError
from deep_prototypes.experiments.consistency import error_consistency
from deep_prototypes.judgments.account import Account
from deep_prototypes.judgments.answers import Judgments, read_judgments
from deep_prototypes.judgments.layout import Layout
from deep_prototypes.judgments.predictions import Predictions, in_cifar10_order, read_array, read_table
from deep_prototypes.judgments.sheets import Source
from deep_prototypes.scores import NO_CLASS
from deep_prototypes.wording import quantity

TITLES = {
    "human_loss": "Human loss (nats)",
    "human_loss_clipped": "Human loss, probabilities clipped at 1e-7",
    "floor": "Floor (nats)",
    "human_accuracy": "Human accuracy",
    "error_consistency": "Error consistency with people",
    "error_consistency_people": "Error consistency between people",
}


def _plain(table: pd.DataFrame) -> dict[str, dict[str, float | None]]:
    """For JSON, which has null where a number is NaN or infinite."""
    return dict(json.loads(table.to_json(orient="index", double_precision=15)))


@dataclass(frozen=True)
class Score:
    measures: pd.DataFrame  # a row for each measure: `value`, and its 95% interval from `low` to `high`
    likeness: pd.DataFrame | None  # given labels: the same, with `label_only` and `best_possible`
    by_image: pd.DataFrame  # a row for each judged image
    votes: int | None  # unknown when the judgments are proportions
    account: Account

    def as_json(self) -> dict[str, Any]:
        measures = _plain(self.measures)
        intervals = {
            name: None if row["low"] is None else [row["low"], row["high"]] for name, row in measures.items()
        }
        return {
            "images": len(self.by_image),
            "votes": self.votes,
            **{name: row["value"] for name, row in measures.items()},
            "intervals": intervals,
            "likeness": None if self.likeness is None else _plain(self.likeness),
            **self.account.as_json(),
        }

    def _heading(self) -> str:
        votes = f", {quantity(self.votes, 'vote')}" if self.votes else ""
        return f"{quantity(len(self.by_image), 'image')}{votes}; 95% intervals"

    def __repr__(self) -> str:
        lines = [self._heading()]
        for name, *interval in self.measures.itertuples():
            spec = ".2%" if name == "human_accuracy" else ".4f"
            lines.append(f"{TITLES[name]:43}{Interval(*interval):{spec}}")
        if self.likeness is not None:
            table = self.likeness.dropna(subset="value").rename_axis(None)
            lines += ["", table.to_string(float_format="{:z.4f}".format, na_rep="")]
        return "\n".join([*lines, "", *self.account.lines()])

    def _repr_html_(self) -> str:
        shown = [
            table.rename(titles).rename_axis(None).to_html(float_format="{:z.4f}".format, na_rep="")
            for table, titles in ((self.measures, TITLES), (self.likeness, likeness.TITLES))
            if table is not None
        ]
        notes = "".join(f"<li>{escape(line)}</li>" for line in self.account.lines())
        return f"<p>{self._heading()}</p>{''.join(shown)}<ul>{notes}</ul>"


def _read_run(folder: Path) -> Predictions:
    from deep_prototypes.runs.folder import Run

    run = Run(folder)
    if run.config.dataset != "cifar10":
        raise InputError(
            f"{folder} was trained on {run.config.dataset}, and only a cifar10 run is scored directly. Score "
            "the table that `deep-prototypes predict` writes."
        )
    if (log_probs := run.predictions.get("test")) is None:
        raise InputError(f"{folder} holds no test predictions.")
    return in_cifar10_order(log_probs, folder)


def _read(
    source: Source, sources: Source | Sequence[Source], layout: Layout, model: str | None, account: Account
) -> tuple[Predictions, Judgments]:
    path = None if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    if path and (path.is_dir() or path.suffix.lower() == ".npy"):
        predicted = _read_run(path) if path.is_dir() else read_array(path)
    else:
        predicted = read_table(source, layout, account, model)
    # A model's trials show only the classes that it happened to choose.
    # Among equal probabilities the first class is its choice, so the order must not be the file's.
    classes = [] if predicted.are_choices else sorted(predicted.log_probs, key=name_key)
    return predicted, read_judgments(
        sources, predicted.stimuli, layout, account, None, classes, guess_label=True
    )


def _labels(judgments: Judgments, account: Account) -> np.ndarray:
    """Labels only add measures, so bad ones do not stop the scoring."""
    try:
        return judgments.labels()
    except InputError as error:
        account.notes.append(f"The measures that need labels were left out. {error}")
        return np.full(len(judgments.stimuli.images), NO_CLASS)


def _aligned(predicted: Predictions, judgments: Judgments) -> tuple[np.ndarray, np.ndarray]:
    """Log-probabilities and votes, over the judgments' classes and then any that only the model chose."""
    log_probs = predicted.log_probs.rename(columns=name_key)
    classes = pd.Index(map(name_key, judgments.classes)).union(log_probs.columns, sort=False)
    if len(classes) == len(judgments.classes) + log_probs.shape[1]:
        raise InputError(
            f"{predicted.stimuli.source} answers {list(log_probs)[:10]} and people {judgments.classes[:10]}. "
            "Say which is which with --key KEY=CLASS."
        )
    votes = np.pad(judgments.votes(), ((0, 0), (0, len(classes) - len(judgments.classes))))
    return log_probs.reindex(columns=classes, fill_value=-np.inf).to_numpy(), votes


def _by_image(log_probs: np.ndarray, votes: np.ndarray) -> pd.DataFrame:
    values = {"human_loss": scores.human_loss(log_probs, votes)}
    if np.isinf(values["human_loss"]).any():
        values["human_loss_clipped"] = scores.human_loss(scores.clipped(log_probs), votes)
    values |= {"floor": scores.entropy(votes), "human_accuracy": scores.human_agreement(log_probs, votes)}
    return pd.DataFrame(values, dtype=float)


@np.errstate(invalid="ignore")  # an infinite loss has no interval
def _means(by_image: pd.DataFrame) -> dict[str, Interval]:
    means = {}
    for name, values in by_image.items():
        mean, low, high = t_interval(values)
        means[name] = Interval(mean, *np.clip([low, high], 0, 1 if name == "human_accuracy" else np.inf))
    return means


def _cautions(by_image: pd.DataFrame, log_probs: np.ndarray, votes: np.ndarray) -> Iterator[str]:
    if impossible := np.isinf(by_image["human_loss"]).sum():
        yield (
            f"on {quantity(impossible, 'image')}, an answer that people gave has probability 0, so the loss "
            "is infinite. If that comes of rounding, save more decimals."
        )
    first_choices = np.bincount(log_probs.argmax(axis=1), minlength=votes.shape[1]) / len(votes)
    chance = first_choices @ (votes == votes.max(axis=1, keepdims=True)).mean(axis=0)
    margin = 3 * np.sqrt(abs(chance * (1 - chance)) / len(votes))
    if len(votes) >= 30 and by_image["human_accuracy"].mean() < chance + margin:
        yield (
            f"it agrees with people little more than chance would ({chance:.0%}). Check the order of its "
            "images and classes, whether they are numbered from 0 or from 1, and any --key."
        )


def score(
    predictions: Source, judgments: Source | Sequence[Source], *, model: str | None = None, **options: Any
) -> Score:
    """Score a model's probabilities, or its trials, against people's judgments.

    Each is a path or a DataFrame, and `judgments` may be several, or "cifar10h". `options` are those of the
    command, such as `key={"f": "dog", "j": "cat"}` or `exclude="block=warmup"`.
    """
    account = Account()
    predicted, read = _read(predictions, judgments, Layout(**options), model, account)
    (log_probs, votes), labels = _aligned(predicted, read), _labels(read, account)
    is_right, judged = log_probs.argmax(axis=1) == labels, votes.any(axis=1)
    source, images = predicted.stimuli.source, pd.Index(predicted.stimuli.images, name="image")
    if len(unjudged := images[~judged]):
        account.notes.append(
            f"{source}: left out {quantity(len(unjudged), 'image')} with no votes, such as {unjudged[0]!r}."
        )
    log_probs, votes = log_probs[judged], votes[judged]
    by_image = _by_image(log_probs, votes).set_axis(images[judged])
    account.notes += [f"{source}: {caution}" for caution in _cautions(by_image, log_probs, votes)]
    means, has_labels, beside_labels = _means(by_image), (labels[judged] != NO_CLASS).any(), None
    if has_labels and "participant" in read.table:
        means |= error_consistency(read.table, labels, is_right)
    if has_labels and not predicted.are_choices:
        finite = np.where(np.isneginf(log_probs), np.log(scores.KERAS_EPSILON), log_probs)
        beside_labels = likeness.measures(finite, votes, labels[judged])
    measures = pd.DataFrame(
        map(list, means.values()), pd.Index(means, name="measure"), ["value", "low", "high"]
    )
    return Score(measures, beside_labels, by_image, round(votes.sum()) if read.are_counts else None, account)
