"""The run folder, `<root>/<study>/<head>/seed-<n>/`: all that training and reading share."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock, Timeout

from deep_prototypes.errors import InputError, RunError
from deep_prototypes.runs import checkpoint
from deep_prototypes.runs.config import RunConfig
from deep_prototypes.runs.files import as_float16, is_whole_archive, read_arrays, write_arrays, write_bytes
from deep_prototypes.wording import listed

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
OUTPUT_ARCHIVES = ("predictions.npz", "features.npz", "model.keras")


def departures(stored: dict[str, Any], config: RunConfig, data_hashes: dict[str, str] | None) -> list[str]:
    """Why a record, or a checkpoint's header, is of another run than `config` on data with these hashes."""
    differences = config.differences(RunConfig.check(stored["config"]))
    return differences or ([] if data_hashes in (None, stored["data_hashes"]) else ["the data has changed"])


@dataclass(frozen=True)
class Run:
    """One head and one seed, finished or not."""

    path: Path

    @classmethod
    def at(cls, root: str | Path, study: str, config: RunConfig) -> Run:
        return cls(Path(root, study, config.head, f"seed-{config.seed}"))

    @property
    def finished(self) -> bool:
        return (self.path / "run.json").is_file()

    @property
    def record(self) -> dict[str, Any]:
        """The contents of `run.json`."""
        try:
            return self._understood(json.loads((self.path / "run.json").read_bytes()))
        except FileNotFoundError:
            raise InputError(f"{self.path} is not a finished run: it has no run.json.") from None
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{self.path / 'run.json'} is damaged ({error}). Delete it and train the run again."
            ) from None

    @property
    def config(self) -> RunConfig:
        return RunConfig.check(self.record["config"])

    @property
    def history(self) -> pd.DataFrame:
        import pandas as pd

        if not self._has_whole_history():
            raise self._damaged(["history.csv"])
        return pd.read_csv(self.path / "history.csv")

    @property
    def predictions(self) -> dict[str, np.ndarray]:
        """Log-probabilities: `val` and `test` at the selected epoch, `test_best` at the best test epoch."""
        arrays, record = self.arrays("predictions"), self.record
        # A published run leaves out `test_best` where it repeats `test`.
        if "test" in arrays and record["best_test_epoch"] == record["selected_epoch"]:
            arrays.setdefault("test_best", arrays["test"])
        return arrays

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        """The contents of `<name>.npz`; empty if the run has none."""
        path = self.path / f"{name}.npz"
        return read_arrays(path) if path.is_file() else {}

    def epoch(self, epoch: int) -> dict[str, np.ndarray]:
        """`val` and `test` log-probabilities and `test_plane` after an epoch. Empty in a published run."""
        return self.arrays(f"epoch-{epoch:06}")

    def write_epoch(self, epoch: int, arrays: dict[str, np.ndarray]) -> None:
        write_arrays(self.path / f"epoch-{epoch:06}.npz", as_float16(arrays), compress=False)

    def write_record(self, record: dict[str, Any]) -> None:
        write_bytes(self.path / "run.json", f"{json.dumps(record, indent=2, allow_nan=False)}\n".encode())

    def damage(self) -> list[str]:
        """The outputs of a finished run that are missing, cut short or fail their checksums."""
        damaged = [name for name in OUTPUT_ARCHIVES if not is_whole_archive(self.path / name)]
        return damaged if self._has_whole_history() else ["history.csv", *damaged]

    def require_whole(self) -> None:
        if damaged := self.damage():
            raise self._damaged(damaged)

    def is_trained(self, config: RunConfig) -> bool:
        """Whether the outputs are whole, and cover the epochs of `config`."""
        return self.finished and self.record["config"]["epochs"] >= config.epochs and not self.damage()

    def satisfies(self, config: RunConfig, data_hashes: dict[str, str] | None = None) -> bool:
        """Whether nothing is left to do for `config`. Raises if the rest would overwrite earlier work."""
        if self.finished:
            self._check_same(self.record, config, data_hashes)
        if self.is_trained(config):
            return config.open_set in (None, self.record["config"].get("open_set"))
        state = self.resume(config, data_hashes)
        # Outputs are made again from a checkpoint. Hours of training are repeated only when asked for.
        if self.finished and not state:
            self.require_whole()
        return False

    def resume(self, config: RunConfig, data_hashes: dict[str, str] | None) -> checkpoint.Checkpoint | None:
        state = checkpoint.latest(self.path)
        if state:
            self._check_same(self._understood(state.header), config, data_hashes)
            if len(state.history) > config.epochs:
                raise InputError(
                    f"{self.path} holds an unfinished run that is at epoch {len(state.history)}, past the "
                    f"{config.epochs} asked for. Ask for at least that many, or choose another --out."
                )
        return state

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise RunError(
                f"Another process is working in {self.path}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            raise RunError(f"Cannot write to {self.path}: {error.strerror}. Choose another --out.") from None
        with lock:
            for leftover in self.path.glob(".partial-*"):
                leftover.unlink()
            yield

    def _has_whole_history(self) -> bool:
        epochs = self.record["config"]["epochs"]
        try:
            text = (self.path / "history.csv").read_text(encoding="utf-8")
            rows = list(csv.DictReader(text.splitlines()))
            numbers = [{key: float(value or "nan") for key, value in row.items()} for row in rows]
            return text.endswith("\n") and [row["epoch"] for row in numbers] == list(range(1, epochs + 1))
        except FileNotFoundError, ValueError, KeyError, TypeError, csv.Error:
            return False

    def _damaged(self, names: list[str]) -> InputError:
        return InputError(
            f"{self.path} has lost all or part of {listed(names)}. Restore that from a copy, or delete "
            "run.json there and run the study again."
        )

    def _understood(self, record: dict[str, Any]) -> dict[str, Any]:
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {record['format_version']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade deep-prototypes."
            )
        return record

    def _check_same(self, stored: dict[str, Any], config: RunConfig, hashes: dict[str, str] | None) -> None:
        if differences := departures(stored, config, hashes):
            raise InputError(
                f"{self.path} holds another run: {'; '.join(differences)}. "
                "Choose another --out, or delete that folder."
            )


def finished_runs(study_folder: Path) -> list[Run]:
    """A copy such as `seed-0.old` is not one of them."""
    folders = sorted(path.parent for path in study_folder.glob("*/seed-*/run.json"))
    return [Run(folder) for folder in folders if folder.name.removeprefix("seed-").isdecimal()]
