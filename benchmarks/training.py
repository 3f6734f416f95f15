"""Our training against its peers, in turn on this machine. Needs PyTorch, CIFAR-10 and an idle machine.

python benchmarks/training.py [OUT]     # OUT must not hold a `sprint` study yet; its runs can be published
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from deep_prototypes.analysis.results import Results
from deep_prototypes.runs.study import load_study


def python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def peer(*arguments: object) -> dict[str, float]:
    return json.loads(python(Path(__file__).with_name("peers.py"), *arguments).splitlines()[-1])


def main(out: Path) -> None:
    if Results(out / "sprint"):
        sys.exit(f"{out} already holds sprint runs, which would not be timed again. Give another folder.")
    theirs = []
    for seed in load_study("sprint").file.seeds:
        python(
            "-m", "deep_prototypes", "train", "sprint", "--head", "euclidean", "--seed", seed, "--out", out
        )
        theirs.append(peer("airbench", seed))
    ours, them = Results(out / "sprint").scores(), pd.DataFrame(theirs).mean()
    seconds = ours["train_seconds"].mean()
    print("| Work | Ours | Peer | Speed-up |\n| --- | --- | --- | --- |")
    print(
        f"| Training to 88.9% | {seconds:.0f} s ({ours['test_accuracy'].mean():.2%}) "
        f"| {them['seconds']:.0f} s ({them['test_accuracy']:.2%}), airbench's network in PyTorch "
        f"| {them['seconds'] / seconds:.2f} |",
        flush=True,
    )
    rate = peer("allcnn-ours")["images_per_second"]
    for name, title in (("allcnn-keras", "plain Keras in float32"), ("allcnn-torch", "PyTorch in bfloat16")):
        other = peer(name)["images_per_second"]
        print(f"| All-CNN | {rate:.0f} images/s | {other:.0f} images/s, {title} | {rate / other:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
