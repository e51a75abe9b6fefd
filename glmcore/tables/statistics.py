"""Figures that describe the whole model."""

import numpy as np

from glmcore.inference.base import JointTest
from glmcore.models.base import Model
from glmcore.models.joint import JointModel
from glmcore.models.mixed.model import MixedModel
from glmcore.support.arrays import Floats, Mask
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
    slopes = np.array([coefficient.moves_the_mean for coefficient in model.coefficients])
    if model.is_robust or model.is_mixed:
        test = wald_test(model, slopes)
    else:
        test = deviance_test(model, *model.against_null(), df if df % 1 else int(df), slopes)
    return test if np.isfinite(test.statistic) else None


@np.errstate(all="ignore")
def deviance_test(
    model: Model, kind: str, rise: float, df: float, tested: Mask, given: Mask | None = None
) -> JointTest:
    """From the rise in deviance without the `tested` coefficients. Where a variance is estimated, it is an F test."""
    contrasts, inference = np.empty((0, 0)), model.contrast_inference
    if model.has_small_sample_errors:
        contrasts = _conditional(model, tested & model.finite, given) @ model.reported
    if isinstance(model, JointModel):  # its likelihood has the dispersion in it
        return inference.likelihood_ratio_test(kind, rise, df, contrasts)
    denominator = inference.joint_df(contrasts)[1] if len(contrasts) else model.classical_inference.df
    return JointTest.of(kind, float(np.divide(rise, model.dispersion)), df, denominator)


@np.errstate(all="ignore")
def wald_test(model: Model, tested: Mask, given: Mask | None = None) -> JointTest:
    """That the `tested` coefficients are zero, supposing that the `given` ones are."""
    weights = _conditional(model, tested, given)
    involved = (tested if given is None else tested | given) & ~model.aliased
    estimates = weights @ np.where(model.finite, model.estimates, 0)
    is_known = model.finite[involved].all() and np.isfinite(model.covariance_root[involved]).all()
    return model.contrast_inference.test(weights @ model.reported, estimates if is_known else estimates * np.nan)


def _conditional(model: Model, tested: Mask, given: Mask | None) -> Floats:
    """Weights on the coefficients: the `tested` ones, less what the `given` ones predict of their errors."""
    given = np.zeros_like(tested) if given is None else given
    tested, given, root = tested & ~given & ~model.aliased, given & model.finite, model.covariance_root
    weights = np.eye(len(tested))[tested]
    if given.any() and np.isfinite(root[tested | given]).all():
        lengths = np.linalg.norm(root[given], axis=1) + 1e-300
        weights[:, given] = -np.linalg.lstsq((root[given] / lengths[:, None]).T, root[tested].T, 1e-7)[0].T / lengths
    return weights
