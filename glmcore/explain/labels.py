"""Titles and short notes for a model, its options, its rows and its response."""

from collections.abc import Mapping

import numpy as np

from glmcore.errors import InputError, listing, upper_first
from glmcore.explain.numbers import format_value, short
from glmcore.explain.penalty import penalty_phrases, penalty_title
from glmcore.families import FAMILIES, BaseFamily, Kind, family_for
from glmcore.families.base import outcome_of
from glmcore.families.links import link_title
from glmcore.formula.correlation import AR1, correlation_of
from glmcore.formula.dates import calendar_of
from glmcore.formula.syntax import Name
from glmcore.formula.terms import has_random_terms, parse_formula
from glmcore.formula.values import from_column, level_name
from glmcore.labels import Labels
from glmcore.models import features
from glmcore.models.model import Model, ModelSpec
from glmcore.models.spec import Range


def model_title(spec: ModelSpec) -> str:
    """A short title such as 'Gamma, log link'. The link is named only where there is a choice to tell apart."""
    family = _family_of(spec)
    link = spec.link or family.links[0]
    has_obvious_link = family.two_part or len(family.links) == 1 or (link == "log" and family.discrete)
    is_usual = link == family.links[0] and has_obvious_link
    extras = [] if is_usual else [f"{link_title(link)} {'zero part' if family.two_part else 'link'}"]
    errors = "survey" if spec.weighting == "sampling" else "robust" if spec.covariance or spec.cluster else ""
    errors, extras = errors * (not spec.penalty), [*extras, *filter(None, [penalty_title(spec)])]
    extras += ["Firth"] * (spec.method == "firth") + [f"{errors} errors"] * bool(errors)
    extras += ["modelled spread"] * (spec.dispersion is not None)
    extras += ["mixed"] * has_random_terms(spec.formula)
    extras += ["AR(1)" if term.kind == AR1 else term.kind] if (term := correlation_of(spec.correlation)) else []
    return ", ".join([upper_first(family.title), *extras])


def _family_of(spec: ModelSpec) -> BaseFamily:
    try:
        return family_for(spec.family, parse_formula(spec.formula, ["."]))
    except InputError:
        return FAMILIES[spec.family]


def describe_fit_options(model: Model) -> str:
    """All that the formula does not say, such as 'Binomial, probit link, Firth's method, HC3 robust errors'."""
    spec, family = model.spec, model.family
    link = f"{link_title(model.link.name)} {'zero part' if family.two_part else 'link'}" * (
        not family.has_baselines and family.kind is not Kind.TIME
    )
    phrases = [upper_first(family.title), link, "Firth's method" * (spec.method == "firth"), weights_title(model)]
    phrases.insert(2, f"spread {spec.dispersion}" if spec.dispersion else "")
    phrases += [*penalty_phrases(model), *sorted(model.features - features.DESCRIBED)]
    if model.stratified and (strata := model.stratified.strata):
        phrases.append(f"{'matched' if model.is_matched else 'stratified'} by {model.labels.of_term(strata.name)}")
    if model.correlation:
        method = "" if model.is_mixed else f", by {'REML' if model.correlation.is_reml else 'maximum likelihood'}"
        phrases.append(model.correlation.title + method)
    if model.is_mixed:
        phrases.append(f"mixed model by {model.random_effects.method_title}")
    errors = model.errors and (errors_title(model) or "the model's own errors" * (not model.is_mixed))
    pooled = f"pooled over {len(model.imputation)} imputed sets" if model.imputation else ""
    return ", ".join(filter(None, [*phrases, errors or "", pooled]))


def errors_title(model: Model) -> str:
    """The name of the model's kind of standard error. Empty for the kind that it has by default."""
    is_large_sample = model.spec.inference and model.errors.estimates_variances
    return model.errors.choice.title or ("large-sample errors" if is_large_sample else "")


def weights_title(model: Model) -> str:
    if (name := model.spec.weights) is None:
        return ""
    name = model.labels.title(name)
    if model.response.trials is model.response.weights:
        return f"trials {name}"
    return f"{model.spec.weighting or 'prior'} weights {name}"


def dates_note(model: Model) -> str:
    """A sentence that says that the model's dates count days from 1970. Empty if it has none."""
    formula, values = model.design.formula, model.frame.values
    nodes = [*([] if model.categories else [formula.response]), *formula.all_variables]
    names = [model.labels.of(node) for node in nodes if calendar_of(values.get(node))]
    return f"{listing(names)} {'counts' if len(names) == 1 else 'count'} days from 1 January 1970." if names else ""


def range_phrases(model: Model) -> list[str]:
    """A phrase such as 'where age is from 20 to 60' for each range that the spec keeps."""

    def ends(limit: Range) -> str:
        calendar = calendar_of(from_column(model.table[limit.column]))
        span = f"{format_value(limit.low, calendar)} to {format_value(limit.high, calendar)}"
        return model.labels.amount(limit.column, span)

    return [f"where {model.labels.title(limit.column)} is from {ends(limit)}" for limit in model.spec.ranges]


def row_filter_phrases(model: Model, most: int = 100) -> list[str]:
    """The rows that the spec keeps, as phrases that follow 'the rows'."""
    return range_phrases(model) + [f"other than {rows_left_out(model, most)}"] * bool(model.spec.without)


def rows_left_out(model: Model, most: int = 100) -> str:
    """The rows that the spec leaves out, as 'row 99' or 'rows 3 and 4'."""
    without = model.spec.without
    return f"row{'s' * (len(without) > 1)} {listing(without, most)}"


def measured_column(model: Model) -> str:
    """The column in whose unit the model's means are, once any transformation is undone. Empty if there is none."""
    if model.is_share or model.categories or model.stratified or model.gives_risk_ratios:
        return ""
    node = model.back_transform.original if model.back_transform else outcome_of(model.design.formula.response)
    return node.name if isinstance(node, Name) else ""


def with_response_unit(model: Model, title: str) -> str:
    """A title for figures in the response's own units, with those in brackets."""
    return f"{title} ({unit})" if (unit := model.labels.unit(measured_column(model))) else title


def cell_label(labels: Labels, name: str, value: object) -> object:
    """A cell of the column `name` for a table that people read: its label, or else the value, shortened."""
    text = short(value) if isinstance(value, float) else value
    is_labelled = isinstance(value, str | int | float) and labels.level(name, value) != level_name(value)
    return labels.level(name, value) if is_labelled else text


def time_title(model: Model) -> str:
    """The title of an axis of times to an event."""
    node = outcome_of(model.design.formula.response)
    return model.labels.with_unit(node.name) if isinstance(node, Name) else model.response_title


def typical_subject(model: Model) -> str:
    """The words for a transformed response's mean, turned back, such as 'the geometric mean of income'."""
    assert model.back_transform is not None
    return model.back_transform.subject(model.original_title)


def mean_title(model: Model, scale: str = "response", exposures: Mapping[str, float | str] | None = None) -> str:
    """The axis title for fitted values on `scale`, such as 'logit of P(died)'."""
    name = model.response_title if scale == "link" else model.original_title
    at = ", ".join(
        model.labels.setting(column, v if isinstance(v, str) else short(v, 4))
        for column, v in (exposures or {}).items()
    )
    title = f"P({name})" if model.is_share else f"median {name}" if model.family.kind is Kind.TIME else name
    if model.stratified:
        title = "relative odds" if model.is_matched else "relative hazard"
        return f"log {title}" if scale == "link" else title
    if scale == "link" and not getattr(model.family, "mean_follows_link", True) and not model.family.discrete:
        return "linear predictor"
    if scale == "link" and model.link.name != "identity":
        title = f"{link_title(model.link.name)} of {title}"
    elif scale != "link" or not model.back_transform:
        title = with_response_unit(model, title)
    return f"{title} at {at}" if at else title


def outcome_levels(model: Model) -> tuple[str, ...]:
    """The names of the values that the response can take, if it is categorical or binary. Otherwise empty."""
    return tuple(map(model.category_title, model.categories)) or (("no", "yes") if model.is_binary else ())


def outcome_title(model: Model) -> str:
    trials = model.response.trials
    return with_response_unit(model, model.original_title) + (
        "" if trials is None else f", out of {short(np.rint(np.median(trials)))}"
    )


def mean_noun(model: Model) -> str:
    """The word for a fitted value in the response's own units: 'Mean', 'Typical' or 'Geometric mean'."""
    back = model.back_transform
    return "Mean" if back is None else "Typical" if back.log_rate is None else "Geometric mean"


def effect_title(model: Model) -> str:
    """What the model's average effects are changes in."""
    return model.stratified.link_name.removeprefix("the ") if model.stratified else mean_title(model)


def reference_note(model: Model) -> str:
    """A sentence on what a Cox or matched model's predictions are ratios to. Empty for any other."""
    if not model.stratified:
        return ""
    within = " of the same set" if model.is_matched else " of the same stratum" * bool(model.stratified.strata)
    return f"Relative to a row{within} with each number at its mean and each factor at its first level."


def transformation_note(model: Model) -> str:
    if (back := model.back_transform) is None:
        return ""
    what = "is the geometric mean" if back.log_rate else f"is the mean of {model.response_title}, turned back"
    return f"In the units of {model.original_title}, a fitted value {what}, which is nearer the median than the mean."


def spread_note(model: Model) -> str:
    """A sentence on which way to read the ratios of a dispersion formula. Empty if there is none."""
    if model.spec.dispersion is None:
        return ""
    auxiliary = model.family.auxiliaries[0]
    return f"For {auxiliary.title}, a ratio above 1 means {'more' if auxiliary.power > 0 else 'less'} spread."
