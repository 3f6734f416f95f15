import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from deep_prototypes.collector import tune_collector
from deep_prototypes.training.device import prepare_process, tune_allocator

# The tests' arrays are too small to gain from threads, and `make test` has a process on each core.
for variable in (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
):
    os.environ.setdefault(variable, "1")
# Nor do they repay the time that XLA spends optimising.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
prepare_process()
tune_allocator()
tune_collector()
threadpool_limits(1)
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

TINY = """
dataset = "tiny.npz"
heads = ["softmax", "euclidean"]
trunk = "shallow"
width = 0.125
dropout = 0.2
epochs = 3
batch_size = 20
learning_rate = 0.01
flip = true
shift = 1
"""


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """A test that would download something fails before it sends anything."""
    lookup = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        assert host in ("127.0.0.1", "localhost", "::1", None), f"a test tried to reach {host}"
        return lookup(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory) -> Path:
    """A study file whose runs take a second: three classes of 8 x 8 images that differ in brightness."""
    folder, rng = tmp_path_factory.mktemp("tiny"), np.random.default_rng(0)
    labels = np.arange(150) % 3
    images = rng.normal(100 + 12 * labels[:, None, None], 40, (150, 8, 8)).clip(0, 255).astype(np.uint8)
    np.savez(
        folder / "tiny.npz",
        x_train=images[:120],
        y_train=labels[:120],
        x_test=images[120:],
        y_test=labels[120:],
    )
    (folder / "tiny.toml").write_text(TINY)
    return folder / "tiny.toml"


@pytest.fixture
def cli(tmp_path):
    """Runs the command as a user does, in an empty folder."""

    def run(*arguments, **env):
        command = [sys.executable, "-m", "deep_prototypes", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, env=os.environ | env, capture_output=True, text=True)

    return run


@pytest.fixture(scope="session")
def cifar10():
    from deep_prototypes.data import catalog

    if not catalog.is_present("cifar10"):
        pytest.skip("needs `deep-prototypes data cifar10`")
    return catalog.load("cifar10")
