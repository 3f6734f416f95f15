"""What a comparison is asked to do. Nothing heavy is imported, so that a slip is refused at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from deep_prototypes.errors import InputError, unknown
from deep_prototypes.experiments.destination import TABLES, THEORY_TABLES
from deep_prototypes.judgments.layout import as_list

if TYPE_CHECKING:
    from deep_prototypes.judgments.sheets import Source

DEFAULT_TRUNK = "hf://timm/resnet18.a1_in1k"
CHOICES = {
    "design": ("learned", "natural"),
    "similarity": ("exponential", "gaussian"),
    "distance": ("euclidean", "cityblock"),
}
PARAMETERS = ("attention", "bias", "gamma", "lapse")
WHICH_DESIGN = (
    "give --design learned if people were taught the labelled images, or --design natural if they knew the "
    "categories already"
)


@dataclass(frozen=True)
class Settings:
    images: str | Path | None = None
    features: Source | None = None
    trunk: str | Sequence[str] = ()
    feature_column: str | Sequence[str] = ()
    standardize: bool = False
    design: str | None = None
    by: str | None = None
    similarity: str | None = None
    distance: str | None = None
    fit: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        if (self.images is None) == (self.features is None):
            raise InputError("Give one of --images and --features.")
        if self.images is None and self.trunks != [DEFAULT_TRUNK]:
            raise InputError("--trunk reads --images, and has nothing to do with --features.")
        if self.images is not None and self.feature_column:
            raise InputError("--feature-column picks from --features, and has nothing to do with --images.")
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise unknown(name, getattr(self, name), choices)
        for name in ("by", "similarity", "distance", "fit"):
            if getattr(self, name) is not None and self.design is None:
                raise InputError(f"--{name} is for fitting theories, which needs a design: {WHICH_DESIGN}.")
        if "attention" in (self.free or ()) and self.images is not None:
            raise InputError(
                "A trunk has too many features to give each a weight. Drop attention from --fit."
            )

    @property
    def trunks(self) -> list[str]:
        return list(dict.fromkeys(map(str, as_list(self.trunk)))) or [DEFAULT_TRUNK]

    @property
    def searches_metric(self) -> bool:
        """Naming any part of the model fixes the rest at its usual value."""
        return self.similarity is None and self.distance is None and self.fit is None

    @property
    def outputs(self) -> list[str]:
        """The tables that will be written."""
        wanted = {"features": self.images, "trunks": self.trunks[1:]} | dict.fromkeys(
            THEORY_TABLES, self.design
        )
        return [f"{name}.csv" for name in TABLES if wanted.get(name, True)]

    @property
    def free(self) -> set[str] | None:
        """The parameters in `fit`, if it is given."""
        if self.fit is None:
            return None
        names = set(" ".join(as_list(self.fit)).lower().replace(",", " ").split())
        if strange := names - {*PARAMETERS, "none"}:
            raise unknown("parameter", min(strange), [*PARAMETERS, "none"])
        if "none" in names and len(names) > 1:
            raise InputError("--fit takes `none` alone, or a list such as attention,bias.")
        return names - {"none"}
