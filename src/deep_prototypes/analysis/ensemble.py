"""All of a study's runs as one model of people, and what each of its parts is worth."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from deep_prototypes import readouts, scores
from deep_prototypes.analysis.intervals import bootstrap_interval
from deep_prototypes.analysis.results import Results
from deep_prototypes.data.dataset import Dataset
from deep_prototypes.readouts import HeavyTails, average, average_logits, out_of_fold
from deep_prototypes.runs.folder import Run

ENSEMBLE = "ensemble"
FINAL = "heavy tails"
ARRAYS = {"val", "test", "val_views", "test_views"}
LAPSES = (0.005, 0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1)


def applies(results: Results) -> bool:
    return bool(results) and all(run.predictions.keys() >= ARRAYS for run in results.runs.values())


def _read_out(
    runs: list[Run],
    data: Dataset,
    views: bool = True,
    lapse: float = readouts.LAPSE,
    pool: Callable[[Iterable[np.ndarray]], np.ndarray] = average_logits,
) -> dict[str, np.ndarray]:
    """Test log-probabilities under each read-out. Only validation labels set their parameters."""
    arrays = ("val_views", "test_views") if views else ("val", "test")
    val, test = (pool(run.predictions[array] for run in runs) for array in arrays)
    tails = HeavyTails.from_labels(val, data.val.labels, lapse)
    calibrated = scores.log_softmax(test, tails.temperature)
    return {
        "raw": test,
        "calibrated": calibrated,
        "lapse": readouts.with_lapse(calibrated, lapse),
        FINAL: tails(test),
    }


def predictions(results: Results, data: Dataset) -> np.ndarray:
    """The whole model's test log-probabilities."""
    return _read_out(list(results.runs.values()), data)[FINAL]


def _conditions(results: Results, data: Dataset, votes: np.ndarray) -> Iterator[tuple[Any, ...]]:
    """A head's rows hold one prediction for each seed, and the ensemble's hold one."""
    everyone = list(results.runs.values())
    groups = {head: [[results.runs[head, seed]] for seed in results.seeds(head)] for head in results.heads}
    for (name, models), views in product((groups | {ENSEMBLE: [everyone]}).items(), (False, True)):
        each = [_read_out(runs, data, views) for runs in models]
        for readout in each[0]:
            yield name, views, readout, [one[readout] for one in each]
    yield "ensemble of probabilities", True, FINAL, [_read_out(everyone, data, pool=average)[FINAL]]
    tails = out_of_fold(HeavyTails.from_judgments, _read_out(everyone, data)["raw"], votes)
    yield ENSEMBLE, True, "fitted tails", [tails]
    if all("test_fitted" in run.predictions for run in everyone):
        yield (
            ENSEMBLE,
            True,
            "fitted heads",
            [average_logits(run.predictions["test_fitted"] for run in everyone)],
        )


def tables(results: Results, data: Dataset, votes: np.ndarray) -> dict[str, pd.DataFrame]:
    """`ablation`: each condition's scores, and its gap from the whole model. `lapses`: other rates."""
    loss = partial(scores.human_loss, judgments=votes)
    whole, rows = loss(predictions(results, data)), []
    for model, views, readout, each in _conditions(results, data, votes):
        by_image = np.mean([loss(log_p) for log_p in each], axis=0)
        own, gap = bootstrap_interval(by_image), bootstrap_interval(by_image - whole)
        second = [scores.second_choice_agreement(log_p, votes) for log_p in each]
        rows.append(
            {"model": model, "views": views, "readout": readout}
            | {"test_accuracy": np.mean([log_p.argmax(axis=1) == data.test.labels for log_p in each])}
            | {"second_choice_agreement": np.nanmean(second)}
            | dict(zip(("human_loss", "low", "high", "gap", "gap_low", "gap_high"), own + gap, strict=True))
        )
    everyone = list(results.runs.values())
    lapses = [
        {"lapse": lapse, "readout": readout, "human_loss": loss(log_p).mean()}
        for lapse in LAPSES
        for readout, log_p in _read_out(everyone, data, lapse=lapse).items()
        if readout in ("lapse", FINAL)
    ]
    return {"ablation": pd.DataFrame(rows), "lapses": pd.DataFrame(lapses)}
