"""A comparison's report, as HTML in which every name is escaped."""

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from PIL import Image

from deep_prototypes import scores
from deep_prototypes.analysis import style
from deep_prototypes.data.images import read_image
from deep_prototypes.experiments import plots
from deep_prototypes.experiments.ranking import NEGLIGIBLE
from deep_prototypes.theories.predictors import PREDICTORS

if TYPE_CHECKING:
    from deep_prototypes.experiments.outcome import Comparison

SHOWN_IMAGES = 12
SHOWN_CLASSES = 4
LISTED_GROUPS = 6  # more are summarised
LISTED_STIMULI = 200


def _address(png: io.BytesIO) -> str:
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def _drawn(figure: Figure) -> str:
    figure.savefig(png := io.BytesIO(), format="png", dpi=160)
    plt.close(figure)
    return _address(png)


def _thumbnail(path: Path) -> str:
    Image.fromarray(read_image(path, 128)).save(png := io.BytesIO(), "PNG")
    return _address(png)


def _disagreements(comparison: Comparison) -> list[dict[str, Any]]:
    """The images where the best model is furthest above the floor, beside the best of each family."""
    experiment, folder = comparison.experiment, comparison.summary["image_folder"]
    judged = np.flatnonzero(experiment.observed.judged[0])
    votes, predicted = experiment.observed.votes[0, judged], comparison.probabilities[:, 0, judged]
    leaders = comparison.scores.drop_duplicates("family")["model"]
    answers = {"people": scores.proportions(votes)} | {
        model: predicted[place] for place, model in leaders.items()
    }
    excess, cards = scores.human_loss(np.log(predicted[0]), votes) - scores.entropy(votes), []
    for image in np.argsort(-excess, kind="stable")[:SHOWN_IMAGES]:
        name = experiment.images[judged[image]]
        shares = pd.DataFrame({judge: values[image] for judge, values in answers.items()}, experiment.classes)
        likeliest = shares.index.isin(shares.max(axis=1).nlargest(SHOWN_CLASSES).index)
        picture = folder and _thumbnail(Path(folder, name))
        cards.append({"name": name, "picture": picture, "excess": excess[image], "shares": shares[likeliest]})
    return cards


def _ranking_parts(comparison: Comparison) -> dict[str, Any]:
    observed, colours = (
        comparison.experiment.observed,
        style.class_colours(len(comparison.experiment.classes)),
    )
    judged = observed.judged[0]
    arrays = (comparison.points[judged], observed.labels[0, judged], observed.votes[0, judged])
    return {
        "ranking_figure": _drawn(plots.ranking_figure(comparison.scores)),
        "projection_figure": _drawn(plots.projection_figure(*arrays, colours)),
        "colours": colours,
        "predictors": PREDICTORS,
        "projected": plots.PROJECTED,
    }


def _theory_parts(
    summary: dict[str, Any], parameters: pd.DataFrame, groups: pd.DataFrame, stimuli: pd.DataFrame
) -> dict[str, Any]:
    models, many = [summary["exemplar_model"], "prototype"], len(groups) > LISTED_GROUPS
    if many:
        measures = ["observed", *models]
        weighted = stimuli.assign(group="", **stimuli[measures].mul(stimuli["answers"], axis=0))
        stimuli = weighted.groupby(["group", "image", "label", "response"], as_index=False).sum()
        stimuli[measures] = stimuli[measures].div(stimuli["answers"], axis=0)
        each = parameters.assign(group="").groupby(["group", "model", "parameter"], sort=False)
        quartiles = each["estimate"].quantile(np.array([0.5, 0.25, 0.75])).unstack()[[0.5, 0.25, 0.75]]
        parameters = (
            quartiles.set_axis(["estimate", "low", "high"], axis=1)
            .join(each["at_bound"].sum(), how="right")
            .reset_index()
        )
    commonest = stimuli.loc[stimuli.groupby(["group", "image", "label"], sort=False)["observed"].idxmax()]
    return {
        "many": many,
        "tested": models,
        "estimates": {(row.group, row.parameter, row.model): row for row in parameters.itertuples()},
        "parameter_rows": list(dict.fromkeys(zip(parameters["group"], parameters["parameter"], strict=True))),
        "listed": commonest.to_dict("records") if len(commonest) <= LISTED_STIMULI else [],
        "fit_figure": _drawn(plots.fit_figure(stimuli, models)),
        "recovery_figure": _drawn(
            plots.recovery_figure(summary["simulated_leads"], summary["exemplar_lead"])
        ),
        "groups_figure": many and _drawn(plots.groups_figure(groups)),
    }


def render(comparison: Comparison, whole_page: bool = False) -> str:
    """For a notebook's cell, or as a page that needs no other file."""
    summary = comparison.summary
    with plt.rc_context(), plt.ioff():
        style.use_style()
        if summary["design"]:
            parts = _theory_parts(summary, comparison.parameters, comparison.groups, comparison.stimuli)
        else:
            parts = _ranking_parts(comparison)
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template("page.html.jinja").render(
        result=comparison,
        summary=summary,
        cards=[] if summary["by"] else _disagreements(comparison),
        negligible=NEGLIGIBLE,
        whole_page=whole_page,
        **parts,
    )
