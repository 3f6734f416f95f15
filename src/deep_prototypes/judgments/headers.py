"""Where the headers are in a user's files, and all their rows joined by column name."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from os.path import realpath
from typing import Any

import numpy as np
import pandas as pd

from deep_prototypes.data.names import name_key, same_name, words
from deep_prototypes.errors import InputError
from deep_prototypes.judgments.account import Account
from deep_prototypes.judgments.conventions import COLUMNS, PATTERNS
from deep_prototypes.judgments.layout import as_list
from deep_prototypes.judgments.sheets import FindHeader, grids, top_rows

FILE = "source_file"  # a column that every table gets
FIELD = re.compile(r"\{([^{}]+)\}")
ROW_NAMES = re.compile(PATTERNS["row_names"])
type IsHeader = Callable[[Sequence[str]], bool]


def has_columns(names: Sequence[str], given: str | None) -> bool:
    wanted = FIELD.findall(given or "") or [given]
    return bool(given) and all(any(same_name(name, column) for name in names) for column in wanted)


def header_among(given: str | None, is_survey: IsHeader, rows: Sequence[Sequence[str]]) -> int | None:
    def names_images(cells: Sequence[str], least: int) -> bool:
        names = [words(cell) for cell in cells if cell.strip()]
        usual = any(re.fullmatch("|".join(COLUMNS["image"]), name) for name in names)
        return len(names) >= (2 if "image" in names else least) and (usual or has_columns(cells, given))

    def implies_images(cells: Sequence[str]) -> bool:
        unnamed = [place for place, cell in enumerate(cells) if ROW_NAMES.fullmatch(cell)]
        return (len(cells) - len(unnamed) > 1 and unnamed[:1] in ([0], [len(cells) - 1])) or is_survey(cells)

    # Two cells alone may be a line of notes, such as `File, export.csv`, so a longer row comes first.
    tests = (partial(names_images, least=3), partial(names_images, least=2), implies_images)
    return next((place for test in tests for place, cells in enumerate(rows) if test(cells)), None)


def _parts(file: str, grid: pd.DataFrame, top: int, find_header: FindHeader) -> Iterator[pd.DataFrame]:
    """The rows under each header, for files that were joined end to end have several."""
    names = [name for name in grid.iloc[top] if re.search(r"[^\W\d]", name)][:200]
    spellings = [*names, *map(str.lower, names), *map(str.capitalize, names)]
    hits = np.array([grid[column].isin(spellings) for column in grid.columns[:200]]).sum(0, np.uint8)
    again = np.flatnonzero(hits[top + 1 :] >= min(2, len(names) or 1)) + top + 1
    if len(again):
        again = again[hits[again] >= grid.iloc[again].ne("").sum(axis=1).clip(upper=len(names)) / 2]
    starts: list[Any] = [top, *(row for row in again if find_header(top_rows(grid.iloc[[row]])) is not None)]
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        header, body = pd.Series([name.strip() for name in grid.iloc[start]]), grid.iloc[start + 1 : end]
        width = header[header != ""].index[-1] + 1 if grid.attrs.get("ragged") else len(header)
        if width < len(header) and (spilt := body[width].ne("")).any():
            if not (spilt.all() and body[0].is_unique):
                raise InputError(
                    f"{file}, row {spilt.idxmax()}: {body[width][spilt].iloc[0][:80]!r} is under no header. "
                    "Name its column, or put quotes around any value that holds the separator."
                )
            header, width = header.shift(fill_value=""), width + 1  # R's write.table heads no row names
        # Trailing spaces keep apart columns of one name, which are an error only if they are needed.
        header += [" " * repeat for repeat in header.groupby(header.map(name_key)).cumcount()]
        yield body.iloc[:, :width].set_axis(header[:width].tolist(), axis=1)


def joined_rows(sources: Any, what: str, account: Account, find_header: FindHeader) -> pd.DataFrame:
    """Text, indexed by row number, and NA where a file lacks the column."""
    found = [named for source in as_list(sources) for named in grids(source, find_header)]
    # The predictions may lie in one folder with the people's files.
    seen = {realpath(file) for table in account.read for file in table["files"] if found[1:]}
    parts, spellings, refusals = [], dict[str, str](), [f"No table of {what} was found in {sources}."]
    for number, (file, grid) in enumerate(found, 1):
        file, rows = file or f"DataFrame {number} of {what}", top_rows(grid)
        if (top := find_header(rows)) is None:
            widest = max(rows, key=lambda row: sum(map(bool, row)), default=[])
            lack = (
                f"has no column of images. Give --image-column, one of {widest[:40]}" if rows else "is empty"
            )
            refusals.append(f"{file} {lack}.")
            if len(found) == len(as_list(sources)):
                raise InputError(refusals[-1])
            account.notes.append(f"{file}: passed over, as it has no column of images.")
        elif realpath(file) not in seen:
            seen.add(realpath(file))
            account.leave_out(file, "above the header", grid.index[:top])
            for part in _parts(file, grid, top, find_header):
                part.columns = [spellings.setdefault(name.casefold(), name) for name in part]
                parts.append(part.assign(**{FILE: pd.Categorical([file]).repeat(len(part))}))
            refusals.append(f"{file} has a header but no rows.")
    if not any(map(len, parts)):
        raise InputError(refusals[-1])
    return pd.concat(parts)
