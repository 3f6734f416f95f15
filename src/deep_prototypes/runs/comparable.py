"""Whether two finished runs may be compared: they differ only in what their study meant them to."""

from typing import Any

from deep_prototypes.runs.config import Recipe, RunConfig
from deep_prototypes.runs.heads import HEADS

type Record = dict[str, Any]  # the contents of `run.json`
# Data is known by its hashes, and open-set scores change nothing in a run.
COMPARED = [key for key in Recipe.model_fields if key not in ("dataset", "open_set")]


def _varied(record: Record) -> set[str]:
    """The keys that the run's variant sets. Where an early record does not say, they may be any."""
    return set(record.get("varied", () if record["config"]["head"] in HEADS else Recipe.model_fields))


def differences(first: Record, second: Record) -> list[str]:
    """What sets two runs apart, besides head, seed, variant, and epochs that the longer can be cut by."""
    one, other = (RunConfig.check(record["config"]) for record in (first, second))
    if one.head == other.head:
        keys, varied = [*COMPARED, "layer", "layer_settings"], set()
    else:
        keys, varied = COMPARED, _varied(first) | _varied(second)
    if max(one, other, key=lambda config: config.epochs).is_prefix_of_longer:
        varied.add("epochs")
    found = [
        f"{key} is {getattr(one, key)!r} in one and {getattr(other, key)!r} in the other"
        for key in keys
        if key not in varied and getattr(one, key) != getattr(other, key)
    ]
    if first["data_hashes"] != second["data_hashes"] and not varied & {"dataset", "image_size"}:
        found.append("their data differs")
    code, other_code = (record["config"].get("code", {}) for record in (first, second))
    shared = [part for part in code if part not in varied and (part != "head" or one.head == other.head)]
    return found + [f"the {part}'s code differs" for part in shared if code[part] != other_code.get(part)]


def common_epoch(records: list[Record]) -> int | None:
    """Where alike runs of different lengths are compared. None if those lengths are their variants' own."""
    configs = [RunConfig.check(record["config"]) for record in records]
    if not records or any("epochs" in record.get("varied", ()) for record in records):
        return None
    shortest = min(config.epochs for config in configs)
    can_be_cut = all(config.is_prefix_of_longer for config in configs if config.epochs > shortest)
    return shortest if can_be_cut else None
