"""An experiment as arrays: features and true classes, joined to judgments."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.sparse import csr_array

from deep_prototypes.data.images import check_image, list_images, read_image
from deep_prototypes.data.names import name_key, path_key
from deep_prototypes.errors import InputError
from deep_prototypes.experiments.settings import Settings
from deep_prototypes.judgments.account import Account
from deep_prototypes.judgments.answers import Judgments, read_judgments
from deep_prototypes.judgments.layout import Layout
from deep_prototypes.judgments.sheets import Source
from deep_prototypes.judgments.stimuli import Stimuli, read_features
from deep_prototypes.scores import NO_CLASS
from deep_prototypes.theories.observations import Observations
from deep_prototypes.wording import quantity

MAX_IMAGES = 10_000
MAX_CELLS = 2_000_000  # groups x images x classes
EVERYONE = "all"
# For each design, the fewest judged images and the fewest examples of a class. With no design two folds are
# set aside, and two examples must be left to give a variance.
SMALLEST = {None: (10, 4), "natural": (4, 2), "learned": (4, 1)}


@dataclass(frozen=True)
class Experiment:
    images: list[str]
    classes: list[str]
    groups: list[str]
    labels: np.ndarray  # groups x images, as given. `observed.labels` fills them in if there are none.
    observed: Observations
    are_counts: bool
    features: dict[str, pd.DataFrame]  # images x features, for each trunk or for the one table
    account: Account


def _folder_labels(names: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """The innermost folder of each image that is named after a class."""
    number = {name_key(name): place for place, name in enumerate(classes)}
    folders = (path_key(name)[-2::-1] for name in names)
    return np.array([next((number[part] for part in parts if part in number), NO_CLASS) for parts in folders])


def _kept_images(judgments: Judgments, labels: np.ndarray, account: Account) -> np.ndarray:
    """Those with votes or a class, in order of name, so that the folds do not depend on any file's order."""
    names, source = judgments.stimuli.images, judgments.stimuli.source
    judged, labelled = judgments.votes().any(axis=1), (labels != NO_CLASS).any(axis=0)
    for mask, fate in (
        (~judged & ~labelled, "with no votes and no true class, left out"),
        (~judged & labelled, "with no votes, used as examples of their class but not scored"),
        (judged & ~labelled & labelled.any(), "with no true class, scored but not used as examples"),
    ):
        if mask.any():
            account.notes.append(
                f"{source}: {quantity(mask.sum(), 'image')} {fate}, such as {names[mask.argmax()]!r}."
            )
    return np.array(sorted(np.flatnonzero(judged | labelled), key=lambda place: path_key(names[place])))


def _observe(judgments: Judgments, kept: np.ndarray, labels: np.ndarray) -> Observations:
    table, shape = judgments.table, (*labels.shape, len(judgments.classes))
    if np.prod(shape) > MAX_CELLS:
        raise InputError(f"Groups x images x classes is {np.prod(shape):,}, past the limit of {MAX_CELLS:,}.")
    group = pd.Index(judgments.groups).get_indexer(table["group"]) if judgments.groups else 0
    cells = np.ravel_multi_index(
        (group, pd.Index(kept).get_indexer(table["image"]), table["response"]), shape
    )
    votes = np.bincount(cells, table["count"], np.prod(shape)).reshape(shape)
    if (labels == NO_CLASS).all():
        pooled = votes.sum(axis=0)
        labels = np.broadcast_to(pooled.argmax(axis=1), labels.shape)
    if "participant" not in table:
        return Observations(labels, votes)
    person, names = pd.factorize(table["participant"].astype(str), sort=True)
    return Observations(labels, votes, csr_array((table["count"], (person, cells)), (len(names), votes.size)))


def _check_sizes(experiment: Experiment, design: str | None) -> None:
    observed, classes = experiment.observed, experiment.classes
    least_judged, least_examples = SMALLEST[design]
    smaller = "" if design else " If people learned these images, --design learned takes smaller experiments."
    if design and not experiment.are_counts:
        raise InputError(
            "The judgments are proportions, and a likelihood needs to know how many answers lie behind them. "
            "Give counts or trials, or leave out --design."
        )
    if design == "learned" and (experiment.labels == NO_CLASS).all():
        raise InputError(
            "--design learned needs the images that people were taught. Give those a `label`, in the "
            "features or the judgments, or put them in a subfolder named after their class."
        )
    if (judged := int(observed.judged.any(axis=0).sum())) < least_judged:
        raise InputError(
            f"Found {quantity(judged, 'judged image')}. At least {least_judged} are needed.{smaller}"
        )
    for group, labels, offered in zip(experiment.groups, observed.labels, observed.offered, strict=True):
        where = f" in group {group!r}" if experiment.groups != [EVERYONE] else ""
        if offered.sum() < 2:
            raise InputError(f"Every answer{where} is {classes[offered.argmax()]!r}. Two classes are needed.")
        sizes = np.bincount(labels[labels != NO_CLASS], minlength=len(classes))
        if (short := (offered | (design is None)) & (sizes < least_examples)).any():
            raise InputError(
                f"{classes[short.argmax()][:80]!r} is the class of {quantity(sizes[short.argmax()], 'image')}"
                f"{where}, and a class needs {least_examples}. Correct the name, say which class it means "
                f"with --key KEY=CLASS, or leave it out with --exclude or --ignore-column.{smaller}"
            )


def _cautions(experiment: Experiment, design: str | None) -> list[str]:
    observed, labelled, notes = experiment.observed, experiment.labels != NO_CLASS, []
    if not labelled.any():
        return [
            "No image has a true class, so each stored image belongs to the class that most people gave it."
        ]
    if design == "learned" and labelled[observed.judged].all():
        notes.append(
            "Every judged image has a label, so all count as taught. Leave a transfer image's empty."
        )
    right = experiment.labels[..., None] == np.arange(len(experiment.classes))
    hits, tries = (
        observed.units @ np.broadcast_to(mask, right.shape).ravel() for mask in (right, labelled[..., None])
    )
    if against := np.sum(
        stats.binom.cdf(hits, tries.round(), 1 / observed.offered.sum(axis=1).max()) < 0.001
    ):
        who = quantity(against, "group" if observed.people is None else "participant")
        notes.append(
            f"{who} answered the labelled images worse than chance. If keys were counterbalanced, give each "
            "group's with --key COLUMN=VALUE:KEY=CLASS."
        )
    return notes


def _trunk_features(paths: Sequence[Path], trunk: str, account: Account) -> pd.DataFrame:
    from deep_prototypes.experiments.pretrained import PretrainedTrunk

    network = PretrainedTrunk(trunk)
    features = network.features((read_image(path, network.image_size) for path in paths), len(paths))
    account.notes.append(
        f"{quantity(features.shape[1], 'feature')} from {trunk}, at {network.image_size} pixels."
    )
    return pd.DataFrame(features).add_prefix("f")


def read_experiment(sources: Source | Sequence[Source], settings: Settings, layout: Layout) -> Experiment:
    """Everything is checked before a trunk loads."""
    account, folder = Account(), Path(settings.images or "")
    if settings.features is None:
        names, strays = list_images(folder, MAX_IMAGES)
        stimuli = Stimuli(str(folder), names, {part for name in names for part in path_key(name)[:-1]})
        if strays:
            account.notes.append(
                f"{folder}: skipped {quantity(len(strays), 'other file')}, such as {strays[0]!r}."
            )
    else:
        stimuli, table = read_features(
            settings.features, layout, account, settings.by, settings.feature_column
        )
        if len(table) > MAX_IMAGES:
            raise InputError(f"{stimuli.source} is past the limit of {MAX_IMAGES:,} images.")
    judgments = read_judgments(sources, stimuli, layout, account, settings.by)
    labels = np.stack([judgments.labels(group) for group in judgments.groups] or [judgments.labels()])
    if settings.features is None and (labels == NO_CLASS).all():
        labels[:] = _folder_labels(stimuli.images, judgments.classes)
        if (labels != NO_CLASS).any():
            account.notes.append(f"{folder}: true classes were taken from the subfolders' names.")
    kept = _kept_images(judgments, labels, account)
    experiment = Experiment(
        [stimuli.images[place] for place in kept],
        judgments.classes,
        judgments.groups or [EVERYONE],
        labels[:, kept],
        _observe(judgments, kept, labels[:, kept]),
        judgments.are_counts,
        {},
        account,
    )
    _check_sizes(experiment, settings.design)
    account.notes += _cautions(experiment, settings.design)
    if settings.features is None:
        for path in (paths := [folder / name for name in experiment.images]):
            check_image(path)
        experiment.features.update(
            {trunk: _trunk_features(paths, trunk, account) for trunk in settings.trunks}
        )
    else:
        experiment.features[stimuli.source] = table.iloc[kept]
    for source, features in experiment.features.items():
        if not np.ptp(features.to_numpy(), axis=0).any():
            raise InputError(f"{source}: every image has the same features, so no model can tell them apart.")
    return experiment
