"""A methods paragraph: what was fitted and how, in the past tense."""

import math
from dataclasses import replace
from functools import partial

from glmcore.design.groups import RandomDesign
from glmcore.diagnosis.allowance import ignored_facts
from glmcore.diagnosis.finding import NOT_CHECKED
from glmcore.diagnosis.model_layout import study_of
from glmcore.diagnosis.study_phrases import aim, statement
from glmcore.errors import counted, listing, upper_first
from glmcore.explain.labels import dates_note, range_phrases, rows_left_out, typical_subject
from glmcore.explain.numbers import number, percent, short
from glmcore.explain.penalty import penalty_methods
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.design_methods import correlated_errors_sentence, design_estimation_sentences, design_sentences
from glmcore.export.missing_values import filling_sentences, pooling_sentences
from glmcore.families import Kind, Trait
from glmcore.families.links import link_title
from glmcore.formula.terms import Formula
from glmcore.labels import Labels
from glmcore.models import features
from glmcore.models.model import Model
from glmcore.study import Study


def model_name(model: Model) -> str:
    if model.is_mixed:
        kind = "linear" if model.is_linear else model.family.title
        return f"{kind}{' additive' * bool(model.smooths)} mixed model"
    if model.is_linear and not model.smooths:
        return "linear model"
    if model.is_time_to_event:
        kind = "proportional hazards" if model.stratified else "accelerated failure time"
        return f"{model.family.title} {'additive ' * bool(model.smooths)}{kind} model"
    if model.family.two_part or model.categories:
        return f"{model.family.title} model"
    if model.joint:
        return f"{model.family.title} {'additive ' * bool(model.smooths)}regression model"
    return f"{model.family.title} generalized {'additive' if model.smooths else 'linear'} model"


def methods_paragraph(analysis: FittedAnalysis) -> str:
    model = analysis.model
    if unknown := sorted(model.features - features.DESCRIBED):
        return f"The model was fitted in GLM Explorer with {listing(unknown)}, whose methods are not described here."
    count = sum(each.title != NOT_CHECKED for each in analysis.findings)
    checked = f"The fit was put through {counted(count, 'diagnostic check')}."
    unadjusted = (
        "No p-value or interval is adjusted for the choice of model, nor for multiple comparisons unless its table "
        "says so."
    )
    lines = [*_model_sentences(model), *filling_sentences(model)]
    if model.penalty:
        lines += penalty_methods(model)
        checked += " Those of shapes and rows were made on a fit without the penalty."
    else:
        lines += [*_estimation_sentences(model), *_inference_sentences(model, analysis.level), unadjusted]
    lines = [*_study_sentences(model, study_of(model, analysis.study)), *lines]
    checked += " They were made on single filled sets." * bool(model.imputation)
    return " ".join([*lines, checked, "The analysis was made with GLM Explorer."])


def _study_sentences(model: Model, study: Study) -> list[str]:
    """The aim, what was taken to be true of the design, and what was not known."""
    lines = [f"{upper_first(aim(model, study, 'was'))}."] * study.has_aim
    for opening, facts, is_true, last in (
        ("We took it as given that", study.facts, True, "and"),
        ("We also assumed that" if study.facts else "We assumed that", study.denied, False, "and"),
        ("It was not known whether", study.unsure, True, "or"),
    ):
        if facts:
            lines.append(f"{opening} {listing((statement(model, study, fact, is_true) for fact in facts), 20, last)}.")
    ignored = [statement(model, study, fact) for fact in ignored_facts(model, study)]
    return lines + [f"The model did not allow for the fact that {listing(ignored, 20)}."] * bool(ignored)


def _terms_phrase(labels: Labels, formula: Formula, if_none: str = "a constant alone") -> str:
    named = [" × ".join(map(labels.of, term)) for term in formula.terms]
    offsets = f", with {listing(map(labels.of, formula.offsets))} as an offset" if formula.offsets else ""
    intercept = "" if formula.intercept else ", without an intercept"
    return (listing(named, 20) or if_none) + offsets + intercept


def _model_sentences(model: Model) -> list[str]:
    formula, name, link = model.design.formula, model_name(model), f"the {link_title(model.link.name)} link"
    start = f"We fitted {'an' if name[0] in 'aeiou' else 'a'} {name}"
    is_tobit = model.is_censored and model.family.kind is Kind.CONTINUOUS
    start += " (Tobit)" * is_tobit
    labels, rows = model.labels, f"{model.response_title} in {counted(model.n, 'row')}"
    terms_of, categories = partial(_terms_phrase, labels), list(map(model.category_title, model.categories))
    if model.family.two_part:
        lines = [f"{start} to {rows}. The count part had the log link and depended on {terms_of(formula)}."]
        zero_terms = terms_of(formula.sides[-1])
        lines.append(f"The zero part, for {model.parts[1].subject}, had {link} and depended on {zero_terms}.")
    elif model.stratified:
        terms = terms_of(replace(formula, intercept=True), "no predictor")
        lines = [f"{start} to {rows}, as a function of {terms}."]
    else:
        linked = "" if model.is_linear or is_tobit else f" with {link}"
        lines = [f"{start}{linked} to {rows}, as a function of {terms_of(formula)}."]
    lines += [*design_sentences(model), *filter(None, [dates_note(model)])]
    if model.family.kind is Kind.PROPORTION and model.family.has_point_mass:
        zeros, ones = (counted(int((model.response.y == end).sum()), "row") for end in (0, 1))
        lines.append(
            f"The same linear predictor set the mean between the ends and, against two cut points, the chances of "
            f"exactly 0 ({zeros}) and exactly 1 ({ones})."
        )
    if model.back_transform:
        units, subject = model.original_title, typical_subject(model)
        lines.append(f"Results were turned back to the units of {units}, where they describe {subject}.")
    if Trait.TRUNCATED in model.family.traits:
        lines.append(f"No zero could be recorded, and the link acted on {model.parts[0].subject}.")
    if formula.dispersion is not None:
        lines.append(
            f"For the spread, the log of {model.parts[-1].subject} depended on {terms_of(formula.dispersion)}."
        )
    if model.family.kind is Kind.ORDERED:
        lines.append(f"Cumulative probabilities shared their slopes, in the order {' < '.join(categories)}.")
    elif model.categories:
        lines.append(f"Each category was compared with {categories[0]}.")
    lines += [_random_term_sentence(each, labels) for each in model.random_effects.terms] if model.is_mixed else []
    if model.response.trials is not None:
        lines.append("Each row was a number of successes out of its own number of trials.")
    if model.spec.weights is not None and model.response.trials is not model.response.weights:
        kinds = {"frequency": ", as frequencies", "sampling": ", as sampling weights"}
        weights = labels.title(model.spec.weights)
        lines.append(f"Rows were weighted by {weights}{kinds.get(model.spec.weighting or '', '')}.")
    lines += [f"We used only the rows {listing(choices, 20)}."] if (choices := range_phrases(model)) else []
    dropped = [f"{rows_left_out(model)} by choice"] * bool(model.spec.without)
    if dropped := dropped + [f"{counted(count, 'row')} {why}" for why, count in model.frame.dropped.items()]:
        lines.append(f"We left out {listing(dropped)}.")
    factors = model.design.levels.items()
    if references := [f"{labels.level_of(node, levels[0])} for {labels.of(node)}" for node, levels in factors]:
        lines.append(f"Factors had treatment contrasts, with the first level {listing(references, 12)}.")
    return lines


def _random_term_sentence(varying: RandomDesign, labels: Labels) -> str:
    term, groups = varying.term, varying.groups
    effects = ["the intercept"] * term.intercept + [
        f"the slope of {' × '.join(map(labels.of, s))}" for s in term.slopes
    ]
    how = "as correlated normal effects" if len(varying.columns) > 1 else "as a normal effect"
    levels = f"{groups.count:,} levels of {labels.of_term(groups.name)}"
    return f"{upper_first(listing(effects, 20))} varied between the {levels}, {how}."


def _mixed_estimation_sentence(model: Model) -> str:
    if model.is_linear:
        return f"The model was fitted by {'restricted ' * model.random_effects.is_reml}maximum likelihood."
    nodes = model.random_effects.nodes
    way = "Laplace's approximation" if nodes == 1 else f"adaptive Gauss–Hermite quadrature with {nodes} nodes"
    return f"The model was fitted by maximum likelihood, with the group effects integrated out by {way}."


def _estimation_sentences(model: Model) -> list[str]:
    if own := design_estimation_sentences(model):
        return own
    if model.is_mixed:
        lines = [_mixed_estimation_sentence(model)]
        lines += ["Smooths were penalised thin plate regression splines."] * bool(model.smooths)
    elif model.smooths:
        criterion = "generalized cross-validation" if model.spec.smoothing == "gcv" else "REML"
        held = dict(model.spec.smoothness)
        chosen = f"chosen by {criterion}" + (f" unless set by hand, as for {listing(held)}" if held else "")
        lines = [f"Smooths were penalised thin plate regression splines, with their smoothness {chosen}."]
    elif model.spec.method == "firth":
        lines = ["Coefficients were estimated with Firth's bias reduction."]
    else:
        way = "least squares" if model.is_linear else "maximum likelihood"
        if model.spec.weighting == "sampling":
            way = f"weighted {way if model.is_linear else 'pseudo-likelihood'}"
        lines = [f"Coefficients were estimated by {way if model.family.has_likelihood else 'quasi-likelihood'}."]
    if surfaces := [smooth.label for smooth in model.design.formula.all_smooths.values() if smooth.y]:
        lines.append(
            f"In {listing(surfaces)}, the surface was equally smooth in every direction, in the columns' units."
        )
    if "theta" in model.shape:
        lines.append(f"The variance of a count was μ + μ²/θ, with θ estimated as {number(model.shape['theta'])}.")
    elif model.joint and not model.is_linear:
        shape = [(each.title, model.shape.get(each.name)) for each in model.family.constants]
        lines += [f"We estimated {title} as {number(value)}." for title, value in shape if value is not None]
    if "power" in model.shape:
        how = "estimated as" if model.spec.power is None else "fixed at"
        lines.append(f"The variance power was {how} {short(model.shape['power'], 3)}.")
    if not (model.family.fixed_dispersion or model.is_linear) and model.fit.dispersion > 0:
        lines.append(f"The dispersion, estimated from the Pearson residuals, was {number(model.fit.dispersion)}.")
    return lines


def _small_sample_sentences(model: Model) -> str:
    if model.correlation:
        return correlated_errors_sentence(model)
    if not model.errors.is_small_sample:
        return ""
    if model.errors.inference is model.errors.classical:
        return (
            "Standard errors came from the model. Tests of terms, and the intervals of means, contrasts and average "
            "effects, used t or F distributions that allow for the estimation of θ."
        )
    reference = "χ²" if model.is_censored and not model.is_mixed else "the matching F"
    return (
        f"Standard errors allowed for the number of {model.errors.independent_units}: the variances were taken one "
        "scoring step towards their restricted likelihood estimates, with Kenward and Roger's allowance for estimated "
        "weights and Satterthwaite's degrees of freedom."
    ) + f" Likelihood ratios were referred to {reference} distributions." * (not model.imputation)


def _inference_sentences(model: Model, level: float) -> list[str]:
    lines = [model.errors.inference.about or _small_sample_sentences(model) or "Standard errors came from the model."]
    if model.imputation:
        return [*lines, *pooling_sentences(model, level)]
    test = "Wald z" if model.errors.inference.df == math.inf else "t"
    profile = f"{'penalised ' * bool(model.spec.method)}profile-likelihood"
    kind = profile if model.errors.has_profile else test.removesuffix(" z")
    lines.append(f"We report {percent(level)} {kind} intervals and two-sided {test} tests.")
    if model.errors.is_small_sample:
        figures = "errors" if model.correlation else "figures"  # nlme counts its degrees of freedom in another way
        lines.append(
            f"R's default {figures}, which make no such allowance, are those of the large-sample errors option."
        )
    if model.is_linear and (model.is_mixed or model.correlation) and not model.errors.is_robust:
        lines.append("Degrees of freedom were Satterthwaite's.")
    if model.is_mixed and not model.correlation:
        lines.append("The intervals of group SDs and correlations are by profile likelihood.")
    return lines
