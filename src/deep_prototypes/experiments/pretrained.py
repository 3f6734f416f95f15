"""Features from a frozen keras-hub backbone."""

import json
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from deep_prototypes.errors import InputError, unknown
from deep_prototypes.training.device import find_device, load_backend

BATCH = 8
_INSTALL = 'In the checkout, run: pip install ".[pretrained]". Or give --features.'


def _transformers_preprocessing(preset: str) -> dict[str, Any]:
    """keras-hub converts the weights of Transformers models such as DINOv2, but not their preprocessing."""
    from huggingface_hub import hf_hub_download

    name = "preprocessor_config.json"
    path = hf_hub_download(preset.removeprefix("hf://"), name) if "://" in preset else Path(preset, name)
    config = json.loads(Path(path).read_bytes())
    size = config.get("crop_size") or config["size"]
    side = size if isinstance(size, int) else min(size.values())
    mean, deviation = np.array(config["image_mean"]), np.array(config["image_std"])
    return {
        "image_size": (side, side),
        "scale": (1 / 255 / deviation).tolist(),
        "offset": (-mean / deviation).tolist(),
    }


def _up_to(backbone: Any, layer: str) -> Any:
    import keras

    stages = getattr(backbone, "pyramid_outputs", {})
    outputs = {one.name: one.output for one in backbone.operations[1:]} | dict(stages)
    outputs = {name: output for name, output in outputs.items() if isinstance(output, keras.KerasTensor)}
    if layer not in outputs:
        raise unknown("layer", layer, outputs)
    return keras.Model(backbone.input, outputs[layer])


def _pooled(output: np.ndarray) -> np.ndarray:
    if output.ndim == 3:  # a transformer's tokens, of which the first stands for the image
        return output[:, 0].copy()  # a view would keep every token in memory
    return output.reshape(len(output), -1, output.shape[-1]).mean(axis=1)


class PretrainedTrunk:
    """A preset's name, an `hf://` address or a folder, with the preprocessing that it was trained with.

    `PRESET@LAYER` stops at that layer. A `precision` of "auto" is faster, but may blur very similar images.
    """

    def __init__(self, name: str, precision: str = "float32") -> None:
        preset, layer = name.rsplit("@", 1) if "@" in name and not Path(name).exists() else (name, "")
        if not find_spec("keras_hub"):
            raise InputError(f"--images needs keras-hub. {_INSTALL}")
        dtype = find_device(load_backend(), precision).precision
        try:
            import keras_hub
        except (ImportError, AttributeError) as error:  # keras-hub uses internals of Keras
            raise InputError(f"keras-hub does not import with this Keras ({error}). {_INSTALL}") from None
        try:
            self._convert, shape = keras_hub.layers.ImageConverter.from_preset(preset), {}
            if self._convert is None:
                self._convert = keras_hub.layers.ImageConverter(**_transformers_preprocessing(preset))
                shape = {"image_shape": (*self._convert.image_size, 3)}
            self.image_size = int(min(self._convert.image_size))
            self._backbone = keras_hub.models.Backbone.from_preset(preset, dtype=dtype, **shape)
        except Exception as error:  # each hub's client has errors of its own
            reason = str(error).strip().partition("\n")[0]
            raise InputError(
                f"Cannot load the trunk {preset!r} ({reason}). Its first use needs the network. Give --trunk "
                "another keras-hub image preset or a folder that holds one, or give --features."
            ) from None
        if layer:
            self._backbone = _up_to(self._backbone, layer)
        if len(self._backbone.output.shape) == 3:
            # On a CPU, XLA speeds attention up by half, but slows convolutions.
            self._backbone.jit_compile = True

    def features(self, images: Iterator[np.ndarray], count: int) -> np.ndarray:
        """For each image, a feature map's mean over positions, or a transformer's class token."""
        pooled: list[np.ndarray] = []
        while batch := list(islice(images, BATCH)):
            inputs = self._convert(np.stack(batch).astype(np.float32))
            if isinstance(self._backbone.input, dict):
                inputs = dict.fromkeys(self._backbone.input, inputs)
            output = np.asarray(self._backbone.predict_on_batch(inputs), dtype=np.float32)
            pooled.extend(_pooled(output))
            if len(pooled) % (16 * BATCH) == 0 or len(pooled) == count:
                print(f"Features of {len(pooled):,} of {count:,} images", file=sys.stderr, flush=True)
        return np.array(pooled, dtype=np.float64)
