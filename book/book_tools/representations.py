"""Trunks crossed with read-outs on CIFAR-10H and the rocks, and distance as a measure of typicality.

python -m book_tools.representations [RUNS]    # writes book/results/representations; RUNS keeps the trunks
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from book_tools import rocks
from book_tools.held_out import held_out_log_probs
from book_tools.trunk_features import PRESETS, cifar_features, own_model, write_table
from deep_prototypes import gaussians, scores
from deep_prototypes.analysis import likeness
from deep_prototypes.analysis.intervals import t_interval
from deep_prototypes.data import catalog
from deep_prototypes.data.dataset import Dataset
from deep_prototypes.data.images import read_image
from deep_prototypes.experiments.pretrained import PretrainedTrunk

OURS, SCALED = "Ours", "Scaled dimensions"
READOUTS = ("linear", "prototype", "exemplar")
TYPICALITY_HEADS = ("softmax", "euclidean", "ncm-decay", "exemplar")

type Rows = Iterator[dict[str, Any]]


def losses(features: np.ndarray, labels: np.ndarray, votes: np.ndarray, design: str) -> pd.DataFrame:
    """Each image's held-out human loss under each read-out, and its floor."""
    predicted = held_out_log_probs(features, labels, votes, design)
    by_readout = {name: scores.human_loss(predicted[name], votes) for name in READOUTS}
    return pd.DataFrame(by_readout | {"floor": scores.entropy(votes)})


def summary(data: str, trunk: str, by_image: pd.DataFrame) -> Rows:
    for readout in READOUTS:
        gap = t_interval(by_image[readout] - by_image["prototype"])
        yield (
            {"data": data, "trunk": trunk, "readout": readout, "floor": by_image["floor"].mean()}
            | t_interval(by_image[readout])._asdict()
            | {f"from_prototype_{end}": value for end, value in gap._asdict().items()}
        )


def on_cifar(data: Dataset, out: Path) -> Rows:
    for trunk in (OURS, *PRESETS):
        if trunk == OURS:
            features = own_model("softmax", out).trunk.predict(data.test.images, 100, verbose=0)
        else:
            features = cifar_features(trunk, "test", out)
        yield from summary("CIFAR-10H", trunk, losses(features, data.test.labels, data.judgments, "natural"))


def rock_features(trunk: str, stimuli: pd.DataFrame, out: Path) -> np.ndarray:
    def photographs(size: int) -> list[np.ndarray]:
        return [read_image(folder / name, size) for name in stimuli.index]

    folder = rocks.fetch() / "images"
    if trunk == SCALED:
        return stimuli.drop(columns="label").to_numpy()
    if trunk == OURS:
        return own_model("softmax", out).trunk.predict(np.array(photographs(32)), verbose=0)
    network = PretrainedTrunk(PRESETS[trunk])
    return network.features(iter(photographs(network.image_size)), len(stimuli))


def on_rocks(out: Path) -> Rows:
    stimuli, trials = rocks.stimuli().set_index("image"), rocks.trials()
    conditions = [pd.crosstab(rows["image"], rows["response"]) for _, rows in trials.groupby("condition")]
    for trunk in (OURS, *PRESETS, SCALED):
        features = pd.DataFrame(rock_features(trunk, stimuli, out), index=stimuli.index)
        by_image = [
            losses(
                features.loc[votes.index].to_numpy(),
                votes.columns.get_indexer(stimuli["label"][votes.index]),
                votes.to_numpy(),
                "learned",
            )
            for votes in conditions
        ]
        yield from summary("Rocks", trunk, pd.concat(by_image))


def typicalities(data: Dataset, out: Path) -> Rows:
    """How well each distance ranks people's uncertainty in a class: alone, and given the model's doubt."""
    labels, votes = data.test.labels, data.judgments

    def residual(values: np.ndarray, known: np.ndarray) -> np.ndarray:
        ranks, given = (likeness.within_class_ranks(each, labels) for each in (values, known))
        left = ranks - np.mean(ranks * given) * given
        return left / left.std()

    for head in TYPICALITY_HEADS:
        model = own_model(head, out)
        features = model.trunk.predict(data.test.images, 100, verbose=0).astype(np.float64)
        doubt = likeness.doubt(scores.log_softmax(model.head(features)), labels)
        centres = {"class mean": gaussians.class_means(features, labels)}
        if head == "euclidean":
            centres["learned prototype"] = np.array(model.head.means)
        rows = {("doubt", False): likeness.typicality(doubt, votes, labels)}
        for name, means in centres.items():
            distance = np.linalg.norm(features - means[labels], axis=1)
            rows[name, False] = likeness.typicality(distance, votes, labels)
            rows[name, True] = residual(distance, doubt) * residual(scores.entropy(votes), doubt)
        for (predictor, given_doubt), values in rows.items():
            yield {"head": head, "predictor": predictor, "given_doubt": given_doubt} | t_interval(
                values
            )._asdict()


def main(out: Path) -> None:
    data = catalog.load("cifar10")
    write_table("representations", "typicality", typicalities(data, out))
    write_table("representations", "readouts", [*on_rocks(out), *on_cifar(data, out)])


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "runs"))
