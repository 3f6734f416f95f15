import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from deep_prototypes.analysis import ensemble, tables
from deep_prototypes.analysis.intervals import bootstrap_interval, t_interval
from deep_prototypes.analysis.projections import project
from deep_prototypes.analysis.publish import publish
from deep_prototypes.analysis.publish import tables as stored_tables
from deep_prototypes.analysis.results import Results, published, published_folder
from deep_prototypes.data import dots
from deep_prototypes.errors import InputError
from deep_prototypes.runs.study import load_study, packaged_studies
from deep_prototypes.training.run import train

PUBLISHED = [name for name in packaged_studies() if published(name)]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs")
    for head, seed in [("softmax", 0), ("softmax", 1), ("softmax", 2), ("scaled", 1), ("scaled", 2)]:
        train(load_study("demo", {"epochs": 2}), head, seed, out)
    return Results(out / "demo")


def test_differences_pair_the_seeds_that_both_heads_have(demo):
    scaled, softmax = (
        [demo.runs[head, seed].record["scores"]["human_loss"] for seed in (1, 2)]
        for head in ("scaled", "softmax")
    )
    gap = demo.paired("scaled", "human_loss")
    assert (gap.low, gap.high) == pytest.approx(
        stats.ttest_rel(scaled, softmax).confidence_interval(), abs=1e-5
    )


def test_the_ideal_observer_is_never_called_human(demo):
    assert "uman" not in tables.means(demo, tables.headline_columns(demo)).to_html()


def test_publishing_keeps_scores_and_adds_tables_that_agree_with_them(demo, tmp_path):
    assert publish(load_study("demo"), demo.folder.parent, tmp_path) == 5
    copy = Results(tmp_path / "demo")
    pd.testing.assert_frame_equal(copy.scores(), demo.scores())
    assert {path.name for path in tmp_path.glob("*/*/*/*")} == {"run.json", "history.csv", "predictions.npz"}
    parts = copy.table("breakdown").groupby(["head", "seed"])[["raw", "calibrated"]].sum()
    whole = copy.scores().loc[parts.index, ["human_loss", "human_loss_calibrated"]]
    np.testing.assert_allclose(parts, whole, atol=1e-3)
    gap = copy.table("bootstrap").set_index(["rule", "score"]).loc[("validation", "human_loss"), "mean"]
    assert gap == pytest.approx(copy.paired("scaled", "human_loss").mean, abs=1e-3)


def test_publishing_refuses_other_settings_and_keeps_a_longer_run(demo, tmp_path):
    with pytest.raises(InputError, match="does not follow the study file: batch_size"):
        publish(load_study("demo", {"batch_size": 10}), demo.folder.parent, tmp_path)
    assert not any(tmp_path.iterdir())
    publish(load_study("demo"), demo.folder.parent, tmp_path)
    train(load_study("demo", {"epochs": 1}), "softmax", 0, tmp_path / "short")
    assert publish(load_study("demo"), tmp_path / "short", tmp_path) == 0
    assert len(Results(tmp_path / "demo").first().history) == 2


def test_intervals():
    values = np.random.default_rng(0).normal(size=2000)
    assert bootstrap_interval([*values, np.nan]) == pytest.approx(t_interval(values), abs=0.005)
    assert f"{t_interval([2]):.1f}" == "2.0"
    assert f"{t_interval([1, 2, 3]):+.1f}" == "+2.0 [-0.5, +4.5]"


def test_projected_means_lie_among_their_classes_even_with_one_absent():
    labels = np.repeat([0, 2], 30)
    features = np.random.default_rng(0).normal(size=(60, 5)) + 5 * labels[:, None]
    means = np.array([[0.0], [np.nan], [10.0]]) * np.ones(5)
    flat = project(features, labels, means, ["pca", "lda", "tsne"])
    for method in ("pca", "lda", "tsne"):
        distances = np.linalg.norm(flat[method][:, None] - flat[f"{method}_means"], axis=-1)
        np.testing.assert_array_equal(np.nanargmin(distances, axis=1), labels)


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_runs_follow_their_study_and_name_a_clean_commit(name):
    for (head, seed), run in published(name).runs.items():
        assert load_study(name).config(head, seed).differences(run.config) == []
        assert len(run.history) == run.config.epochs
        assert len(json.loads((run.path / "run.json").read_text())["commit"]) == 40


@pytest.mark.parametrize(
    "name", [name for name in PUBLISHED if (published_folder() / name / "breakdown.csv").exists()]
)
def test_published_tables_follow_from_the_published_predictions(name, request):
    results = published(name)
    data = dots.load() if results.judge == dots.JUDGE else request.getfixturevalue("cifar10")
    for table, made in stored_tables(results, data, data.judgments).items():
        pd.testing.assert_frame_equal(made, results.table(table), check_dtype=False, rtol=1e-4, atol=1e-6)
    if ensemble.applies(results):
        stored = np.load(results.folder / "ensemble.npy")
        np.testing.assert_allclose(stored, ensemble.predictions(results, data), rtol=1e-3, atol=1e-4)


def test_published_results_fit_their_budget():
    assert 0 < sum(path.stat().st_size for path in published_folder().rglob("*")) < 30e6
