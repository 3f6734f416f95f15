import numpy as np
from keras import ops
from scipy.spatial.distance import cdist

from deep_prototypes.analysis.results import published_folder
from deep_prototypes.runs import own_code
from deep_prototypes.runs.study import load_study


def test_the_unsquared_heads_logits_are_minus_the_distances_to_its_means():
    study = load_study(published_folder().with_name("studies") / "readings-small.toml")
    head = own_code.imported(study.config("unsquared", 0))["head"](3)
    means, features = np.random.default_rng(0).normal(size=(2, 3, 5)).astype("float32")
    head.adapt(means, np.arange(3))
    np.testing.assert_allclose(ops.convert_to_numpy(head(features)), -cdist(features, means), atol=1e-5)
