import numpy as np
import pytest

from deep_prototypes.errors import InputError
from deep_prototypes.runs import checkpoint
from deep_prototypes.runs.study import load_study
from deep_prototypes.training import hard_images
from deep_prototypes.training.batches import count_steps
from deep_prototypes.training.run import train


def test_unseen_images_come_first_and_then_the_hard_ones():
    config = load_study("demo", {"hard_shares": 0.5, "batch_size": 100}).config("softmax", 0)
    losses = np.repeat([np.nan, 2.0, 0.001], [100, 400, 500])
    chosen = hard_images.choose(losses, config, 1)
    assert len(set(chosen)) == 500
    assert set(range(100)) < set(chosen)
    assert (chosen >= 500).sum() < 25
    assert (chosen[:100] < 100).sum() < 40  # shuffled, not sorted by loss


def test_the_schedule_counts_only_the_steps_that_are_taken():
    config = load_study("demo", {"hard_shares": "1,0.55", "epochs": 4, "batch_size": 10}).config("softmax", 0)
    assert count_steps(config, 100) == 10 + 10 + 5 + 5
    assert count_steps(config, 100, first_epoch=4) == 5
    assert count_steps(config, 7) == 4


def test_a_resumed_run_remembers_which_images_were_hard(tiny, tmp_path, monkeypatch):
    study, save = load_study(tiny, {"hard_shares": "1,0.5,0.5"}), checkpoint.Checkpoint.save
    unbroken = train(study, "euclidean", 0, tmp_path / "a")

    def save_and_stop(state, folder):
        save(state, folder)
        seen = state.arrays["losses"][~np.isnan(state.arrays["losses"])]
        assert seen.mean() == pytest.approx(state.history[0]["train_loss"], rel=1e-4)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint.Checkpoint, "save", save_and_stop)
        train(study, "euclidean", 0, tmp_path / "b")
    resumed = train(study, "euclidean", 0, tmp_path / "b")
    assert resumed.history["train_loss"].tolist() == unbroken.history["train_loss"].tolist()


def test_mixup_is_refused():
    with pytest.raises(InputError, match="which mixup blends"):
        load_study("demo", {"hard_shares": 0.5, "mixup": 0.2}).config("softmax", 0)
