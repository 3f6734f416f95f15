"""Whatever happens to a run, trying again gives what an unbroken run gives."""

import errno
import json
import os
import random
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from deep_prototypes.errors import InputError, RunError
from deep_prototypes.runs import checkpoint
from deep_prototypes.runs.folder import Run
from deep_prototypes.runs.study import load_study
from deep_prototypes.training.run import train

HEAD = "euclidean"
EPOCHS = 6


@pytest.fixture(scope="module")
def unbroken(tiny, tmp_path_factory):
    return attempt(tiny, tmp_path_factory.mktemp("unbroken"))


@pytest.fixture(scope="module")
def short(tiny, tmp_path_factory):
    return attempt(tiny, tmp_path_factory.mktemp("short"), epochs=3)


@pytest.fixture
def run(short, tmp_path):
    """A finished run of three epochs, in `tmp_path`."""
    return Run(shutil.copytree(short.path, tmp_path / "tiny" / HEAD / "seed-0"))


def attempt(tiny, out, **settings):
    return train(load_study(tiny, {"epochs": EPOCHS} | settings), HEAD, 0, out)


def assert_same(run, other):
    pd.testing.assert_frame_equal(*(each.history.filter(regex="^(?!.*seconds)") for each in (run, other)))
    np.testing.assert_equal(run.predictions, other.predictions)


def contents(run):
    return {path.name: path.read_bytes() for path in run.path.iterdir() if path.name != ".lock"}


def test_killed_at_random_moments_and_while_writing(tiny, tmp_path):
    epochs = 30  # too many to finish before a kill lands
    run, rng = Run(tmp_path / "tiny" / HEAD / "seed-0"), random.Random(0)
    command = [sys.executable, "-m", "deep_prototypes", "train", tiny, "--head", HEAD, "--seed", "0"]
    for writing in (None, ".partial-checkpoint*", ".partial-model*"):
        with subprocess.Popen(
            [*command, "--out", tmp_path, "--set", f"epochs={epochs}"], stdout=subprocess.PIPE
        ) as job:
            next(line for line in job.stdout if b": epoch " in line)
            time.sleep(0 if writing else rng.uniform(0, 0.05))
            while writing and job.poll() is None and not any(run.path.glob(writing)):
                pass
            job.kill()
        assert not run.finished
    assert_same(*(attempt(tiny, out, epochs=epochs) for out in (tmp_path, tmp_path / "unbroken")))
    assert not any(run.path.glob(".partial*"))


def test_a_longer_run_continues_its_prefix_and_then_stands_for_it(tiny, unbroken, run, tmp_path, capsys):
    assert_same(attempt(tiny, tmp_path), unbroken)
    assert "resuming after epoch 3" in capsys.readouterr().out
    before = contents(run)
    attempt(tiny, tmp_path, epochs=3)
    assert f"already finished with {EPOCHS} epochs" in capsys.readouterr().out
    assert contents(run) == before


@pytest.mark.parametrize(("damaged", "said"), [(1, "resuming after epoch 2"), (2, "training on")])
def test_truncated_checkpoints_cost_only_time(tiny, unbroken, run, tmp_path, capsys, damaged, said):
    for path in checkpoint.paths(run.path)[-damaged:]:
        os.truncate(path, path.stat().st_size // 2)
    assert_same(attempt(tiny, tmp_path), unbroken)
    assert said in capsys.readouterr().out


# The three epochs that `run` lacks write two files each. The outputs follow, and run.json is the fifth.
@pytest.mark.parametrize(
    ("writes_that_fit", "file"), [(0, "epoch-"), (1, "checkpoint-"), (7, "predictions.npz"), (10, "run.json")]
)
def test_a_full_disk(tiny, unbroken, run, tmp_path, monkeypatch, writes_that_fit, file):
    room = iter(range(writes_that_fit))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(RunError, match=rf"{file}.*No space left.*run the same command again"):
            attempt(tiny, tmp_path)
    assert not run.finished or len(run.history) == run.config.epochs == 3
    assert_same(attempt(tiny, tmp_path), unbroken)


def test_a_second_process_is_turned_away(tiny, run, tmp_path, cli):
    before = contents(run)
    with run.locked():
        done = cli("train", tiny, "--head", HEAD, "--seed", 0, "--out", tmp_path, "--set", "epochs=9")
    assert (done.returncode, contents(run)) == (1, before)
    assert "Another process is working" in done.stderr


@pytest.mark.parametrize("finished", [True, False])
def test_a_changed_config_is_an_error(tiny, run, tmp_path, finished):
    if not finished:
        (run.path / "run.json").unlink()
    before = contents(run)
    with pytest.raises(InputError, match=r"learning_rate is 0.01 there and 0.02 here"):
        attempt(tiny, tmp_path, learning_rate=0.02)
    assert contents(run) == before


def test_more_epochs_under_a_decaying_rate_are_another_run(tiny, tmp_path):
    attempt(tiny, tmp_path, epochs=1, schedule="linear")
    with pytest.raises(InputError, match="epochs is 1 there and 2 here"):
        attempt(tiny, tmp_path, epochs=2, schedule="linear")


def test_data_may_move_but_not_change(tiny, run, tmp_path):
    before, arrays = contents(run), dict(np.load(tiny.with_suffix(".npz")))
    np.savez(tmp_path / "moved.npz", **arrays)
    attempt(tiny, tmp_path, epochs=3, dataset=str(tmp_path / "moved.npz"))
    arrays["x_train"][0] += 1
    np.savez(tmp_path / "moved.npz", **arrays)
    with pytest.raises(InputError, match="the data has changed"):
        attempt(tiny, tmp_path, epochs=3, dataset=str(tmp_path / "moved.npz"))
    assert contents(run) == before


def test_a_run_from_before_a_setting_existed_is_still_finished(tiny, run):
    record = run.record
    del record["config"]["mixup"]
    run.write_record(record)
    assert run.satisfies(load_study(tiny).config(HEAD, 0))


def test_a_newer_format_is_left_alone(tiny, run, tmp_path):
    (run.path / "run.json").write_text(json.dumps({"format_version": 2}))
    before = contents(run)
    with pytest.raises(InputError, match=r"format version 2.*Upgrade"):
        attempt(tiny, tmp_path)
    assert contents(run) == before
