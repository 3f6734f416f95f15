"""Run these with KERAS_BACKEND=jax too, which has steps of its own."""

import numpy as np
import pytest

from deep_prototypes.runs.inputs import load_data
from deep_prototypes.runs.study import load_study
from deep_prototypes.training.batches import batches
from deep_prototypes.training.device import Device
from deep_prototypes.training.model import build_model
from deep_prototypes.training.steps import stepper


@pytest.mark.parametrize(("head", "batch_size"), [("ncm-condensation", 8), ("diagonal", 10_000)])
def test_steps_match_train_on_batch(tiny, head, batch_size):
    settings = {"trunk": "shallow", "dropout": 0.3, "hard_shares": 1, "batch_size": batch_size}
    config = load_study(tiny, settings | {"optimizer": "sgd", "train_images": 40}).config(head, 0)
    data = load_data(config)
    ours, plain = (build_model(config, data, Device("CPU", False, "float32")) for _ in range(2))
    take_steps = stepper(ours)
    for epoch in (1, 2):
        ours.start_epoch()
        plain.start_epoch()
        given = list(batches(data.train, len(data.classes), config, epoch))
        for step, batch in zip(list(take_steps(given)), given, strict=True):
            expected = plain.train_on_batch(*batch, return_dict=True)
            assert step.accuracy == expected["accuracy"]
            assert [step.loss, step.image_losses.mean()] == pytest.approx([expected["loss"]] * 2, rel=1e-4)
    for one, other in zip(*((*m.variables, *m.optimizer.variables) for m in (ours, plain)), strict=True):
        np.testing.assert_allclose(one.numpy(), other.numpy(), rtol=1e-3, atol=1e-5, err_msg=one.path)
