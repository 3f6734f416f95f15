"""The closest fit to CIFAR-10H: our ensemble, joined by prototypes on frozen pretrained trunks.

python -m book_tools.record [RUNS]    # writes book/results/record; RUNS keeps the trunks' features
"""

import sys
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_predict

from book_tools.trunk_features import cifar_features, write_table
from deep_prototypes import readouts, scores
from deep_prototypes.analysis import likeness
from deep_prototypes.analysis.intervals import bootstrap_interval
from deep_prototypes.analysis.results import published, published_folder
from deep_prototypes.data import catalog
from deep_prototypes.data.dataset import Dataset
from deep_prototypes.readouts import HeavyTails, average_logits

SCRATCH = "from scratch"
TRUNKS = ("ViT-B", "DINOv2-S")
# The validation loss chooses among these equal pools and the `WEIGHTED` one.
CANDIDATES = ((SCRATCH, "ViT-B"), (SCRATCH, "DINOv2-S"), (SCRATCH, *TRUNKS))
WEIGHTED = "all three, weighted"
SHRINKAGES = (0.01, 0.1, 0.3, 0.6)
# The idea was first tried on the test images before this index.
FIRST_TRIED = 2000
COMPONENTS = 64

type Member = dict[str, np.ndarray]  # calibrated log-probabilities for "val" and "test"


def calibrated(val: np.ndarray, test: np.ndarray, data: Dataset) -> Member:
    temperature = scores.fit_temperature(val, data.val.labels)
    return {"val": scores.log_softmax(val, temperature), "test": scores.log_softmax(test, temperature)}


def validation_loss(member: Member, data: Dataset) -> float:
    return scores.label_loss(member["val"], data.val.labels).mean()


def from_scratch(data: Dataset) -> Member:
    runs = published("humanlike").runs.values()
    pooled = (average_logits(run.predictions[array] for run in runs) for array in ("val_views", "test_views"))
    return calibrated(*pooled, data)


def prototypes(trunk: str, data: Dataset, out: Path) -> Member:
    """Class means under one covariance. Each validation image is scored by prototypes that left it out."""
    val, test = (cifar_features(trunk, split, out) for split in ("val", "test"))

    def shrunk(shrinkage: float) -> Member:
        model = LinearDiscriminantAnalysis("lsqr", shrinkage)
        held_out = cross_val_predict(model, val, data.val.labels, method="decision_function")
        return calibrated(held_out, model.fit(val, data.val.labels).decision_function(test), data)

    return min(map(shrunk, SHRINKAGES), key=lambda member: validation_loss(member, data))


def pooled(members: list[Member], data: Dataset) -> Member:
    return calibrated(*(average_logits(each[split] for each in members) for split in ("val", "test")), data)


def weighted(members: list[Member], data: Dataset) -> Member:
    """Each member's logits count as much as gives the least validation loss."""

    def pool(weights: np.ndarray, split: str) -> np.ndarray:
        return scores.log_softmax(np.tensordot(weights, [each[split] for each in members], 1))

    def loss(weights: np.ndarray) -> float:
        return scores.label_loss(pool(weights, "val"), data.val.labels).mean()

    weights = minimize(loss, np.full(len(members), 1 / len(members))).x
    return {split: pool(weights, split) for split in ("val", "test")}


def with_tails(member: Member, data: Dataset, lapse: float = readouts.LAPSE) -> np.ndarray:
    return HeavyTails.from_labels(member["val"], data.val.labels, lapse)(member["test"])


def fitted_to_votes(parts: list[np.ndarray], whole: np.ndarray, votes: np.ndarray, out: Path) -> np.ndarray:
    """A linear read-out of every part's answers and of the trunks' features, cross-validated."""
    features = [
        PCA(COMPONENTS, whiten=True, random_state=0).fit_transform(cifar_features(trunk, "test", out))
        for trunk in TRUNKS
    ]
    inputs = np.hstack([whole, 5 * np.exp(whole), *parts, *(0.2 * each for each in features)])
    return readouts.out_of_fold(readouts.fit_head, inputs, votes)


def scored(log_probs: np.ndarray, data: Dataset) -> dict[str, float]:
    by_image = likeness.by_image(log_probs, data.judgments, data.test.labels)
    loss = by_image["human_loss"]
    return {
        "test_accuracy": (log_probs.argmax(axis=1) == data.test.labels).mean(),
        **{measure: values.mean() for measure, values in by_image.items()},
        **dict(zip(("low", "high"), bootstrap_interval(loss)[1:], strict=True)),
        "untried": loss[FIRST_TRIED:].mean(),
    }


def main(out: Path) -> None:
    data, folder = catalog.load("cifar10"), published_folder() / "record"
    members = {SCRATCH: from_scratch(data)} | {trunk: prototypes(trunk, data, out) for trunk in TRUNKS}
    pools = {" + ".join(names): pooled([members[name] for name in names], data) for names in CANDIDATES}
    pools[WEIGHTED] = weighted(list(members.values()), data)
    chosen = min(pools, key=lambda name: validation_loss(pools[name], data))
    models = members | pools
    answers = {name: with_tails(model, data) for name, model in models.items()}
    fitted = fitted_to_votes([answers[name] for name in members], answers[chosen], data.judgments, out)

    rows = [
        {"model": name, "val_loss": validation_loss(model, data), "chosen": name == chosen}
        | scored(answers[name], data)
        for name, model in models.items()
    ]
    rows.append({"model": "fitted to votes", "chosen": False} | scored(fitted, data))
    lapses = [
        {"lapse": lapse} | scored(with_tails(pools[chosen], data, lapse), data)
        for lapse in (0.02, 0.03, 0.04, 0.05, 0.06)
    ]
    write_table("record", "models", rows)
    write_table("record", "lapses", lapses)
    np.save(folder / "predictions.npy", answers[chosen].astype(np.float16))


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "runs"))
