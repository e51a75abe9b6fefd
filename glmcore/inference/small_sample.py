"""Errors and degrees of freedom that allow for variances estimated from few rows or groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmcore.fitting.cholesky import semidefinite_root
from glmcore.fitting.restricted_likelihood import RemlStep
from glmcore.inference.base import Inference, Uncertainty, compact_root
from glmcore.inference.satterthwaite import Satterthwaite
from glmcore.support.arrays import Floats


def small_sample_inference(
    root: Floats, found: RemlStep, of_mean: Floats, of_spread: Floats | None = None
) -> Satterthwaite:
    """Small-sample inference, from the large-sample covariance's `root` and one step towards REML.

    `of_mean` and `of_spread` take working coefficients to the parameters.
    """
    axes = of_mean @ found.root
    roots = [root, axes @ semidefinite_root(found.growth)]
    if of_spread is not None:
        # The estimates stay those of maximum likelihood, so their bias is part of their error.
        roots += [of_spread @ semidefinite_root(found.spread_growth), of_spread @ found.spread_step[:, None]]
    wider = compact_root(*roots)
    return Satterthwaite(wider, np.nan, fitted_root=root, error_axes=axes, covariance_errors=found.covariance_errors)


@dataclass(frozen=True, eq=False, kw_only=True)
class MatchedTails(Inference):
    """The large-sample errors, with as few degrees of freedom as give t the variance that it has under `wider`."""

    wider: Satterthwaite

    @np.errstate(all="ignore")
    def of(self, contrasts: Floats) -> Uncertainty:
        errors, wider = np.linalg.norm(contrasts @ self.root, axis=1), self.wider.of(contrasts)
        return Uncertainty(errors, _matching_df((wider.errors / errors) ** 2, wider.df)).only(~np.isnan(wider.errors))

    def joint_df(self, contrasts: Floats) -> tuple[float, float]:
        return 1.0, float(_matching_df(self.wider.widening(contrasts), self.wider.joint_df(contrasts)[1]))


@np.errstate(all="ignore")
def _matching_df(widening: Any, df: Any) -> Any:
    """The degrees of freedom at which t's variance, 1 / (1 − 2 / df), is `widening` times that at `df`."""
    return np.where(df > 2, 2 / (1 - (1 - np.divide(2, df)) / np.fmax(widening, 1)), df)
