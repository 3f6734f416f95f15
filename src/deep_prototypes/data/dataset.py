"""A data set as arrays, and the fixed split that every run of it shares."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deep_prototypes.errors import InputError

# From files of judgments, image names and class names to images x classes.
type VotesReader = Callable[[Sequence[Path], Sequence[str], Sequence[str]], np.ndarray]


class Split(NamedTuple):
    images: np.ndarray  # images x height x width x channels
    labels: np.ndarray
    judgments: np.ndarray | None = None  # images x classes; a training image with no votes has zeros

    def take(self, rows: np.ndarray | slice) -> Split:
        return Split(
            self.images[rows], self.labels[rows], None if self.judgments is None else self.judgments[rows]
        )

    def divide(self, size: int) -> tuple[Split, Split]:
        """A fixed sample of `size` images in the classes' proportions, and the rest."""
        shuffled = np.random.RandomState(0).permutation(len(self.labels))  # a stream that NumPy has frozen
        place = np.empty(len(self.labels))
        for label in np.unique(self.labels):
            members = shuffled[self.labels[shuffled] == label]
            place[members] = (np.arange(len(members)) + 0.5) / len(members)
        order = np.argsort(place, kind="stable")
        return self.take(np.sort(order[:size])), self.take(np.sort(order[size:]))


def digest(array: np.ndarray) -> str:
    return hashlib.md5(np.ascontiguousarray(array).data, usedforsecurity=False).hexdigest()


@dataclass(frozen=True)
class Dataset:
    classes: tuple[str, ...]
    train: Split
    val: Split
    test: Split
    hashes: dict[str, str]
    judge: str = "people"  # whose judgments they are

    @property
    def judgments(self) -> np.ndarray | None:
        """Those of the test images."""
        return self.test.judgments

    @classmethod
    def of(cls, classes: tuple[str, ...], train: Split, test: Split) -> Dataset:
        """Hold a tenth of `train` out for validation."""
        hashes = {
            f"{part}_{name}": digest(array)
            for part, split in (("train", train), ("test", test))
            for name, array in split._asdict().items()
            if array is not None
        }
        val, train = train.divide(max(len(train.labels) // 10, len(classes)))
        if missing := [name for label, name in enumerate(classes) if label not in train.labels]:
            raise InputError(
                f"No training image of {missing[0]!r} is left once validation images are set aside. "
                "Give every class more images."
            )
        return cls(classes, train, val, test, hashes)

    def with_judgments(self, judgments: np.ndarray, judge: str) -> Dataset:
        # Counts are data. A posterior follows from the images, and its last bits vary by machine.
        of_counts = {"judgments": digest(judgments)} if judgments.dtype.kind == "i" else {}
        test = self.test._replace(judgments=judgments)
        return replace(self, test=test, judge=judge, hashes=self.hashes | of_counts)

    def with_train_images(self, size: int) -> Dataset:
        if not len(self.classes) <= size <= len(self.train.labels):
            raise InputError(
                f"train_images is {size}. For this data set it must be between {len(self.classes)} and "
                f"{len(self.train.labels)}."
            )
        return replace(self, train=self.train.divide(size)[0])

    def with_classes(self, labels: np.ndarray) -> Dataset:
        """Only these classes, numbered in this order. Judgments over other classes no longer apply."""
        number = np.full(len(self.classes), -1)
        number[labels] = np.arange(len(labels))
        train, val, test = (
            Split(split.images, number[split.labels]).take(number[split.labels] >= 0)
            for split in (self.train, self.val, self.test)
        )
        return Dataset(tuple(self.classes[label] for label in labels), train, val, test, self.hashes)
