"""Words for how a model's residuals are correlated over time."""

import numpy as np

from glmcore.explain.numbers import fixed, number, short
from glmcore.formula.dates import calendar_of
from glmcore.models.model import Model


def neighbours_correlation(model: Model) -> tuple[float, str]:
    """The fitted correlation of neighbouring residuals, and words for how far apart those are."""
    related = model.correlation
    if not (found := related.autoregression):
        return float(np.mean(related.between(*related.series.pairs))), "between one visit and the next, on average"
    gap = float(np.quantile(related.series.gaps, 0.5, method="lower"))
    unit = (
        "days"
        if calendar_of(model.frame.values[related.term.time])
        else f"in {model.labels.of_term(related.time_name)}"
    )
    apart = "from one visit to the next" if related.visits else f"at a gap of {short(gap, 3)} {unit}"
    return float(found.between(np.array(gap))), apart


def correlation_sentence(model: Model) -> str:
    related, (value, apart) = model.correlation, neighbours_correlation(model)
    whose = f" of one {model.labels.of_term(related.series_name)}" * bool(related.term.group)
    beyond = " Beside that, all of a group's rows share its own effect." * model.is_mixed
    if related.unstructured:
        sds = model.shape["sigma"] * np.sqrt(related.unstructured.covariance.diagonal())
        spread = f"Their SD runs from {number(sds.min())} to {number(sds.max())} over the visits."
        return f"The residuals{whose} correlate by {fixed(value, 2)} {apart}. {spread}"
    twice = f"by {fixed(value**2, 2)} at twice that"
    return f"The residuals{whose} correlate by {fixed(value, 2)} {apart}, and {twice}.{beyond}"
