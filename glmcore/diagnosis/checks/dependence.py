"""Do neighbouring rows' residuals move together, as in a time series or in repeated measurements?"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from glmcore.diagnosis.check import Check, spare_rows
from glmcore.diagnosis.finding import Finding, Remedy, Trial, interval_error, interval_severity, rounded
from glmcore.diagnosis.scoring import surprise
from glmcore.diagnosis.studies import study_of
from glmcore.diagnosis.study import Study
from glmcore.formula.syntax import names_in
from glmcore.models.base import Model
from glmcore.support.arrays import Floats

MOST_COLUMNS_SEARCHED = 30


def _check(study: Study) -> Trial | Finding | None:
    clean = Finding(
        "dependence", "ok", "Neighbouring rows' residuals are unrelated.", title="Independent rows", plot="order"
    )
    if study.model.spec.cluster or study.model.spec.covariance == "HAC":
        return replace(clean, message="The standard errors already allow for related rows.")
    residuals = _tamed(study.series)
    products, moments = np.sum(residuals[:, 1:] * residuals[:, :-1], axis=0), residuals @ residuals.T
    total = moments.trace()
    if not total > 0:
        return None
    # Fitting makes neighbours with like predictors look opposed, by the hat matrix's entries between them.
    firsts = np.arange(study.n - 1)[:: max(study.n // 300, 1)]
    excess = products.sum() + study.hat_between(firsts, firsts + 1) * (study.n - 1) * total / study.df
    variance = max(np.sum(moments**2) / (study.df + 2), study.n * products.var())
    p_value = min(special.ndtr(-excess / np.sqrt(variance)) / 0.7, special.ndtr(excess / np.sqrt(variance)) / 0.3, 1)
    if p_value < 0.05 and not study.is_ordered:
        return replace(clean, message="The rows are sorted or tabulated, so their order says nothing about dependence.")
    return Trial(float(p_value), clean, lambda: _fault(study, clean, products, np.clip(excess / total, -0.98, 0.98)))


def _tamed(series: Floats) -> Floats:
    """Centred residuals, with the furthest drawn in so that two of them side by side prove nothing."""
    limit = 3 * np.sqrt(np.mean(series**2, axis=1, keepdims=True))
    residuals = np.clip(series, -limit, limit)
    return residuals - residuals.mean(axis=1, keepdims=True)


@np.errstate(all="ignore")
def autocorrelation(model: Model, lags: int = 20, level: float = 0.95) -> pd.DataFrame:
    """By lag: the Pearson residuals' `correlation`, and the band from `low` to `high` that independence allows."""
    series = study_of(model).series if model.converged else np.empty((1, 0))
    count = series.shape[1]
    steps = np.arange(1, min(lags, count // 3) + 1)
    series = series - series.sum(axis=1, keepdims=True) / count
    products = np.array([np.vdot(series[:, step:], series[:, :-step]) for step in steps])
    half = np.full(len(steps), special.ndtri((1 + level) / 2) / np.sqrt(count))
    return pd.DataFrame(
        {"correlation": products / np.sum(series**2), "low": -half, "high": half}, pd.Index(steps, name="lag")
    )


def _clusters(study: Study, products: Floats) -> str | None:
    """A column that marks runs of rows, if the residuals are related inside the runs and not across their ends."""
    frame = study.model.frame
    explained = names_in(study.formula.response)
    best, found = 0.0, None
    for name in frame.data.columns[:MOST_COLUMNS_SEARCHED] if frame.data.columns.is_unique else ():
        head = frame.data[name].iloc[:100]
        if not isinstance(name, str) or name in explained or head.nunique() > 0.6 * len(head):
            continue
        codes = pd.factorize(frame.data[name])[0][frame.rows][study.rows]
        inside = codes[1:] == codes[:-1]
        runs = study.n - inside.sum()
        if codes.min() >= 0 and 10 <= runs == np.count_nonzero(np.bincount(codes)) and inside.any():
            within, across = products[inside].mean(), products[~inside].mean()
            if across < within / 2 and (gap := (within - across) * np.sqrt(runs)) > best:
                best, found = gap, name
    return found


def _fault(study: Study, clean: Finding, products: Floats, correlation: float) -> Finding:
    factor = np.sqrt((1 + correlation) / (1 - correlation))
    cluster = _clusters(study, products) if correlation > 0 else None
    shown = f"correlation {rounded(correlation)}"
    remedies: list[Remedy] = []
    if cluster:
        cause = f"Rows with the same {cluster} have similar residuals ({shown}), so they are not independent."
        effect, advice = "Intervals can be", f"Cluster the standard errors by {cluster}."
    else:
        cause = f"Each row's residual tends to {'follow' if correlation > 0 else 'oppose'} the one before ({shown})."
        effect, advice = (
            "If the rows are in order of time or place, intervals can be",
            "Use errors that allow for serial correlation.",
        )
    if cluster:
        remedies.append(study.remedy(f"Cluster errors by {cluster}", cluster=cluster, covariance=None))
    if study.spec.weighting != "sampling":
        remedies.append(study.remedy("Use Newey–West errors", covariance="HAC"))
    return replace(
        clean,
        status=interval_severity(factor),
        title="Clustered rows" if cluster else "Serial correlation",
        message=f"{cause} {effect} {interval_error(factor)}.",
        advice=advice,
        remedies=tuple(remedies),
        columns=(cluster,) if cluster else (),
        evidence=surprise(-study.df * np.log1p(-(correlation**2)), 1),
    )


CHECK = Check("dependence", "whether neighbouring rows are related", _check, needs=(spare_rows(10),))
