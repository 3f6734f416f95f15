"""Tables for reading: means and paired differences with their 95% intervals."""

from collections.abc import Sequence

import pandas as pd

from deep_prototypes.analysis.intervals import Interval, t_interval
from deep_prototypes.analysis.results import Results, Rule, paired_by_seed

LABELS = {
    "epoch": "Epoch",
    "train_loss": "Training loss (nats)",
    "train_accuracy": "Training accuracy (%)",
    "val_loss": "Validation loss (nats)",
    "val_accuracy": "Validation accuracy (%)",
    "test_loss": "Test loss (nats)",
    "test_accuracy": "Test accuracy (%)",
    "human_loss": "Human loss (nats)",
    "human_loss_clipped": "Human loss, clipped (nats)",
    "human_loss_calibrated": "Human loss, calibrated (nats)",
    "lowest": "Lowest loss (nats)",
    "lowest_epoch": "Its epoch",
    "rise": "Rise by the last epoch (nats)",
    "human_accuracy": "Human accuracy (%)",
    "second_choice_agreement": "Same second choice (%)",
    "temperature": "Fitted temperature",
    "logit_scale": "Logit scale (nats)",
    "feature_norm": "Feature norm",
    "mean_drift": "Relative mean distance",
    "prototype_offset": "Relative mean distance",
    "separation.features": "Between-class variance, all features (%)",
    "separation.pca": "Between-class variance, first two PCs (%)",
    "open_set.top_softmax": "Top softmax (AUROC, %)",
    "open_set.distance": "Distance (AUROC, %)",
    "open_set.mahalanobis": "Mahalanobis (AUROC, %)",
    "open_set.relative_mahalanobis": "Relative Mahalanobis (AUROC, %)",
    "train_seconds": "Training time (s)",
}
DIGITS = {"train_seconds": 0, "epoch": 1, "lowest_epoch": 1, "prototype_offset": 4}


def label(column: str, judge: str | None = "people", difference: bool = False) -> str:
    """Scores against the ideal observer are never called human."""
    text = LABELS[column]
    if judge != "people":
        text = text.replace("Human accuracy", "Same answer as ideal observer")
        text = text.replace("Human", "Ideal-observer")
    return text.replace("%", "points") if difference else text


def factor(column: str) -> int:
    return 100 if "%" in LABELS[column] else 1


def shown(value: Interval, column: str, sign: str = "") -> str:
    digits = DIGITS.get(column, 2 if factor(column) == 100 else 3)
    return f"{value.times(factor(column)):{sign}.{digits}f}"


def headline_columns(results: Results) -> list[str]:
    """The main scores that this study has."""
    scores = results.scores()
    wanted = ("test_accuracy", "human_accuracy", "human_loss", "human_loss_calibrated")
    return [column for column in wanted if scores[column].notna().any()] or ["val_accuracy", "val_loss"]


def means(results: Results, columns: Sequence[str], rule: Rule = "validation") -> pd.DataFrame:
    """A row for each head: the mean over seeds and its interval."""
    rows = {
        head: {
            label(column, results.judge): shown(results.mean(head, column, rule), column)
            for column in columns
        }
        for head in results.heads
    }
    return pd.DataFrame(rows).T


def paired_table(
    values: pd.DataFrame, heads: Sequence[str], columns: Sequence[str], judge: str | None = "people"
) -> pd.DataFrame:
    """From `values` for each head and seed: the other heads' differences from the first, paired by seed."""
    baseline, *others = heads
    rows = {
        f"{head} \N{MINUS SIGN} {baseline}": {
            label(column, judge, difference=True): shown(
                paired_by_seed(values[column], head, baseline), column, "+"
            )
            for column in columns
        }
        for head in others
    }
    return pd.DataFrame(rows).T


def differences(results: Results, columns: Sequence[str], rule: Rule = "validation") -> pd.DataFrame:
    """A row for each head: its difference from the baseline, paired by seed."""
    heads = list(dict.fromkeys([results.baseline, *results.heads]))
    return paired_table(results.scores(rule), heads, columns, results.judge)


def beside(ours: pd.DataFrame, reported: pd.DataFrame, source: str) -> pd.DataFrame:
    """Our table of means, with a paper's figure for each head in a row below ours."""
    theirs = {
        label(column): [shown(t_interval([value]), column) for value in reported[column]]
        for column in reported
        if label(column) in ours
    }
    both = pd.concat({"ours": ours, source: pd.DataFrame(theirs, index=reported.index)}).swaplevel()
    return both.loc[ours.index].fillna("")


def dips(results: Results) -> pd.DataFrame:
    """Each head's lowest human loss, when it comes, and how far above it the run ends."""
    by_head = results.dips("human_loss").groupby("head", sort=False)
    cells = by_head.agg(lambda values: shown(t_interval(values), values.name))
    return cells.rename(columns=lambda column: label(column, results.judge)).rename_axis(None)


def incremental(results: Results) -> pd.DataFrame:
    """Class-incremental accuracy (%), averaged over the steps, for each covariance of the added classes."""
    steps = results.incremental.groupby(["head", "covariance", "seed"], sort=False)["accuracy"].mean()
    over_seeds = steps.groupby(["head", "covariance"], sort=False).agg(
        lambda values: shown(t_interval(values), "test_accuracy")
    )
    table = over_seeds.reset_index().pivot(index="head", columns="covariance", values="accuracy")
    return table.rename_axis(index=None, columns="Average incremental accuracy (%)")


def breakdown(results: Results, kind: str = "raw") -> pd.DataFrame:
    """The parts of the human loss, over all heads and seeds. The excess is what lies above the floor."""
    parts = results.table("breakdown").groupby(["people", "model"])[["images", kind, "floor"]].mean()
    excess = parts[kind] - parts["floor"]
    table = pd.DataFrame(
        {
            "Images (%)": 100 * parts["images"] / parts["images"].sum(),
            "Loss (nats)": parts[kind],
            "Floor (nats)": parts["floor"],
            "Share of the excess (%)": 100 * excess / excess.sum(),
        }
    )
    return table.rename_axis(["People", "Model"]).round(dict(zip(table, (1, 3, 3, 1), strict=True)))
