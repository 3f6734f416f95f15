"""Time `score` as a user runs it, on simulated files, and print a Markdown table.

python benchmarks/scoring.py [--repeats 3]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from deep_prototypes.data import catalog

IMAGES = 10_000
CLASSES = [f"class {number}" for number in range(10)]
NAMES = [f"stimuli/photo_{number:05}.jpg" for number in range(IMAGES)]
COMMAND = [sys.executable, "-m", "deep_prototypes"]

type Case = tuple[str, list[object]]


def trials(count: int, rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "participant": np.arange(count) // 200,
            "image": pd.Categorical.from_codes(rng.integers(IMAGES, size=count), NAMES),
            "response": pd.Categorical.from_codes(rng.integers(len(CLASSES), size=count), CLASSES),
            "rt": rng.integers(300, 3000, count),
        }
    )


def score_cases(folder: Path, rng: np.random.Generator) -> Iterator[Case]:
    predictions, judgments = folder / "predictions.csv", folder / "judgments.csv"
    probabilities = rng.dirichlet(np.ones(len(CLASSES)), IMAGES)
    pd.DataFrame(probabilities, NAMES, CLASSES).to_csv(predictions, index_label="image")
    command: list[object] = ["score", predictions, "--json", "--judgments"]
    if catalog.is_present("cifar10"):
        np.save(array := folder / "predictions.npy", probabilities)
        yield "`score`, an array against CIFAR-10H", ["score", array, "--judgments", "cifar10h"]
    pd.DataFrame(rng.multinomial(50, probabilities), NAMES, CLASSES).to_csv(judgments, index_label="image")
    yield f"`score`, counts for {IMAGES:,} images", [*command, judgments]
    for count in (500_000, 5_000_000):
        trials(count, rng).to_csv(judgments, index=False)
        yield f"`score`, {count:,} trials", [*command, judgments]


def timed(arguments: list[object]) -> tuple[float, float]:
    """Wall and CPU seconds, from the interpreter's start."""
    started, before = time.perf_counter(), os.times()
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--repeats", type=int, default=3, help="The table gives the median.")
    options = parser.parse_args()
    print("| Work | Wall time (s) | CPU time (s) |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for name, arguments in score_cases(Path(scratch), np.random.default_rng(0)):
            wall, cpu = np.median([timed(arguments) for _ in range(options.repeats)], axis=0)
            print(f"| {name} | {wall:.2f} | {cpu:.2f} |", flush=True)
