"""The trunks behind the results that are not studies. Each is computed once, and kept beside the runs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deep_prototypes.analysis import publish
from deep_prototypes.analysis.results import published_folder
from deep_prototypes.data import catalog
from deep_prototypes.experiments.pretrained import PretrainedTrunk
from deep_prototypes.runs.files import read_arrays, write_arrays
from deep_prototypes.runs.study import load_study
from deep_prototypes.training.run import train

PRESETS = {
    "ResNet-18": "hf://timm/resnet18.a1_in1k",
    "ResNet-50": "hf://timm/resnet50.a1_in1k",
    "DINOv2-S": "hf://facebook/dinov2-small",
    "ViT-B": "hf://google/vit-base-patch16-224",
}


def cifar_features(trunk: str, split: str, out: Path) -> np.ndarray:
    """`split` is "val" or "test"."""
    path = out / "features" / f"{trunk}-{split}.npz"
    if not path.is_file():
        images = getattr(catalog.load("cifar10"), split).images
        features = PretrainedTrunk(PRESETS[trunk], precision="auto").features(iter(images), len(images))
        write_arrays(path, {"features": features.astype(np.float32)}, compress=False)
    return read_arrays(path)["features"].astype(np.float64)


def own_model(head: str, out: Path) -> Any:
    """The first seed of the short study."""
    run = train(load_study("laptop"), head, 0, out)
    import keras

    return keras.saving.load_model(run.path / "model.keras")


def write_table(folder: str, name: str, rows: Iterable[dict[str, Any]]) -> None:
    publish.write_table(published_folder() / folder, name, pd.DataFrame(rows))
