"""The folder that `compare` writes, in which no file of the user's is ever replaced."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from deep_prototypes.errors import InputError

SUMMARY, ARRAYS, PAGE = ALWAYS = ("comparison.json", "comparison.npz", "report.html")
THEORY_TABLES = ("fits", "parameters", "groups", "stimuli")
TABLES = ("scores", "predictions", "features", "trunks", *THEORY_TABLES)


def _written_before(out: Path) -> set[str]:
    try:
        return set(json.loads((out / SUMMARY).read_bytes())["files"])
    except OSError, ValueError, KeyError, TypeError:
        return set()


def _is_input(path: Path, inputs: Sequence[Path]) -> bool:
    return path.exists() and any(source.exists() and path.samefile(source) for source in inputs)


def check_destination(out: Path, inputs: Sequence[Path], tables: Iterable[str]) -> None:
    """Refuse to replace an input, or any file that an earlier comparison did not write."""
    if not next(folder for folder in (out, *out.resolve().parents) if folder.exists()).is_dir():
        raise InputError(f"{out} cannot be a folder, as a file has that name. Choose another --out.")
    ours = _written_before(out)
    for path in (out / name for name in (*ALWAYS, *tables)):
        if _is_input(path, inputs):
            raise InputError(f"{path} is an input, and would be overwritten. Choose another --out.")
        if path.exists() and path.name not in ours:
            raise InputError(f"{path} exists, and no comparison wrote it. Choose another --out.")


def clear(out: Path, inputs: Sequence[Path]) -> set[str]:
    """Remove earlier results, which would pass for this comparison's. Returns the files that stay."""
    ours = _written_before(out)
    # `features.csv` took a trunk to make, and no option changes it.
    results = {PAGE, "report.ipynb", *(f"{name}.csv" for name in TABLES if name != "features")}
    stale = {name for name in ours & results if not _is_input(out / name, inputs)}
    for name in stale:
        (out / name).unlink(missing_ok=True)
    return ours - stale
