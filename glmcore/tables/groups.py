"""Tables of a mixed model's groups: variance components, each group's effects, the ICC and R²."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from glmcore.design.groups import RandomDesign
from glmcore.errors import InputError
from glmcore.families.distributional import DistributionalFamily
from glmcore.families.traits import Kind
from glmcore.fitting.mixed.effects import TermRows
from glmcore.fitting.mixed.profile import coordinate_limits, correlation_limits, sd_limits
from glmcore.fitting.mixed.search import MarginalPoint, minimise
from glmcore.inference.base import wald_quantile
from glmcore.models.mixed.grouped_rows import with_added_offset
from glmcore.models.model import Model
from glmcore.support.arrays import Floats

# Of the hidden variable whose crossing of a threshold gives the outcome.
LATENT_VARIANCES = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6}


def _effect_pairs(model: Model) -> Iterator[tuple[int, RandomDesign, int, int]]:
    """Each random term's index, the term, and each pair of its effects. An SD pairs an effect with itself."""
    for place, each in enumerate(model.random_effects.terms):
        for first in range(len(each.columns)):
            yield from ((place, each, first, second) for second in range(first, len(each.columns)))


@np.errstate(all="ignore")
def variance_components(model: Model, level: float = 0.95, interval: str | None = "profile") -> pd.DataFrame:
    """Each group SD and correlation, and a linear model's `sigma`, under lme4's names.

    `group`, `term` and `other` say the same as the name. `interval=None` leaves out the limits and their cost.
    """
    if interval not in ("profile", None):
        raise InputError(f"There is no interval called {interval}. Choose profile or None.")
    rows = {}
    for place, each, first, second in _effect_pairs(model):
        factor, names, group = model.random_effects.effects.factors[place], each.names, each.term.group_name
        sizes = np.linalg.norm(factor, axis=1)
        if first == second:
            rows[f"sd_{names[first]}|{group}"] = each.groups.name, names[first], "", sizes[first]
        else:
            correlation = np.clip(factor[first] @ factor[second] / (sizes[first] * sizes[second]), -1, 1)
            label = f"cor_{names[second]}.{names[first]}|{group}"
            rows[label] = each.groups.name, names[first], names[second], correlation
    if model.is_linear:
        rows["sigma"] = "", "", "", model.random_effects.effects.sigma
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="name"), ["group", "term", "other", "estimate"])
    if not model.converged:
        table["estimate"] = np.nan
    if interval:
        limits = _variance_limits(model, table["estimate"].to_numpy(), wald_quantile(level))
        table["conf_low"], table["conf_high"] = limits
    return table


def _variance_limits(model: Model, estimates: Floats, quantile: float) -> Floats:
    # A profile that held the correlation, or one set's filled values, would be far too narrow.
    if not model.converged or model.correlation or model.imputation:
        return np.full((2, len(estimates)), np.nan)
    point = model.random_effects.estimate.point
    if not model.is_linear:
        return _profile_limits(model, point, quantile)
    # As in lme4 the likelihood is the full one, unless its bias would put a REML estimate outside its own interval.
    for reml in (True,) if model.smooths else (False, True):
        limits = _profile_limits(model, minimise(point.with_sigma(reml)).point, quantile)
        if not np.any((estimates < limits[0] - 1e-9) | (estimates > limits[1] + 1e-9)):
            break
    return limits


def _profile_limits(model: Model, best: MarginalPoint, quantile: float) -> Floats:
    sigma, found = model.random_effects.effects.sigma, dict[tuple[int, int, int], Floats]()
    for place, each in enumerate(model.random_effects.terms):
        effects = range(len(each.columns))
        found |= {(place, i, i): sd_limits(best, place, i, quantile) * sigma for i in effects}
        for i, j in combinations(effects, 2):
            is_open = 0 in (found[place, i, i][0], found[place, j, j][0])
            found[place, i, j] = np.array([-1.0, 1.0]) if is_open else correlation_limits(best, place, i, j, quantile)
    limits = [found[place, first, second] for place, _, first, second in _effect_pairs(model)]
    if model.is_linear:
        limits.append(np.exp(coordinate_limits(best, 0, quantile)) * sigma)
    return np.transpose(limits)


def group_effects(model: Model) -> pd.DataFrame:
    """How each level departs from the typical group: its conditional mode, and that one's error."""
    random, tables = model.random_effects, []
    blank = 0 if model.converged else np.nan
    for each, modes, errors in zip(random.terms, random.effects.modes, random.effects.errors, strict=True):
        order = each.groups.order
        labels = list(map(each.groups.label, order.tolist()))
        for name, estimates, spread in zip(each.names, modes[:, order] + blank, errors[:, order] + blank, strict=True):
            named = {"group": each.groups.name, "level": labels, "term": name}
            tables.append(pd.DataFrame(named | {"estimate": estimates, "std_error": spread}))
    return pd.concat(tables, ignore_index=True)


def _cases_per_row(model: Model) -> Floats:
    """How many cases each row holds. Each trial is one, so a tally gives what its 0/1 rows would."""
    return model.response.weights if model.family.kind is Kind.TRIALS else model.response.counts


def group_variance(model: Model) -> float:
    """The variance of the sum of a case's group effects, on the link scale and averaged over the cases."""
    new = [TermRows(np.full(1, -1), each.columns) for each in model.random_effects.terms]
    return float(np.average(model.random_effects.effects.new_variances(new), weights=_cases_per_row(model)))


@np.errstate(all="ignore")
def variance_shares(model: Model) -> dict[str, float]:
    """The ICC, and marginal and conditional R², on the link scale (Nakagawa, Johnson and Schielzeth, 2017)."""
    predictor, weights = model.joint.likelihood.predictors[0], _cases_per_row(model)
    eta = predictor.matrix.times(model.random_effects.estimate.parameters[predictor.columns])
    squares = float(weights @ (eta - np.average(eta, weights=weights)) ** 2)
    fixed = squares / (weights.sum() - 1) if np.ptp(eta) else 0.0
    groups = group_variance(model)
    within = _within_group_variance(model) if model.converged and not model.fit.infinite.any() else np.nan
    total = fixed + groups + within
    return {"icc": groups / (groups + within), "r2_marginal": fixed / total, "r2_conditional": (fixed + groups) / total}


def _within_group_variance(model: Model) -> float:
    family, link, response = model.family, model.link, model.response
    if family.discrete and family.mean_range[1] == 1:
        return LATENT_VARIANCES.get(link.name, np.nan) if not family.auxiliaries else np.nan
    if not (isinstance(family, DistributionalFamily) and family.mean_follows_link) or family.kind is Kind.TIME:
        return np.nan
    # At the mean response, where a log link's variance is the lognormal's and any other's is by the delta method.
    mean = np.average(response.y, weights=response.weights, keepdims=True)
    eta, typical = link.to_eta(mean), model.joint.likelihood.at(model.random_effects.estimate.parameters)
    there = with_added_offset(model.joint.likelihood, eta - typical.etas[0]).at(
        model.random_effects.estimate.parameters
    )
    variance = float(np.average(family.variances(there, next(family.means(there))[0]), weights=response.counts))
    relative = variance / float(np.ravel(link.derivative(eta, mean))[0]) ** 2
    return float(np.log1p(relative)) if link.name == "log" else relative
