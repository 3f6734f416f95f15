"""Copy a study's finished runs into the book: scores and predictions, never weights, pixels or votes."""

import shutil
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from deep_prototypes.analysis import ensemble, per_image
from deep_prototypes.analysis.projections import run_projections
from deep_prototypes.analysis.results import Key, Results
from deep_prototypes.data.dataset import Dataset
from deep_prototypes.errors import InputError, RunError
from deep_prototypes.runs.files import replacing, revising, write_arrays, write_bytes
from deep_prototypes.runs.folder import Run, departures, finished_runs
from deep_prototypes.runs.inputs import Inputs, load_data
from deep_prototypes.runs.study import Study


def _copy(run: Run, target: Run, study: Study, is_first: bool) -> None:
    record, kept = run.record, study.file.published
    arrays: dict[str, np.ndarray] = {key: array for key, array in run.predictions.items() if key in kept}
    if record["best_test_epoch"] == record["selected_epoch"] and "test" in arrays:
        arrays.pop("test_best", None)
    projections = run_projections(run) if is_first and "projections" in kept else {}
    if target.path.exists():
        shutil.rmtree(target.path)
    for name, content in (("predictions", arrays), ("projections", projections)):
        if content:
            write_arrays(target.path / f"{name}.npz", content)
    write_bytes(target.path / "history.csv", (run.path / "history.csv").read_bytes())
    target.write_record(record | {"varied": study.varied(run.config.head)})
    if not run.finished or run.record != record:
        raise RunError(f"{run.path} changed while it was copied, so nothing was published. Try again.")


def _check(run: Run, study: Study, inputs: Inputs) -> None:
    config = study.config(run.config.head, run.config.seed)
    if run.path.parts[-2:] != Run.at("", "", config).path.parts:
        raise InputError(
            f"{run.path} is a copy of {config.head}/seed-{config.seed}. Move it out of the study."
        )
    if config.open_set not in (None, run.config.open_set):
        raise InputError(f"{run.path} has no open-set scores on {config.open_set}. Run the study again.")
    if differences := inputs.departures(run, config):
        raise InputError(
            f"{run.path} does not follow the study file: {'; '.join(differences)}. "
            "Delete it and run the study again, or publish it from a study file of its own."
        )


def _adds_to(run: Run, published: Run) -> bool:
    """A prefix never replaces its whole, and no scores are dropped."""
    try:
        if departures(published.record, run.config, run.record["data_hashes"]):
            return True
        epochs = len(published.history)
    except InputError:  # not published yet, or damaged
        return True
    if epochs <= run.config.epochs and published.config.open_set and not run.config.open_set:
        raise InputError(
            f"{published.path} has open-set scores that {run.path} lacks. Add them with "
            f"`run --set open_set={published.config.open_set}`, or delete the published run."
        )
    return epochs <= run.config.epochs


def tables(results: Results, data: Dataset, votes: np.ndarray) -> dict[str, pd.DataFrame]:
    """The analyses that need labels or votes, from the arrays that were published."""
    made = per_image.tables(results, data.test.labels, votes)
    return made | ensemble.tables(results, data, votes) if ensemble.applies(results) else made


def _earlier_errors(results: Results, replaced: Collection[Key]) -> pd.DataFrame:
    """Rows of `image_errors` need unpublished files, so those of the runs that stay cannot be made again."""
    rows = results.table("image_errors")
    named = rows[["head", "other", "seed"]].to_numpy()
    return rows[
        [(head, seed) not in replaced and (other, seed) not in replaced for head, other, seed in named]
    ]


def write_table(folder: Path, name: str, table: pd.DataFrame) -> None:
    text = table.to_csv(index=False, float_format="%.6g", lineterminator="\n")
    write_bytes(folder / f"{name}.csv", text.encode())


def _write_tables(results: Results, data: Dataset, votes: np.ndarray, replaced: Collection[Key]) -> None:
    made = tables(results, data, votes)
    if (results.folder / "image_errors.csv").exists():
        made["image_errors"] = pd.concat([_earlier_errors(results, replaced), made.get("image_errors")])
    for name, table in made.items():
        write_table(results.folder, name, table)
    if ensemble.applies(results):
        with replacing(results.folder / "ensemble.npy") as partial:
            np.save(partial, ensemble.predictions(results, data).astype(np.float16))


def publish(study: Study, out: Path, to: Path) -> int:
    """Add or replace the runs that `out` has, all or none; other published runs stay. Returns how many."""
    if out.resolve() == to.resolve():
        raise InputError("--out and --to name the same folder. Publish from your runs into the book.")
    results = Results(out / study.name)
    first = results.first()
    scored = "judge" in first.record and "test" in study.file.published
    inputs = Inputs(checks_built_in=scored)
    for run in results.runs.values():
        _check(run, study, inputs)
        run.require_whole()
    data = load_data(study.config(first.config.head, first.config.seed)) if scored else None

    with revising(to / study.name) as draft:
        targets = {key: Run.at(to, study.name, run.config) for key, run in results.runs.items()}
        copies = {key: run for key, run in results.runs.items() if _adds_to(run, targets[key])}
        for run in finished_runs(to / study.name):
            if run not in (targets[key] for key in copies):
                _check(run, study, inputs)
        for (head, seed), run in copies.items():
            target = Run.at(draft.parent, draft.name, run.config)
            _copy(run, target, study, is_first=seed == results.seeds(head)[0])
        published = Results(draft)
        published.sources |= copies
        published.require_alike()
        if data and data.judgments is not None:
            _write_tables(published, data, data.judgments, copies)
    return len(copies)
