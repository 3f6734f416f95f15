"""The manual's own head, trunk and loss: trained, refused when wrong, and applied to new images."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from deep_prototypes import scores
from deep_prototypes.cli import app
from deep_prototypes.errors import InputError
from deep_prototypes.runs.study import load_study
from deep_prototypes.training.predict import predict
from deep_prototypes.training.run import train

MANUAL = (Path(__file__).parents[2] / "docs/studies.md").read_text("utf-8").partition("## Your own head")[2]
CODE, STUDY = (re.search(rf"```{kind}\n(.*?)```", MANUAL, re.DOTALL)[1] for kind in ("python", "toml"))


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def photos(tiny, tmp_path):
    """The tiny study's test images, as files."""
    (tmp_path / "photos/inner").mkdir(parents=True)
    for number, image in enumerate(np.load(tiny.with_suffix(".npz"))["x_test"]):
        Image.fromarray(image).save(tmp_path / f"photos/inner/{number:02}.png")
    return tmp_path / "photos"


def test_the_manuals_example_trains_and_predicts_only_when_trusted(tiny, tmp_path, photos):
    (tmp_path / "cosine.py").write_text(CODE)
    (tmp_path / "mine.toml").write_text(STUDY.replace('"demo"', repr(str(tiny))))
    run = train(load_study("mine.toml"), "gentle", 0)
    assert 0 < run.history["train_loss"].iloc[-1] < run.history["train_loss"][0] < 2  # a Brier score's range

    (tmp_path / "cosine.py").write_text("raise SystemExit('executed')")
    with pytest.raises(InputError, match="the code of cosine:Cosine has changed"):
        train(load_study("mine.toml"), "gentle", 0)
    with pytest.raises(InputError, match="add --trust-code"):
        predict(run.path, photos)
    predicted = predict(run.path, photos, trust_code=True)
    np.testing.assert_allclose(np.log(predicted), run.predictions["test"], atol=0.01)

    (run.path / "code/cosine.py").write_text("raise SystemExit('executed')")
    with pytest.raises(InputError, match="has changed"):
        predict(run.path, photos, trust_code=True)


def test_an_edit_takes_effect_in_a_process_that_has_the_old_code(model, tmp_path):
    for scale in (1.0, 2.0):
        (tmp_path / "cosine.py").write_text(CODE.replace("10.0", str(scale)))
        assert model("cosine:Cosine", trunk="pixels").head.scale == scale


@pytest.mark.parametrize(
    ("setting", "code", "message"),
    [
        ("head", "lambda classes: keras.layers.Dense(classes, 'softmax')", "Remove its softmax"),
        ("head", "lambda classes: keras.layers.Dense(7)", r"a logit for each class.*\(7,\)"),
        ("head", "keras.layers.Identity", "a logit for each class"),
        ("trunk", "lambda: keras.layers.Conv2D(2, 3)", "End it with GlobalAveragePooling2D"),
        ("trunk", "lambda depth: keras.layers.Flatten()", "may be input_shape and width"),
        ("loss", "lambda logits: 0", "must take targets and logits"),
        ("loss", "keras.losses.KLDivergence", "does not take logits"),
        ("loss", "__import__('absent')", "Cannot import mine:part: No module named 'absent'"),
    ],
)
def test_a_part_that_does_not_fit_is_refused_before_training(model, tmp_path, setting, code, message):
    (tmp_path / "mine.py").write_text(f"import keras\npart = {code}")
    with pytest.raises(InputError, match=message):
        model(**{"trunk": "pixels", setting: "mine:part"})


@pytest.mark.parametrize("factor", [1, 1 / 255])
def test_predict_writes_what_score_reads(tiny, tmp_path, photos, factor):
    arrays = dict(np.load(tiny.with_suffix(".npz")))
    np.savez("scaled.npz", **arrays | {key: arrays[key] * factor for key in ("x_train", "x_test")})
    run = train(load_study(tiny, {"dataset": "scaled.npz", "trunk": "pixels", "epochs": 1}), "euclidean", 0)
    trials = "".join(f"inner/{number:02}.png,{label}\n" for number, label in enumerate(arrays["y_test"]))
    (tmp_path / "trials.csv").write_text(f"image,response\n{trials}")

    for command in (
        f"predict {run.path} --images photos",
        "score predictions.csv --judgments trials.csv --json",
    ):
        done = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    expected = scores.label_loss(run.predictions["test"].astype(float), arrays["y_test"]).mean()
    assert json.loads(done.stdout)["human_loss"] == pytest.approx(expected, rel=0.01)


def test_predict_refuses_pixels_that_no_file_holds_and_a_studys_folder(tiny, photos):
    arrays = dict(np.load(tiny.with_suffix(".npz")))
    np.savez("centred.npz", **arrays | {key: arrays[key] / 128 - 1 for key in ("x_train", "x_test")})
    run = train(load_study(tiny, {"dataset": "centred.npz", "trunk": "pixels", "epochs": 1}), "softmax", 0)
    with pytest.raises(InputError, match="which image files do not hold"):
        predict(run.path, photos)
    with pytest.raises(InputError, match=r"Choose one, such as .*seed-0"):
        predict("runs/tiny", photos)


def test_a_part_may_be_annotated_with_names_that_only_a_type_checker_imports(model, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import keras\n"
        "def trunk(width: Width) -> Layer: return keras.layers.Flatten()\n"
        "def loss(targets: Tensor, logits: Tensor): return -keras.ops.sum(targets * logits, -1)\n"
    )
    built = model(trunk="mine:trunk", loss="mine:loss")
    np.testing.assert_allclose(built.loss(np.eye(2), 3 * np.eye(2)), [-3, -3])
