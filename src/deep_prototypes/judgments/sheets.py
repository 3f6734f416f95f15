"""From files, folders, archives and DataFrames to grids of text, whatever they were saved as."""

import csv
import glob
import gzip
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from charset_normalizer import from_bytes

from deep_prototypes.errors import InputError

MAX_BYTES, MAX_ROWS, MAX_COLUMNS, MAX_WORKBOOK_CELLS = 2**30, 10_000_000, 10_000, 50_000_000
HEADER_WITHIN = 50
TEXT = pd.StringDtype("pyarrow")
_SEPARATORS = "\t;,| "
_AS_IS = {"na_filter": False, "skip_blank_lines": False, "skipinitialspace": True, "low_memory": False}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_TABLES = (".csv", ".tsv", ".txt", ".dat", ".json", ".jsonl", ".gz", ".zip", *_WORKBOOKS)

type Source = str | Path | pd.DataFrame
type FindHeader = Callable[[Sequence[Sequence[str]]], int | None]


def _check(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise ValueError(f"it is past the limit of {limit:,} {unit}")


def top_rows(grid: pd.DataFrame) -> list[list[str]]:
    return grid.head(HEADER_WITHIN).to_numpy(object).tolist()


def _from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """The header as row 0, and the records from row 1. An index that is no row count is a column."""
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    body = frame.astype(TEXT).fillna("").set_axis(range(frame.shape[1]), axis=1)
    return pd.concat([pd.DataFrame([list(map(str, frame.columns))], dtype=TEXT), body], ignore_index=True)


def _from_delimited(text: str, find_header: FindHeader) -> pd.DataFrame:
    _check(text.count("\n") - 1, MAX_ROWS, "rows")
    top = text[: 2**20].splitlines()[:HEADER_WITHIN]
    guesses = ([re.split(gap, line.replace('"', "")) for line in top] for gap in (r"[\t;,|]", r"\s+"))
    header = next((place for place in map(find_header, guesses) if place is not None), 0)
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    separator = sniffer.sniff(re.sub(r'"[^"]*"', "", top[header]) + " ", _SEPARATORS).delimiter
    lines = re.sub(r'"[^"]*("|$)', "_", text[: 2**20]).splitlines()
    widths = {len(re.split(f"[{separator}] *", line.lstrip(" "))) for line in lines[header:]}
    width = max(*widths, *(line.count(separator) + 1 for line in top[:header]), 1)
    _check(width, MAX_COLUMNS, "columns")
    # Trials repeat a few values, which categories hold cheaply. Under a numeric header they become numbers.
    for dtype in ("category", TEXT) if width < 32 and len(text) > 2**20 else (TEXT,):
        grid = pd.read_csv(
            io.BytesIO(text.encode()), sep=separator, names=range(width), dtype=dtype, **_AS_IS
        )
        if all(isinstance(cell, str) for cell in grid.iloc[0]):
            break
    grid.attrs["ragged"] = len(widths - {1}) > 1
    return grid.set_axis(grid.index + 1)


def _json_records(value: Any, find_header: FindHeader) -> list[dict[str, Any]]:
    """The objects in JSON's lists. One that only wraps the trials passes its other fields down to them."""
    if not isinstance(value, dict):
        items = value if isinstance(value, list) else []
        return [record for item in items for record in _json_records(item, find_header)]
    is_header = find_header([list(value)]) is not None
    if is_header and all(isinstance(item, list | dict) for item in value.values()):
        return list(pd.DataFrame(value).to_dict("records"))  # saved by column
    inner = [] if is_header else _json_records(list(value.values()), find_header)
    outer = {key: item for key, item in value.items() if not isinstance(item, list | dict)}
    return [outer | record for record in inner] or [value]


def _eprime_records(text: str) -> list[dict[str, str]]:
    """The frames of E-Prime's log. A block's frame follows its trials, which inherit from it."""
    blocks = re.findall(r"(?:Level: (\d+)\s+)?\*\*\* \w+ Start \*\*\*(.*?)\*\*\*", text, re.DOTALL)
    (_, header), *frames = [(level, dict(re.findall(r"(\S+): ?(.*)", block))) for level, block in blocks]
    records, latest = [], {}
    for level, frame in reversed(frames):
        latest[level] = frame
        inherited = {f"{key}[{up}]": item for up in latest if up < level for key, item in latest[up].items()}
        records.append(header | frame | inherited)
    return records[::-1]


def _from_text(data: bytes, find_header: FindHeader) -> pd.DataFrame:
    guesses = from_bytes(data, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], threshold=9)
    text = str(min(guesses, key=lambda guess: guess.encoding == "cp1252", default="\0")).replace("\ufeff", "")
    if "\0" in text:
        raise ValueError('it is not text. Export it as "CSV UTF-8" or as xlsx')
    if text.startswith("*** Header Start ***"):
        return _from_frame(pd.DataFrame(_eprime_records(text)))
    if re.match(r'\s*(\[\s*[\[{]|{\s*")', text):
        documents = json.loads("[" + re.sub(r"(?<=[\]}])(?=\s*\n\s*[\[{])", ",", text) + "]")  # one to a line
        return _from_frame(pd.DataFrame(_json_records(documents, find_header), dtype=object))
    return _from_delimited(text, find_header) if text and not text.isspace() else pd.DataFrame()


def _archive(data: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    _check(sum(entry.file_size for entry in archive.infolist()), MAX_BYTES, "bytes unpacked")
    return archive


def _from_workbook(data: bytes, find_header: FindHeader) -> pd.DataFrame:
    if data.startswith(b"PK"):  # a sheet is loaded whole, so its size is taken from the archive first
        archive = _archive(data)
        starts = b"".join(archive.open(name).read(4096) for name in archive.namelist())
        for letters, rows in re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', starts):
            width = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
            _check(width * int(rows), MAX_WORKBOOK_CELLS, "cells in a sheet")
    sheets = pd.read_excel(io.BytesIO(data), None, header=None, dtype=str, na_filter=False, engine="calamine")
    if len(found := [name for name in sheets if find_header(top_rows(sheets[name])) is not None]) > 1:
        raise ValueError(f"several sheets hold a table of images, {found}. Save the one you mean by itself")
    grid = sheets[next(iter(found or sheets))]
    return grid.astype(TEXT).fillna("").set_axis(grid.index + 1)


def _bytes(file: Path | zipfile.Path) -> bytes:
    _check(file.stat().st_size if isinstance(file, Path) else 0, MAX_BYTES, "bytes")
    with file.open("rb") as raw:
        data = (gzip.GzipFile(fileobj=raw) if file.suffix.lower() == ".gz" else raw).read(MAX_BYTES + 1)
    _check(len(data), MAX_BYTES, "bytes unpacked")
    return data


def grids(source: Source | zipfile.Path, find_header: FindHeader) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each file's name, and its cells by row number. A source may hold several, as `data/*.csv` does."""
    if isinstance(source, pd.DataFrame):
        yield source.attrs.get("name", ""), _from_frame(source)
        return
    file = Path(source).expanduser() if isinstance(source, str) else source
    inside: list[Any] = [] if file.exists() else list(map(Path, glob.glob(str(file))))  # noqa: PTH207
    try:
        if file.is_dir():
            inside = list(file.iterdir())
        elif not inside and file.suffix.lower() == ".zip":
            (archive := _archive(_bytes(file))).filename = str(file)
            inside = list(zipfile.Path(archive).iterdir())
        elif not inside:
            read = _from_workbook if file.suffix.lower() in _WORKBOOKS else _from_text
            yield str(file), read(_bytes(file), find_header)
    except Exception as error:  # each format's library has errors of its own
        reason = str(getattr(error, "strerror", None) or error).strip().rpartition("C error: ")[2]
        reason = reason.replace("EOF inside string starting at", "a quotation mark never closes, after")
        raise InputError(f"Cannot read {file}: {reason}.") from None
    for entry in sorted(inside, key=str):
        if not entry.name.startswith((".", "~$", "__")) and (
            entry.is_dir() or entry.suffix.lower() in _TABLES
        ):
            yield from grids(entry, find_header)
