"""A study's finished runs, as tables."""

import os
from collections.abc import Iterable
from copy import copy
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from deep_prototypes.analysis.intervals import Interval, t_interval
from deep_prototypes.errors import InputError, unknown
from deep_prototypes.runs import comparable
from deep_prototypes.runs.comparable import Record
from deep_prototypes.runs.config import TRUNKS
from deep_prototypes.runs.folder import Run, finished_runs
from deep_prototypes.runs.heads import HEADS
from deep_prototypes.runs.inputs import Inputs
from deep_prototypes.runs.study import Study
from deep_prototypes.wording import listed, quantity

# Which epoch stands for a run: the best on validation images, the papers' best on test images, or the last.
type Rule = Literal["validation", "best_test", "last"]
EPOCH_COLUMNS = {"validation": "selected_epoch", "best_test": "best_test_epoch", "last": "config.epochs"}
type Key = tuple[str, int]  # a head and a seed
DATA_NAMES = {"cifar10": "CIFAR-10", "cifar100": "CIFAR-100", "dots": "dot-pattern"}


def _cut(record: Record, history: pd.DataFrame) -> Record:
    """The record of a run that had ended with `history`, less the results that need its model."""
    by_epoch = history.set_index("epoch")
    selected = by_epoch["val_accuracy"].idxmax()
    of_the_model = ("scores", "prototype_offset", "open_set", "incremental")
    return {key: value for key, value in record.items() if key not in of_the_model} | {
        "config": record["config"] | {"epochs": len(history)},
        "selected_epoch": selected,
        "best_test_epoch": by_epoch["test_accuracy"].idxmax() if record["best_test_epoch"] else None,
        "train_seconds": history["seconds"].sum(),
        "separation": {"features": np.nan, "pca": by_epoch.loc[selected].get("pca_separation", np.nan)},
    }


class Results:
    """The finished runs in `<root>/<study>`, or those of some of its heads."""

    def __init__(self, folder: str | Path, heads: Iterable[str] | None = None) -> None:
        self.folder = Path(folder)
        found = {
            (run.path.parent.name, run.record["config"]["seed"]): run for run in finished_runs(self.folder)
        }
        order = [*HEADS, *sorted({head for head, _ in found})] if heads is None else heads
        self.runs = {key: found[key] for head in order for key in sorted(found) if key[0] == head}
        # Where each run's unpublished files are. `publish` points these at the runs that it copies.
        self.sources = dict(self.runs)
        self.left_out: dict[str, str] = {}
        self._records = {key: run.record for key, run in self.runs.items()}
        self._histories: dict[Key, pd.DataFrame] = {}
        self._scores: dict[Rule, pd.DataFrame] = {}
        self._pairs: dict[tuple[str, str], Results] = {}

    @classmethod
    def of(cls, study: Study, out: str | Path) -> Results:
        """The runs that follow `study`, with why the others are `left_out`. All of them, if none does."""
        everything, inputs = cls(Path(out, study.name)), Inputs()
        following, left_out = {}, {}
        for (head, seed), run in everything.runs.items():
            try:
                config = study.config(head, seed)
                if why := "; ".join(inputs.departures(run, config)):
                    raise InputError(why)
                following[head, seed] = run.record | {"varied": study.varied(head)}
            except InputError as error:
                left_out[f"{head}/seed-{seed}"] = str(error)
        if not following:
            return everything
        everything.left_out = left_out
        return everything._with(following)

    def _with(self, records: dict[Key, Record]) -> Results:
        part = copy(self)
        part.runs, part._records = {key: self.runs[key] for key in records}, records
        part._scores, part._pairs = {}, {}
        for cached in ("history", "records"):
            vars(part).pop(cached, None)
        return part

    def __bool__(self) -> bool:
        return bool(self.runs)

    def __or__(self, other: Results) -> Results:
        """These runs, and those of another study with other heads. `pair` still checks their recipes."""
        both = copy(self)
        both.runs, both.sources = self.runs | other.runs, self.sources | other.sources
        both._histories = {}
        return both._with(self._records | other._records)

    @property
    def heads(self) -> list[str]:
        return list(dict.fromkeys(head for head, _ in self.runs))

    def only(self, heads: Iterable[str], seeds: Iterable[int] | None = None) -> Results:
        wanted = {seed for _, seed in self.runs} if seeds is None else set(seeds)
        keys = [(head, seed) for head in heads for seed in sorted(wanted) if (head, seed) in self.runs]
        return self._with({key: self._records[key] for key in keys})

    def until(self, epoch: int) -> Results:
        """As if no run had gone past `epoch`. `runs` still holds the whole runs."""
        longer = [key for key, record in self._records.items() if record["config"]["epochs"] > epoch]
        cut = {key: _cut(self._records[key], self._history(key).iloc[:epoch]) for key in longer}
        return self._with(self._records | cut)

    def pair(self, head: str, baseline: str | None = None) -> Results:
        """Two heads' runs with the seeds that both have, up to the last epoch that all of them reached.

        Runs that differ by more than their study meant are an error. A variant's own `epochs` stand.
        """
        baseline = baseline or self.baseline
        if (head, baseline) not in self._pairs:
            both = self.only([baseline, head], set(self.seeds(baseline)) & set(self.seeds(head)))
            both.require_alike()
            epoch = comparable.common_epoch(list(both._records.values()))
            self._pairs[head, baseline] = both.until(epoch) if epoch else both
        return self._pairs[head, baseline]

    def require_alike(self) -> None:
        """Raise unless the runs differ only in what their study meant them to."""
        for one, other in combinations(self.runs, 2):
            if found := comparable.differences(self._records[one], self._records[other]):
                raise InputError(
                    f"{self.runs[one].path} and {self.runs[other].path} cannot be compared: "
                    f"{'; '.join(found)}. Delete the older one and run the study again."
                )

    def seeds(self, head: str) -> list[int]:
        if head not in self.heads:
            raise unknown(f"head in {self.folder}:", head, self.heads)
        return [seed for name, seed in self.runs if name == head]

    def first(self, head: str | None = None) -> Run:
        """The run with the lowest seed."""
        if not self:
            raise InputError(f"{self.folder} holds no finished run. Train it with `deep-prototypes run`.")
        head = head or self.heads[0]
        return self.runs[head, self.seeds(head)[0]]

    @property
    def baseline(self) -> str:
        return "softmax" if "softmax" in self.heads else self.heads[0]

    @property
    def judge(self) -> str | None:
        return self.first().record.get("judge")

    @property
    def floor(self) -> float:
        return self.first().record["human_loss_floor"]

    def _history(self, key: Key) -> pd.DataFrame:
        if key not in self._histories:
            self._histories[key] = self.runs[key].history
        return self._histories[key].iloc[: self._records[key]["config"]["epochs"]]

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for each head, seed and epoch."""
        tables = {key: self._history(key) for key in self.runs}
        return (
            pd.concat(tables, names=["head", "seed", None])
            .reset_index(["head", "seed"])
            .reset_index(drop=True)
        )

    @cached_property
    def records(self) -> pd.DataFrame:
        """Each `run.json`, flattened to columns such as `separation.pca`."""
        table = pd.json_normalize(list(self._records.values()))
        return table.set_index(pd.MultiIndex.from_tuples(self.runs, names=["head", "seed"]))

    @property
    def incremental(self) -> pd.DataFrame:
        """A row for each head, seed, covariance and step of class-incremental learning."""
        steps = self.records["incremental"].dropna().explode()
        return pd.DataFrame(steps.to_list(), index=steps.index).reset_index()

    def scores(self, rule: Rule = "validation") -> pd.DataFrame:
        """A row for each head and seed: its history at the epoch that `rule` picks, and its record."""
        if rule not in self._scores:
            chosen = self.records[EPOCH_COLUMNS[rule]].rename("epoch").reset_index()
            self._scores[rule] = chosen.merge(self.history).set_index(["head", "seed"]).join(self.records)
        return self._scores[rule].copy()

    def test_predictions(self, head: str, seed: int, rule: Rule = "validation") -> np.ndarray | None:
        """A run's test log-probabilities at the epoch that `rule` picks. None if they were not kept."""
        run, epoch = self.runs[head, seed], self.records.loc[(head, seed), EPOCH_COLUMNS[rule]]
        stored = {run.record["best_test_epoch"]: "test_best", run.record["selected_epoch"]: "test"}
        if (kept := run.predictions.get(stored.get(epoch, ""))) is not None:
            return kept
        return self.sources[head, seed].epoch(int(epoch)).get("test") if pd.notna(epoch) else None

    def mean(self, head: str, column: str, rule: Rule = "validation") -> Interval:
        """Over the head's seeds, each at its own length."""
        self.only([head]).require_alike()
        return t_interval(self.scores(rule).loc[head, column])

    def paired(
        self, head: str, column: str, baseline: str | None = None, rule: Rule = "validation"
    ) -> Interval:
        """`head` minus `baseline`, within their `pair`."""
        both = self.pair(head, baseline)
        if not both:
            return t_interval([])
        scores = both.scores(rule)
        if column not in scores and column in self.records:  # it needs the model, which a cut run lacks
            return t_interval([])
        return t_interval((scores[column][head] - scores[column][baseline or self.baseline]).dropna())

    def dips(self, column: str) -> pd.DataFrame:
        """For each head and seed: the `lowest` value, its `lowest_epoch`, and the `rise` to the last."""
        by_run = self.history.set_index("epoch").groupby(["head", "seed"], sort=False)[column]
        return pd.DataFrame(
            {"lowest": by_run.min(), "lowest_epoch": by_run.idxmin(), "rise": by_run.last() - by_run.min()}
        )

    def table(self, name: str) -> pd.DataFrame:
        """One of the tables that `publish` stores beside the runs."""
        names = dict.fromkeys(("head", "other", "model"), str)  # a variant may be called `null` or `0.10`
        table = pd.read_csv(self.folder / f"{name}.csv", dtype=names, keep_default_na=False, na_values=[""])
        return table[table["head"].isin(self.heads)] if "head" in table else table

    @property
    def scale(self) -> str:
        """What every result must state: trunk, images, epochs, seeds and hardware."""
        records = self.records
        trunks = [
            TRUNKS.get(trunk, trunk) + (f" at {width:.2g} of its width" if width != 1 else "")
            for trunk, width in records[["config.trunk", "config.width"]].drop_duplicates().to_numpy()
        ]
        data = listed(
            DATA_NAMES.get(name, name.removeprefix("./")) for name in records["config.dataset"].unique()
        )
        parts = [
            listed(trunks),
            quantity(records["images.train"], f"{data} training image"),
            quantity(records["config.epochs"], "epoch"),
            quantity((len(self.seeds(head)) for head in self.heads), "seed"),
            listed(records["device"].unique()),
        ]
        return "; ".join(parts)


def published_folder() -> Path:
    """`book/results`: in `$DEEP_PROTOTYPES_RESULTS`, or in the checkout around this notebook or package."""
    if chosen := os.environ.get("DEEP_PROTOTYPES_RESULTS"):
        return Path(chosen)
    for folder in (Path.cwd(), *Path.cwd().parents, *Path(__file__).parents):
        if (folder / "book" / "results").is_dir():
            return folder / "book" / "results"
    raise InputError(
        "The published results were not found. Work inside a checkout of deep-prototypes, or set "
        "DEEP_PROTOTYPES_RESULTS to its book/results folder."
    )


def published(study: str, heads: Iterable[str] | None = None) -> Results:
    """A study's published runs. False if it has none."""
    return Results(published_folder() / study, heads)
