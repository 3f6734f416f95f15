"""Time `compare` against its rivals, side by side on one thread, and print Markdown tables of CPU time.

python benchmarks/compare.py fits                     # the rocks' 125 participants, against SciPy
python benchmarks/compare.py command [--base COMMIT]  # 10,000 images, against an earlier commit
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from book_tools import rocks
from deep_prototypes import scores
from deep_prototypes.theories.fits import fit_theories
from deep_prototypes.theories.memory import Metric
from deep_prototypes.theories.observations import Observations

ROOT = Path(__file__).parents[1]
THEORIES = ("exemplar", "prototype")
FREE = ((), ("attention",), ("attention", "gamma", "lapse"))
SAME = 0.05  # in log-likelihood

type Condition = tuple[np.ndarray, Observations]


def conditions() -> list[Condition]:
    stimuli, found = rocks.stimuli().set_index("image"), []
    for _, trials in rocks.trials().groupby("condition"):
        places = [pd.factorize(trials[name], sort=True) for name in ("participant", "image", "response")]
        votes = np.zeros([len(names) for _, names in places])
        np.add.at(votes, tuple(place for place, _ in places), 1)
        shown = stimuli.loc[places[1][1]]
        labels = np.tile(places[2][1].get_indexer(shown["label"]), (len(votes), 1))
        found.append((shown.drop(columns="label").to_numpy(), Observations(labels, votes)))
    return found


def plain_fits(x: np.ndarray, observed: Observations, theory: str, free: tuple[str, ...]) -> list[float]:
    """One call of SciPy for each person, with numerical gradients and all that can be computed beforehand."""
    labels, classes, width = observed.labels[0], observed.votes.shape[2], x.shape[1]
    stored = np.stack([x[labels == label] for label in range(classes)])
    gaps = np.square(x[:, None, None] - (stored if theory == "exemplar" else stored.mean(1, keepdims=True)))
    extras = [
        name for name in ("gamma", "lapse") if name in free and (name, theory) != ("gamma", "prototype")
    ]
    weights = width if "attention" in free else 0
    equal = np.sqrt(gaps.mean(axis=3))

    def loss(theta: np.ndarray, votes: np.ndarray) -> float:
        extra = dict(zip(extras, theta[1 + weights :], strict=True))
        attention = theta[1 : 1 + weights]
        distances = np.sqrt(gaps @ (attention / attention.sum())) if weights else equal
        nearest, c = distances.min(axis=2), np.exp(theta[0])
        summed = np.log(np.exp(-c * (distances - nearest[..., None])).sum(axis=2)) - c * nearest
        evidence = (
            np.exp(np.exp(extra.get("gamma", 0)) * (summed - summed.max(axis=1, keepdims=True))) + 1e-300
        )
        lapse = extra.get("lapse", 0)
        p = (1 - lapse) * evidence / evidence.sum(axis=1, keepdims=True) + lapse / classes
        return -float((votes * np.log(p)).sum())

    ranges = {"gamma": (0.0, (-5, 5)), "lapse": (0.02, (1e-6, 0.5))}
    start, bounds = zip(
        (1.0, (-4, 5)), *[(1 / width, (1e-9, 1))] * weights, *map(ranges.get, extras), strict=True
    )
    return [-minimize(loss, start, (votes,), bounds=bounds).fun for votes in observed.votes]


def our_fits(x: np.ndarray, observed: Observations, free: tuple[str, ...]) -> list[np.ndarray]:
    fits = fit_theories(x, observed, "learned", Metric(), free)
    return [fits[theory].log_likelihood for theory in THEORIES]


def timed(work: Callable[[], list]) -> tuple[float, np.ndarray]:
    started = time.process_time()
    values = np.concatenate(work(), axis=None)
    return time.process_time() - started, values


def fits(_: argparse.Namespace) -> None:
    print("| Free besides sensitivity | SciPy (s) | Ours (s) | Ratio | Ours better, level, worse |")
    print("| --- | --- | --- | --- | --- |")
    experiments = conditions()
    for free in FREE:
        plain, theirs = timed(
            lambda free=free: [plain_fits(*pair, theory, free) for pair in experiments for theory in THEORIES]
        )
        own, ours = timed(lambda free=free: [fit for pair in experiments for fit in our_fits(*pair, free)])
        gain = ours - theirs
        tally = f"{sum(gain > SAME)}, {sum(abs(gain) <= SAME)}, {sum(gain < -SAME)}"
        print(
            f"| {', '.join(free) or 'none'} | {plain:.2f} | {own:.2f} | {plain / own:.1f} | {tally} |",
            flush=True,
        )


def write_experiment(folder: Path, images: int = 10_000, width: int = 512, classes: int = 10) -> None:
    rng, labels = np.random.default_rng(0), np.arange(images) % classes
    names, kinds = (
        [f"photo_{n:05}.jpg" for n in range(images)],
        np.array([f"class {n}" for n in range(classes)]),
    )
    means = 0.15 * rng.normal(size=(classes, width))
    x = means[labels] + rng.normal(size=(images, width))
    pd.DataFrame(x.round(4), names).assign(label=kinds[labels]).to_csv(folder / "x.csv", index_label="image")
    votes = rng.multinomial(40, np.exp(scores.log_softmax(0.3 * x @ means.T)))
    pd.DataFrame(votes, names, kinds).to_csv(folder / "votes.csv", index_label="image")


def command_seconds(checkout: Path, folder: Path, *options: str) -> float:
    arguments = [
        "compare",
        "--features",
        "x.csv",
        "--judgments",
        "votes.csv",
        "--out",
        tempfile.mkdtemp(dir=folder),
    ]
    settings = {"PYTHONPATH": str(checkout / "src"), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    before = sum(os.times()[2:4])
    subprocess.run(
        [sys.executable, "-m", "deep_prototypes", *arguments, *options],
        cwd=folder,
        env=os.environ | settings,
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return sum(os.times()[2:4]) - before


def command(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_experiment(folder := Path(scratch))
        archive = subprocess.check_output(["git", "archive", options.base, "src", "notebooks"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        base = command_seconds(folder, folder)
        print("| 10,000 images, 512 features | CPU time (s) | Share |\n| --- | --- | --- |")
        print(f"| At {options.base} | {base:.1f} | 1 |", flush=True)
        for design in ((), ("--design", "natural")):
            seconds = command_seconds(ROOT, folder, *design)
            print(f"| {' '.join(design) or 'No design'} | {seconds:.1f} | {seconds / base:.2f} |", flush=True)


if __name__ == "__main__":
    parts = {"fits": fits, "command": command}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--base", default="f4f91b3", help="The commit to time the command against.")
    given = parser.parse_args()
    with threadpool_limits(1):
        parts[given.part](given)
