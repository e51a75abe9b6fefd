"""Statistics of the whole model, and joint tests of several coefficients."""

import numpy as np

from glmcore.inference.base import JointTest
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Mask
from glmcore.tables.groups import variance_shares
from glmcore.tables.survival import model_concordance


def statistics(model: Model) -> dict[str, float]:
    """The model's deviances, criteria and other figures. One that it lacks, such as a quasi family's AIC, is NaN."""
    figures = {
        "n": model.cases,
        "df_residual": model.fit.df_residual,
        "df_null": model.submodels.df_null,
        "deviance": model.fit.deviance,
        "null_deviance": model.submodels.null_deviance,
        "dispersion": model.fit.dispersion,
        "dispersion_ratio": model.residuals.dispersion_ratio,
        "iterations": model.fit.iterations,
        "log_likelihood": model.fit.log_likelihood,
        "aic": information_criterion(model, "aic"),
        "bic": information_criterion(model, "bic"),
        "theta": np.nan,
        "theta_std_error": np.nan,
    }
    if model.penalty:
        figures |= {"iterations": np.nan, "strength": model.penalty.strength}
    if model.is_censored or model.is_matched:
        figures |= {"n": model.n, "events": model.events, "dispersion": np.nan}
    return (
        figures
        | model.shape
        | (model.imputation.means_of(_figures_of_set) if model.imputation else _descriptive(model))
    )


def _descriptive(model: Model) -> dict[str, float]:
    """The figures that describe a fit and test nothing, so that their mean over imputed sets has a meaning."""
    figures = {"concordance": model_concordance(model)} if model.is_time_to_event or model.is_matched else {}
    return figures | (variance_shares(model) if model.is_mixed else {})


@np.errstate(all="ignore")
def deviance_explained(model: Model) -> float:
    """The share of the null deviance that the predictors remove, or its mean over imputed sets."""
    if model.imputation:
        return statistics(model)["deviance_explained"]
    return 1 - float(np.divide(model.fit.deviance, model.submodels.null_deviance))


@np.errstate(all="ignore")
def _figures_of_set(model: Model) -> dict[str, float]:
    figures = {"dispersion_ratio": model.residuals.dispersion_ratio} | _descriptive(model)
    if not (model.is_mixed or model.stratified or model.correlation):
        figures["deviance_explained"] = deviance_explained(model)
    return figures


def information_criterion(model: Model, name: str) -> float:
    penalty = 2 if name == "aic" else float(np.log(model.events if model.stratified else model.cases))
    return penalty * model.fit.parameter_count - 2 * model.fit.log_likelihood


@np.errstate(all="ignore")
def overall_test(model: Model) -> JointTest | None:
    """Test all the predictors together against the null model. None where there is no such test."""
    df = round(model.submodels.df_null - model.fit.df_residual, 9)
    if df <= 0 or not model.converged or model.penalty:
        return None
    slopes = np.array([coefficient.in_overall_test for coefficient in model.coefficients], bool)
    if model.errors.is_robust or model.is_mixed or model.correlation or model.imputation:
        test = wald_test(model, slopes)
    else:
        test = deviance_test(model, *model.submodels.overall_statistic(), df if df % 1 else int(df), slopes)
    return test if np.isfinite(test.statistic) else None


@np.errstate(all="ignore")
def deviance_test(
    model: Model, kind: str, rise: float, df: float, tested: Mask, given: Mask | None = None
) -> JointTest:
    """Test the `tested` coefficients by the rise in deviance without them: an F test if a variance is estimated."""
    contrasts = np.empty((0, 0))
    if model.errors.is_small_sample:
        contrasts = _conditional_contrasts(model, tested & model.fit.finite, given) @ model.fit.reported
    return model.errors.deviance_test(kind, rise, df, contrasts)


@np.errstate(all="ignore")
def wald_test(model: Model, tested: Mask, given: Mask | None = None) -> JointTest:
    """The Wald test that the `tested` coefficients are zero, supposing that the `given` ones are."""
    involved = (tested if given is None else tested | given) & ~model.fit.aliased
    return wald_test_of(model, _conditional_contrasts(model, tested, given), involved)


@np.errstate(all="ignore")
def wald_test_of(model: Model, weights: Floats, involved: Mask) -> JointTest:
    """The Wald test that these weighted sums of the `involved` coefficients are zero."""
    estimates = weights @ np.where(model.fit.finite, model.fit.estimates, 0)
    is_known = model.fit.finite[involved].all() and np.isfinite(model.errors.covariance_root[involved]).all()
    return model.errors.for_contrasts.test(weights @ model.fit.reported, estimates if is_known else estimates * np.nan)


def _conditional_contrasts(model: Model, tested: Mask, given: Mask | None) -> Floats:
    """Weights on the coefficients: the `tested` ones, less what the `given` ones predict of their errors."""
    given = np.zeros_like(tested) if given is None else given
    tested, given, root = tested & ~given & ~model.fit.aliased, given & model.fit.finite, model.errors.covariance_root
    weights = np.eye(len(tested))[tested]
    if given.any() and np.isfinite(root[tested | given]).all():
        lengths = np.linalg.norm(root[given], axis=1) + 1e-300
        weights[:, given] = -np.linalg.lstsq((root[given] / lengths[:, None]).T, root[tested].T, 1e-7)[0].T / lengths
    return weights
