"""Keep a copy of a run folder on another machine, such that it can be resumed whenever the news stops."""

from collections.abc import Iterable
from pathlib import Path

from deep_prototypes.runs.files import write_bytes

type Changes = dict[str, bytes | None]  # by path within the folder; None for a file that is gone
type Stamps = dict[str, tuple[int, ...]]


def _stamps(folder: Path) -> Stamps:
    files = {path: path.stat() for path in folder.rglob("[!.]*") if path.is_file()}
    return {
        path.relative_to(folder).as_posix(): (stat.st_ino, stat.st_mtime_ns, stat.st_size)
        for path, stat in files.items()
    }


def contents(entries: Iterable[Path]) -> Changes:
    """Some files and folders, by their paths from the folder that holds them."""
    return {
        path.relative_to(entry.parent).as_posix(): path.read_bytes()
        for entry in entries
        for path in (entry, *entry.rglob("*"))
        if path.is_file() and (path == entry or not path.name.startswith("."))
    }


class Watcher:
    def __init__(self, folder: Path) -> None:
        self.folder, self.known = folder, _stamps(folder)

    def changes(self) -> Changes:
        """Since the last call. Nothing if the folder changes as it is read: that may be no state it had."""
        try:
            stamps = _stamps(self.folder)
            changed = [name for name in stamps if stamps[name] != self.known.get(name)]
            changes: Changes = {name: (self.folder / name).read_bytes() for name in changed}
            if _stamps(self.folder) != stamps:
                return {}
        except FileNotFoundError:
            return {}
        gone, self.known = self.known.keys() - stamps.keys(), stamps
        return changes | dict.fromkeys(gone)


def apply(changes: Changes, folder: Path) -> None:
    """In the order that training writes: a checkpoint vouches for its epochs, and `run.json` for all."""
    if "run.json" in changes:
        (folder / "run.json").unlink(missing_ok=True)
    written = {name: content for name, content in changes.items() if content is not None}
    for name in sorted(written, key=lambda name: (name == "run.json", name.startswith("checkpoint-"))):
        write_bytes(folder / name, written[name])
    for name in changes.keys() - written.keys():
        (folder / name).unlink(missing_ok=True)
