"""The images that judgments are joined to, from a table with a row for each: features or predictions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from deep_prototypes.data.names import path_key, same_name
from deep_prototypes.errors import InputError
from deep_prototypes.judgments.account import Account
from deep_prototypes.judgments.conventions import PATTERNS
from deep_prototypes.judgments.layout import Layout, as_list
from deep_prototypes.judgments.numbers import numbers, numeric_columns
from deep_prototypes.judgments.sheets import Source
from deep_prototypes.judgments.user_table import Table


@dataclass(frozen=True)
class Stimuli:
    source: str
    images: list[str]
    possible_classes: Collection[str] = ()
    # A row for each label: `image` (a place), `label` and perhaps `group`.
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    by_position: bool = False  # an array in CIFAR-10's test order, which names no image


def image_table(source: Source, what: str, layout: Layout, account: Account) -> Table:
    """The options name the judgments' columns. Here they count only if there is no `image` or `label`."""
    table = Table(source, what, layout, account)
    given = None if table.matching("image") else table.if_present(layout.image_column)
    if table.take_images(given) is None:
        raise table.refusal("there is no column of images. Name it `image`, or give --image-column.")
    table.take("label", table.if_present(layout.label_column), "label")
    return table


def stimuli_of(table: Table, classes: Collection[str] = (), *, repeats: bool) -> tuple[Stimuli, np.ndarray]:
    """The table's images, and each row's place among them."""
    names = table.texts(table.roles["image"])
    places, _ = pd.factorize(table.texts(table.roles["image"], lambda name: "/".join(path_key(name))))
    again = pd.Index(places).duplicated()
    if (names == "").any():
        raise InputError(f"{table.at((names == '').argmax())}: no image is named. Name it or delete the row.")
    if again.any() and not repeats:
        raise InputError(f"{table.at(again.argmax())}: {names[again][0]!r} has an earlier row. Keep one.")
    labels = pd.DataFrame({role: table.texts(name) for role, name in table.roles.items()} | {"image": places})
    return Stimuli(table.source, list(names[~again]), {*classes, *labels.get("label", ())}, labels), places


def read_features(
    source: Source, layout: Layout, account: Account, by: str | None = None, columns: Sequence[str] = ()
) -> tuple[Stimuli, pd.DataFrame]:
    """With a column `by`, an image may have a row and a label for each group."""
    table = image_table(source, "features", layout, account)
    stimuli, places = stimuli_of(table, repeats=bool(table.take("group", table.if_present(by))))
    if absent := [given for given in as_list(columns) if not table.if_present(given)]:
        raise table.refusal(f"no column is named {absent[0]!r}.")
    chosen = [name for name in table.free if any(same_name(name, given) for given in as_list(columns))]
    if not (names := chosen or numeric_columns(table)):
        raise table.refusal("there is no column of numbers.")
    values = numbers(table, names, signed=True)
    features = values[np.unique(places, return_index=True)[1]]
    if (differs := (values != features[places]).any(axis=1)).any():
        raise InputError(f"{table.at(differs.argmax())}: this image has other features in an earlier row.")
    suspect = np.isin(names, table.matching(PATTERNS["no_feature"]))
    suspect |= (np.diff(features, axis=0) == 1).all(axis=0) & (len(features) > 3 and len(names) > 1)
    if suspect.any() and not chosen:
        raise InputError(
            f"{table.source}: column {names[suspect.argmax()]!r} looks like a row number or a class. Give it "
            "as --ignore-column or as --label-column, or name the features with --feature-column."
        )
    table.report(names, images=len(features))
    return stimuli, pd.DataFrame(features, columns=names)
