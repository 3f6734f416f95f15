"""An unfinished run's state after an epoch. The one before is kept, in case the newest is damaged."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from deep_prototypes.errors import InputError
from deep_prototypes.runs.files import read_arrays, write_arrays


@dataclass
class Checkpoint:
    header: dict[str, Any]  # format_version, config and data_hashes, as in run.json
    history: list[dict[str, float]] = field(default_factory=list)
    devices: list[str] = field(default_factory=list)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    def put(self, group: str, values: list[np.ndarray]) -> None:
        others = {key: value for key, value in self.arrays.items() if not key.startswith(f"{group}.")}
        self.arrays = others | {f"{group}.{index}": value for index, value in enumerate(values)}

    def get(self, group: str) -> list[np.ndarray]:
        return [value for key, value in self.arrays.items() if key.startswith(f"{group}.")]

    def restore(self, model_variables: list[Any], optimizer_variables: list[Any]) -> None:
        """Assign the stored `variables`, whichever precision they were trained in."""
        stored = self.get("variables")
        # Under float16 a loss scaler wraps the optimiser, and puts variables of its own first.
        shared = min(len(stored) - len(model_variables), len(optimizer_variables))
        variables = [*model_variables, *optimizer_variables[-shared:]]
        for variable, value in zip(variables, stored[: len(model_variables)] + stored[-shared:], strict=True):
            variable.assign(value)

    def save(self, folder: Path) -> None:
        text = json.dumps({"header": self.header, "history": self.history, "devices": self.devices})
        epoch = len(self.history)
        write_arrays(folder / f"checkpoint-{epoch:06}.npz", self.arrays | {"json": text}, compress=False)
        remove(folder, keep=(epoch - 1, epoch))


def paths(folder: Path) -> list[Path]:
    return sorted(folder.glob("checkpoint-[0-9]*.npz"))


def remove(folder: Path, keep: tuple[int, ...] = ()) -> None:
    for path in paths(folder):
        if path.stem not in {f"checkpoint-{epoch:06}" for epoch in keep}:
            path.unlink()


def latest(folder: Path) -> Checkpoint | None:
    """The newest checkpoint that is whole. Training is repeatable, so an older one loses only time."""
    for path in reversed(paths(folder)):
        try:
            arrays = read_arrays(path)
            return Checkpoint(**json.loads(str(arrays.pop("json"))), arrays=arrays)
        except InputError, FileNotFoundError, ValueError, KeyError:
            continue
    return None
