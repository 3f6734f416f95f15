"""How each of a user's files was read: what was used, what was left out, and what was assumed."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from textwrap import shorten
from typing import Any

from deep_prototypes.wording import quantity


def files_named(files: list[str]) -> str:
    return f"{files[0]} and {quantity(len(files) - 1, 'other file')}" if files[1:] else files[0]


@dataclass
class Account:
    read: list[dict[str, Any]] = field(default_factory=list)  # files, columns, rows, people, images, classes
    left_out: list[dict[str, Any]] = field(default_factory=list)  # file, reason, rows, first_row
    notes: list[str] = field(default_factory=list)

    def leave_out(self, file: str, reason: str, rows: Sequence[int]) -> None:
        if len(rows):
            self.left_out.append(
                {"file": file, "reason": reason, "rows": len(rows), "first_row": int(rows[0])}
            )

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def lines(self) -> list[str]:
        lines = []
        for table in self.read:
            nouns = {"rows": "row", "people": "participant", "images": "image", "classes": "class"}
            sizes = ", ".join(quantity(table[key], noun) for key, noun in nouns.items() if table.get(key))
            columns = ", ".join(
                f"{role} from {shorten(repr(name), 90)}" for role, name in table["columns"].items()
            )
            lines.append(f"{files_named(table['files'])}: {sizes}. Took {columns}.")
        for reason in dict.fromkeys(entry["reason"] for entry in self.left_out):
            entries = [entry for entry in self.left_out if entry["reason"] == reason]
            files = files_named(list(dict.fromkeys(entry["file"] for entry in entries)))
            rows = quantity(sum(entry["rows"] for entry in entries), "row")
            lines.append(f"{files}: left out {rows}, first row {entries[0]['first_row']}: {reason}.")
        return lines + self.notes
