"""From a likelihood and a spec's penalty to a fit."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmcore.design.coding import Design
from glmcore.design.groups import group_codes
from glmcore.errors import InputError, counted, listing
from glmcore.families import FAMILIES, BaseFamily, Family, Kind, Response
from glmcore.fitting.basis import Basis
from glmcore.fitting.elastic_net.cross_validation import PenaltyPath, cross_validate
from glmcore.fitting.elastic_net.problem import ElasticNet
from glmcore.fitting.glm.likelihood import Likelihood
from glmcore.fitting.joint.estimation import JointEstimate
from glmcore.fitting.joint.likelihood import JointLikelihood
from glmcore.fitting.resampling import ResamplingUnits
from glmcore.formula.syntax import names_in
from glmcore.formula.terms import Formula
from glmcore.limits import Limits
from glmcore.models.penalised.fit import PenalisedCoxFit, PenalisedEstimate, PenalisedFit, PenalisedGlmFit
from glmcore.models.penalised.penalty import ChosenPenalty
from glmcore.models.spec import FitOptions
from glmcore.support.arrays import Floats

FOLDS, FEWEST_FOLDS, MOST_FOLDS = 10, 3, 100
MOST_PATHS = 6  # that a table remembers
KnownPaths = dict[FitOptions, PenaltyPath]


def takes_penalty(family: BaseFamily) -> bool:
    return isinstance(family, Family) or (family.has_baselines and family.takes_censoring)


def why_no_penalty(spec: FitOptions, formula: Formula, family: BaseFamily) -> str:
    """Why this model cannot be penalised, with what to do. Empty if it can."""
    if not takes_penalty(family):
        able = listing((each.title for each in FAMILIES.values() if takes_penalty(each)), 99)
        return f"The {family.title} family takes no penalty. These do: {able}."
    reasons = {
        "takes no random terms. Cluster by the groups, which keeps them whole in the folds.": formula.random,
        "takes no s() terms. For a curve, use ns(x, df = 4).": formula.all_smooths,
        "takes no dispersion formula.": spec.dispersion,
        "takes no correlated residuals.": spec.correlation,
        "cannot be pooled over filled sets, as each keeps other terms. Leave out the rows with gaps.": spec.missing,
        "needs a predictor.": not formula.terms,
    }
    return next((f"A penalised model {reason}" for reason, applies in reasons.items() if applies), "")


def limits_for_penalty(limits: Limits) -> Limits:
    """Only the columns that are kept enter the equations, so a penalised model may have one for each of a table's."""
    return replace(limits, coefficients=max(limits.coefficients, limits.columns))


def fit_penalised(
    likelihood: Likelihood | JointLikelihood, data: dict[str, Any], rows: pd.DataFrame, known: KnownPaths
) -> PenalisedFit:
    """`rows` has the fitted rows of any columns that name folds or clusters. `known` gains any path that is found."""
    spec, design = data["spec"], data["design"]
    problem = _with_estimated_shape(_problem(likelihood, design, spec))
    units = _resampling_units(spec, rows, likelihood.response, likelihood.family)
    find_path = partial(_path, problem, spec, rows, units, known)
    strength = float((path := find_path()).strengths[path.best]) if spec.strength is None else spec.strength
    if np.isnan(working := problem.at(strength)[0]).any():
        raise InputError(
            f"At a strength of {strength:.3g} the fit does not converge. Raise it"
            + (
                f", or use the {likelihood.family.safe_link} link."
                if likelihood.link.name != likelihood.family.safe_link
                else "."
            )
        )
    data = data | {"penalty": ChosenPenalty(problem, strength, working, units, find_path)}
    estimates, nothing = problem.original(working), np.empty((0, design.width))
    if isinstance(found := problem.likelihood, Likelihood):
        basis = Basis(found.matrix, nothing, nothing, problem.aliased, nothing)
        estimate = PenalisedEstimate(found.at(estimates), basis, problem.aliased, nothing, 1, "converged")
        data["family"] = found.family
        return PenalisedGlmFit(**data, likelihood=found, estimate=estimate)
    none, zeros = nothing.T, 0 * estimates
    joint = JointEstimate(
        found.at(estimates), none, none, estimates, problem.aliased, none, none, zeros, 1, "converged", False
    )
    return PenalisedCoxFit(**data, likelihood=found, estimate=joint)


def _problem(likelihood: Likelihood | JointLikelihood, design: Design, spec: FitOptions) -> ElasticNet:
    is_free = np.array([not coded.term for coded in design.terms])
    if spec.unpenalised:
        is_free = np.array([set(names_in(*coded.term)) <= set(spec.unpenalised) for coded in design.terms])
    if is_free.all():
        raise InputError("Every term is unpenalised, so there is nothing to shrink. Penalise some, or use no penalty.")
    several = (coded.columns for coded, free in zip(design.terms, is_free, strict=True) if coded.width > 1 and not free)
    blocks = tuple(several) if spec.factors else ()
    free_columns = is_free.repeat([coded.width for coded in design.terms])
    return ElasticNet(likelihood, spec.lasso_share, free_columns, not design.terms[0].term, blocks)


def _with_estimated_shape(problem: ElasticNet) -> ElasticNet:
    """The problem with any θ or power held at its estimate from one lightly penalised fit, whatever the strength."""
    if not (isinstance(likelihood := problem.likelihood, Likelihood) and likelihood.family.shape):
        return problem
    if np.isnan(pilot := problem.at(problem.noise_strength / 2 / max(problem.mixing, 0.05))[0]).any():
        return problem
    with np.errstate(all="ignore"):
        family = likelihood.family.with_estimated_shape(likelihood.response, likelihood.at(problem.original(pilot)).mu)
    return problem if family is likelihood.family else replace(problem, likelihood=replace(likelihood, family=family))


def _resampling_units(spec: FitOptions, rows: pd.DataFrame, response: Response, family: BaseFamily) -> ResamplingUnits:
    is_binary = family.kind is Kind.TRIALS and response.trials is None
    frequencies = response.repeats if spec.weighting == "frequency" else None
    groups = None if spec.cluster is None else group_codes(rows, spec.cluster)
    return ResamplingUnits.of(groups, frequencies, response.y if is_binary else response.observed * 1.0)


def _path(
    problem: ElasticNet, spec: FitOptions, rows: pd.DataFrame, units: ResamplingUnits, known: KnownPaths
) -> PenaltyPath:
    key = replace(spec, strength=None)
    found = known.pop(key, None)  # to put it back as the latest
    path = known[key] = found or cross_validate(problem, _held_out(spec, rows, units))
    for oldest in list(known)[:-MOST_PATHS]:
        known.pop(oldest, None)
    return path


def _held_out(spec: FitOptions, rows: pd.DataFrame, units: ResamplingUnits) -> Floats:
    """The share of each row that each fold holds out."""
    if spec.folds is None:
        units.refuse_fewer_than(FEWEST_FOLDS, f"{spec.cluster} group" if spec.cluster else "row")
        shares = units.folds(FOLDS, np.random.default_rng(0)) * 1.0
        return shares[shares.any(axis=1)]
    codes = group_codes(rows, spec.folds)
    if not FEWEST_FOLDS <= (count := int(codes.max()) + 1) <= MOST_FOLDS:
        raise InputError(
            f"{spec.folds} names {counted(count, 'fold')}, and cross-validation takes from {FEWEST_FOLDS} to "
            f"{MOST_FOLDS}.{' To keep its groups whole within ten folds, cluster by it.' * (count > MOST_FOLDS)}"
        )
    return (codes == np.arange(count)[:, None]) * 1.0
