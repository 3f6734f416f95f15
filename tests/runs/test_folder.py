"""Runs that were interrupted, damaged or moved to another machine."""

import os
import shutil

import numpy as np
import pytest

from deep_prototypes.errors import InputError
from deep_prototypes.runs import checkpoint
from deep_prototypes.runs.folder import OUTPUT_ARCHIVES, Run
from deep_prototypes.runs.study import load_study
from deep_prototypes.training import device
from deep_prototypes.training.run import train


def attempt(tiny, out, **settings):
    return train(load_study(tiny, settings), "euclidean", 0, out)


@pytest.fixture(scope="module")
def finished(tiny, tmp_path_factory):
    return attempt(tiny, tmp_path_factory.mktemp("finished"))


@pytest.fixture
def run(finished, tmp_path):
    return Run(shutil.copytree(finished.path, tmp_path / "tiny/euclidean/seed-0"))


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) * 2 // 3] ^= 0xFF
    path.write_bytes(content)


def test_an_interrupted_extension_is_not_passed_off_as_a_shorter_one(tiny, run, tmp_path):
    state = checkpoint.latest(run.path)
    state.history *= 2
    state.save(run.path)
    with pytest.raises(InputError, match="at epoch 6, past the 4 asked for"):
        attempt(tiny, tmp_path, epochs=4)
    assert len(attempt(tiny, tmp_path).history) == run.config.epochs == 3


@pytest.mark.parametrize("name", ["history.csv", *OUTPUT_ARCHIVES])
@pytest.mark.parametrize(
    "spoil",
    [
        os.remove,
        flip_a_byte,
        lambda path: os.truncate(path, path.stat().st_size - 3),
        lambda path: os.truncate(path, 0),
    ],
    ids=["missing", "changed", "cut", "empty"],
)
def test_a_damaged_run_is_not_finished(tiny, run, name, spoil):
    config = load_study(tiny).config("euclidean", 0)
    spoil(run.path / name)
    assert not run.satisfies(config)
    checkpoint.remove(run.path)
    with pytest.raises(InputError, match=f"lost all or part of {name}"):
        run.satisfies(config)


def test_damaged_outputs_are_made_again_from_the_checkpoint(tiny, finished, run, tmp_path, capsys):
    lines = (run.path / "history.csv").read_text().splitlines(keepends=True)
    (run.path / "history.csv").write_text("".join(lines[:-1]))
    os.truncate(run.path / "predictions.npz", 100)
    for part in ("history", "predictions"):
        with pytest.raises(InputError, match=part):
            getattr(run, part)
    attempt(tiny, tmp_path)
    assert "resuming after epoch 3" in capsys.readouterr().out
    assert run.history.equals(finished.history)
    np.testing.assert_equal(run.predictions, finished.predictions)


def test_a_checkpoint_goes_to_a_float16_device_and_back(tiny, finished, run, tmp_path, monkeypatch):
    monkeypatch.setattr(device, "_gpu", lambda backend: ("T4", 7))
    attempt(tiny, tmp_path, epochs=4)
    scaled = checkpoint.latest(run.path).get("variables")
    monkeypatch.undo()
    attempt(tiny, tmp_path, epochs=5)
    plain = checkpoint.latest(run.path).get("variables")
    assert len(scaled) > len(plain)
    assert "T4, mixed_float16" in run.record["device"]
    assert len(plain) == len(checkpoint.latest(finished.path).get("variables"))
    steps = [int(value) for value in plain if value.shape == () and value.dtype.kind == "i"]
    assert 20 < max(steps) <= 25  # five an epoch, less any that overflowed float16
