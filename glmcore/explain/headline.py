"""The five figures that sum up a fit."""

import math
from dataclasses import dataclass, replace

import numpy as np

from glmcore.diagnosis.pearson_distribution import chance_range
from glmcore.errors import listing
from glmcore.explain.correlation import neighbours_correlation
from glmcore.explain.numbers import MISSING, fixed, number, p_phrase, short
from glmcore.explain.penalty import penalty_figures, strength_note, strength_text
from glmcore.explain.spread import spread_figure
from glmcore.families import Family
from glmcore.families.distributional import GlmAsJointFamily
from glmcore.families.traits import Kind
from glmcore.models.model import Model
from glmcore.tables.statistics import overall_test, statistics


@dataclass(frozen=True)
class HeadlineFigure:
    label: str
    value: str
    note: str
    alarming: bool = False


def headline_figures(model: Model, left_out: dict[str, int]) -> list[HeadlineFigure]:
    """Rows used, R², AIC, the overall test and dispersion. `left_out` counts by reason the rows removed beforehand."""
    figures = statistics(model)
    if model.penalty:
        apparent = replace(_r_squared_figure(model, figures), note="on its own rows")
        strength = HeadlineFigure("Penalty strength", strength_text(model.penalty.strength), strength_note(model))
        return [
            _rows_figure(model, left_out),
            apparent,
            strength,
            *(HeadlineFigure(*each) for each in penalty_figures(model)),
        ]
    fit = _r_squared_figure(model, figures), _aic_figure(model, figures), _overall_test_figure(model)
    return [_rows_figure(model, left_out), *fit, _design_figure(model, figures) or _dispersion_figure(model, figures)]


def _design_figure(model: Model, figures: dict[str, float]) -> HeadlineFigure | None:
    """The figure that says more than a dispersion: the events, the sets that tell anything, or the correlation."""
    if model.is_matched:
        sets = model.response.matched_sets
        return HeadlineFigure(
            "Informative sets", f"{model.stratified.informative_sets:,}", f"of {len(sets.sizes):,} matched sets"
        )
    if model.is_censored:
        spread = f"; {model.family.auxiliaries[0].label} {number(figures['sigma'])}" if "sigma" in figures else ""
        label, rest = "Events" if model.is_time_to_event else "Uncensored", short(model.cases - model.events, 9)
        return HeadlineFigure(label, short(model.events, 9), f"{rest} censored{spread}")
    if model.correlation and model.converged:
        value, apart = neighbours_correlation(model)
        return HeadlineFigure("Serial correlation", fixed(value, 3 if abs(value) > 0.99 else 2), apart)
    return None


def _rows_figure(model: Model, left_out: dict[str, int]) -> HeadlineFigure:
    reasons = [f"{count:,} {why}" for why, count in (left_out | model.frame.dropped).items() if count]
    cases = "" if model.cases == model.n else f"{number(model.cases)} cases; "
    dropped = f"dropped {listing(reasons)}" if reasons else "none dropped"
    if model.imputation:
        cases += f"{model.is_filled(model.imputation.names).sum():,} filled; "
    return HeadlineFigure("Rows used", f"{model.n:,}", cases + dropped)


def _r_squared_figure(model: Model, figures: dict[str, float]) -> HeadlineFigure:
    if "concordance" in figures:
        within = "within sets; " if model.is_matched else "within strata; " * bool(model.design.formula.strata_terms)
        return HeadlineFigure("Concordance", fixed(figures["concordance"], 3), f"{within}0.5 is chance")
    if model.correlation and not model.is_mixed:
        note = "over all visits" * bool(model.correlation.unstructured)
        return HeadlineFigure("Residual SD", number(figures.get("sigma", math.nan)), note)
    if model.is_mixed:
        marginal, conditional = figures["r2_marginal"], figures["r2_conditional"]
        if math.isnan(marginal):
            return HeadlineFigure("Marginal R²", MISSING, "not defined for this model" * model.converged)
        return HeadlineFigure("Marginal R²", fixed(marginal + 1e-12, 3), f"conditional {fixed(conditional + 1e-12, 3)}")
    null, deviance = figures["null_deviance"], figures["deviance"]
    share = figures.get("deviance_explained", 1 - deviance / null if null > 1e-300 else math.nan)
    if math.isnan(share):
        label = "R²" if model.is_linear else "Deviance explained"
        return HeadlineFigure(label, MISSING, "nothing to explain" if null == 0 else "")
    if model.is_linear:
        df = figures["df_residual"]
        note = f"adjusted {fixed(1 - (1 - share) * figures['df_null'] / df + 1e-12, 3)}" if df else ""
        return HeadlineFigure("R²", fixed(share + 1e-12, 3), note)
    if model.imputation:
        return HeadlineFigure("Deviance explained", f"{fixed(100 * share + 1e-9)}%", "over the filled sets")
    left = number(deviance, 4) if deviance > 1e-9 * null else "none"
    return HeadlineFigure("Deviance explained", f"{fixed(100 * share + 1e-9)}%", f"{left} left of {number(null, 4)}")


def _aic_figure(model: Model, figures: dict[str, float]) -> HeadlineFigure:
    if model.spec.weighting == "sampling":
        return HeadlineFigure("AIC", MISSING, "not with sampling weights")
    if model.imputation:
        return HeadlineFigure("AIC", MISSING, "does not pool")
    if not model.fit.has_likelihood:
        return HeadlineFigure("AIC", MISSING, "needs a likelihood")
    is_reml = any(part and part.is_reml for part in (model.random_effects, model.correlation))
    reml = "REML; " * (is_reml and not model.smooths) + "partial; " * bool(model.stratified and model.is_censored)
    note = "" if math.isnan(figures["bic"]) else f"{reml}BIC {fixed(figures['bic'])}"
    return HeadlineFigure("AIC", fixed(figures["aic"]), note)


def _overall_test_figure(model: Model) -> HeadlineFigure:
    if (test := overall_test(model)) is None:
        why = "too few clusters" * (model.spec.cluster is not None and bool(model.fit.finite.all()))
        return HeadlineFigure("Overall test", MISSING, why if model.design.formula.terms else "no predictors to test")
    df, denominator = (f"{each:.3g}" if each < 100 else f"{each:,.0f}" for each in (test.df, test.df_denominator))
    if test.kind == "F":
        note = f"F = {number(test.statistic)} on {df} and {denominator} df"
        return HeadlineFigure("Overall test", p_phrase(test.p_value), note)
    name = {"Wald": "Wald χ²", "penalised likelihood ratio": "penalised χ²"}.get(test.kind, "χ²")
    return HeadlineFigure("Overall test", p_phrase(test.p_value), f"{name} = {number(test.statistic, 4)} on {df} df")


def _spread_within_groups(model: Model) -> HeadlineFigure:
    if model.family.kind is Kind.POSITIVE:
        variation = float(np.mean(np.sqrt(model.joint.family.residuals(model.joint.point)[2]) / model.fit.fitted))
        return HeadlineFigure("Coefficient of variation", number(variation), "within a group")
    spread = model.shape.get("sigma") or math.sqrt(np.mean(model.joint.family.residuals(model.joint.point)[2]))
    return HeadlineFigure("Residual SD", number(spread), "within a group")


def _dispersion_figure(model: Model, figures: dict[str, float]) -> HeadlineFigure:
    family, ratio = model.family, figures["dispersion_ratio"]
    if (model.categories or model.is_binary) and math.isfinite(figures.get("icc", math.nan)):
        return HeadlineFigure("ICC", fixed(figures["icc"], 2), f"on the {model.link.name} scale")
    if model.categories:
        return HeadlineFigure("Dispersion", MISSING, "a category's chance fixes its variance")
    if model.is_binary or model.has_single_events:
        return HeadlineFigure("Dispersion", MISSING, "for 0/1 rows the mean fixes the variance")
    if math.isnan(ratio) or math.isnan(figures["dispersion"]):
        return HeadlineFigure("Dispersion", MISSING, "every row is fitted exactly" if model.converged else "")
    if model.is_mixed and isinstance(family, GlmAsJointFamily) and not (family.discrete or model.spec.dispersion):
        return _spread_within_groups(model)
    if spread := spread_figure(model):
        return HeadlineFigure(*spread)
    if family.is_normal:
        note = "over the filled sets" if model.imputation else f"on {model.fit.df_residual:,.0f} df"
        return HeadlineFigure("Residual SD", number(math.sqrt(figures["dispersion"])), note)
    if not family.discrete and isinstance(family, Family):
        middle = float(model.fit.fitted.mean())
        variation = math.sqrt(figures["dispersion"] * family.variance(model.fit.fitted.mean(keepdims=True))[0]) / middle
        is_constant = family.variance(np.array([2.0]))[0] == 4  # as it is where the variance is the mean squared
        note = f"dispersion {number(figures['dispersion'])}" if is_constant else f"at a mean of {number(middle)}"
        return HeadlineFigure("Coefficient of variation", number(variation), note)
    notes, alarming = [], False
    if not math.isnan(figures["theta"]):
        notes.append(f"θ = {number(figures['theta'])}")
    if (allowed := chance_range(model)) is not None:
        decimals = 2 if allowed[1] - allowed[0] > 0.05 else 3
        notes.append(f"chance allows {fixed(allowed[0], decimals)} to {fixed(allowed[1], decimals)}")
        alarming = family.fixed_dispersion and not allowed[0] <= ratio <= allowed[1]
    value = fixed(ratio, 3 if abs(ratio - 1) < 0.025 else 2)
    return HeadlineFigure("Dispersion ratio", value, "; ".join(notes), alarming)
