"""Every setting of a run, with its default and its range.

Stored runs are compared with these defaults filled in. So a default never changes, and a new
setting's default is what runs did before it existed.
"""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from deep_prototypes.errors import InputError, unknown

BUILT_IN_DATA = ("dots", "cifar10", "cifar100")
# Each is a function in `training.trunks`. Beside it is what prose calls it.
TRUNKS = {
    "fast": "fast trunk",
    "allcnn": "All-CNN",
    "resnet32": "ResNet-32",
    "shallow": "shallow ConvNet",
    "pixels": "raw pixels",
}
FIXED_SIZE_TRUNKS = ("shallow", "pixels")
FAST_FILTERS = (32, 128, 128)


def _as_list(value: Any) -> Any:
    """The command line and papermill give lists as `a,b` or `[a, b]`, and one item bare."""
    if isinstance(value, str):
        return [item.strip("\"' ") for item in value.strip("[] ").split(",") if item.strip()]
    return value if isinstance(value, list | tuple) else [value]


type ListOf[T] = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
type OrNone[T] = Annotated[
    T | None, BeforeValidator(lambda value: None if str(value).lower() == "none" else value)
]
# pydantic would read `true` as 1.
type Whole = Annotated[int, BeforeValidator(lambda value: str(value) if isinstance(value, bool) else value)]
type Count = Annotated[Whole, Field(ge=1)]
type Positive = Annotated[float, Field(gt=0)]
type Fraction = Annotated[float, Field(ge=0, lt=1)]
type Seed = Annotated[Whole, Field(ge=0, lt=2**31)]
type Filters = Annotated[ListOf[Annotated[Count, Field(le=4096)]], Field(min_length=3, max_length=3)]


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def check(cls, values: dict[str, Any]) -> Self:
        """Validate, with the first problem as one sentence."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
        if not problem["loc"]:
            raise InputError(problem["msg"].removeprefix("Value error, "))
        key = ".".join(part for part in problem["loc"] if isinstance(part, str))
        if problem["type"] == "extra_forbidden":
            raise unknown("setting", key, cls.model_fields)
        raise InputError(f"{key} cannot be {problem['input']!r}. {problem['msg']}.")


class Recipe(Checked):
    """What a study sets for all its runs, and a variant for its own."""

    dataset: str = "cifar10"
    image_size: Annotated[Whole, Field(ge=8, le=512)] = 32
    train_images: OrNone[Count] = None
    validation_only: bool = False

    trunk: str = "fast"
    width: Annotated[float, Field(gt=0, le=16)] = 1.0
    fast_filters: Filters = FAST_FILTERS
    dropout: Fraction = 0.0
    norm_momentum: OrNone[Fraction] = None
    feature_scale: Positive = 1.0
    learned_metric: bool = False
    unit_features: bool = False
    exact_means: bool = False
    euclidean_start: bool = False
    precision: Literal["auto", "float32", "mixed_bfloat16", "mixed_float16"] = "auto"

    epochs: Annotated[Whole, Field(ge=1, le=100_000)] = 10
    batch_size: Annotated[Whole, Field(ge=2)] = 128
    optimizer: Literal["sgd", "adam", "muon"] = "adam"
    learning_rate: Positive = 0.001
    head_learning_rate: OrNone[Positive] = None
    bias_learning_rate: OrNone[Positive] = None
    momentum: Fraction = 0.9
    nesterov: bool = True
    schedule: Literal["constant", "linear", "steps"] = "constant"
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    clip_value: OrNone[Positive] = None
    loss: str = "cross_entropy"
    soft_labels: bool = False

    flip: bool = False
    shift: Annotated[Whole, Field(ge=0, le=64)] = 0
    image_scales: ListOf[Annotated[float, Field(ge=0.25, le=1)]] = ()
    hard_shares: ListOf[Annotated[float, Field(gt=0, le=1)]] = ()
    label_smoothing: Fraction = 0.0
    mixup: Annotated[float, Field(ge=0)] = 0.0
    test_flip: bool = False
    final_views: bool = False
    refit_head: bool = False

    open_set: OrNone[Literal["cifar10", "cifar100"]] = None
    base_classes: OrNone[Annotated[Whole, Field(ge=2)]] = None
    class_increment: Count = 10

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for setting, known in (("trunk", TRUNKS), ("loss", ["cross_entropy"])):
            if (name := getattr(self, setting)) not in known and ":" not in name:
                raise unknown(setting, name, [*known, "module:name"])
        if self.image_scales and self.trunk in FIXED_SIZE_TRUNKS:
            raise ValueError(f"image_scales needs a trunk that takes any size, which {self.trunk} does not.")
        if self.trunk != "fast" and self.fast_filters != FAST_FILTERS:
            raise ValueError(f"fast_filters is for the fast trunk. For {self.trunk}, set width instead.")
        if self.hard_shares and self.mixup:
            raise ValueError(
                "hard_shares needs each image's own loss, which mixup blends. Unset one of them."
            )
        if self.validation_only and (self.open_set or self.base_classes):
            raise ValueError("open_set and base_classes score test images. Unset them or validation_only.")
        if self.open_set == self.dataset:
            raise ValueError(f"open_set must be another data set than {self.dataset}.")
        return self


class RunConfig(Recipe):
    """A run's identity."""

    head: str
    layer: str
    layer_settings: dict[str, Any] = {}
    seed: Seed
    # A user's data is known by its hashes, so that moving it leaves finished runs valid.
    data_path: Path | None = Field(default=None, exclude=True)
    # So is a user's code: a hash for each of `references`.
    code: dict[str, str] = {}
    code_folders: tuple[Path, ...] = Field(default=(), exclude=True)

    @model_validator(mode="after")
    def _suits_the_head(self) -> Self:
        if self.euclidean_start and self.layer != "Dense":
            raise ValueError(f"euclidean_start is for a softmax head, not {self.head}. Set it in a variant.")
        if self.exact_means and self.layer != "ClassMeanHead":
            raise ValueError(f"exact_means is for an ncm head, not {self.head}. Set it in a variant.")
        return self

    @property
    def references(self) -> dict[str, str]:
        """Those of the head, trunk and loss that are a user's own, each as `module:name`."""
        named = {"head": self.layer, "trunk": self.trunk, "loss": self.loss}
        return {setting: name for setting, name in named.items() if ":" in name}

    @property
    def is_prefix_of_longer(self) -> bool:
        """Whether its epochs are also the first epochs of any longer run."""
        return self.schedule == "constant" and not self.image_scales and not self.hard_shares

    def differences(self, stored: RunConfig) -> list[str]:
        """Why `stored` is another run than this one."""
        # Open-set scores are added to a finished run, and change nothing in it.
        free = {"open_set", "dataset"} if self.data_path else {"open_set"}
        if self.is_prefix_of_longer:
            free.add("epochs")
        there = stored.model_dump()
        settings = [
            f"{key} is {there[key]!r} there and {value!r} here"
            for key, value in self.model_dump(exclude={"code", *free}).items()
            if value != there[key]
        ]
        return settings or [
            f"the code of {reference} has changed"
            for setting, reference in self.references.items()
            if self.code.get(setting) != stored.code.get(setting)
        ]
