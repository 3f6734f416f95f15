"""Which rows are real trials, what each answer means, and how many votes each row stands for."""

import ast
import re
from collections.abc import Collection
from contextlib import suppress
from itertools import product
from pathlib import PurePath

import numpy as np
import pandas as pd

from deep_prototypes.data.names import MISSING, name_key, same_name, words
from deep_prototypes.errors import InputError
from deep_prototypes.judgments.conventions import PATTERNS, ROW_MARKERS
from deep_prototypes.judgments.headers import FILE, ROW_NAMES
from deep_prototypes.judgments.layout import as_list
from deep_prototypes.judgments.numbers import holds_numbers, numbers
from deep_prototypes.judgments.user_table import Table


def _holds(table: Table, name: str, *values: str) -> np.ndarray:
    return table.where(table.named(name), lambda cell: any(same_name(cell, value) for value in values))


def select(table: Table) -> None:
    """Apply --exclude and --only."""
    for name, value in table.layout.pairs("exclude"):
        if not (rows := _holds(table, name, value)).any():
            table.account.notes.append(f"{table.source}: no row matches --exclude {name}={value}.")
        table.leave_out(rows, f"--exclude {name}={value}")
    for name in dict(only := table.layout.pairs("only")):
        values = [value for column, value in only if column == name]
        table.leave_out(~_holds(table, name, *values), f"--only {name}={' or '.join(values)}")


def _marked(table: Table, column: str, pattern: str | None) -> np.ndarray:
    if pattern is None:
        return table.texts(column, name_key).codes == 0
    if table.cells[column].head(5000).nunique() > 1000:  # a measurement
        return np.zeros(len(table), bool)
    return table.where(column, lambda cell: re.fullmatch(pattern, words(re.split(r"[/\\]", cell)[-1])))


def screen(table: Table, *, ask: bool) -> None:
    """Leave out the rows that are surely no trials. Or, with `ask`, stop at those that may not be."""
    rules = table.layout.pairs("only") + (table.layout.pairs("exclude") if ask else [])
    settled = [*dict(rules), *as_list(table.layout.ignore_column)]
    columns = [name for name in [*table.free, FILE] if not any(same_name(name, it) for it in settled)]
    for column, marker in product(
        columns, [marker for marker in ROW_MARKERS if ask or "sure_up_to" in marker]
    ):
        if re.fullmatch(marker["column"], words(column)):
            share = (marked := _marked(table, column, marker.get("cell"))).mean()
            if "unless" in marker and _marked(table, column, marker["unless"]).any():
                continue
            if not ask and share <= marker["sure_up_to"]:
                table.leave_out(marked, f"{marker['reason']} (column {column!r})")
            elif ask and 0 < share < 1:
                value = table.texts(column)[marked.argmax()][:200]
                raise InputError(
                    f"{table.at(marked.argmax())}: {value!r} in column {column!r} may mean: "
                    f"{marker['reason']}. Choose rows with --exclude '{column}={value}' or with --only. To "
                    f"keep them all, give --ignore-column '{column}'."
                )
    for column in table.matching(PATTERNS["pooled"]) if ask else ():
        if 1 < len(values := list(table.texts(column).categories)) < 10:
            table.account.notes.append(
                f"{table.source}: pooled the rows whose {column!r} is any of {values}."
            )


def _answer(cell: str) -> str:
    """Without the list or object of one item that PsychoPy and jsPsych put around it."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError):
        if cell.startswith(("[", "{")) and len(held := ast.literal_eval(cell.replace(":null", ":''"))) <= 1:
            return _answer(str(next(iter(held.values() if isinstance(held, dict) else held), "")))
    return cell.strip()


def answers(table: Table, column: str) -> pd.Categorical:
    """A column of answers, with each --key replaced by its class."""
    rules = table.layout.key_rules()
    space = "space" if any(name_key(rule.key) == "space" for rule in rules) else ""  # jsPsych writes the bar
    written = table.texts(column, lambda cell: space if cell == " " else _answer(cell))
    meant = written.add_categories(list({rule.name for rule in rules} - set(written.categories)))
    for rule in rules:
        pressed = written.isin([cell for cell in written.categories if name_key(cell) == name_key(rule.key)])
        meant[pressed & (_holds(table, rule.column, rule.value) if rule.column else True)] = rule.name
    return meant


def keep_answered(table: Table, classes: Collection[str], *, ask: bool = False) -> None:
    """Put classes in the place of keys, and leave out timeouts. No class is taken for one."""
    column = table.roles["response"]
    table.cells = table.cells.assign(**{column: answers(table, column)})
    for answer in table.texts(column).categories:
        key = name_key(answer)
        if key not in classes and (key in MISSING or re.fullmatch(PATTERNS["timeout"], words(key))):
            if ask and key in ("none", "-") and not column.endswith(".keys"):  # PsychoPy's None is no key
                raise InputError(
                    f"{table.source}: the answer {answer!r} may be a class, or no response. Give --key "
                    f"'{answer}={answer}' for a class, or --exclude '{column}={answer}'."
                )
            table.leave_out(table.texts(column) == answer, f"no response {answer!r}".removesuffix(" ''"))


def check_no_copies(table: Table) -> None:
    """A folder may hold one session twice: in two formats, downloaded again, or merged with the others."""
    copies = pd.Series(False, files := table.texts(FILE).categories)
    if len(files) > 1 and (table.roles["participant"] != FILE or table.matching(PATTERNS["of_a_trial"])):
        copies = table.cells.drop(columns=FILE).duplicated().groupby(table.texts(FILE), observed=True).all()
    if (copies := copies | files.map(lambda file: PurePath(file).with_suffix("")).duplicated()).any():
        raise InputError(
            f"{copies.idxmax()} repeats another file, whose votes would count twice. Leave it out with "
            f"--exclude '{FILE}=*{PurePath(copies.idxmax()).name}'."
        )


def counts(table: Table) -> np.ndarray:
    """Each row's votes. A table that never repeats a person's answer to an image may be a tally."""
    of_trials = bool(table.matching(PATTERNS["of_a_trial"]))
    anonymous = table.roles.get("participant", FILE) == FILE and not of_trials
    named = table.matching(PATTERNS["tally" if of_trials else "perhaps_tally"])
    suspects = [name for name in (table.free if anonymous else named) if holds_numbers(table, name)]
    suspects = [name for name in suspects if not ROW_NAMES.fullmatch(name)]
    if "count" not in table.roles and suspects and not table.cells.drop(columns=suspects).duplicated().any():
        # Among several people, what never varies for an image, such as its size, describes the image.
        varies = (
            table.cells.groupby([FILE, table.roles["image"]], observed=True)[suspects].nunique().max() > 1
        )
        varies |= varies.index.isin(named if anonymous else table.matching(PATTERNS["tally"]))
        if not (anonymous and table.take("count", None, PATTERNS["tally"])) and varies.any():
            raise InputError(
                f"{table.source}: each row would count as one vote, yet column {varies.idxmax()!r} looks "
                "like a tally. If it is, give it as --count-column. If not, give it as --ignore-column."
            )
    if "count" not in table.roles:
        return np.ones(len(table))
    votes = numbers(table, [table.roles["count"]], of_votes=True)[:, 0]
    table.leave_out(votes == 0, "no votes")
    return votes[votes > 0]
