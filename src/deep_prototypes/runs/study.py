"""A study file: one recipe, run for each head and seed."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from deep_prototypes.errors import InputError, unknown
from deep_prototypes.runs import own_code
from deep_prototypes.runs.config import BUILT_IN_DATA, Checked, Count, ListOf, Recipe, RunConfig, Seed
from deep_prototypes.runs.heads import HEADS, SINGH

PACKAGED = Path(__file__).parents[1] / "studies"
# A variant's name becomes a folder's.
type Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]
type Published = Literal["test", "test_best", "val", "val_views", "test_views", "test_fitted", "projections"]


class Variant(Checked):
    """A head under another name or with other settings. Further keys override the study's recipe."""

    model_config = ConfigDict(extra="allow")

    head: str | None = None
    layer: dict[str, Any] = {}
    max_seeds: Count | None = None


class StudyFile(Recipe):
    description: str = ""
    heads: Annotated[ListOf[str], Field(min_length=1)] = SINGH
    seeds: Annotated[ListOf[Seed], Field(min_length=1)] = (0,)
    variants: dict[Name, Variant] = {}
    published: ListOf[Published] = ("test", "test_best")


@dataclass(frozen=True)
class Study:
    name: str
    source: str  # what `load_study` takes to find it again
    file: StudyFile
    overrides: dict[str, Any]
    code_folders: tuple[Path, ...] = ()  # where a `module:name` is looked for, before the environment

    def config(self, head: str, seed: int) -> RunConfig:
        variant = self.file.variants.get(_folder_name(head), Variant())
        base = variant.head or head
        if base not in HEADS and ":" not in base:
            known = [*HEADS, *(() if variant.head else self.file.variants), "module:name"]
            raise unknown("head", base, dict.fromkeys(known))
        shared = self.file.model_dump(include=set(Recipe.model_fields))
        overrides = {key: value for key, value in self.overrides.items() if key in shared}
        recipe = Recipe.check(shared | (variant.model_extra or {}) | overrides).model_dump()
        if recipe["dataset"] not in BUILT_IN_DATA:
            path = Path(recipe["dataset"])
            if not path.exists():
                raise InputError(
                    f"The data set {path} does not exist. Give an .npz file, a folder with one subfolder "
                    f"per class, or one of {', '.join(BUILT_IN_DATA)}."
                )
            recipe |= {"dataset": f"./{path.name}", "data_path": path}
        layer, settings = HEADS.get(base, (base, {}))
        recipe |= {"head": _folder_name(head), "layer": layer, "layer_settings": settings | variant.layer}
        config = RunConfig.check(recipe | {"seed": seed})
        code = {key: own_code.fingerprint(name, self.code_folders) for key, name in config.references.items()}
        return config.model_copy(update={"code": code, "code_folders": self.code_folders if code else ()})

    def varied(self, head: str) -> list[str]:
        """The recipe's keys that this head's variant sets for itself."""
        return sorted(
            (self.file.variants.get(head, Variant()).model_extra or {}).keys() - self.overrides.keys()
        )

    def configs(self) -> list[RunConfig]:
        """Seed by seed, so that an interrupted sweep leaves whole pairs."""
        return [
            self.config(head, seed)
            for index, seed in enumerate(dict.fromkeys(self.file.seeds))
            for head in dict.fromkeys(self.file.heads)
            if index < (self.file.variants.get(head, Variant()).max_seeds or index + 1)
        ]


def _folder_name(head: str) -> str:
    """Windows allows no colon in a path."""
    return head.replace(":", ".")


def _with_own_heads_as_variants(file: StudyFile) -> StudyFile:
    variants = dict(file.variants)
    for head in (head for head in file.heads if ":" in head):
        variant = variants.get(_folder_name(head), Variant())
        variants[_folder_name(head)] = variant.model_copy(update={"head": head})
    return file.model_copy(update={"heads": tuple(map(_folder_name, file.heads)), "variants": variants})


def packaged_studies() -> list[str]:
    return sorted(path.stem for path in PACKAGED.glob("*.toml"))


def _locate(study: str, beside: Path) -> Path:
    if study in packaged_studies():
        return PACKAGED / f"{study}.toml"
    path = beside / Path(study).expanduser()
    if path.is_file():
        return path.resolve()
    if path.suffix.lower() == ".toml":
        raise InputError(f"The study file {path} does not exist.")
    raise unknown("study", study, packaged_studies())


def _anchored(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """`values`, with a relative data path taken from `folder`."""
    dataset = values.get("dataset")
    if not isinstance(dataset, str) or dataset in BUILT_IN_DATA:
        return dict(values)
    return {**values, "dataset": str((folder / Path(dataset).expanduser()).resolve())}


def _read(path: Path, seen: tuple[Path, ...] = ()) -> tuple[dict[str, Any], tuple[Path, ...]]:
    """A study's keys, and the files that they come from: its own and those that it extends."""
    if path in seen:
        raise InputError(f"{path} extends itself. Remove one `extends`.")
    try:
        values = _anchored(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent)
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    parent = values.pop("extends", None)
    seen = (*seen, path)
    base, files = ({}, seen) if parent is None else _read(_locate(str(parent), path.parent), seen)
    variants = values.pop("variants", {})
    if not isinstance(variants, dict) or not all(isinstance(table, dict) for table in variants.values()):
        raise InputError(f"{path}: write each variant as a table, [variants.NAME].")
    variants = {name: _anchored(table, path.parent) for name, table in variants.items()}
    return base | values | {"variants": base.get("variants", {}) | variants}, files


def load_study(study: str | Path, overrides: Mapping[str, Any] | None = None) -> Study:
    """A packaged study by name, or a TOML file. `overrides` win over the file and its variants."""
    path = _locate(str(study), Path())
    overrides = _anchored(overrides or {}, Path())
    source = path.stem if path.parent == PACKAGED else str(path)
    values, files = _read(path)
    file = _with_own_heads_as_variants(StudyFile.check(values | overrides))
    folders = dict.fromkeys([*(each.parent for each in files if each.parent != PACKAGED), Path.cwd()])
    return Study(path.stem, source, file, overrides, tuple(folders))


def parse_overrides(pairs: Iterable[str]) -> dict[str, str]:
    """`KEY=VALUE` arguments. Values stay text until the setting's own type reads them."""
    overrides = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"Cannot read the setting {pair!r}. Write KEY=VALUE, such as epochs=2.")
        overrides[key.strip()] = value.strip()
    return overrides
