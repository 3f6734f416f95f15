"""What the user says about their files: the options that `score` and `compare` share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from deep_prototypes.errors import InputError

type Rules = str | Sequence[str] | Mapping[Any, Any]


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple | set) else [given]


class KeyRule(NamedTuple):
    """The answer `key` means the class `name`, on all rows or on those where `column` holds `value`."""

    column: str
    value: str
    key: str
    name: str


@dataclass(frozen=True)
class Layout:
    """Columns left as None are found by their usual names. Rules are `LEFT=RIGHT` texts, or a mapping."""

    image_column: str | None = None
    response_column: str | None = None
    participant_column: str | None = None
    label_column: str | None = None
    count_column: str | None = None
    ignore_column: str | Sequence[str] = ()
    key: Rules = ()
    exclude: Rules = ()
    only: Rules = ()

    def pairs(self, option: str) -> list[tuple[str, str]]:
        """The two sides of each rule of `key`, `exclude` or `only`."""
        if isinstance(rules := getattr(self, option), Mapping):
            return [(str(left), str(right)) for left in rules for right in as_list(rules[left])]
        if bad := [rule for rule in as_list(rules) if "=" not in rule]:
            form = "KEY=CLASS, such as f=dog" if option == "key" else "COLUMN=VALUE, such as block=warmup"
            raise InputError(f"--{option} takes {form}, not {bad[0]!r}.")
        split = str.rpartition if option == "key" else str.partition
        return [split(rule, "=")[::2] for rule in as_list(rules)]

    def key_rules(self) -> list[KeyRule]:
        """Those for all rows come first, so that a group's own replace them."""
        scoped = re.compile("^(?:([^=]+)=([^:]*):)?(.*)")
        rules = sorted({KeyRule._make([*scoped.findall(left)[0], name]) for left, name in self.pairs("key")})
        if len({rule[:3] for rule in rules}) < len(rules):
            raise InputError("--key gives one key two classes. For one group, write COLUMN=VALUE:KEY=CLASS.")
        return rules
