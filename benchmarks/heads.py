"""Time and memory of the heads on one CPU thread, each as a ratio to its nearest peer in the same run.

    KERAS_BACKEND=jax python benchmarks/heads.py [passes] [--classes 1000] [--features 2048] [--batch 128]
    python benchmarks/heads.py adapt [--examples 50000] [--classes 10] [--features 512] [--batch 1000]

A pass computes the logits and the gradients for the features and every weight, against a Dense layer. It is
compiled on TensorFlow and JAX and eager on PyTorch, as `fit` runs it on a CPU. Its memory is the backend's
own count of the most that it holds at once, gradients included.

`adapt` fits a new head to float32 features, against the `fit` of scikit-learn's equivalent. Neither exemplar
models nor nearest neighbours do their work in fitting, so they also score one batch. Memory is how far the
process's resident size rises, which needs Linux.

The rivals take turns, and time is the process's CPU time, so other work disturbs the ratios little.
"""

import argparse
import ctypes
import os
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

# Thread pools take their size when a backend is imported.
os.environ.update(
    CUDA_VISIBLE_DEVICES="",
    OMP_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
    TF_ENABLE_ONEDNN_OPTS="1",  # only its allocator counts memory
    TF_NUM_INTRAOP_THREADS="1",
    TF_NUM_INTEROP_THREADS="1",
)
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import keras
import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

from deep_prototypes.layers import ClassMeanHead, ExemplarHead, GaussianHead

type Pass = Callable[[], object]
MEGABYTE = 1e6
WARM_UP_ROUNDS = 2

HEADS: dict[str, Callable[[int], keras.Layer]] = {
    "dense": keras.layers.Dense,
    "identity": GaussianHead,
    "scaled": lambda classes: GaussianHead(classes, "scaled"),
    "diagonal": lambda classes: GaussianHead(classes, "diagonal"),
    "rank-64": lambda classes: GaussianHead(classes, "shared", rank=64),
    "class-mean": ClassMeanHead,
    "shared": lambda classes: GaussianHead(classes, "shared"),
    "full": lambda classes: GaussianHead(classes, "full"),
    "exemplar": ExemplarHead,
}
# The others grow with the square of the features: `full` would need 8 GB of weights at the default size.
DEFAULT_HEADS = ["identity", "scaled", "diagonal", "rank-64", "class-mean"]
# Each with its fastest solver.
PEERS: dict[str, Callable[[], Any]] = {
    "identity": NearestCentroid,
    "diagonal": GaussianNB,
    "shared": partial(LinearDiscriminantAnalysis, solver="lsqr"),
    "full": partial(QuadraticDiscriminantAnalysis, solver="eigen"),
    "exemplar": partial(KNeighborsClassifier, algorithm="brute"),
}
DEFAULTS = {
    "passes": {"classes": 1000, "features": 2048, "batch": 128, "rounds": 30, "heads": DEFAULT_HEADS},
    "adapt": {"classes": 10, "features": 512, "batch": 1000, "rounds": 5, "heads": list(PEERS)},
}


def tensorflow_pass(head: keras.Layer, features: Any, upstream: Any) -> tuple[Pass, int]:
    import tensorflow as tf

    @tf.function
    def step(x: Any, upstream: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(x)
            logits = head(x)
        return logits, tape.gradient(logits, [x, *head.trainable_weights], upstream)

    run = partial(step.get_concrete_function(features, upstream), features, upstream)
    run()
    tf.config.experimental.reset_memory_stats("CPU:0")
    before = tf.config.experimental.get_memory_info("CPU:0")["current"]
    run()
    return run, tf.config.experimental.get_memory_info("CPU:0")["peak"] - before


def jax_pass(head: keras.Layer, features: Any, upstream: Any) -> tuple[Pass, int]:
    import jax

    def step(x: Any, trainable: Any, fixed: Any, upstream: Any) -> Any:
        logits, backward = jax.vjp(lambda x, w: head.stateless_call(w, fixed, x)[0], x, trainable)
        return logits, backward(upstream)

    state = [[w.value for w in weights] for weights in (head.trainable_weights, head.non_trainable_weights)]
    compiled = jax.jit(step).lower(features, *state, upstream).compile()
    memory = compiled.memory_analysis()
    peak = memory.temp_size_in_bytes + memory.output_size_in_bytes
    return lambda: jax.block_until_ready(compiled(features, *state, upstream)), peak


def torch_pass(head: keras.Layer, features: Any, upstream: Any) -> tuple[Pass, int]:
    import torch

    sources = [features.requires_grad_(), *(weight.value for weight in head.trainable_weights)]

    def run() -> Any:
        return torch.autograd.grad(head(features), sources, upstream)

    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        run()
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    return run, np.cumsum([event.nbytes() for event in events if event.name() == "[memory]"]).max()


def cpu_seconds(run: Pass) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start


def resident_rise(run: Pass) -> float:
    def status(field: str) -> int:
        return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])

    if not Path("/proc/self/clear_refs").exists():
        return np.nan
    ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed would be used again unseen
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    run()
    return status("VmHWM") - before


def compare_adapt(args: argparse.Namespace) -> None:
    rng = np.random.default_rng(0)
    y = rng.integers(args.classes, size=args.examples)
    x = rng.standard_normal((args.examples, args.features), "float32")
    x += rng.standard_normal((args.classes, args.features), "float32")[y]
    queries = rng.standard_normal((args.batch, args.features), "float32")

    def ours(name: str) -> object:
        head = HEADS[name](args.classes)
        head.adapt(x, y)
        return keras.ops.convert_to_numpy(head(queries)) if name == "exemplar" else head

    def theirs(name: str) -> object:
        peer = PEERS[name]().fit(x, y)
        return peer.predict_proba(queries) if name == "exemplar" else peer

    print(f"{args.examples} examples, which take {x.nbytes / MEGABYTE:.0f} MB.\n")
    print("| Head | Peer | Time (s) | Peer's (s) | Times faster (range) | Memory (MB) | Peer's (MB) |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |")
    for name in args.heads:
        runs = [partial(ours, name), partial(theirs, name)]
        seconds = np.array([[cpu_seconds(run) for run in runs] for _ in range(1 + args.rounds)])[1:]
        low, ratio, high = np.percentile(seconds[:, 1] / seconds[:, 0], [0, 50, 100])
        times = " | ".join(f"{each:.2f}" for each in np.median(seconds, axis=0))
        memory = " | ".join(f"{resident_rise(run) / MEGABYTE:.0f}" for run in runs)
        peer = type(PEERS[name]()).__name__
        print(f"| {name} | {peer} | {times} | {ratio:.1f} ({low:.1f} to {high:.1f}) | {memory} |")


def compare_passes(args: argparse.Namespace) -> None:
    rng = np.random.default_rng(0)
    features, upstream = (
        keras.ops.convert_to_tensor(rng.normal(size=(args.batch, width)), "float32")
        for width in (args.features, args.classes)
    )
    backend = keras.backend.backend()
    make_pass = {"tensorflow": tensorflow_pass, "jax": jax_pass, "torch": torch_pass}[backend]
    heads = {name: HEADS[name](args.classes) for name in ["dense", *args.heads]}
    for head in heads.values():
        head.build((None, args.features))
        if isinstance(head, ClassMeanHead | ExemplarHead):
            head.adapt(rng.normal(size=(args.classes, args.features)), np.arange(args.classes))
    passes, peaks = zip(*(make_pass(head, features, upstream) for head in heads.values()), strict=True)

    rounds = [[cpu_seconds(run) for run in passes] for _ in range(WARM_UP_ROUNDS + args.rounds)]
    seconds = np.array(rounds[WARM_UP_ROUNDS:])
    ratios = seconds / seconds[:, :1]
    weights = np.array([4 * head.count_params() for head in heads.values()])
    totals = weights + peaks

    print("| Head | Time (ms) | Times Dense (quartiles) | Weights (MB) | Pass (MB) | Both, times Dense |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for i, name in enumerate(heads):
        low, ratio, high = np.percentile(ratios[:, i], [25, 50, 75])
        print(
            f"| {name} | {1e3 * np.median(seconds[:, i]):.1f} | {ratio:.2f} ({low:.2f} to {high:.2f}) "
            f"| {weights[i] / MEGABYTE:.1f} | {peaks[i] / MEGABYTE:.1f} | {totals[i] / totals[0]:.2f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", nargs="?", choices=DEFAULTS, default="passes")
    for name in ("classes", "features", "batch", "rounds"):
        parser.add_argument(f"--{name}", type=int)
    parser.add_argument("--examples", type=int, default=50_000)
    parser.add_argument("--heads", nargs="+", choices=HEADS)
    parser.set_defaults(**DEFAULTS[parser.parse_args().work])
    args = parser.parse_args()
    if args.work == "adapt" and not set(args.heads) <= set(PEERS):
        parser.error(f"only these heads have a peer in scikit-learn: {', '.join(PEERS)}")

    print(
        f"Keras {keras.__version__} on {keras.backend.backend()}, {args.classes} classes, "
        f"{args.features} features, batch {args.batch}, medians of {args.rounds} rounds.\n"
    )
    (compare_adapt if args.work == "adapt" else compare_passes)(args)


if __name__ == "__main__":
    main()
