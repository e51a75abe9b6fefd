"""Is there a scale on which the model is simple? The response's and the predictors' are chosen together."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from glmcore.diagnosis.finding import Remedy
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.policy.thresholds import LEAST_SCALE_SAVING, PRICE_OF_UNFAMILIARITY
from glmcore.diagnosis.remedies import family_remedy
from glmcore.errors import listing
from glmcore.families import FAMILIES, Kind
from glmcore.families.base import is_fractional
from glmcore.formula.editing import with_variable, write_formula
from glmcore.formula.syntax import Call, Name, call
from glmcore.formula.terms import parse_formula
from glmcore.support.arrays import Floats

SKEWED = 1.0  # the usual bound for a strong skew


def best_log_scale(inputs: CheckInputs, needed: float) -> tuple[Remedy, list[str]] | None:
    """The remedy, if any, that takes `needed` off the AIC; and what it puts on a log scale."""
    if inputs.formula.zero or inputs.family.two_part or inputs.model.smooths:
        return None
    skewed, positive = _columns_to_log(inputs)
    ways = list(_log_scales_of_the_response(inputs))

    def saving(way: Remedy, columns: list[str]) -> float:
        return float(
            np.nan_to_num(inputs.refits.aic_saving(_with_logged_columns(inputs, way, columns).spec), nan=-np.inf)
        )

    options = [(Remedy("", inputs.spec), skewed)] if skewed else []
    if ways:
        # Effects that multiply often come from a power law, in which every amount is logged.
        prices = {(): 0.0, tuple(positive): LEAST_SCALE_SAVING, tuple(skewed): PRICE_OF_UNFAMILIARITY}
        columns = list(max(prices, key=lambda each: saving(ways[0], list(each)) - prices[each]))
        options += [(way, columns) for way in ways]
    if not options:
        return None
    way, columns = max(options, key=lambda option: saving(*option) - PRICE_OF_UNFAMILIARITY * options.index(option))
    if saving(way, columns) < max(needed, LEAST_SCALE_SAVING):
        return None
    return _with_logged_columns(inputs, way, columns), [inputs.response_title] * bool(
        way.label
    ) + inputs.model.labels.titles(columns)


def _columns_to_log(inputs: CheckInputs) -> tuple[list[str], list[str]]:
    """The predictors that a log would make more symmetric, and all that span enough for one to differ from a line."""
    amounts = {
        p.name: p.raw
        for p in inputs.sides[0].predictors
        if isinstance(p.node, Name) and p.width == 1 and p.raw is not None and p.raw.max() > 1.25 * p.raw.min() > 0
    }
    skewed = [name for name, x in amounts.items() if _skewness(x) > max(SKEWED, 1.5 * abs(_skewness(np.log(x))))]
    return skewed, list(amounts) if len(amounts) <= 3 else skewed


def _skewness(x: Floats) -> float:
    centred = (x - x.mean()) / x.std()
    return float(np.mean(centred * centred * centred))


def _log_scales_of_the_response(inputs: CheckInputs) -> Iterator[Remedy]:
    """Remedies that put the response on a log scale, the most familiar first."""
    family, link, response, y = inputs.family, inputs.model.link.name, inputs.formula.response, inputs.response.y
    if family.kind not in (Kind.CONTINUOUS, Kind.POSITIVE) or inputs.model.back_transform:
        return
    if y.min() < 0 or inputs.formula.offsets:
        return
    if inputs.model.is_censored:
        yield from [family_remedy(inputs, FAMILIES["lognormal"])] * bool(y.min() > 0)
        return
    if y.min() == 0:
        if not (is_fractional(y).any() or inputs.model.correlation) and y.max() > 1 and inputs.spec.weights is None:
            yield family_remedy(inputs, FAMILIES["negative_binomial"], "log")
        return
    inner = response.arguments[0] if isinstance(response, Call) and response.function == "I" else response
    logged = inputs.formula.with_each_part(lambda part: replace(part, response=call("log", inner)))
    normal = inputs.spec.family if family.kind is Kind.CONTINUOUS else "gaussian"
    by_log = inputs.remedy(
        f"Use log({inputs.model.labels.of(response)})", formula=write_formula(logged), family=normal, link="identity"
    )
    if family.kind is Kind.POSITIVE:
        yield from [inputs.remedy("Use the log link", link="log")] * (link != "log")
        yield by_log
        return
    yield by_log
    if inputs.model.correlation:
        return
    yield family_remedy(inputs, FAMILIES["gamma"], "log")
    yield from [inputs.remedy("Use the log link", link="log")] * (link != "log")


def _with_logged_columns(inputs: CheckInputs, way: Remedy, columns: list[str]) -> Remedy:
    if not columns:
        return way
    formula = parse_formula(way.spec.formula, inputs.formula.names)
    for name in columns:
        formula = with_variable(formula, name, call("log", Name(name)))
    titles = inputs.model.labels.titles(columns)
    logs = f"log({titles[0]})" if len(titles) == 1 else f"the logs of {listing(titles, 3)}"
    return Remedy(f"{way.label} and {logs}" if way.label else f"Use {logs}", way.spec.with_formula(formula))
