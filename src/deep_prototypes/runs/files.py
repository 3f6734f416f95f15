"""Writes that are whole or absent, whenever the process or the disk gives out."""

import os
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from filelock import FileLock

from deep_prototypes.data.names import as_text
from deep_prototypes.errors import InputError, RunError

if TYPE_CHECKING:
    import pandas as pd

DAMAGE = (BadZipFile, EOFError, NotImplementedError, RuntimeError, ValueError, zlib.error)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise RunError(
            f"Could not write {path}: {error.strerror or error}. Nothing saved so far is lost. "
            "Put that right and run the same command again."
        ) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which then takes the place of `path` in one step."""
    partial = path.with_name(f".partial-{path.name}")
    with _writing(path):
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def revising(folder: Path) -> Iterator[Path]:
    """Yield a copy of `folder` to change, which takes its place only if all goes well."""
    draft, previous = (folder.with_name(f".{stage}-{folder.name}") for stage in ("partial", "previous"))
    with _writing(folder), FileLock(folder.with_name(".lock")):

        def tidy() -> None:
            if previous.exists() and not folder.exists():
                previous.rename(folder)
            for leftover in (draft, previous):
                shutil.rmtree(leftover, ignore_errors=True)

        tidy()  # after a process that was killed
        try:
            yield shutil.copytree(folder, draft) if folder.exists() else draft
            if folder.exists():
                folder.rename(previous)
            draft.rename(folder)
        finally:
            tidy()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_csv(path: Path, table: pd.DataFrame, float_format: str | None = None) -> None:
    """For a spreadsheet, in which a user's names stay text."""
    table = table.rename(columns=as_text)
    for place in np.flatnonzero([dtype.kind == "O" for dtype in table.dtypes]):
        table.isetitem(place, table.iloc[:, place].map(as_text, na_action="ignore"))
    text = table.to_csv(index=False, float_format=float_format, lineterminator="\n")
    # Without the byte-order mark, Excel garbles names that are not ASCII.
    write_bytes(path, text.encode("ascii" if text.isascii() else "utf-8-sig", "replace"))


def write_arrays(path: Path, arrays: Mapping[str, Any], compress: bool = True) -> None:
    with replacing(path) as partial:
        (np.savez_compressed if compress else np.savez)(partial, **arrays)


def as_float16(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    limits = np.finfo(np.float16)
    return {key: array.clip(limits.min, limits.max).astype(np.float16) for key, array in arrays.items()}


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        try:
            return dict(np.load(file))
        except (*DAMAGE, OSError) as error:
            raise InputError(f"{path} is damaged ({error}). Restore it from a copy, or delete it.") from None


def is_whole_archive(path: Path) -> bool:
    """`.npz` and `.keras` files are zip archives, which hold a checksum of each part."""
    try:
        with ZipFile(path) as archive:
            return archive.testzip() is None
    except (*DAMAGE, OSError):
        return False
