"""A methods paragraph: what was fitted and how, in the past tense."""

import math

from glmcore.design.groups import Varying
from glmcore.errors import counted, listing
from glmcore.explain.labels import capital, dates_note, range_choices, rows_left_out
from glmcore.explain.numbers import number, percent, short
from glmcore.export.analysis import FittedAnalysis
from glmcore.families import Kind, Trait
from glmcore.families.links import link_title
from glmcore.formula.syntax import plain
from glmcore.formula.terms import Formula
from glmcore.models import features
from glmcore.models.model import Model


def model_name(model: Model) -> str:
    if model.is_mixed:
        kind = "linear" if model.is_linear else model.family.title
        return f"{kind}{' additive' * bool(model.smooths)} mixed model"
    if model.is_linear and not model.smooths:
        return "linear model"
    if model.family.two_part or model.categories:
        return f"{model.family.title} model"
    if model.joint:
        return f"{model.family.title} {'additive ' * bool(model.smooths)}regression model"
    return f"{model.family.title} generalized {'additive' if model.smooths else 'linear'} model"


def methods(analysis: FittedAnalysis) -> str:
    model = analysis.model
    if unknown := sorted(model.features - features.CLASSICAL):
        return f"The model was fitted in GLM Explorer with {listing(unknown)}, whose methods are not described here."
    checked = f"The fit was put through {counted(len(analysis.findings), 'diagnostic check')}."
    unadjusted = (
        "No p-value or interval is adjusted for the choice of model, nor for multiple comparisons unless its table "
        "says so."
    )
    told = [*_model(model), *_estimation(model), *_uncertainty(model, analysis.level), unadjusted, checked]
    return " ".join([*told, "The analysis was made with GLM Explorer."])


def _terms(formula: Formula) -> str:
    named = [" × ".join(map(plain, term)) for term in formula.terms]
    offsets = f", with {listing(map(plain, formula.offsets))} as an offset" if formula.offsets else ""
    return (
        (listing(named, 20) or "a constant alone") + offsets + ("" if formula.intercept else ", without an intercept")
    )


def _model(model: Model) -> list[str]:
    formula, name, link = model.design.formula, model_name(model), f"the {link_title(model.link.name)} link"
    start = f"We fitted {'an' if name[0] in 'aeiou' else 'a'} {name}"
    rows = f"{model.response_name} in {counted(model.n, 'row')}"
    if model.family.two_part:
        told = [
            f"{start} to {rows}. The count part had the log link and depended on {_terms(formula)}.",
            f"The zero part, for {model.parts[1].subject}, had {link} and depended on {_terms(formula.sides[-1])}.",
        ]
    else:
        told = [f"{start}{'' if model.is_linear else f' with {link}'} to {rows}, as a function of {_terms(formula)}."]
    told += filter(None, [dates_note(model)])
    if back := model.back_transform:
        told.append(f"Results were turned back to the units of {back.name}, where they describe {back.subject}.")
    if Trait.TRUNCATED in model.family.traits:
        told.append(f"No zero could be recorded, and the link acted on {model.parts[0].subject}.")
    if formula.dispersion is not None:
        told.append(f"For the spread, the log of {model.parts[-1].subject} depended on {_terms(formula.dispersion)}.")
    if model.family.kind is Kind.ORDERED:
        told.append(f"Cumulative probabilities shared their slopes, in the order {' < '.join(model.categories)}.")
    elif model.categories:
        told.append(f"Each category was compared with {model.categories[0]}.")
    told += [_groups(each) for each in model.random_effects.terms] if model.is_mixed else []
    if model.response.trials is not None:
        told.append("Each row was a number of successes out of its own number of trials.")
    if model.spec.weights is not None and model.response.trials is not model.response.weights:
        kind = {"frequency": ", as frequencies", "sampling": ", as sampling weights"}.get(
            model.spec.weighting or "", ""
        )
        told.append(f"Rows were weighted by {model.spec.weights}{kind}.")
    told += [f"We used only the rows {listing(choices, 20)}."] if (choices := range_choices(model)) else []
    dropped = [f"{rows_left_out(model)} by choice"] * bool(model.spec.without)
    if dropped := dropped + [f"{counted(count, 'row')} {why}" for why, count in model.frame.dropped.items()]:
        told.append(f"We left out {listing(dropped)}.")
    if references := [f"{levels[0]} for {plain(node)}" for node, levels in model.design.levels.items()]:
        told.append(f"Factors had treatment contrasts, with the first level {listing(references, 12)}.")
    return told


def _groups(varying: Varying) -> str:
    term, groups = varying.term, varying.groups
    effects = ["the intercept"] * term.intercept + [f"the slope of {' × '.join(map(plain, s))}" for s in term.slopes]
    how = "as correlated normal effects" if len(varying.columns) > 1 else "as a normal effect"
    return f"{capital(listing(effects, 20))} varied between the {groups.count:,} levels of {groups.name}, {how}."


def _of_mixed(model: Model) -> str:
    if model.is_linear:
        return f"The model was fitted by {'restricted ' * model.random_effects.is_reml}maximum likelihood."
    nodes = model.random_effects.nodes
    way = "Laplace's approximation" if nodes == 1 else f"adaptive Gauss–Hermite quadrature with {nodes} nodes"
    return f"The model was fitted by maximum likelihood, with the group effects integrated out by {way}."


def _estimation(model: Model) -> list[str]:
    if model.is_mixed:
        told = [_of_mixed(model), *["Smooths were penalised thin plate regression splines."] * bool(model.smooths)]
    elif model.smooths:
        criterion = "generalized cross-validation" if model.spec.smoothing == "gcv" else "REML"
        held = dict(model.spec.smoothness)
        chosen = f"chosen by {criterion}" + (f" unless set by hand, as for {listing(held)}" if held else "")
        told = [f"Smooths were penalised thin plate regression splines, with their smoothness {chosen}."]
    elif model.spec.method == "firth":
        told = ["Coefficients were estimated with Firth's bias reduction."]
    else:
        way = "least squares" if model.is_linear else "maximum likelihood"
        way = (
            f"weighted {'least squares' if model.is_linear else 'pseudo-likelihood'}"
            if model.spec.weighting == "sampling"
            else way
        )
        told = [f"Coefficients were estimated by {way if model.family.has_likelihood else 'quasi-likelihood'}."]
    if "theta" in model.shape:
        told.append(f"The variance of a count was μ + μ²/θ, with θ estimated as {number(model.shape['theta'])}.")
    elif model.joint and not model.is_linear:
        shape = [(each.title, model.shape.get(each.name)) for each in model.family.constants]
        told += [f"We estimated {title} as {number(value)}." for title, value in shape if value is not None]
    if "power" in model.shape:
        how = "estimated as" if model.spec.power is None else "fixed at"
        told.append(f"The variance power was {how} {short(model.shape['power'], 3)}.")
    if not (model.family.fixed_dispersion or model.is_linear) and model.fit.dispersion > 0:
        told.append(f"The dispersion, estimated from the Pearson residuals, was {number(model.fit.dispersion)}.")
    return told


def _small_sample(model: Model) -> str:
    if not model.errors.is_small_sample:
        return ""
    if model.errors.inference is model.errors.classical:
        return (
            "Standard errors came from the model. Tests of terms, and the intervals of means, contrasts and average "
            "effects, used t or F distributions that allow for the estimation of θ."
        )
    return (
        f"Standard errors allowed for the number of {model.errors.independent_units}: the variances were taken one "
        "scoring step towards their restricted likelihood estimates, with Kenward and Roger's allowance for estimated "
        "weights and Satterthwaite's degrees of freedom. Likelihood ratios were referred to the matching F "
        "distributions."
    )


def _uncertainty(model: Model, level: float) -> list[str]:
    told = [model.errors.inference.about or _small_sample(model) or "Standard errors came from the model."]
    test = "Wald z" if model.errors.inference.df == math.inf else "t"
    kind = (
        f"{'penalised ' * bool(model.spec.method)}profile-likelihood"
        if model.errors.has_profile
        else test.removesuffix(" z")
    )
    told.append(f"We report {percent(level)} {kind} intervals and two-sided {test} tests.")
    if model.errors.is_small_sample:
        told.append("R's default figures, which make no such allowance, are those of the large-sample errors option.")
    if model.is_mixed:
        told += ["Degrees of freedom were Satterthwaite's."] * model.is_linear
        told.append("The intervals of group SDs and correlations are by profile likelihood.")
    return told
