"""Which code and libraries made a run."""

import platform
import subprocess
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def commit() -> str | None:
    """The checkout's commit, with `-dirty` if the package differs from it. None outside a checkout."""

    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=PACKAGE, capture_output=True, text=True, check=True)
        return done.stdout.strip()

    try:
        git("ls-files", "--error-unmatch", "__init__.py")
        changed = git("status", "--porcelain", "--untracked-files=no", ".")
        return git("rev-parse", "HEAD") + ("-dirty" if changed else "")
    except OSError, subprocess.CalledProcessError:
        return None


def versions(backend: str) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in ("deep-prototypes", "keras", backend, "numpy"):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
