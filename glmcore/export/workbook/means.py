"""From the linear predictors to what `predict` gives: each link's inverse and each family's mean, as formulas."""

import math
from collections.abc import Callable
from itertools import pairwise

from glmcore.errors import InputError, upper_first
from glmcore.explain.labels import mean_noun
from glmcore.export.workbook.cells import literal
from glmcore.export.workbook.equation import ModelEquation
from glmcore.export.workbook.expressions import TEMPLATES
from glmcore.families import Kind, Trait
from glmcore.families.censored import Weibull
from glmcore.families.ordered_beta import OrderedBeta
from glmcore.formula.survival import measured_part
from glmcore.formula.syntax import Call
from glmcore.models.model import Model

POISSON_THETA = 1e8  # beyond it the negative binomial's formula loses more digits than the Poisson's does
INVERSE_LINKS = {
    "identity": "{0}",
    "log": "EXP({0})",
    "sqrt": "{0}^2",
    "inverse": "1/{0}",
    "inverse_squared": "1/SQRT({0})",
    "logit": TEMPLATES["plogis"],
    "probit": TEMPLATES["pnorm"],
    "cloglog": "(1-EXP(-EXP(MIN({0},4))))",
    "cauchit": "(0.5+ATAN({0})/PI())",
}
# What undoes a response's function, by its name and the place of its varying argument. {1} is the other argument.
_UNDOING = {
    ("log", 0): "({1}^{0})",
    ("+", 0): "({0}-{1})",
    ("*", 0): "({0}/{1})",
    ("*", 1): "({0}/{1})",
    ("/", 0): "({0}*{1})",
    ("/", 1): "(1/MAX({0}/{1},0))",
    ("^", 0): "(MAX({0},0)^(1/{1}))",
}
_UNDOING_ALONE = {
    "log": "EXP({0})",
    "log2": "(2^{0})",
    "log10": "(10^{0})",
    "log1p": TEMPLATES["expm1"],
    "sqrt": "(MAX({0},0)^2)",
    "qlogis": TEMPLATES["plogis"],
    "qnorm": TEMPLATES["pnorm"],
    "asin": "SIN(MAX(MIN({0},PI()/2),-PI()/2))",
    "-": TEMPLATES["-"],
}
Constant = Callable[[str, float], str]  # puts a named number on the sheet of coefficients, and gives its address


def output_titles(model: Model) -> list[str]:
    """The heading of each prediction."""
    if model.categories:
        return [f"Probability of {model.category_title(each)}" for each in model.categories]
    if model.stratified:
        return ["Relative odds" if model.is_matched else "Relative hazard"]
    if model.back_transform:
        return [f"{mean_noun(model)} {model.original_title}"]
    if model.family.kind is Kind.TIME:
        return [f"Median {model.response_title}"]
    return [upper_first(model.parts[0].subject.removeprefix("the ")) if model.is_censored else _mean_title(model)]


def _mean_title(model: Model) -> str:
    return f"{'Probability of' if model.is_share else 'Mean'} {model.response_title}"


def mean_formulas(equation: ModelEquation, etas: list[str], constant: Constant) -> list[str]:
    """The formula of each prediction, given the cell of each linear predictor. They stand side by side."""
    model, (eta, *others) = equation.model, etas
    inverse = INVERSE_LINKS[model.link.name].format
    if model.family.kind is Kind.ORDERED:
        at_most = (
            inverse(f"({constant(f'Threshold {name}', cut)}-{eta})") for name, cut in equation.thresholds.items()
        )
        return [f"{high}-{low}".removesuffix("-0") for low, high in pairwise(["0", *at_most, "1"])]
    if model.family.kind is Kind.NOMINAL:
        every = f"{eta}:{etas[-1]}"
        top = f"MAX(0,{every})"  # taken from each, so that none overflows
        return [f"EXP({own}-{top})/(EXP(-{top})+SUMPRODUCT(EXP({every}-{top})))" for own in ("0", *etas)]
    return [_undone(equation, _mean(equation, eta, others, constant))]


def _mean(equation: ModelEquation, eta: str, others: list[str], constant: Constant) -> str:
    model, family = equation.model, equation.model.family
    inverse = INVERSE_LINKS[model.link.name].format
    if model.stratified:
        return f"EXP({eta})"
    if Trait.INFLATED in family.traits:
        return f"EXP({eta})*(1-{inverse(others[0])})"
    if Trait.HURDLE in family.traits:
        return f"{inverse(others[0])}*{_truncated_mean(equation, eta, [], constant)}"
    if Trait.TRUNCATED in family.traits:
        return _truncated_mean(equation, eta, others, constant)
    if isinstance(family, Weibull):  # a constant scale is already in the linear predictor
        return f"EXP({eta}+LN(LN(2))*EXP({others[0]}))" if others else f"EXP({eta})"
    if isinstance(family, OrderedBeta):
        low, high = (constant(each.heading, equation.auxiliaries[each.name]) for each in family.auxiliaries[1:])
        zero, one = inverse(f"(LN({low})-{eta})"), inverse(f"(LN({high})+{eta})")
        return f"{one}+(1-{zero}-{one})*{inverse(eta)}"
    if model.joint and not model.joint.family.mean_follows_link:
        raise InputError(f"The mean of {family.a_model} has no spreadsheet formula.")
    ends = zip("<>", model.link.eta_range_for(family.mean_range), strict=True)
    outside = [f"{eta}{side}{literal(end)}" for side, end in ends if math.isfinite(end)]
    return f"IF(OR({','.join(outside)}),NA(),{inverse(eta)})" if outside else inverse(eta)


def _truncated_mean(equation: ModelEquation, eta: str, log_theta: list[str], constant: Constant) -> str:
    """The mean of a count that is above zero: μ / (1 − P(0))."""
    mu = f"EXP({eta})"
    if Trait.OVERDISPERSED not in equation.model.family.traits:
        return f"{mu}/(1-EXP(-{mu}))"
    theta = f"EXP({log_theta[0]})" if log_theta else constant("θ", equation.auxiliaries["theta"])
    return f"{mu}/(1-EXP(-IF({theta}>{literal(POISSON_THETA)},{mu},{theta}*LN(1+{mu}/{theta}))))"


def _undone(equation: ModelEquation, mean: str) -> str:
    """A mean in the response's own units, by undoing each of the calls that `back_transform` found around it."""
    model = equation.model
    if (back := model.back_transform) is None:
        return mean
    node, mean = measured_part(model.design.formula.response), f"({mean})"
    while node != back.original:
        assert isinstance(node, Call)
        arguments = [*node.arguments, *(value for _, value in node.keywords)]
        place = next(i for i, each in enumerate(arguments) if not isinstance(equation.observed.value(each), float))
        function, node = node.function, arguments.pop(place)
        if arguments:
            other = literal(sum(map(equation.observed.value, arguments)))
            mean = _UNDOING[function, place * (function != "+")].format(mean, other)
        else:
            mean = _UNDOING_ALONE.get(function, "{0}").format(mean)
    return mean
