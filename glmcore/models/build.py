"""From a spec and a table to a fit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmcore.design.coding import Design, Part, plan_design, refuse_more_coefficients_than_rows
from glmcore.design.frame import Frame, build_frame
from glmcore.design.matrix import Matrix
from glmcore.errors import InputError, listing, upper_first
from glmcore.families import FAMILIES, BaseFamily, Family, Response, family_for
from glmcore.families.distributional import as_joint_family
from glmcore.families.joint import JointFamily
from glmcore.families.links import LINKS, Link
from glmcore.fitting.glm.estimation import estimate
from glmcore.fitting.glm.likelihood import Likelihood
from glmcore.fitting.glm.smoothing import estimate_smooths
from glmcore.fitting.joint.estimation import estimate_jointly
from glmcore.fitting.joint.likelihood import JointLikelihood
from glmcore.fitting.joint.smoothing import estimate_joint_smooths
from glmcore.fitting.mixed.smoothing import SmoothPenalties
from glmcore.fitting.restricted_likelihood import refuse_oversize_spread
from glmcore.formula.arguments import Learned
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.survival import surv_of
from glmcore.formula.syntax import Node
from glmcore.formula.terms import Formula, refuse_misplaced_smooths
from glmcore.formula.values import Factor
from glmcore.inference.choice import ErrorChoice
from glmcore.labels import NO_LABELS, Labels
from glmcore.limits import Limits
from glmcore.models.correlated.build import fit_correlated, fit_correlated_groups, refuse_unsupported_correlation
from glmcore.models.correlated.fit import CorrelatedFit, CorrelatedMixedFit
from glmcore.models.data import is_poisson_on_binary
from glmcore.models.fit import Fit, smooth_penalties
from glmcore.models.glm import GlmFit
from glmcore.models.joint import JointFit
from glmcore.models.mixed.build import estimate_random_effects, refuse_unsupported_random_terms, usable_random_terms
from glmcore.models.mixed.fit import MixedFit
from glmcore.models.penalised.build import KnownPaths, fit_penalised, limits_for_penalty, why_no_penalty
from glmcore.models.penalised.fit import PenalisedCoxFit, PenalisedGlmFit
from glmcore.models.spec import FitOptions
from glmcore.models.stratified import StratifiedFit, refuse_unsupported_strata, with_strata
from glmcore.models.weighting import weighted_response
from glmcore.support.arrays import Floats, Integers

FEW_CELLS = 10_000  # below which choosing the columns takes longer than taking them all


def fit_to_rows(
    spec: FitOptions,
    table: pd.DataFrame,
    kept: Integers | None,
    limits: Limits,
    labels: Labels = NO_LABELS,
    learned: dict[Node, Learned] | None = None,
    known_paths: KnownPaths | None = None,
) -> tuple[Fit, ErrorChoice]:
    """Fit the spec to the `kept` rows of the table, and return the fit with its choice of standard errors.

    Functions that are in `learned` keep the knots and centres that they learned elsewhere.
    """
    spec.refuse_unknown_values()
    family, link = choose_family(spec.family, spec.link, spec.method, spec.power)
    formula = spec.parsed(table)
    if (special := family_for(spec.family, formula)) is not FAMILIES[spec.family]:
        family, link = special, _link_of(special, spec.link, spec.method)
    _refuse_unsupported_formula(formula, family, replace(spec, link=link.name))
    if spec.penalty:
        if why := why_no_penalty(spec, formula, family):
            raise InputError(why)
        limits = limits_for_penalty(limits)
    if formula.random or formula.dispersion:
        family = as_joint_family(family, spread=formula.dispersion is not None)
    formulas = family.design_formulas(formula) if isinstance(family, JointFamily) else [formula]
    rows = _select_rows(table, kept, [*formula.names], spec.weights)
    learned = (learned or {}) | ({} if kept is None else status_coding(formula, table))
    frame = build_frame(formula, rows, spec.weights, learned)
    response, weighting = weighted_response(family, frame, formula.response, spec.weights, spec.weighting)
    designs = [plan_design(each, frame, limits, family.has_baselines, bool(spec.penalty)) for each in formulas]
    if not response.weights.all():
        weightless = response.weights == 0
        frame = frame.without(weightless, "without trials" if spec.weights is None else "of weight zero")
        response = response.rows(~weightless)
    response = with_strata(response, formula, frame, family)
    response = replace(response, labels=labels) if labels else response
    levels = {node: seen for design in designs for node, seen in design.levels.items()}
    values = {
        node: value.recoded(levels[node]) if node in levels and isinstance(value, Factor) else value
        for node, value in frame.values.items()
    }
    for design in () if spec.penalty else designs:
        refuse_more_coefficients_than_rows(design, len(response.y))
    matrices = [design.matrix(values, len(response.y)) for design in designs]
    offsets, frame = [_sum_offsets(frame, each_formula) for each_formula in formulas], replace(frame, values=values)
    spec = _drop_unused_options(replace(spec, link=link.name, weighting=weighting), formula, family)
    data: dict[str, Any] = {"spec": spec, "frame": frame, "link": link, "response": response}
    if spec.penalty:
        named = [name for name in (spec.folds, spec.cluster, *spec.unpenalised) if name is not None]
        rows = _select_rows(
            table, np.arange(len(table))[slice(None) if kept is None else kept][frame.rows], named, None
        )
        return _fit_penalised(family, designs[0], matrices[0], offsets[0], data, rows, known_paths), ErrorChoice()
    errors = chosen_errors(spec, table, kept, frame, sum(design.width for design in designs), limits)
    refuse_unsupported(spec, formula, family, _fit_class(formula, family))
    if isinstance(family, Family):
        return _fit_glm(Likelihood(matrices[0], response, offsets[0], family, link), designs[0], data, limits), errors
    assert isinstance(family, JointFamily)
    likelihood = JointLikelihood(matrices, offsets, response, family, link)
    if likelihood.width > limits.coefficients:
        raise InputError(
            f"The model has {likelihood.width:,} coefficients over all its parts, and the limit is "
            f"{limits.coefficients:,}. Use fewer predictors or categories."
        )
    if formula.dispersion and spec.inference is None and not errors.are_robust:
        refuse_oversize_spread(designs[0].width, designs[1].width)
    parts = family.parts(designs, response, link)
    data |= {"family": family, "parts": parts, "design": replace(parts[0].design, levels=levels), "designs": designs}
    held = _fixed_log_smoothing(spec, parts)
    if formula.random:
        varying = usable_random_terms(likelihood, formula, frame, limits)
        if formula.correlation:
            return fit_correlated_groups(likelihood, varying, data), errors
        smooths = SmoothPenalties(_parameter_penalties(likelihood, parts), held) if len(held) else None
        random = estimate_random_effects(likelihood, varying, smooths, spec, limits)
        data |= {"estimate": random.estimate, "smoothing": random.estimate.smoothing}
        return MixedFit(**data, likelihood=likelihood, random_effects=random), errors
    if family.has_baselines:
        return StratifiedFit(**data, likelihood=likelihood, estimate=estimate_jointly(likelihood)), errors
    return _fit_jointly(likelihood, held, data), errors


def _fit_class(formula: Formula, family: BaseFamily) -> type[GlmFit | JointFit]:
    if formula.correlation:
        return CorrelatedMixedFit if formula.random else CorrelatedFit
    if family.has_baselines:
        return StratifiedFit
    return MixedFit if formula.random else JointFit if isinstance(family, JointFamily) else GlmFit


def refuse_unsupported(spec: FitOptions, formula: Formula, family: BaseFamily, fit_class: Any) -> None:
    """Raise InputError for an option that this kind of fit does not list, with its reason where one is known."""
    if formula.random and spec.weighting == "sampling":
        raise InputError(
            "Sampling weights give no likelihood, so they take no random terms. Cluster the errors by the groups."
        )
    refuse_unsupported_random_terms(formula, family, spec)
    if formula.correlation and (spec.covariance or spec.cluster or spec.weighting in ("frequency", "sampling")):
        raise InputError("A model with correlated residuals takes no robust errors, and no weights but precisions.")
    if unknown := sorted(spec.features_with(formula) - fit_class.supports):
        raise InputError(f"This {family.title} model cannot be fitted with {listing(unknown)}. Leave that out.")


def status_coding(formula: Formula, table: pd.DataFrame) -> dict[Node, Learned]:
    """What Surv learns from the whole table, as rows that all have a status of 1 do not show whether 2 is the event."""
    if not surv_of(formula.response):
        return {}
    (evaluator := Evaluator(table)).variable(formula.response)
    return {formula.response: evaluator.learned[formula.response]}


def chosen_errors(
    spec: FitOptions, table: pd.DataFrame, kept: Integers | None, frame: Frame, width: int, limits: Limits
) -> ErrorChoice:
    """The spec's robust, clustered or survey errors, checked against the table."""
    sampling_weights = spec.weights if spec.weighting == "sampling" else None
    if (spec.covariance, spec.cluster, spec.strata, sampling_weights) == (None,) * 4:
        return ErrorChoice()
    used = (np.arange(len(table)) if kept is None else kept)[frame.rows]
    errors = ErrorChoice.of(spec.covariance, spec.cluster, spec.strata, sampling_weights, table, used)
    errors.refuse_oversize(width, limits)
    return errors


def _drop_unused_options(spec: FitOptions, formula: Formula, family: BaseFamily) -> FitOptions:
    """The spec without options that do nothing here: REML or ML, quadrature, or a criterion for smooths."""
    is_linear = family.is_linear(spec.link)
    return replace(
        spec,
        method=None
        if spec.method == "ml" and not ((formula.random or formula.correlation) and is_linear)
        else spec.method,
        quadrature=spec.quadrature if formula.random and not is_linear else None,
        smoothing=spec.smoothing if formula.all_smooths else None,
        mixing=spec.mixing if spec.penalty == "elastic_net" else None,
    )


def _select_rows(table: pd.DataFrame, kept: Integers | None, names: list[str], weights: str | None) -> pd.DataFrame:
    """The `kept` rows, of only the columns that the model reads."""
    if kept is None:
        return table
    # A misspelt name needs the whole table, for the message to suggest the right one.
    columns, wanted = table.columns.tolist(), {*names, weights}
    if table.size < FEW_CELLS or not set(names) <= set(columns):
        return table.take(kept)
    return table.iloc[kept, [place for place, name in enumerate(columns) if name in wanted]]


def _single_part(family: BaseFamily, design: Design, link: Link, response: Response) -> tuple[Part, ...]:
    subject = family.subject(design.formula.response, response, link)
    if is_poisson_on_binary(family, link, design, response):
        subject = f"the risk of {response.title(design.formula.response)}"
    return (Part("", "", design, slice(0, design.width), link.name, subject),)


def _fit_penalised(
    family: BaseFamily,
    design: Design,
    matrix: Matrix,
    offset: Floats | None,
    data: dict[str, Any],
    rows: pd.DataFrame,
    known: KnownPaths | None,
) -> Fit:
    spec, link, response = data["spec"], data["link"], data["response"]
    refuse_unsupported(spec, design.formula, family, PenalisedCoxFit if family.has_baselines else PenalisedGlmFit)
    for name in spec.unpenalised:
        Evaluator(rows).column(name)
    data = data | {"family": family, "design": design, "parts": _single_part(family, design, link, response)}
    known = {} if known is None else known
    if isinstance(family, Family):
        return fit_penalised(Likelihood(matrix, response, offset, family, link), data, rows, known)
    assert isinstance(family, JointFamily)
    likelihood = JointLikelihood([matrix], [offset], response, family, link)
    return fit_penalised(likelihood, data | {"designs": [design]}, rows, known)


def _fit_glm(likelihood: Likelihood, design: Design, data: dict[str, Any], limits: Limits) -> GlmFit:
    spec, family = data["spec"], likelihood.family
    parts = _single_part(family, design, likelihood.link, likelihood.response)
    if design.formula.correlation:
        return fit_correlated(likelihood, data | {"family": family, "parts": parts, "design": design}, limits)
    if len(held := _fixed_log_smoothing(spec, parts)):
        found, smoothing = estimate_smooths(likelihood, design.penalties, held, reml=spec.smoothing != "gcv")
    else:
        found, smoothing = estimate(likelihood, spec.method == "firth"), None
    data |= {"family": found.point.likelihood.family, "parts": parts, "design": design}
    return GlmFit(**data, likelihood=likelihood, estimate=found, smoothing=smoothing)


def _fit_jointly(likelihood: JointLikelihood, held: Floats, data: dict[str, Any]) -> JointFit:
    if not len(held):
        return JointFit(**data, likelihood=likelihood, estimate=estimate_jointly(likelihood))
    if (spec := data["spec"]).smoothing == "gcv":
        which = "A model with a dispersion formula" if spec.dispersion else upper_first(likelihood.family.a_model)
        raise InputError(f"{which} has its smoothness chosen by REML. Choose that, and not GCV.")
    found, smoothing = estimate_joint_smooths(likelihood, _parameter_penalties(likelihood, data["parts"]), held)
    return JointFit(**data, likelihood=likelihood, estimate=found, smoothing=smoothing)


def _parameter_penalties(likelihood: JointLikelihood, parts: tuple[Part, ...]) -> Floats:
    return smooth_penalties(parts) @ likelihood.family.reported(likelihood.response, likelihood.width)


def _fixed_log_smoothing(spec: FitOptions, parts: tuple[Part, ...]) -> Floats:
    """The natural log of each smooth's smoothing parameter, or NaN where it is to be chosen."""
    labels = [part.prefix + coded.label for part in parts for coded in part.design.smooths]
    for label, value in spec.smoothness:
        if label not in labels:
            known = f"It has {listing(labels, 8)}." if labels else "It has no s() term."
            raise InputError(f"smoothness names {label[:60]}, which is not a smooth of the formula. {known}")
        if not abs(value) <= 100:
            raise InputError(f"The smoothness of {label} is a power of ten, and must lie between -100 and 100.")
    return np.log(10) * np.array([dict(spec.smoothness).get(label, np.nan) for label in labels])


def _refuse_unsupported_formula(formula: Formula, family: BaseFamily, spec: FitOptions) -> None:
    if formula.dispersion and not family.takes_dispersion_formula:
        able = [other.title for other in FAMILIES.values() if other.takes_dispersion_formula]
        raise InputError(f"The {family.title} family takes no dispersion formula. These do: {listing(able, 99)}.")
    if formula.zero and not family.two_part:
        raise InputError(
            f"The {family.title} family has no zero part, so its formula takes no | outside brackets. "
            "For groups, write the random term in brackets: + (1 | group)."
        )
    if surv_of(formula.response) and not family.takes_censoring:
        raise InputError(
            f"The {family.title} family takes no censored response. "
            "Use the Gaussian family for a floor or a ceiling, and Cox, Weibull or lognormal for a time."
        )
    refuse_unsupported_strata(formula, family, spec)
    refuse_unsupported_correlation(formula, family, spec.link)
    refuse_unsupported_random_terms(formula, family, spec)
    refuse_misplaced_smooths(formula)
    if formula.all_smooths and spec.method == "firth":
        raise InputError("Firth's method takes no s() terms. For a curve, use ns(x, df = 4).")


def _sum_offsets(frame: Frame, formula: Formula) -> Floats | None:
    return np.sum([frame.numbers(node, "offset") for node in formula.offsets], axis=0) if formula.offsets else None


def choose_family(
    family: str, link: str | None, method: str | None, power: float | None = None
) -> tuple[BaseFamily, Link]:
    if family not in FAMILIES:
        raise InputError(f"There is no family called {family}. Choose {listing(FAMILIES, 99, 'or')}.")
    chosen = FAMILIES[family] if power is None else FAMILIES[family].with_power(power)
    return chosen, _link_of(chosen, link, method)


def _link_of(chosen: BaseFamily, link: str | None, method: str | None) -> Link:
    link = link or chosen.links[0]
    if link not in chosen.links:
        raise InputError(f"The {chosen.title} family has no {link} link. Choose {listing(chosen.links, 9, 'or')}.")
    if method == "firth" and link not in chosen.firth_links:
        if chosen.has_baselines:
            raise InputError(f"{upper_first(chosen.a_model)} cannot be fitted by Firth's method. Leave that out.")
        able = [other for other in FAMILIES.values() if other.firth_links]
        offered = [f"{other.name} models ({listing(other.firth_links, last='or')} link)" for other in able]
        raise InputError(f"Firth's method is for {listing(offered)}.")
    return LINKS[link]
