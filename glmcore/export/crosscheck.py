"""A second opinion: the same design, fitted again by statsmodels."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import InputError
from glmcore.explain.numbers import number
from glmcore.export.scripts.outline import needs_start
from glmcore.export.scripts.statsmodels_support import LINKS, family_class, has_theta, why_not
from glmcore.models.base import Model
from glmcore.models.glm import Glm
from glmcore.models.joint import JointModel
from glmcore.tables.coefficients import coefficients

MOST_CELLS = 5_000_000
MOST_JOINT_WORK = 20_000_000  # rows times squared coefficients, as its derivatives are numerical
CLOSE = 0.01  # of a standard error


@dataclass(frozen=True)
class CrossCheck:
    table: pd.DataFrame  # by term: both estimates and both standard errors
    agrees: bool
    sentence: str


def cross_check(model: Model) -> CrossCheck:
    """Compares estimates and ordinary standard errors. Raises InputError where statsmodels cannot fit the model."""
    if reason := why_not(model) or _too_hard(model):
        raise InputError(f"There is no cross-check here: {reason}. The R script is another second opinion.")
    ours = coefficients(model.with_errors(), interval="wald").loc[~model.aliased, ["estimate", "std_error"]]
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            estimates, covariance = _glm(model) if isinstance(model, Glm) else _joint(model)
            errors = np.sqrt(np.diag(covariance))[: len(ours)]
    except (ValueError, ArithmeticError, np.linalg.LinAlgError) as error:
        raise InputError(f"statsmodels could not fit this model. It says: {str(error)[:200]}") from error
    table = ours.assign(statsmodels_estimate=estimates[: len(ours)], statsmodels_std_error=errors)
    if not np.isfinite(table.to_numpy()).all():
        raise InputError("statsmodels did not reach finite estimates and errors for this model.")
    gaps = (table["estimate"] - table["statsmodels_estimate"]).abs()
    shifts, stretches = gaps / table["std_error"], (errors / table["std_error"] - 1).abs()
    worst, agrees = int(shifts.argmax()), bool(max(shifts.max(), stretches.max()) < CLOSE)
    sentence = (
        f"statsmodels {'agrees' if agrees else 'differs'}. The largest difference in an estimate is "
        f"{number(gaps.iloc[worst], 2)}, for {table.index[worst]}: {number(shifts.max(), 2)} of its standard error. "
        f"The {'ordinary ' * model.is_robust}standard errors differ by at most "
        f"{number(stretches.max(), 2)} of their size."
    )
    if "power" in model.shape:
        sentence += " It was given the variance power."
    return CrossCheck(table, agrees, sentence)


def _too_hard(model: Model) -> str | None:
    if not model.converged:
        return "the fit did not converge"
    if model.infinite.any():
        return "some estimates are infinite, and statsmodels only reports where its search stopped"
    if not model.dispersion > 0:
        return "the model fits every row exactly, so it has no standard errors"
    rows, width = model.n if isinstance(model, Glm) else model.response.weights.sum(), len(model.coefficients)
    if rows * width > MOST_CELLS or (not isinstance(model, Glm) and rows * width**2 > MOST_JOINT_WORK):
        return "statsmodels would take too long on a design of this size, so run the Python script instead"
    return None


def _or_zeros(offset: Any, n: int) -> Any:
    return np.zeros(n) if offset is None else np.broadcast_to(offset, n)


def _glm(model: Glm) -> tuple[Any, Any]:
    from glmcore.export.scripts.recipes import estimate_theta, sm

    y, design = model.response.y, model.likelihood.matrix.columns().T[:, ~model.aliased]
    options = {"offset": _or_zeros(model.likelihood.offset, model.n), "var_weights": model.response.weights}
    link = getattr(sm.families.links, LINKS[model.link.name])()
    # statsmodels silently drops a column that is tiny beside another.
    design = design / (units := np.abs(design).max(axis=0))
    start = model.estimates[~model.aliased] * units if needs_start(model) else None
    shape = {"var_power": model.shape["power"]} if "power" in model.shape else {}
    if has_theta(model):
        shape["alpha"] = 1 / estimate_theta(y, design, link, start, **options)
    family, scale = getattr(sm.families, family_class(model))(link, **shape), model.family.fixed_dispersion
    fit = sm.GLM(y, design, family, **options).fit(start, scale=1.0 if scale else "X2", tol=1e-11)
    return fit.params / units, fit.cov_params() / np.outer(units, units)


def _joint(model: Model) -> tuple[Any, Any]:
    from glmcore.export.scripts import recipes

    assert isinstance(model, JointModel)
    rows = np.arange(model.n).repeat(model.response.weights.astype(int))
    y, name, link = model.response.y[rows], model.family.name, model.link.name
    designs, offsets = [], []
    for part, matrix, offset in zip(model.parts, model.likelihood.matrices, model.likelihood.offsets, strict=False):
        # An ordinal model's intercept is among its thresholds.
        designs.append(matrix.columns().T[rows, int(name == "ordinal") :][:, ~model.aliased[part.columns]])
        offsets.append(_or_zeros(offset, model.n)[rows])
    if name.startswith("hurdle"):
        zero_link = getattr(recipes.sm.families.links, LINKS[link])()
        return recipes.fit_hurdle(y, designs[0], designs[1], zero_link, has_theta(model), offsets[0], offsets[1])[:2]
    if model.family.two_part:
        return recipes.fit_zero_inflated(y, designs[0], designs[1], link, has_theta(model), offsets[0])[:2]
    if name == "ordinal":
        return recipes.fit_ordinal(y, designs[0], link, offsets[0])[:2]
    return recipes.fit_multinomial(y, designs[0])[:2]
