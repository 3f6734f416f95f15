"""People's answers, from trials, surveys or counts, as one tidy table joined by name to known images."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import PurePath

import numpy as np
import pandas as pd

from deep_prototypes.data import catalog
from deep_prototypes.data.cifar import CIFAR10_CLASSES
from deep_prototypes.data.names import MISSING, match_images, name_key, path_key, stem, words
from deep_prototypes.errors import InputError, unknown
from deep_prototypes.judgments import trials, wide
from deep_prototypes.judgments.account import Account
from deep_prototypes.judgments.conventions import COLUMNS, PATTERNS
from deep_prototypes.judgments.headers import FILE
from deep_prototypes.judgments.layout import Layout, as_list
from deep_prototypes.judgments.numbers import numeric_columns
from deep_prototypes.judgments.sheets import Source
from deep_prototypes.judgments.stimuli import Stimuli
from deep_prototypes.judgments.user_table import Table
from deep_prototypes.scores import NO_CLASS

CIFAR10H = "cifar10h"
MAX_CLASSES = 100


@dataclass(frozen=True)
class Judgments:
    stimuli: Stimuli
    classes: list[str]
    table: pd.DataFrame  # image and response (places), count, and any of participant, group and label (text)
    are_counts: bool

    @property
    def groups(self) -> list[str]:
        return sorted(self.table["group"].unique()) if "group" in self.table else []

    def votes(self, group: str | None = None) -> np.ndarray:
        """Images x classes. An image that nobody judged has zeros."""
        rows, shape = _of_group(self.table, group), (len(self.stimuli.images), len(self.classes))
        cells = rows["image"] * shape[1] + rows["response"]
        return np.bincount(cells, rows["count"], shape[0] * shape[1]).reshape(shape)

    def labels(self, group: str | None = None) -> np.ndarray:
        """Each image's true class, from the stimuli or else from the judgments."""
        labels = np.full(len(self.stimuli.images), NO_CLASS)
        number = {name_key(name): place for place, name in enumerate(self.classes)}
        for table in (self.stimuli.labels, self.table):
            if "label" not in table or (labels != NO_CLASS).any():
                continue
            for image, label in _of_group(table, group)[["image", "label"]].drop_duplicates().to_numpy():
                place, name = number.get(name_key(label), labels[image]), self.stimuli.images[image]
                if name_key(label) not in number and name_key(label) not in MISSING:
                    raise InputError(f"The label of {name!r}: {unknown('class', label[:80], self.classes)}")
                if labels[image] not in (NO_CLASS, place):
                    raise InputError(
                        f"{name!r} has the labels {self.classes[labels[image]]!r} and {label!r}. Correct "
                        "one or, if groups differ, give --by or each group's own --key."
                    )
                labels[image] = place
        return labels


def _of_group(table: pd.DataFrame, group: str | None) -> pd.DataFrame:
    if group is None or "group" not in table:
        return table
    spellings = [name for name in table["group"].cat.categories if name_key(name) == name_key(group)]
    return table[table["group"].isin(spellings)]


def _source(given: Source) -> Source:
    if not isinstance(given, str) or given != CIFAR10H:
        return given
    votes = pd.DataFrame(catalog.load_votes(), columns=CIFAR10_CLASSES).rename_axis("cifar10_test_test_idx")
    votes.attrs["name"] = CIFAR10H
    return votes


def _open(sources: Source | Sequence[Source], stimuli: Stimuli, layout: Layout, account: Account) -> Table:
    stems = {stem(path_key(image)[-1]) for image in stimuli.images}

    def is_survey(cells: Sequence[str]) -> bool:
        names = filter(None, (wide.image_named(stems, cell) for cell in cells))
        return len({stem(path_key(name)[-1]) for name in names}) > 1

    table = Table(list(map(_source, as_list(sources))), "judgments", layout, account, is_survey)
    if table.take_images(layout.image_column) is None:
        wide.unfold_survey(table, stems)
    if stimuli.by_position and not re.fullmatch(PATTERNS["cifar10h"], words(table.roles["image"])):
        raise InputError(
            f"{stimuli.source} has no image names, so only CIFAR-10H can score it (--judgments cifar10h). "
            "Give a table with an `image` column and a probability column for each class."
        )
    trials.select(table)
    return table


def _check_in_every_file(table: Table, column: str) -> None:
    if (lacking := table.cells[column].isna().to_numpy()).any():
        file = table.texts(FILE)[lacking.argmax()]
        raise InputError(
            f"{file} has no column {column!r}, which other files have. Rename its column, or leave it out "
            f"with --exclude '{FILE}=*{PurePath(file).name}'."
        )


def _take_columns(table: Table, known: Collection[str], by: str | None, *, guess_label: bool) -> list[str]:
    """Give the columns their roles. Those that hold counts are returned, and a table of trials has none."""
    layout, as_classes = table.layout, [name for name in table.free if name_key(name) in known]
    # Among counts, a column named `key` or `subject` is a class, so only the plainest names have a role.
    responses = COLUMNS["response"][:1] if as_classes[1:] else COLUMNS["response"]
    of_trials = table.take("response", layout.response_column) or table.matching("|".join(responses))
    people = COLUMNS["participant"] if of_trials else COLUMNS["participant"][:1]
    if not table.take("participant", layout.participant_column, *people) and of_trials and table.files[1:]:
        table.roles["participant"] = FILE
    table.take("group", by and table.roles.get(by, by))
    labels = COLUMNS["label"] if of_trials and guess_label else COLUMNS["label"][:1]
    elsewhere = any(read["columns"].get("label") for read in table.account.read)
    table.take("label", table.if_present(layout.label_column) if elsewhere else layout.label_column, *labels)
    table.take("count", layout.count_column)
    table.use(columns := [] if of_trials else numeric_columns(table, as_classes))
    return columns


def _join(table: Table, stimuli: Stimuli, classes: Collection[str]) -> dict[str, int]:
    """Leave out the rows of other images, and give the place of each name that remains."""
    _check_in_every_file(table, column := table.roles["image"])
    nameless = table.where(column, lambda name: name_key(name) in MISSING)
    for response in table.matching("response") if nameless.any() else ():
        if (lost := nameless & table.where(response, lambda cell: name_key(cell) in classes)).mean() > 0.25:
            raise InputError(
                f"{table.at(lost.argmax())}: many answers have no image, as if cells were merged. Fill in "
                f"the images, or give --exclude '{column}='."
            )
    table.leave_out(nameless, "no image")
    names = table.texts(column, str)
    if not (places := match_images(names.categories, stimuli.images, table.source)):
        raise InputError(
            f"{table.at(0)}: {names[0][:200]!r} in column {column!r} is not in {stimuli.source}, and nor is "
            f"any other judged image. The names there are like {stimuli.images[0]!r}."
        )
    absent = ~names.isin(places)
    table.leave_out(absent, f"the image is not in {stimuli.source}, such as {names[absent.argmax()][:200]!r}")
    if loose := next((name for name in places if name != stimuli.images[places[name]]), None):
        example = f"{loose[:200]!r} for {stimuli.images[places[loose]]!r}"
        table.account.notes.append(f"{table.source}: some images are spelled another way, such as {example}.")
    return places


def _classes(table: Table, stimuli: Stimuli) -> list[str]:
    spelled = {name_key(answer): answer for answer in table.spelled_alike(table.roles["response"]).categories}
    if len(spelled) > MAX_CLASSES:
        raise InputError(f"{table.source} is past the limit of {MAX_CLASSES} classes.")
    taught = {name_key(label): label for label in stimuli.labels.get("label", ())}
    for key in sorted(taught.keys() - MISSING) if taught.keys() & spelled.keys() else ():
        # A class that nobody chose is still a class, unless it is a slip for one that somebody did.
        if not get_close_matches(key, spelled, 1, 0.8):
            spelled[key] = taught[key]
    return [spelled[key] for key in sorted(spelled)]


def _tidy(table: Table, images: np.ndarray, classes: Sequence[str]) -> pd.DataFrame:
    number, column = {name_key(name): place for place, name in enumerate(classes)}, table.roles["response"]
    chosen = np.asarray(table.texts(column, lambda answer: number.get(name_key(answer), NO_CLASS)), int)
    if chosen[stray := chosen.argmin()] == NO_CLASS:
        raise InputError(
            f"{table.at(stray)}: {unknown('class', table.texts(column)[stray][:80], classes)} Give --key "
            "KEY=CLASS for it, or leave it out with --exclude (trials) or --ignore-column (counts)."
        )
    tidy = pd.DataFrame({"image": images, "response": chosen}, copy=False)
    for role in sorted(table.roles.keys() & {"participant", "group", "label"}):
        tidy[role] = table.spelled_alike(table.roles[role])
    if "participant" in tidy and (blank := tidy["participant"] == "").any():
        tidy["participant"] = pd.Categorical(np.where(blank, table.texts(FILE), tidy["participant"]))
    if "label" in tidy and set(map(name_key, tidy["label"].cat.categories)) - number.keys() - MISSING:
        tidy["label"] = trials.answers(table, table.roles["label"])
    return tidy


def read_judgments(
    sources: Source | Sequence[Source],
    stimuli: Stimuli,
    layout: Layout,
    account: Account,
    by: str | None = None,
    classes: Sequence[str] = (),
    guess_label: bool = False,
) -> Judgments:
    """Without `classes`, the answers and the stimuli's labels define them.

    A column such as `category` is taken for the label only with `guess_label`, since it need not mean taught.
    """
    table = _open(sources, stimuli, layout, account)
    known = {name_key(name) for name in stimuli.possible_classes} - (MISSING - {"none"})
    known |= {name_key(name) for name in (*classes, *(rule.name for rule in layout.key_rules()))}
    columns = _take_columns(table, known, by, guess_label=guess_label)
    trials.screen(table, ask=False)
    places = _join(table, stimuli, known)
    if not columns:
        if not table.take("response", table.roles.get("response"), *COLUMNS["response"]):
            raise table.refusal("there is no column of answers or of counts. Give --response-column.")
        _check_in_every_file(table, table.roles["response"])
        trials.check_no_copies(table)
        trials.keep_answered(table, known, ask=not classes)
    trials.screen(table, ask=True)
    entry = table.report(columns)

    def images() -> np.ndarray:
        return np.asarray(table.texts(table.roles["image"], places.__getitem__), int)

    counts = wide.unfold_counts(table, columns, images()) if columns else trials.counts(table)
    classes = list(classes) or _classes(table, stimuli)
    tidy = _tidy(table, images(), classes)
    tidy["count"] = counts
    chosen = np.bincount(tidy["response"], minlength=len(classes)) > 0
    entry |= {"images": int(np.count_nonzero(np.bincount(tidy["image"]))), "classes": int(chosen.sum())}
    entry["people"] = int(tidy["participant"].nunique()) if "participant" in tidy else None
    if unchosen := np.array(classes)[~chosen].tolist():
        account.notes.append(f"{table.source}: no image has a vote for {unchosen[:20]}.")
    return Judgments(stimuli, classes, tidy, bool((counts == counts.round()).all()))
