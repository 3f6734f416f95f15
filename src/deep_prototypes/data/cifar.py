"""Read CIFAR-10, CIFAR-100 and CIFAR-10H in their official layouts, and check what was read."""

import hashlib
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from deep_prototypes.data.dataset import Dataset, Split, digest
from deep_prototypes.errors import InputError

CIFAR10_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
CIFAR100_CLASSES = """
apple aquarium_fish baby bear beaver bed bee beetle bicycle bottle bowl boy bridge bus butterfly camel can
castle caterpillar cattle chair chimpanzee clock cloud cockroach couch crab crocodile cup dinosaur dolphin
elephant flatfish forest fox girl hamster house kangaroo keyboard lamp lawn_mower leopard lion lizard
lobster man maple_tree motorcycle mountain mouse mushroom oak_tree orange orchid otter palm_tree pear
pickup_truck pine_tree plain plate poppy porcupine possum rabbit raccoon ray road rocket rose sea seal shark
shrew skunk skyscraper snail snake spider squirrel streetcar sunflower sweet_pepper table tank telephone
television tiger tractor train trout tulip turtle wardrobe whale willow_tree wolf woman worm
"""
FOLDERS = {"cifar10": "cifar-10-batches-py", "cifar100": "cifar-100-python"}
FILES = {
    "cifar10": (*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"),
    "cifar100": ("train", "test", "meta"),
}
VOTES = "cifar10h-counts.npy"
VOTES_SHA256 = "9b36b4550349af56c79083356312eb4af856cc5fd3caf1f669d40b9d0bbb69ff"
# MD5 of the C-ordered arrays. CIFAR-100's are taken in the order of `_by_content`.
HASHES = {
    "cifar10": {
        "train_images": "17e2cb5a4119d89a4a13e02b91701bff",
        "train_labels": "64a7290ac3c358816975e50453f50b5c",
        "test_images": "6d2714505047e13831cd876923568712",
        "test_labels": "c44956f095ec277e22e363b9b413ac99",
    },
    "cifar100": {
        "train_images": "657b33fd6c0f746161802e397033561b",
        "train_labels": "e92490eb626d613aba9ac6e13427cfd2",
        "test_images": "372e31e13e9f733ba3433be6fd34b0c5",
        "test_labels": "22576d3ca1a53bc82ce831cadb428852",
    },
}
TRAIN_BATCH_HASHES = (
    "4e54456ff66eb84aa6dad699a3ccdde5",
    "48c284263cfe015b0a5fdaf4d1b48082",
    "e56488c2b23b0954326d27e32d6995cc",
    "b6c4ab5e98dfc7c2a7bea58ad2be17ff",
    "10cfacc324af1dfb4114bf11187cade7",
)


class _ArraysOnly(pickle.Unpickler):
    """Batch files are pickles, which can name any function. Only NumPy's array builders are allowed."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            "_reconstruct": np.empty(1).__reduce_ex__(2)[0],
            "_frombuffer": np.empty(1).__reduce_ex__(5)[0],
            "ndarray": np.ndarray,
            "dtype": np.dtype,
        }
        if module.partition(".")[0] != "numpy" or name not in allowed:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return allowed[name]


def _read(path: Path, *keys: str) -> list[np.ndarray]:
    try:
        with path.open("rb") as file:
            content = _ArraysOnly(file, encoding="latin1").load()
        return [np.asarray(content[key]) for key in keys]
    except FileNotFoundError:
        raise InputError(f"{path} is missing.") from None
    except Exception as error:  # a damaged pickle can fail in any way
        raise InputError(f"{path} is not a CIFAR batch file ({error}).") from None


def _split(paths: list[Path], label_key: str) -> Split:
    batches = [_read(path, "data", label_key) for path in paths]
    for path, (pixels, labels) in zip(paths, batches, strict=True):
        if labels.ndim != 1 or pixels.shape != (len(labels), 3072):
            raise InputError(f"{path} does not hold one 32 x 32 colour image for each label.")
    rows, labels = map(np.concatenate, zip(*batches, strict=True))
    return Split(np.stack(np.split(rows.reshape(-1, 96, 32), 3, axis=1), axis=-1), labels.astype(np.int64))


def _by_content(split: Split) -> Split:
    """An order that every copy of the data shares, so that all give one validation set."""
    return split.take(np.lexsort((split.labels, np.array([digest(image) for image in split.images]))))


def write(name: str, train: Split, test: Split, folder: Path) -> None:
    """Store a data set in its official files. CIFAR-10's training batches may come in any order."""

    def dump(file: str, split: Split, label_key: str) -> None:
        rows = split.images.transpose(0, 3, 1, 2).reshape(len(split.images), -1)
        (folder / file).write_bytes(
            pickle.dumps({"data": rows, label_key: split.labels.tolist()}, protocol=4)
        )

    if name == "cifar100":
        dump("train", train, "fine_labels")
        dump("test", test, "fine_labels")
        (folder / "meta").write_bytes(pickle.dumps({"fine_label_names": CIFAR100_CLASSES.split()}))
        return
    dump("test_batch", test, "labels")
    for batch in map(train.take, np.array_split(np.arange(len(train.labels)), 5)):
        if (found := digest(batch.images)) not in TRAIN_BATCH_HASHES:
            raise InputError("The downloaded images differ from CIFAR-10's.")
        dump(FILES[name][TRAIN_BATCH_HASHES.index(found)], batch, "labels")


def read_votes(path: Path) -> np.ndarray:
    """CIFAR-10H: 10,000 test images x 10 counts."""
    if not path.is_file():
        raise InputError(f"{path} is missing.")
    if hashlib.sha256(path.read_bytes()).hexdigest() != VOTES_SHA256:
        raise InputError(f"{path} does not match CIFAR-10H's checksum.")
    return np.load(path)


def read(name: str, folder: Path) -> Dataset:
    """The data set in a folder of batch files, refused unless it is the official one."""
    paths = [folder / file for file in FILES[name]]
    if name == "cifar10":
        train, test = _split(paths[:5], "labels"), _split(paths[5:], "labels")
        dataset = Dataset.of(CIFAR10_CLASSES, train, test)
    else:
        train, test = (_by_content(_split([path], "fine_labels")) for path in paths[:2])
        dataset = Dataset.of(tuple(_read(paths[2], "fine_label_names")[0].tolist()), train, test)
    wrong = [part for part, expected in HASHES[name].items() if dataset.hashes[part] != expected]
    if name == "cifar10" and "test_images" in wrong:
        raise InputError(
            f"The test images in {folder} are damaged or not in CIFAR-10H's order, so the votes would go "
            "to the wrong images. Kaggle's and TensorFlow Datasets' copies are reordered."
        )
    if wrong:
        raise InputError(f"The {wrong[0].replace('_', ' ')} in {folder} differ from the official ones.")
    return dataset
