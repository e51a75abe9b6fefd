"""From designs and random terms to a fitted mixed model, or to the reason why there is none."""

from itertools import combinations

import numpy as np

from glmcore.design.frame import Frame
from glmcore.design.groups import RandomDesign, plan_random_terms
from glmcore.design.matrix import Matrix
from glmcore.errors import InputError, counted, listing, upper_first
from glmcore.families import BaseFamily, Family
from glmcore.families.traits import Kind
from glmcore.fitting.basis import find_basis
from glmcore.fitting.joint.likelihood import JointLikelihood
from glmcore.fitting.mixed.covariance_factor import FactorPattern
from glmcore.fitting.mixed.design_arrays import build_pattern
from glmcore.fitting.mixed.elimination import BlockStructure
from glmcore.fitting.mixed.estimation import estimate_linear, estimate_marginally, is_linear
from glmcore.fitting.mixed.smoothing import SmoothPenalties
from glmcore.fitting.mixed.sparsity_pattern import Grouping
from glmcore.formula.syntax import names_in, plain_name
from glmcore.formula.terms import Formula
from glmcore.formula.values import Factor
from glmcore.limits import Limits
from glmcore.models.random_effects import RandomEffects
from glmcore.models.spec import FitOptions

MOST_EFFECTS_IN_A_ROW = 16


def why_no_random_terms(family: BaseFamily) -> str:
    """The reason why the family takes no random terms, or an empty string if it does take them."""
    if not family.has_likelihood:
        other = "beta-binomial" if family.kind is Kind.TRIALS else "negative binomial"
        return (
            f"{upper_first(family.a_model)} has no likelihood, so it takes no random terms. "
            f"Use the {other} family, or cluster the errors."
        )
    if family.kind is Kind.NOMINAL:
        return (
            f"{upper_first(family.a_model)} takes no random terms. "
            "Cluster the errors, or use an ordinal model if the categories have an order."
        )
    if family.has_baselines:
        instead = "the Weibull or lognormal model" if family.takes_censoring else "groups in place of the matched sets"
        return f"{upper_first(family.a_model)} takes no random terms. Cluster the errors, or use {instead}."
    if family.takes_power:
        return (
            f"{upper_first(family.a_model)} takes no random terms. Cluster the errors, or use a Gamma or hurdle model."
        )
    return ""


def refuse_unsupported_random_terms(formula: Formula, family: BaseFamily, spec: FitOptions) -> None:
    """Raise InputError where random terms clash with the family or the options, before any row is read."""
    if any(part.random for part in (formula.zero, formula.dispersion) if part):
        where = "count part, before the |" if family.two_part else "formula of the mean"
        raise InputError(f"Random terms can stand only in the {where}.")
    if not formula.random:
        return
    if why := why_no_random_terms(family):
        raise InputError(why)
    refuse_robust_errors(spec, formula, family)
    if formula.all_smooths and spec.smoothing == "gcv":
        raise InputError("A mixed model has its smoothness chosen by REML. Choose that, and not GCV.")
    if spec.method == "firth":
        raise InputError("Firth's method takes no random terms. Leave out one or the other.")


def usable_random_terms(
    likelihood: JointLikelihood, formula: Formula, frame: Frame, limits: Limits
) -> list[RandomDesign]:
    """Each random term's groups and design. Raises InputError if they cannot be told apart, or are too many."""
    varying = plan_random_terms(formula, frame, limits)
    for each in varying:
        _refuse_unidentifiable(each, likelihood, formula, frame)
    _refuse_duplicate_groupings(varying)
    _refuse_too_many_effects(varying, likelihood, limits)
    return varying


def _pattern_of(varying: list[RandomDesign], unit: float) -> FactorPattern:
    return build_pattern([Grouping(each.groups.codes, each.groups.count, each.columns) for each in varying], unit)


def linear_random_effects(likelihood: JointLikelihood, varying: list[RandomDesign], reml: bool) -> RandomEffects:
    return RandomEffects(tuple(varying), estimate_linear(likelihood, _pattern_of(varying, 1.0), reml), True, reml)


def estimate_random_effects(
    likelihood: JointLikelihood,
    varying: list[RandomDesign],
    smooths: SmoothPenalties | None,
    spec: FitOptions,
    limits: Limits,
) -> RandomEffects:
    linear = is_linear(likelihood)
    scales = _pattern_of(varying, 1.0 if linear else likelihood.family.unit(likelihood.response, likelihood.link))
    _refuse_too_many_crossed_effects(scales.structure, varying, limits)
    if linear:
        estimate = estimate_linear(likelihood, scales, spec.method != "ml", smooths)
    elif scales.count == 1 or spec.quadrature in (None, 1):
        estimate = estimate_marginally(likelihood, scales, spec.quadrature if scales.count == 1 else 1, smooths)
    else:
        raise InputError("Quadrature needs a single effect for each group. Leave it out, for Laplace's approximation.")
    return RandomEffects(tuple(varying), estimate, linear, linear and spec.method is None)


def why_no_clustering(formula: Formula, family: BaseFamily) -> str:
    """The reason why a mixed model takes no clustered errors, or an empty string if it does take them."""
    if formula.all_smooths or formula.dispersion:
        return "A mixed model with a smooth, or with a formula for its spread, takes no clustered errors."
    has_one_mean = isinstance(family, Family) or getattr(family, "mean_follows_link", False)
    return f"A mixed {family.title} model takes no clustered errors." * (family.takes_censoring or not has_one_mean)


def refuse_robust_errors(spec: FitOptions, formula: Formula, family: BaseFamily) -> None:
    if (spec.covariance, spec.strata) != (None, None):
        raise InputError(
            "A mixed model's rows are not independent, so its only robust errors are clustered ones, by CR2. "
            "Leave the covariance out, or leave out the random terms."
        )
    if spec.cluster is not None and (why := why_no_clustering(formula, family)):
        raise InputError(f"{why} Leave those out, or leave out the random terms.")


def _refuse_unidentifiable(varying: RandomDesign, likelihood: JointLikelihood, formula: Formula, frame: Frame) -> None:
    groups, term, family, response = varying.groups, varying.term, likelihood.family, likelihood.response
    name, width = groups.name, len(varying.columns)
    if groups.count < 2:
        raise InputError(
            f"{name} has only one level ('{groups.label(0)}') in the rows used: too few groups to tell how "
            "groups differ. Choose another column, or leave out the random term."
        )
    # A count's or a share's own variance is known, so an effect for each row can be told from it.
    own_variance_is_known = not family.auxiliaries and (family.kind is Kind.COUNT or response.trials is not None)
    if groups.count == response.cases and not own_variance_is_known:
        raise InputError(
            f"{name} has one row for each group, so differences between groups cannot be told from those between rows. "
            "Choose a column whose values repeat, or leave out the random term."
        )
    for slope in term.slopes:
        if all(map(groups.is_constant, varying.columns[varying.design.columns_of([slope])])):
            label = ":".join(map(plain_name, slope))
            raise InputError(
                f"{label} never varies within a level of {name}, so a group has no slope of its own for it. "
                f"Keep {label} as a predictor, and take it out of {term}."
            )
    if groups.count * width > response.cases - (not own_variance_is_known):
        raise InputError(
            f"{term} asks for {counted(groups.count * width, 'random effect')} ({width} for each of "
            f"{groups.count:,} groups) from only {response.cases:,.0f} rows. Let fewer slopes vary."
        )
    if width > 1 and (is_aliased := find_basis(Matrix.of(varying.columns), np.ones(len(groups.codes))).aliased).any():
        aliased = listing(np.array(varying.names)[is_aliased])
        raise InputError(f"In {term}, {aliased} only repeats the other effects. Take it out.")
    is_factor = all(isinstance(frame.values.get(variable), Factor) for variable in term.group)
    if term.intercept and is_factor and any(set(term.group) == set(fixed) for fixed in formula.terms):
        raise InputError(
            f"{name} is both a predictor and the groups, and the predictor leaves the groups nothing to explain. "
            "Keep one of the two."
        )
    has_repeats = groups.count < len(groups.codes)
    if term.intercept and has_repeats and not own_variance_is_known and groups.is_constant(response.y):
        raise InputError(
            f"{listing(names_in(formula.response))} never varies within a level of {name}, so each group is really one "
            "observation. Keep one row of each, and leave out the random term."
        )


def _refuse_duplicate_groupings(varying: list[RandomDesign]) -> None:
    intercepts = [each.groups for each in varying if each.term.intercept]
    for first, second in combinations(intercepts, 2):
        if first.count == second.count and first.is_constant(second.codes):
            raise InputError(f"{first.name} and {second.name} put the rows into the same groups. Keep one of them.")


def _refuse_too_many_effects(varying: list[RandomDesign], likelihood: JointLikelihood, limits: Limits) -> None:
    height, width = len(likelihood.response.y), sum(len(each.columns) for each in varying)
    if width > MOST_EFFECTS_IN_A_ROW:
        raise InputError(
            f"The random terms give each row {width} effects, and the limit is {MOST_EFFECTS_IN_A_ROW}. "
            "Let fewer slopes vary."
        )
    if (most := varying[0].groups).count > limits.groups:
        raise InputError(f"{most.name} has {most.count:,} groups, and the limit is {limits.groups:,}.")
    variances = sum(len(each.columns) * (len(each.columns) + 1) // 2 for each in varying)
    effects = sum(len(each.columns) * each.groups.count for each in varying)
    if is_linear(likelihood):
        cells = effects * likelihood.width * variances + height * width**2
    else:
        cells = height * (likelihood.width + variances + width**2)
    if cells > limits.mixed_cells:
        raise InputError(
            f"{height:,} rows with {likelihood.width:,} coefficients and {effects:,} group effects are too many to fit "
            f"together. Use fewer terms or fewer rows.{limits.advice}"
        )


def _refuse_too_many_crossed_effects(structure: BlockStructure, varying: list[RandomDesign], limits: Limits) -> None:
    if not (coupling := structure.schur):
        return
    work = coupling.levels * coupling.size if coupling.dense else coupling.pair_count
    if coupling.area > limits.crossed_effects**2 or work > limits.mixed_cells:
        names = listing(dict.fromkeys(each.groups.name for each in varying))
        raise InputError(
            f"{names} cross in too many ways: beside the largest grouping, {coupling.largest:,} effects depend on each "
            f"other, and the limit is {limits.crossed_effects:,}. Use fewer groups, or nest one in the other."
        )
