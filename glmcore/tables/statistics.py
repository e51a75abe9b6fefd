"""Figures that describe the whole model."""

import numpy as np

from glmcore.inference.base import JointTest
from glmcore.models.base import Model
from glmcore.models.mixed.model import MixedModel
from glmcore.support.arrays import Mask
from glmcore.tables.groups import variance_shares


def statistics(model: Model) -> dict[str, float]:
    """A figure that does not exist for this model, such as a quasi family's AIC, is NaN."""
    return (
        {
            "n": model.cases,
            "df_residual": model.df_residual,
            "df_null": model.df_null,
            "deviance": model.deviance,
            "null_deviance": model.null_deviance,
            "dispersion": model.dispersion,
            "dispersion_ratio": model.dispersion_ratio,
            "iterations": model.iterations,
            "log_likelihood": model.log_likelihood,
            "aic": information_criterion(model, "aic"),
            "bic": information_criterion(model, "bic"),
            "theta": np.nan,
            "theta_std_error": np.nan,
        }
        | model.shape
        | (variance_shares(model) if isinstance(model, MixedModel) else {})
    )


def information_criterion(model: Model, name: str) -> float:
    return (2 if name == "aic" else float(np.log(model.cases))) * model.parameter_count - 2 * model.log_likelihood


@np.errstate(all="ignore")
def overall_test(model: Model) -> JointTest | None:
    """The predictors together."""
    df = round(model.df_null - model.df_residual, 9)
    if df <= 0 or not model.converged:
        return None
    if model.is_robust or model.is_mixed:
        slopes = np.array([coefficient.moves_the_mean for coefficient in model.coefficients])
        test = wald_test(model, slopes, np.zeros_like(slopes))
    else:
        test = chi_squared_test(model, *model.against_null(), df if df % 1 else int(df))
    return test if np.isfinite(test.statistic) else None


@np.errstate(all="ignore")
def chi_squared_test(model: Model, kind: str, statistic: float, df: float) -> JointTest:
    """Where the dispersion is estimated, this becomes an F test."""
    if model.is_mixed:  # its likelihood has the dispersion in it
        return JointTest.of(kind, statistic, df, np.inf)
    return JointTest.of(kind, float(np.divide(statistic, model.dispersion)), df, model.own_inference.df)


@np.errstate(all="ignore")
def wald_test(model: Model, tested: Mask, given: Mask) -> JointTest:
    """That the `tested` coefficients are zero, supposing that the `given` ones are."""
    tested, given = tested & ~given & ~model.aliased, given & ~model.aliased
    weights = np.eye(len(tested))[tested]
    root = model.covariance_root
    if not (model.finite[tested | given].all() and np.isfinite(root[tested | given]).all()):
        return model.inference.test(weights @ model.reported, np.full(len(weights), np.nan))
    if given.any():
        lengths = np.linalg.norm(root[given], axis=1) + 1e-300
        weights[:, given] = -np.linalg.lstsq((root[given] / lengths[:, None]).T, root[tested].T, 1e-7)[0].T / lengths
    return model.inference.test(weights @ model.reported, weights @ np.where(model.finite, model.estimates, 0))
