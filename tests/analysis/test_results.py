"""Pairing, on copies of the published `demo` study: four heads, three seeds, eight epochs."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from deep_prototypes.analysis import tables
from deep_prototypes.analysis.results import Results, published
from deep_prototypes.errors import InputError
from deep_prototypes.runs.folder import Run
from deep_prototypes.runs.study import load_study


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(published("demo").folder, tmp_path / "demo")


def rewrite(folder, pattern, record=None, **config):
    """Make runs look as if they had been trained with other settings."""
    for run in map(Run, folder.glob(pattern)):
        history, changed = run.history[: config.get("epochs")], run.record | (record or {})
        changed["config"] |= config
        changed["selected_epoch"] = int(history["val_accuracy"].argmax()) + 1
        changed["best_test_epoch"] = int(history["test_accuracy"].argmax()) + 1
        history.to_csv(run.path / "history.csv", index=False)
        run.write_record(changed)


def make_variant(folder, name, record=None, **config):
    shutil.copytree(folder / "euclidean", folder / name)
    rewrite(folder, f"{name}/*", record, head=name, **config)


def loss_at_best(folder, head, seed, epochs):
    history = pd.read_csv(folder / head / f"seed-{seed}" / "history.csv")[:epochs]
    return history["human_loss"][history["val_accuracy"].argmax()]


def test_differences_pair_the_seeds_that_both_heads_have(folder):
    shutil.rmtree(folder / "scaled/seed-0")
    losses = ([loss_at_best(folder, head, seed, 8) for seed in (1, 2)] for head in ("scaled", "softmax"))
    gap = Results(folder).paired("scaled", "human_loss")
    assert (gap.low, gap.high) == pytest.approx(stats.ttest_rel(*losses).confidence_interval())


def test_heads_with_no_seed_in_common_have_no_gap(folder):
    for run in ("scaled/seed-0", "softmax/seed-1", "softmax/seed-2"):
        shutil.rmtree(folder / run)
    assert np.isnan(Results(folder).paired("scaled", "human_loss")).all()


@pytest.mark.parametrize("pattern", ["softmax/*", "euclidean/*", "euclidean/seed-1"])
def test_a_gap_is_taken_at_the_last_epoch_that_all_its_runs_reached(folder, pattern):
    rewrite(folder, pattern, epochs=2)
    results = Results(folder)
    own, baseline = (
        np.mean([loss_at_best(folder, head, seed, 2) for seed in range(3)])
        for head in ("euclidean", "softmax")
    )
    assert results.paired("euclidean", "human_loss").mean == pytest.approx(own - baseline)
    assert "; 2 epochs;" in results.pair("euclidean").scale
    assert np.isnan(results.paired("euclidean", "separation.features").low)
    assert results.scores("last")["epoch"].max() == results.history["epoch"].max() == 8
    assert results.paired("scaled", "human_loss", "diagonal") == published("demo").paired(
        "scaled", "human_loss", "diagonal"
    )


@pytest.mark.parametrize(
    ("pattern", "changes", "why"),
    [
        ("softmax/*", {"learning_rate": 0.5}, "learning_rate is 0.5 in one and 0.003 in the other"),
        ("euclidean/seed-2", {"flip": True}, "flip is False"),
        ("euclidean/seed-2", {"layer_settings": {"covariance": "full"}}, "layer_settings"),
        ("euclidean/*", {"record": {"data_hashes": {"train_images": "other"}}}, "their data differs"),
        ("euclidean/*", {"record": {"varied": ["flip"]}, "flip": True, "shift": 1}, ": shift is 0"),
    ],
)
def test_unlike_runs_are_never_paired(folder, pattern, changes, why):
    rewrite(folder, pattern, **changes)
    with pytest.raises(InputError, match=why):
        Results(folder).paired("euclidean", "test_accuracy")


def test_a_decaying_rate_makes_a_shorter_run_unlike_a_longer_one(folder):
    rewrite(folder, "*/seed-*", schedule="linear")
    rewrite(folder, "euclidean/seed-0", epochs=2)
    with pytest.raises(InputError, match="epochs is 2"):
        Results(folder).mean("euclidean", "human_loss")


@pytest.mark.parametrize(
    ("record", "lengths"),
    [({"varied": ["epochs", "learning_rate"]}, {3, 8}), ({}, {3})],
    ids=["new", "early"],
)
def test_a_variants_own_settings_stay_comparable(folder, record, lengths):
    make_variant(folder, "quick", record, learning_rate=0.5, epochs=3)
    assert set(Results(folder).pair("quick").records["config.epochs"]) == lengths


def test_a_study_leaves_out_the_runs_of_its_earlier_recipe(folder):
    rewrite(folder, "euclidean/*", learning_rate=0.5)
    results = Results.of(load_study("demo", {"learning_rate": 0.5}), folder.parent)
    assert results.heads == ["euclidean"]
    assert results.left_out["softmax/seed-0"] == "learning_rate is 0.003 there and 0.5 here"
    deliberate = load_study("demo", {"variants": {"euclidean": {"learning_rate": 0.5}}})
    assert Results.of(deliberate, folder.parent).pair("euclidean").heads == ["softmax", "euclidean"]


def test_a_backup_of_a_run_does_not_stand_in_for_it(folder):
    shutil.copytree(folder / "softmax/seed-0", folder / "softmax/seed-0.old")
    assert Results(folder).first().path.name == "seed-0"


@pytest.mark.parametrize("names", [["null", "NA", "None"], ["0.10", "1e3", "007"], ["true", "False"]])
def test_variants_keep_their_names_in_tables(folder, names):
    for name in names:
        make_variant(folder, name)
    pd.DataFrame({"head": names, "mean": np.nan}).to_csv(folder / "gaps.csv", index=False)
    table = Results(folder).table("gaps")
    assert (table["head"].tolist(), table["mean"].dtype) == (names, float)


def test_the_ideal_observer_is_never_called_human():
    demo = published("demo")
    assert "uman" not in tables.means(demo, tables.headline_columns(demo)).to_html()


def test_heads_of_two_studies_pair_as_those_of_one_if_their_recipes_agree(folder, tmp_path):
    expected = Results(folder).paired("scaled", "human_loss")
    shutil.move(folder / "scaled", tmp_path / "other" / "scaled")
    assert (Results(folder) | Results(tmp_path / "other")).paired("scaled", "human_loss") == expected

    rewrite(tmp_path / "other", "scaled/*", learning_rate=0.5)
    with pytest.raises(InputError, match="learning_rate"):
        (Results(folder) | Results(tmp_path / "other")).paired("scaled", "human_loss")
