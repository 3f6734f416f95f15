"""What `compare` returns."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deep_prototypes.experiments import destination
from deep_prototypes.experiments.experiment import Experiment
from deep_prototypes.runs.files import write_arrays, write_bytes, write_csv


@dataclass(frozen=True, repr=False)
class Comparison:
    """A notebook shows it as the report. Each table is what the CSV file of its name holds."""

    experiment: Experiment
    source: str  # the best trunk, or the table of features
    points: np.ndarray  # its features, as the models saw them
    probabilities: np.ndarray  # held out: the models of `scores` x groups x images x classes
    summary: dict[str, Any]
    scores: pd.DataFrame
    trunks: pd.DataFrame | None = None  # with several
    fits: pd.DataFrame | None = None  # this and the rest, with a design
    parameters: pd.DataFrame | None = None
    groups: pd.DataFrame | None = None
    stimuli: pd.DataFrame | None = None

    @property
    def favoured(self) -> str | None:
        """`exemplar`, `prototype` or None."""
        return self.summary["favoured"]

    @property
    def verdict(self) -> str:
        return self.summary["verdict"]

    @property
    def methods(self) -> str:
        return self.summary["methods"]

    @property
    def predictions(self) -> pd.DataFrame:
        experiment = self.experiment
        group, image = np.nonzero(experiment.observed.judged)
        names = {"group": np.array(experiment.groups)[group]} if self.summary["by"] else {}
        index = pd.MultiIndex.from_frame(pd.DataFrame(names | {"image": np.array(experiment.images)[image]}))
        parts = [
            pd.DataFrame(p[group, image], index, experiment.classes, np.float32) for p in self.probabilities
        ]
        return pd.concat(parts, keys=self.scores["model"]).reset_index(allow_duplicates=True)

    @property
    def features(self) -> pd.DataFrame | None:
        """From a trunk, in the form that --features reads, so that it need not run again."""
        if not self.summary["trunk"]:
            return None
        experiment = self.experiment
        # Labels that differ between groups came from the judgments, which will give them again.
        shared = np.where(np.ptp(experiment.labels, axis=0).any(), -1, experiment.labels[0])
        names = pd.DataFrame(
            {"image": experiment.images, "label": np.array([*experiment.classes, ""])[shared]}
        )
        return names.join(experiment.features[self.source].astype(np.float32))

    @property
    def models(self) -> pd.DataFrame:
        """A row for each model: its held-out loss and, with a design, its fit summed over the groups."""
        losses = self.scores.set_index("model").filter(regex="^(human_loss|tied)")
        if self.fits is None:
            return losses
        totals = self.fits.groupby("model", sort=False)[["parameters", "log_likelihood", "aic", "bic"]].sum()
        return totals.join(losses["human_loss"]).fillna(self.summary["chance_loss"])

    def __repr__(self) -> str:
        tables = [self.models]
        if self.trunks is not None:
            tables.insert(0, self.trunks.set_index("trunk")[["model", "human_loss", "tied_with_best"]])
        parts = [table.rename_axis(None).to_string(float_format="{:.3f}".format) for table in tables]
        if self.summary["by"]:
            parts.append(
                "Best fit: " + ", ".join(f"{name} for {n}" for name, n in self.summary["best_for"].items())
            )
        return "\n\n".join(["\n".join(self.experiment.account.lines()), *parts, self.verdict])

    def _repr_html_(self) -> str:
        from deep_prototypes.experiments.page import render

        return render(self)

    def save(self, out: str | Path) -> None:
        """Write the report and its tables. Only files that an earlier comparison wrote are replaced."""
        from deep_prototypes.experiments.page import render

        out, observed = Path(out), self.experiment.observed
        tables = {
            f"{name}.csv": table for name in destination.TABLES if (table := getattr(self, name)) is not None
        }
        inputs = [Path(file) for entry in self.summary["read"] for file in entry["files"]]
        destination.check_destination(out, inputs, tables)
        files = destination.clear(out, inputs) | {*destination.ALWAYS, *tables}
        # The summary goes first: it is what lets a later run replace the rest.
        summary = json.dumps(self.summary | {"files": sorted(files)}, indent=2, allow_nan=False)
        write_bytes(out / destination.SUMMARY, f"{summary}\n".encode())
        for name, table in tables.items():
            write_csv(out / name, table)
        group, image = np.nonzero(observed.judged)
        arrays = {
            "features": self.points[observed.judged.any(axis=0)],
            "members": observed.labels[group, image],
            "votes": observed.votes[group, image],
            "probabilities": self.probabilities[:, group, image],
        }
        write_arrays(out / destination.ARRAYS, arrays, compress=False)
        write_bytes(out / destination.PAGE, render(self, whole_page=True).encode(errors="replace"))
