"""The analyses that need each image's label and votes. `publish` stores them, so the book needs neither."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from deep_prototypes import scores
from deep_prototypes.analysis.image_errors import image_errors
from deep_prototypes.analysis.intervals import bootstrap_interval
from deep_prototypes.analysis.likeness import measures
from deep_prototypes.analysis.results import Results, Rule
from deep_prototypes.runs.folder import Run

type Rows = Iterator[dict[str, Any]]
CONFIDENCE_BINS = (0, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 1)
TEMPERATURES = 2.0 ** np.linspace(-1.5, 2.5, 41)


def log_probs(run: Run) -> dict[str, np.ndarray]:
    """Raw, and calibrated at the temperature that the run fitted to validation labels at that epoch."""
    epoch = run.record["selected_epoch"]
    stored, temperature = run.predictions["test"], run.history["temperature"].iloc[epoch - 1]
    return {"raw": scores.log_softmax(stored), "calibrated": scores.log_softmax(stored, temperature)}


def bootstrap(results: Results, labels: np.ndarray, votes: np.ndarray) -> Rows:
    """Each head's difference from the baseline, averaged over their seeds, with an interval over images."""

    def by_image(pair: Results, head: str, seed: int, rule: Rule) -> pd.DataFrame | None:
        if (stored := pair.test_predictions(head, seed, rule)) is None:
            return None
        raw = scores.log_softmax(stored)
        calibrated = scores.log_softmax(stored, pair.scores(rule).loc[(head, seed), "temperature"])
        return pd.DataFrame(
            {
                "test_accuracy": 1.0 * (raw.argmax(axis=1) == labels),
                "human_loss": scores.human_loss(raw, votes),
                "human_loss_calibrated": scores.human_loss(calibrated, votes),
                "second_choice_agreement": scores.second_choice_agreement(raw, votes),
            }
        )

    rules: tuple[Rule, ...] = ("validation", "best_test")
    for rule, head in product(rules, [head for head in results.heads if head != results.baseline]):
        pair = results.pair(head)
        values = {key: table for key in pair.runs if (table := by_image(pair, *key, rule)) is not None}
        if pair and values.keys() == pair.runs.keys():
            gaps = [values[head, seed] - values[results.baseline, seed] for seed in pair.seeds(head)]
            for score, gap in (sum(gaps[1:], gaps[0]) / len(gaps)).items():
                yield {"head": head, "rule": rule, "score": score, **bootstrap_interval(gap)._asdict()}


def reliability(results: Results, labels: np.ndarray, votes: np.ndarray) -> Rows:
    """By the model's confidence: how often its answer is the label, and its share of the votes."""
    share = scores.proportions(votes)
    for (head, seed), run in results.runs.items():
        for kind, log_p in log_probs(run).items():
            answer = log_p.argmax(axis=1)
            images = pd.DataFrame(
                {
                    "confidence": np.exp(log_p.max(axis=1)),
                    "accuracy": answer == labels,
                    "vote_share": share[np.arange(len(answer)), answer],
                }
            )
            for index, group in images.groupby(np.digitize(images["confidence"], CONFIDENCE_BINS[1:-1])):
                yield {
                    "head": head,
                    "seed": seed,
                    "kind": kind,
                    "bin": index,
                    "images": len(group),
                    **group.mean(),
                }


def breakdown(results: Results, labels: np.ndarray, votes: np.ndarray) -> Rows:
    """The human loss in four parts that add up to it."""
    unanimous, floor = np.count_nonzero(votes, axis=1) == 1, scores.entropy(votes)
    for (head, seed), run in results.runs.items():
        both = log_probs(run)
        right = both["raw"].argmax(axis=1) == labels
        losses = {kind: scores.human_loss(log_p, votes) for kind, log_p in both.items()} | {"floor": floor}
        for people, agreed in (("unanimous", unanimous), ("contested", ~unanimous)):
            for model, answered in (("right", right), ("wrong", ~right)):
                rows = agreed & answered
                parts = {kind: loss[rows].sum() / len(labels) for kind, loss in losses.items()}
                yield {
                    "head": head,
                    "seed": seed,
                    "people": people,
                    "model": model,
                    "images": rows.sum(),
                    **parts,
                }


def temperatures(results: Results, labels: np.ndarray, votes: np.ndarray) -> Rows:
    """Both losses of each head's first seed, at each temperature."""
    for head in results.heads:
        stored = results.first(head).predictions["test"]
        for temperature in TEMPERATURES:
            log_p = scores.log_softmax(stored, temperature)
            yield {
                "head": head,
                "temperature": temperature,
                "human_loss": scores.human_loss(log_p, votes).mean(),
                "test_loss": scores.label_loss(log_p, labels).mean(),
            }


def likeness(results: Results, labels: np.ndarray, votes: np.ndarray) -> Rows:
    """Each calibrated run's measures of likeness to people."""
    for (head, seed), run in results.runs.items():
        table = measures(log_probs(run)["calibrated"], votes, labels).reset_index()
        yield from ({"head": head, "seed": seed, **row} for row in table.to_dict("records"))


TABLES: tuple[Callable[[Results, np.ndarray, np.ndarray], Rows], ...] = (
    bootstrap,
    reliability,
    breakdown,
    temperatures,
    likeness,
    image_errors,
)


def tables(results: Results, labels: np.ndarray, votes: np.ndarray) -> dict[str, pd.DataFrame]:
    made = {table.__name__: pd.DataFrame(table(results, labels, votes)) for table in TABLES}
    return {name: table for name, table in made.items() if len(table)}
