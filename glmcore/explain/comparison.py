"""What a comparison of models comes to, in words."""

import math
from collections.abc import Sequence
from dataclasses import fields

import pandas as pd

from glmcore.comparison.lineage import column_history
from glmcore.design.coding import Coefficient
from glmcore.errors import InputError, listing, upper_first
from glmcore.explain.labels import errors_title, model_title, row_filter_phrases, weights_title
from glmcore.explain.numbers import fixed, number, p_phrase, short
from glmcore.explain.penalty import penalty_phrases, penalty_title
from glmcore.families.traits import Trait
from glmcore.models.model import Model, ModelSpec
from glmcore.models.spec import PENALTY_FIELDS
from glmcore.tables.coefficients import wald_table

# Gaps in AIC. Under the first two models are tied, and past the last the worse has next to no support
# (Burnham and Anderson, 2002).
TIED, CLEAR, STRONG = 2, 4, 10
_ALWAYS_IN_TITLE = ("formula", "family", "link", "ranges", "without")


def distinct_titles(models: Sequence[Model]) -> list[str]:
    """A title for each model: its family and rows, and the settings in which it differs from others of its family."""
    titles = []
    for model in models:
        same_family = [other.spec for other in models if other.spec.family == model.spec.family]
        names = [field.name for field in fields(ModelSpec) if field.name not in _ALWAYS_IN_TITLE]
        differing = [name for name in names if len({getattr(spec, name) for spec in same_family}) > 1]
        settings = dict.fromkeys(filter(None, (_describe_setting(model, name) for name in differing)))
        choices = row_filter_phrases(model, 5)
        rows = f"on the rows {', '.join(choices)}" * bool(choices)
        titles.append(", ".join(filter(None, [model_title(model.spec), *settings, rows])))
    return titles


def _describe_setting(model: Model, name: str) -> str:
    value = getattr(model.spec, name)
    if name == "power":
        return f"power {short(model.shape.get('power', math.nan), 3)}" + " (estimated)" * (value is None)
    if name == "smoothness":
        held = {label for label, _ in value}
        states = (
            f"{model.labels.of_term(s.label)} {'held' if s.label in held else 'chosen'} at {fixed(s.edf)} df"
            for s in model.smooths
        )
        return listing(states)
    if name in ("weights", "weighting"):
        return weights_title(model) or "unweighted"
    if name in PENALTY_FIELDS or (model.penalty and name == "cluster"):
        return ", ".join(penalty_phrases(model)).removeprefix(f"{penalty_title(model.spec)} ")
    if name in ("covariance", "cluster", "strata", "inference"):
        return errors_title(model)
    if name == "missing":
        return "with gaps filled" if value else "on complete rows"
    if name in ("imputations", "auxiliary"):
        helped = f" with the help of {listing(model.labels.titles(model.spec.auxiliary))}" * bool(model.spec.auxiliary)
        return f"{len(model.imputation)} sets{helped}" if model.imputation else ""
    if value is None or value == "firth":
        return ""
    phrases = {"method": "by maximum likelihood", "smoothing": f"smoothed by {str(value).upper()}"}
    return phrases.get(name, f"{'spread' if name == 'dispersion' else name} {value}")


def conclusion(table: pd.DataFrame) -> str:
    """Which of the models in a table of `compare` the evidence prefers, and how strongly."""
    if not isinstance(table, pd.DataFrame) or not {"delta_aic", "bic", "parameters", "p_value"} <= {*table.columns}:
        raise InputError("conclusion takes the table that compare returns.")
    table = table.set_axis([name if isinstance(name, str) else f"model {name}" for name in table.index])
    if (table["aic"].isna() & table["log_score"].notna()).any() and table["log_score"].count() > 1:
        return _conclusion_from_scores(table)
    if len(ranked := table.dropna(subset="delta_aic").sort_values("aic", kind="stable")) < 2:
        return _conclusion_from_tests(table)
    (best, second), gap = ranked.index[:2], ranked["delta_aic"].iloc[1]
    close = ranked[ranked["delta_aic"] < TIED]
    if len(close) > 1:
        lines = [f"The evidence does not separate {listing(close.index, 8)}: their AICs are within {TIED}."]
        best = close["parameters"].round(1).idxmin()
        if (close["parameters"].round(1) == round(close["parameters"][best], 1)).sum() == 1:
            lines.append(upper_first(f"{best} is the {'simpler' if len(close) == 2 else 'simplest'}."))
    else:
        strength = "strongly" if gap >= STRONG else "clearly" if gap >= CLEAR else "slightly"
        rival = f"{second}, the next best" if len(ranked) > 2 else second
        lines = [f"The evidence {strength} prefers {best}: its AIC is {fixed(gap)} below that of {rival}."]
    lines += _bic_and_validation_remarks(ranked, best, list(close.index))
    if unranked := [name for name in table.index if name not in ranked.index]:
        lines.append(upper_first(f"{listing(unranked, 8)} cannot be ranked with them."))
    return " ".join(lines)


def _conclusion_from_scores(table: pd.DataFrame) -> str:
    """The conclusion where a penalised model has no AIC."""
    (best, first), (second, next_best) = table["log_score"].nlargest(2).items()
    opening = "A penalised model has no AIC, so they are ranked by cross-validation."
    if 2 * table["n"][best] * (first - next_best) < TIED:
        return f"{opening} It does not separate {best} and {second}."
    return f"{opening} {upper_first(str(best))} predicts held-out rows best, and {second} next."


def _bic_and_validation_remarks(ranked: pd.DataFrame, best: str, close: list[str]) -> list[str]:
    """Sentences on whether BIC and cross-validation agree with AIC's choice, `best`."""
    lines, chosen = [], str(ranked["bic"].idxmin())
    extra, charge = ranked["parameters"][best] - ranked["parameters"][chosen], math.log(ranked["n"][best])
    if chosen not in close:
        more = f"{short(abs(extra), 2 if abs(extra) < 10 else 3)} {'more' if extra > 0 else 'fewer'}"
        lines.append(
            f"BIC prefers {chosen}, because it charges {number(charge, 2)} for each parameter where AIC charges 2, "
            f"and {best} has {more}."
        )
        lines += [upper_first(f"{best} should predict better, and {chosen} is the shorter account.")] * bool(extra > 0)
    elif len(close) == 1:
        lines.append("BIC agrees.")
    scores = ranked["log_score"].dropna()
    # On the scale of AIC, a gain that is too small to tell two models apart is not worth a sentence.
    gain = 2 * ranked["n"][best] * (scores.max() - scores[best]) if best in scores else 0
    if gain > TIED and scores.idxmax() not in close:
        lines.append(f"In cross-validation, though, {scores.idxmax()} predicts best.")
    return lines


def _conclusion_from_tests(table: pd.DataFrame) -> str:
    """The conclusion where AIC cannot rank the models, from the tests between nested neighbours."""
    lines = []
    for i in range(1, len(table)):
        if not math.isnan(p := table["p_value"].iloc[i]):
            small, large = table.iloc[[i - 1, i]].sort_values("parameters").index
            found = "fits better than" if p < 0.05 else "does not fit clearly better than the simpler"
            lines.append(upper_first(f"{large} {found} {small} ({p_phrase(p)})."))
    if lines:
        return " ".join(["AIC cannot rank these models, but they can be tested.", *lines])
    return "No figure can rank these models, so judge them by their checks and their predictions."


def coefficients_side_by_side(models: dict[str, Model]) -> tuple[pd.DataFrame, list[str]]:
    """A table of `estimate` and `std_error` by term and model, and notes on what makes them hard to compare."""
    opposed, columns = _have_opposed_zero_parts(models), {}
    for name, model in models.items():
        terms = [_row_name(model, c, c.name, opposed) for c in model.coefficients]
        table = wald_table(model, 0.95)[["estimate", "std_error"]].set_axis(terms)
        table = table[[not coefficient.in_smooth for coefficient in model.coefficients]]
        columns[name] = table[~table.index.duplicated()]
    notes = []
    if opposed:
        notes.append(
            "A hurdle's zero part (any_) is for a count above zero, and a zero-inflated one's (extra_zero_) for an "
            "extra zero, so the same effect has opposite signs in the two."
        )
    if len({(model.parts[0].link, model.design.formula.response) for model in models.values()}) > 1:
        notes.append("The links or the responses differ, so these may be on different scales.")
    if remade := _columns_made_differently(list(models.values())):
        notes.append(
            f"The steps that make {listing(remade)} differ between the models, so the units or levels may too."
        )
    return pd.concat(columns, axis=1).rename_axis("term"), notes


def _have_opposed_zero_parts(models: dict[str, Model]) -> bool:
    return {Trait.HURDLE, Trait.INFLATED} <= {model.family.traits & Trait.TWO_PART for model in models.values()}


def _row_name(model: Model, coefficient: Coefficient, name: str, opposed: bool) -> str:
    """A count part stands beside a plain count model, but zero parts of opposite meaning do not share a row."""
    zero = "any_" if Trait.HURDLE in model.family.traits else "extra_zero_"
    prefixes = {"count": "", "zero": zero if opposed else "zero_"} if model.family.two_part else {}
    part = coefficient.part
    return prefixes[part] + name.removeprefix(f"{part}_") if part in prefixes else name


def _columns_made_differently(models: Sequence[Model]) -> list[str]:
    histories: dict[str, set[object]] = {}
    for model in models:
        for name in model.design.formula.names:
            histories.setdefault(name, set()).add(column_history(model.recipe, [name]))
    return [name for name, found in histories.items() if len(found) > 1]


def sensitivity_sentence(
    lows: Sequence[float], highs: Sequence[float], healthy: Sequence[bool], category: str = ""
) -> str:
    """A sentence on whether an effect's sign depends on the model, from its interval under each."""
    signs = [(low > 0) - (high < 0) if low <= high else None for low, high in zip(lows, highs, strict=True)]
    meanings = {1: "the effect is positive", -1: "the effect is negative", 0: "the interval includes zero"}
    if category:
        meanings |= {1: f"it makes {category} more likely", -1: f"it makes {category} less likely"}
    if not (found := [sign for sign in signs if sign is not None]):
        return "No model gives an interval."
    if len(found) == 1:
        return f"There is no telling, as only one family and link suits this response. Under it, {meanings[found[0]]}."
    if len(set(found)) == 1:
        return f"No. Under {'both' if len(found) == 2 else f'all {len(found)}'} models that fit, {meanings[found[0]]}."
    trusted = [sign for sign, passes in zip(signs, healthy, strict=True) if passes and sign is not None]
    if len(set(trusted)) == 1:
        which = "the models that pass their checks agree" if len(trusted) > 1 else "only one model passes its checks"
        return f"Yes, but {which}: {meanings[trusted[0]]}."
    disputed = "its sign" if {-1, 1} <= set(found) else "whether the interval includes zero"
    return f"Yes. The models disagree on {disputed}."
