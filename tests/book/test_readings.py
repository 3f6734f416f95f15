import numpy as np
from keras import ops
from scipy.spatial.distance import cdist

from deep_prototypes.analysis.results import published_folder
from deep_prototypes.runs import own_code
from deep_prototypes.runs.study import load_study


def three_classes(reading):
    study = load_study(published_folder().with_name("studies") / "readings-small.toml")
    return own_code.imported(study.config(reading, 0))["head"](3)


def test_the_unsquared_heads_logits_are_minus_the_distances_to_its_means():
    head = three_classes("unsquared")
    means, features = np.random.default_rng(0).normal(size=(2, 3, 5)).astype("float32")
    head.adapt(means, np.arange(3))
    np.testing.assert_allclose(ops.convert_to_numpy(head(features)), -cdist(features, means), atol=1e-5)


def test_the_brisk_heads_weights_are_its_log_variances():
    head = three_classes("brisk")
    means, features = np.random.default_rng(0).normal(size=(2, 3, 5)).astype("float32")
    variances = np.array([0.5, 1.0, 3.0])
    head.build(features.shape)
    head.set_weights([means, np.log(variances)])
    expected = -cdist(features, means, "sqeuclidean") / variances
    np.testing.assert_allclose(ops.convert_to_numpy(head(features)), expected, rtol=1e-5)
    np.testing.assert_allclose(head.covariances, variances, rtol=1e-6)
