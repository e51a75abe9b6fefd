"""Names for a model's response, on each of its scales."""

from collections.abc import Mapping

import numpy as np

from glmcore.errors import listing
from glmcore.explain.numbers import short, value_of
from glmcore.families import FAMILIES
from glmcore.families.links import link_title
from glmcore.formula.dates import calendar_of
from glmcore.formula.syntax import plain
from glmcore.formula.terms import mentions_groups
from glmcore.formula.values import from_column
from glmcore.models import features
from glmcore.models.model import Model, ModelSpec
from glmcore.models.spec import Range


def model_title(spec: ModelSpec) -> str:
    """'Gamma, log link'. The link is named only where there is a choice to tell apart."""
    family = FAMILIES[spec.family]
    link = spec.link or family.links[0]
    is_usual = link == family.links[0] and (
        family.two_part or len(family.links) == 1 or (link == "log" and family.discrete)
    )
    extras = [] if is_usual else [f"{link_title(link)} {'zero part' if family.two_part else 'link'}"]
    errors = "survey" if spec.weighting == "sampling" else "robust" if spec.covariance or spec.cluster else ""
    extras += ["Firth"] * (spec.method == "firth") + [f"{errors} errors"] * bool(errors)
    extras += ["modelled spread"] * (spec.dispersion is not None)
    extras += ["mixed"] * mentions_groups(spec.formula)
    return ", ".join([capital(family.title), *extras])


def fitted_as(model: Model) -> str:
    """'Binomial, probit link, Firth's method, HC3 robust errors': all that the formula does not say."""
    spec, family = model.spec, model.family
    link = f"{link_title(model.link.name)} {'zero part' if family.two_part else 'link'}"
    told = [capital(family.title), link, "Firth's method" * (spec.method == "firth"), weights_title(model)]
    told.insert(2, f"spread {spec.dispersion}" if spec.dispersion else "")
    told += sorted(model.features - features.CLASSICAL)
    if model.is_mixed:
        told.append(f"mixed model by {model.random_effects.method_title}")
    errors = model.errors and (errors_title(model) or "the model's own errors" * (not model.is_mixed))
    return ", ".join(filter(None, [*told, errors or ""]))


def errors_title(model: Model) -> str:
    """Empty for the errors that the model has by default."""
    return model.errors.choice.title or "large-sample errors" * bool(
        model.spec.inference and model.errors.estimates_variances
    )


def weights_title(model: Model) -> str:
    if (name := model.spec.weights) is None:
        return ""
    if model.response.trials is model.response.weights:
        return f"trials {name}"
    return f"{model.spec.weighting or 'prior'} weights {name}"


def dates_note(model: Model) -> str:
    """What the figures for a date are in."""
    formula, values = model.design.formula, model.frame.values
    nodes = [*([] if model.categories else [formula.response]), *formula.all_variables]
    names = [plain(node) for node in nodes if calendar_of(values.get(node))]
    return f"{listing(names)} {'counts' if len(names) == 1 else 'count'} days from 1 January 1970." if names else ""


def range_choices(model: Model) -> list[str]:
    def ends(limit: Range) -> str:
        calendar = calendar_of(from_column(model.table[limit.column]))
        return f"{value_of(limit.low, calendar)} to {value_of(limit.high, calendar)}"

    return [f"where {limit.column} is from {ends(limit)}" for limit in model.spec.ranges]


def row_choices(model: Model) -> list[str]:
    """The rows that the spec keeps, as phrases that follow 'the rows'."""
    return range_choices(model) + [f"other than {rows_left_out(model)}"] * bool(model.spec.without)


def rows_left_out(model: Model, most: int = 100) -> str:
    """'row 99', or 'rows 3 and 4'."""
    without = model.spec.without
    return f"row{'s' * (len(without) > 1)} {listing(without, most)}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def mean_title(model: Model, scale: str = "response", exposures: Mapping[str, float | str] | None = None) -> str:
    name = model.response_name if scale == "link" else model.original_name
    at = ", ".join(f"{column} = {v if isinstance(v, str) else short(v, 4)}" for column, v in (exposures or {}).items())
    title = f"P({name})" if model.is_share else name
    if scale == "link" and model.link.name != "identity":
        title = f"{link_title(model.link.name)} of {title}"
    return f"{title} at {at}" if at else title


def outcome_levels(model: Model) -> tuple[str, ...]:
    """The values that one row can take, where they are names."""
    return model.categories or (("no", "yes") if model.is_binary else ())


def outcome_title(model: Model) -> str:
    trials = model.response.trials
    return model.original_name + ("" if trials is None else f", out of {short(np.rint(np.median(trials)))}")


def mean_noun(model: Model) -> str:
    """What a fitted value is, in the response's own units."""
    back = model.back_transform
    return "Mean" if back is None else "Typical" if back.log_rate is None else "Geometric mean"


def transformation_note(model: Model) -> str:
    if (back := model.back_transform) is None:
        return ""
    what = "is the geometric mean" if back.log_rate else f"is the mean of {model.response_name}, turned back"
    return f"In the units of {back.name}, a fitted value {what}, which is nearer the median than the mean."


def spread_note(model: Model) -> str:
    """Which way to read the ratios of a dispersion formula."""
    if model.spec.dispersion is None:
        return ""
    auxiliary = model.family.auxiliaries[0]
    return f"For {auxiliary.title}, a ratio above 1 means {'more' if auxiliary.power > 0 else 'less'} spread."
