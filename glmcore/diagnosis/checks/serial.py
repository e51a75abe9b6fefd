"""Do neighbouring rows' residuals move together, as in a time series?"""

from dataclasses import replace

import numpy as np
from scipy import special

from glmcore.diagnosis.finding import Finding, PendingTest, interval_error, rounded, two_sided
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.policy.thresholds import FALSE_ALARMS, LEAST_SERIAL_CORRELATION, interval_status
from glmcore.diagnosis.remedies import correlation_remedy
from glmcore.diagnosis.score_tests import log_evidence
from glmcore.formula.correlation import AR1, CorrelationTerm
from glmcore.formula.syntax import Name
from glmcore.proposals.times import single_series
from glmcore.study import TIME, Fact
from glmcore.support.arrays import Integers

OPPOSED_SHARE = 0.3  # of the chance of a false alarm, for a negative correlation, which is rarer
CLEAN = Finding("dependence", "ok", "", title="Serial correlation", plot="order")


def lag_one_test(inputs: CheckInputs) -> PendingTest | None:
    """The test of lag-1 autocorrelation. None where rows are sorted or tabulated, so that their order says nothing."""
    residuals = inputs.winsorised_residuals
    products, moments = np.sum(residuals[:, 1:] * residuals[:, :-1], axis=0), residuals @ residuals.T
    if not (total := moments.trace()) > 0 or not inputs.is_ordered:
        return None
    # Fitting makes neighbours with like predictors look opposed, by the hat matrix's entries between them.
    firsts = np.arange(inputs.n - 1)[:: max(inputs.n // 300, 1)]
    excess = products.sum() + inputs.hat_between(firsts, firsts + 1) * (inputs.n - 1) * total / inputs.df
    z = excess / np.sqrt(max(np.sum(moments**2) / (inputs.df + 2), inputs.n * products.var()))
    p_value = two_sided(special.ndtr(z), special.ndtr(-z), OPPOSED_SHARE)
    correlation = float(np.clip(excess / total, -0.98, 0.98))
    p_value = p_value if abs(correlation) >= LEAST_SERIAL_CORRELATION else max(p_value, FALSE_ALARMS)
    return PendingTest(float(p_value), CLEAN, lambda: _describe_fault(inputs, correlation), "serial correlation")


def time_column(inputs: CheckInputs) -> str | None:
    """The column that clearly shows the rows to stand in order of time, unless the study denies that."""
    found = (each for each in single_series(inputs.layout) if each.is_clear and each.series.is_in_order)
    return next((each.name for each in found if not inputs.study.denies(Fact(TIME, each.name))), None)


def runs_across(inputs: CheckInputs, codes: Integers) -> bool:
    """Whether neighbours in different groups are about as alike as those in the same one."""
    residuals, inside = inputs.winsorised_residuals, codes[1:] == codes[:-1]
    products = np.sum(residuals[:, 1:] * residuals[:, :-1], axis=0)
    return not inside.any() or bool(products[~inside].mean() > products[inside].mean() / 2)


def _describe_fault(inputs: CheckInputs, correlation: float) -> Finding:
    factor, way = np.sqrt((1 + correlation) / (1 - correlation)), "follow" if correlation > 0 else "oppose"
    cause = f"Each row's residual tends to {way} the one before (correlation {rounded(correlation)})."
    can_allow = inputs.spec.weighting != "sampling"
    remedies = (inputs.remedy("Use Newey–West errors", covariance="HAC"),) if can_allow else ()
    found = replace(CLEAN, remedies=remedies, evidence=log_evidence(-inputs.df * np.log1p(-(correlation**2)), 1))
    if can_allow and (time := time_column(inputs)):
        if inputs.model.is_linear and not inputs.model.smooths:  # which is the surer of the two in a short series
            found = replace(found, remedies=(correlation_remedy(inputs, CorrelationTerm(AR1, Name(time))), *remedies))
        return replace(
            found,
            status=interval_status(factor),
            message=f"{cause} The rows are in order of {inputs.model.labels.title(time)}, "
            f"so intervals can be {interval_error(factor)}.",
            advice="Allow for serial correlation.",
            columns=(time,),
            premise=Fact(TIME, time),
        )
    return replace(
        found,
        status="remark",
        title="Related neighbours",
        message=f"{cause} If the rows are in order of time or place, intervals can be {interval_error(factor)}.",
        advice="If they were only sorted, this means nothing. If they come in groups, add a column that says which.",
    )
