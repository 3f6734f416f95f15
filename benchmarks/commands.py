"""The commands as users call them, at an earlier commit and at HEAD, in turn on this machine.

Needs CIFAR-10, the `dev` extra and an idle machine. Each side is a fresh clone, in this environment.

python benchmarks/commands.py [GROUP ...] [--base COMMIT]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd

ROOT = Path(__file__).parents[1]
BASE = "f4f91b3"
BIN = Path(sys.executable).parent


class Work(NamedTuple):
    command: str
    title: str = ""
    repeats: int = 1  # the best one counts
    status: int = 0


# A group starts with nothing compiled or cached. Its later commands use what the earlier ones left.
GROUPS = {
    "quick": [
        Work("deep-prototypes --help", repeats=3),
        Work("deep-prototypes run demo --set epochs=0", "A refused argument", repeats=3, status=2),
        Work("deep-prototypes data cifar10", repeats=5),
        Work("deep-prototypes train demo --head softmax --seed 0"),
    ],
    "demo": [
        Work("deep-prototypes run demo --jobs 2 --out first", "`run demo --jobs 2`, the first time"),
        Work("deep-prototypes run demo --jobs 2", "`run demo --jobs 2`, later"),
        Work("deep-prototypes run demo", "`run demo` when it is finished", repeats=3),
        Work("deep-prototypes publish demo --to published"),
    ],
    "laptop": [Work("deep-prototypes train laptop --head diagonal --seed 0")],
    "study": [Work("make study", "`make study`, after the install")],
    "test": [Work("make test", "`make test`")],
}


def clone(commit: str, folder: Path) -> Path:
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, folder], check=True)
    subprocess.run(["git", "checkout", "--quiet", "--detach", commit], cwd=folder, check=True)
    # With the Makefile's stamps in place, neither side installs anything.
    (folder / ".venv").mkdir()
    (folder / ".venv/bin").symlink_to(BIN)
    for extra in ("book", "dev"):
        (folder / f".venv/.{extra}").touch()
    return folder


def processor_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def seconds(work: Work, checkout: Path) -> tuple[float, float]:
    """Wall time, and the processor time of the command and its kernels."""
    env = os.environ | {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": f"{checkout / 'src'}{os.pathsep}{checkout / 'book'}",
        "NUMBA_CACHE_DIR": f"{checkout}-numba",
        "MPLCONFIGDIR": f"{checkout}-matplotlib",
    }
    started, used = time.perf_counter(), processor_seconds()
    done = subprocess.run(work.command.split(), cwd=checkout, env=env, capture_output=True, text=True)
    if done.returncode != work.status:
        sys.exit(f"{work.command} failed in {checkout.name}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return time.perf_counter() - started, processor_seconds() - used


def scoring_share(checkout: Path) -> float:
    totals = pd.read_csv(checkout / "runs/laptop/diagonal/seed-0/history.csv").sum()
    return totals["scoring_seconds"] / totals["seconds"]


def measure(group: str, base: str, scratch: Path) -> None:
    sides = [clone(base, scratch / "base"), clone("HEAD", scratch / "head")]
    for work in GROUPS[group]:
        (then, then_used), (now, now_used) = (
            min(seconds(work, side) for _ in range(work.repeats)) for side in sides
        )
        title = work.title or f"`{work.command.removeprefix('deep-prototypes ')}`"
        print(f"| {title} | {then:.2f} s | {now:.2f} s | {now / then:.2f} | {now_used / then_used:.2f} |")
    if group == "laptop":
        then, now = map(scoring_share, sides)
        print(f"| Its scoring, as a share of its training | {then:.1%} | {now:.1%} | {now / then:.2f} | |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"{', '.join(GROUPS)}; all by default")
    parser.add_argument("--base", default=BASE)
    options = parser.parse_args()
    if strange := set(options.groups) - set(GROUPS):
        parser.error(f"unknown group {strange.pop()}")
    sys.stdout.reconfigure(line_buffering=True)
    print(f"| Work | {options.base} | HEAD | Ratio | Ratio of processor time |\n" + "| --- " * 5 + "|")
    for group in options.groups or GROUPS:
        with tempfile.TemporaryDirectory() as scratch:
            measure(group, options.base, Path(scratch))
