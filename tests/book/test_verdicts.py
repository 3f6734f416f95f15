"""Invented whole runs of `paper`, with known gaps and noise, stand in for the published ones."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from book_tools import full_scale, noise, verdicts
from deep_prototypes.analysis.results import published, published_folder
from deep_prototypes.runs.heads import SINGH
from deep_prototypes.runs.study import load_study

SINGH_CLAIMS = ("accuracy", "people", "rise", "separation")
SCORES = ("test_accuracy", "human_loss_clipped", "pca_separation", "rise")
AS_REPORTED = {"softmax": 1.0, "euclidean": 0.2, "scaled": 0.6, "diagonal": 0.7}


@pytest.fixture
def publish(tmp_path, monkeypatch):
    for smaller in ("laptop", "overfit-sgd"):
        shutil.copytree(
            published_folder() / smaller, tmp_path / smaller, ignore=shutil.ignore_patterns("*.npz")
        )
    monkeypatch.setenv("DEEP_PROTOTYPES_RESULTS", str(tmp_path))

    def write_run(head, seed, rise, epochs=100, jitter=0.0, offset=0.0):
        epoch = np.arange(1, epochs + 1)
        wobble = offset + jitter * (-1) ** epoch
        history = {
            "epoch": epoch,
            "human_loss_clipped": 0.6 + rise * abs(epoch - 10) / 90 + wobble,
            "human_loss_calibrated": 0.5 - 0.1 * rise,
            "test_accuracy": 0.9 - 0.05 * rise + wobble,
            "pca_separation": 0.8 - 0.2 * rise + wobble,
        }
        config = load_study("paper", {"epochs": epochs}).config(head, seed).model_dump(mode="json")
        folder = tmp_path / "paper" / head / f"seed-{seed}"
        folder.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(history).to_csv(folder / "history.csv", index=False)
        record = {"format_version": 1, "config": config, "data_hashes": {}, "best_test_epoch": epochs}
        (folder / "run.json").write_text(json.dumps(record))

    def write(rises=AS_REPORTED, jitter=0.0, seed_gap=0.001, image_error=0.001, control=40, epochs=100):
        for head, rise in rises.items():
            write_run(head, 0, rise, epochs if head == "diagonal" else 100, jitter)
        write_run("softmax", 1, rises["softmax"], control, jitter, seed_gap)
        pairs = [(head, other) for index, head in enumerate(SINGH) for other in SINGH[index:]]
        errors = pd.DataFrame(pairs, columns=["head", "other"]).assign(
            seed=0, **dict.fromkeys(SCORES, image_error)
        )
        errors.to_csv(tmp_path / "paper" / "image_errors.csv", index=False)
        return [verdicts.finding(key).verdict for key in SINGH_CLAIMS]

    return write


def test_one_whole_run_of_each_head_earns_a_verdict_that_says_so(publish):
    assert publish() == ["Reproduced"] * 4
    assert verdicts.finding("people").basis == "one run of each head"
    assert "-0.80 [-0.80, -0.80] nats" in full_scale.summary()
    assert "calibrated, the gap is +0.08." in full_scale.summary()


@pytest.mark.parametrize(("seed_gap", "is_excluded"), [(0.1, True), (0.2, False)])
def test_an_inconclusive_gap_may_still_exclude_the_papers(publish, seed_gap, is_excluded):
    assert publish(dict.fromkeys(SINGH, 1.0), seed_gap=seed_gap)[1] == "Inconclusive"
    assert ("excludes the paper's figure" in full_scale.summary()) == is_excluded


def test_a_clear_result_against_a_claim_contradicts_it(publish):
    assert publish(AS_REPORTED | {"softmax": 0.2, "euclidean": 1.0}) == ["Contradicted"] * 4


@pytest.mark.parametrize("kind", ["jitter", "seed_gap", "image_error"])
def test_a_gap_must_clear_each_kind_of_noise(publish, kind):
    assert publish(**{kind: 0.3}) == ["Inconclusive"] * 4


def test_without_a_long_enough_second_seed_a_sign_is_not_a_verdict(publish):
    assert publish(control=39) == ["Inconclusive"] * 4


def test_one_short_run_leaves_the_claims_not_run(publish):
    assert publish(epochs=99) == ["Not run"] * 4
    assert "small scale" in verdicts.finding("people").basis
    assert "99 of diagonal. So far, in one seed" in full_scale.summary()
    assert "-0.80 nats from softmax's, where the paper reports -0.33" in full_scale.summary()


@pytest.mark.parametrize(("epochs", "heads"), [(29, SINGH[:3]), (30, SINGH)])
def test_a_run_that_has_barely_passed_its_dip_is_not_shown_rising(publish, epochs, heads):
    publish(epochs=epochs)
    assert tuple(full_scale.past_the_dip().heads) == heads


def test_the_interval_adds_images_to_the_larger_of_epochs_and_seeds(publish):
    publish(seed_gap=0.04, image_error=0.03)
    gap = noise.gap(published("paper"), [0], "human_loss_clipped", "scaled", "softmax")
    assert gap == pytest.approx((-0.4, -0.4 - 1.96 * 0.05, -0.4 + 1.96 * 0.05))


def test_scatter_ignores_a_trend_and_far_epochs():
    rng, epochs = np.random.default_rng(0), np.arange(1, 101)
    curves = [
        pd.Series(epochs + rng.normal(size=100) * np.where(epochs > 89, 1, 50), epochs) for _ in range(300)
    ]
    assert np.mean([noise.scatter(curve, 99) ** 2 for curve in curves]) == pytest.approx(1, abs=0.08)
