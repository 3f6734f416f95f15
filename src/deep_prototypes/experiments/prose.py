"""A comparison's verdict, and its methods paragraph."""

from importlib.metadata import version

import pandas as pd

from deep_prototypes.experiments.experiment import Experiment
from deep_prototypes.experiments.settings import WHICH_DESIGN, Settings
from deep_prototypes.theories.contest import LEVEL, RECOVERED, Contest
from deep_prototypes.theories.fits import EXEMPLAR, PROTOTYPE, UNSCALED, candidate_metrics
from deep_prototypes.wording import listed, quantity

_AT_CHANCE = "check the labels and the features, and use --key if response keys were counterbalanced"
_PARAMETERS = {
    "attention": "attention weights",
    "bias": "response biases",
    "lapse": "a lapse rate",
    "gamma": "response scaling (gamma)",
}
_METRIC_NAMES = {"gaussian": "Gaussian", "euclidean": "Euclidean", "cityblock": "city-block"}
_MEMORY = {
    "learned": "The models stored the training stimuli, or their category means, throughout.",
    "natural": "The models stored the labelled stimuli, or their category means, less the one being judged.",
}


def ranking_verdict(ranking: pd.DataFrame, beats_chance: bool) -> str:
    leaders = ranking.loc[ranking["tied_with_best"], "model"]
    if not beats_chance:
        finding = f"No model predicts these judgments clearly better than chance ({_AT_CHANCE})"
    elif len(leaders) == 1:
        finding = f"The {listed(leaders)} model predicts these judgments best"
    else:
        finding = f"The {listed(leaders)} models are tied for first place"
    return f"{finding}, and a ranking names no theory: to test one, {WHICH_DESIGN}."


def theory_verdict(contest: Contest) -> str:
    if contest.obstacle == "chance":
        return f"Neither theory predicts these judgments clearly better than chance: {_AT_CHANCE}."
    if contest.obstacle == "design":
        return (
            "This design cannot tell exemplars from prototypes: simulated exemplar judges are recovered in "
            f"{contest.recovery[EXEMPLAR]:.0%} of experiments and prototype judges in "
            f"{contest.recovery[PROTOTYPE]:.0%}, where {RECOVERED:.0%} of each is needed."
        )
    total = contest.leads.sum()
    leader = EXEMPLAR if total > 0 else PROTOTYPE
    imitated = leader == PROTOTYPE and contest.gamma_imitates
    rival = " exemplars without gamma (with it they only imitate prototypes)" if imitated else ""
    lead = f"the {leader} model leads{rival} by {abs(total):,.1f} in penalised log-likelihood"
    if contest.favoured:
        return (
            f"These judgments favour {leader}s: {lead}, where {contest.margin:,.1f} is needed, and predicts "
            "held-out images better."
        )
    reason = {
        "margin": f"{contest.margin:,.1f} is needed to rule out noise and differences between people",
        "groups": "the lead does not hold from one group to the next",
        "gamma": "gamma helps the exemplar model more than it does on prototype judges",
        "held-out": "it does not predict held-out images better than both its rival and guessing",
    }
    return f"Neither theory is favoured: {lead}, but {reason[str(contest.obstacle)]}."


def _data(experiment: Experiment, settings: Settings, source: str) -> str:
    observed, width = experiment.observed, experiment.features[source].shape[1]
    answers = quantity(int(observed.votes.sum()), "response") if experiment.are_counts else "the responses"
    people = "" if observed.people is None else f" from {quantity(observed.people.shape[0], 'participant')}"
    features = quantity(width, "standardised feature" if settings.standardize else "feature")
    if settings.images:
        features += f" from the frozen network {source}"
    if len(experiment.features) > 1:
        features += f", the best of {len(experiment.features)} by held-out loss"
    return (
        f"We analysed {answers}{people} to {observed.judged.any(axis=0).sum():,} stimuli in "
        f"{len(experiment.classes)} categories, with deep-prototypes {version('deep-prototypes')}. "
        f"Each stimulus was described by {features}."
    )


def ranking_methods(experiment: Experiment, settings: Settings, source: str) -> str:
    return (
        f"{_data(experiment, settings, source)} We compared a ridge-penalised linear read-out, five Gaussian "
        "prototype classifiers and an exemplar classifier, each followed by a softmax with a gain, response "
        "biases and a lapse rate. Each was scored by its cross-entropy on held-out stimuli, in nested "
        "cross-validation, with 95% t intervals over stimuli."
    )


def _models(settings: Settings, contest: Contest) -> str:
    fit = contest.theories[EXEMPLAR]
    similarity, distance = (_METRIC_NAMES.get(name, name) for name in fit.space.metric)
    metric = f"{distance} distance and {similarity} similarity"
    if settings.searches_metric:
        metric += f" (chosen by AIC from {len(candidate_metrics(len(fit.space.stretch)))} such pairs)"
    fitted = f"separately for each {settings.by}" if settings.by else "to the pooled responses"
    free = listed(["sensitivity", *(text for name, text in _PARAMETERS.items() if name in fit.free)])
    text = (
        f"We fitted the generalised context model (Nosofsky, 1986) and a prototype model {fitted} by maximum "
        f"likelihood, both with {metric}. {_MEMORY[str(settings.design)]} We estimated {free}."
    )
    if UNSCALED not in contest.theories:
        return text
    why = "gamma only imitated the prototype model" if contest.gamma_imitates else "it had the lower AIC"
    return (
        f"{text} The prototype model's sensitivity absorbs gamma. We fitted the exemplar model with and "
        f"without it, and tested the version {'without' if contest.exemplar.name == UNSCALED else 'with'}, "
        f"as {why}."
    )


def theory_methods(experiment: Experiment, settings: Settings, source: str, contest: Contest) -> str:
    units = "groups" if experiment.observed.people is None else "participants"
    spread = f"variation between {units}" if contest.tests_people else "the misfit to each stimulus"
    by_group = ", if it held in most of the separate fits" if settings.by else ""
    if contest.group_test:
        by_group += " and by a one-sided t-test over them"
    resampled = contest.replicates.resampled is not None
    bootstrap = "bootstrap over participants" if resampled else "parametric bootstrap"
    return (
        f"{_data(experiment, settings, source)} {_models(settings, contest)} We simulated "
        f"{contest.replicates.count} experiments from each fitted theory and refitted both. "
        f"A theory was favoured only if at least {RECOVERED:.0%} of each one's experiments were recovered, "
        f"if its lead in AIC exceeded both the {1 - LEVEL:.0%} point of its leads in the other's experiments "
        f"and a margin for {spread}{by_group}, and if it had the lower cross-entropy on stimuli held out of "
        f"the fit. Parameter intervals are 95% percentile intervals from a {bootstrap}."
    )
