"""Apply a finished run to a folder of images."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from deep_prototypes.data.class_folders import MAX_IMAGES
from deep_prototypes.data.images import check_image, list_images, read_image
from deep_prototypes.errors import InputError
from deep_prototypes.runs import own_code
from deep_prototypes.runs.config import RunConfig
from deep_prototypes.runs.files import is_whole_archive
from deep_prototypes.runs.folder import Run, finished_runs
from deep_prototypes.training.device import find_device, load_backend

IMAGES_AT_ONCE = 500


def _image_format(run: Run) -> tuple[tuple[int, ...], float]:
    """The shape of the run's training images, and the factor from a file's levels to theirs."""
    config, record = run.config, run.record
    if "image_shape" not in record:
        if config.dataset.lower().endswith(".npz"):
            raise InputError(
                f"{run.path} is from a release that did not record its images' size. Train it again."
            )
        side = config.image_size if config.dataset.startswith("./") else 32
        return (side, side, 1 if config.dataset == "dots" else 3), 1
    shape, (low, high) = tuple(record["image_shape"]), record["pixel_range"]
    if shape[-1] in (1, 3) and low >= 0 and (high <= 1 or 127 < high <= 255):
        return shape, 1 / 255 if high <= 1 else 1
    raise InputError(
        f"{run.path} was trained on {shape[-1]} channels of values from {low:g} to {high:g}, which image "
        "files do not hold. Prepare your images as its data was, and give them to its model.keras."
    )


def _read(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    pixels = read_image(path, (shape[0], shape[1]), crop=True)
    return pixels if shape[-1] == 3 else np.asarray(Image.fromarray(pixels).convert("L"))[..., None]


def _own_objects(run: Run, config: RunConfig) -> dict[str, Any]:
    """Execute the copy of the run's code, and return all that it defines."""
    config = config.model_copy(update={"code_folders": ((run.path / "code").resolve(),)})
    return {name: value for module in own_code.modules(config) for name, value in vars(module).items()}


def _open(path: Path) -> Run:
    run = Run(path)
    if not run.finished and (inside := finished_runs(path) or finished_runs(path.parent)):
        raise InputError(f"{path} is not one run's folder. Choose one, such as {inside[0].path}.")
    if run.record and not is_whole_archive(path / "model.keras"):
        raise InputError(f"{path / 'model.keras'} is missing or damaged. A published run has no model.")
    return run


def predict(run_folder: str | Path, images: str | Path, trust_code: bool = False) -> pd.DataFrame:
    """A row of probabilities for each image under `images`, by its path from there."""
    run, folder = _open(Path(run_folder)), Path(images)
    # Only training needs the loss.
    config = run.config.model_copy(update={"loss": "cross_entropy"})
    if config.references and not trust_code:
        raise InputError(
            f"This run's model needs {' and '.join(config.references.values())}, so using it executes "
            f"that code. If you wrote it, or have read {run.path / 'code'} and trust it, add --trust-code."
        )
    shape, factor = _image_format(run)
    names, _ = list_images(folder, MAX_IMAGES)
    for name in names:
        check_image(folder / name)

    device = find_device(load_backend(), config.precision)
    import keras

    from deep_prototypes.training.batches import image_size
    from deep_prototypes.training.predictor import Predictor

    try:
        model = keras.saving.load_model(
            run.path / "model.keras", _own_objects(run, config), compile=False, safe_mode=not trust_code
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Keras cannot load {run.path / 'model.keras'}: {str(error).splitlines()[-1]}"
        ) from error
    predictor = Predictor(model, config, device)
    size = image_size(config, run.record["selected_epoch"], shape[:2])
    log_probs = [
        predictor(factor * np.stack([_read(folder / name, shape) for name in some]), size)[1]
        for some in np.array_split(names, -(-len(names) // IMAGES_AT_ONCE))
    ]
    rows = pd.Index(names, name="image")
    return pd.DataFrame(np.exp(np.concatenate(log_probs)), rows, run.record["classes"])
