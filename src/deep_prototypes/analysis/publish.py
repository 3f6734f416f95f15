"""Copy a study's finished runs into the book: scores and predictions, never weights, pixels or votes."""

from pathlib import Path

import numpy as np
import pandas as pd

from deep_prototypes.analysis import ensemble, per_image
from deep_prototypes.analysis.projections import run_projections
from deep_prototypes.analysis.results import Results
from deep_prototypes.data.dataset import Dataset
from deep_prototypes.errors import InputError
from deep_prototypes.runs.files import replacing, write_arrays, write_bytes
from deep_prototypes.runs.folder import Run
from deep_prototypes.runs.inputs import load_data
from deep_prototypes.runs.study import Study


def _copy(run: Run, target: Run, kept: tuple[str, ...], is_first: bool) -> None:
    record = run.record
    arrays = {key: array for key, array in run.predictions.items() if key in kept}
    if record["best_test_epoch"] == record["selected_epoch"] and "test" in arrays:
        arrays.pop("test_best", None)
    projections = run_projections(run) if is_first and "projections" in kept else {}
    (target.path / "run.json").unlink(missing_ok=True)
    for name, content in (("predictions", arrays), ("projections", projections)):
        if content:
            write_arrays(target.path / f"{name}.npz", content)
        else:
            (target.path / f"{name}.npz").unlink(missing_ok=True)
    write_bytes(target.path / "history.csv", (run.path / "history.csv").read_bytes())
    target.write_record(record)


def tables(results: Results, data: Dataset, votes: np.ndarray) -> dict[str, pd.DataFrame]:
    """The analyses that need labels or votes, from the arrays that were published."""
    made = per_image.tables(results, data.test.labels, votes)
    return made | ensemble.tables(results, data, votes) if ensemble.applies(results) else made


def publish(study: Study, out: Path, to: Path) -> int:
    """Add or replace the runs that `out` has; other published runs stay. Returns how many were copied."""
    results, copies = Results(out / study.name), []
    if out.resolve() == to.resolve():
        raise InputError("--out and --to name the same folder. Publish from your runs into the book.")
    first = results.first()
    for (head, seed), run in results.runs.items():
        config = study.config(head, seed)
        if differences := config.differences(run.config):
            raise InputError(
                f"{run.path} does not follow the study file: {'; '.join(differences)}. "
                "Write those settings in a study file of their own, and publish that."
            )
        target = Run.at(to, study.name, config)
        same_run = target.finished and not config.differences(target.config)
        if not (same_run and target.config.epochs > run.config.epochs):  # a prefix never replaces its whole
            copies.append((run, target, seed == results.seeds(head)[0]))
    scored = "judge" in first.record and "test" in study.file.published
    data = load_data(study.config(first.config.head, first.config.seed)) if scored else None

    for run, target, is_first in copies:
        _copy(run, target, study.file.published, is_first)
    if data and data.judgments is not None:
        copied = Results(to / study.name)
        for name, table in tables(copied, data, data.judgments).items():
            text = table.to_csv(index=False, float_format="%.6g", lineterminator="\n")
            write_bytes(copied.folder / f"{name}.csv", text.encode())
        if ensemble.applies(copied):
            with replacing(copied.folder / "ensemble.npy") as partial:
                np.save(partial, ensemble.predictions(copied, data).astype(np.float16))
    return len(copies)
