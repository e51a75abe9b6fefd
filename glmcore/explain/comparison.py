"""What a comparison of models comes to, in words."""

import math
from collections.abc import Sequence
from dataclasses import fields

import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.explain.labels import capital, errors_title, model_title, range_choices, rows_left_out, weights_title
from glmcore.explain.numbers import fixed, number, p_phrase, short
from glmcore.families.traits import Trait
from glmcore.models.model import Model, ModelSpec
from glmcore.tables.coefficients import wald_table

# Gaps in AIC. Under the first two models are level, and past the last the worse has next to no support.
LEVEL, CLEAR, STRONG = 2, 4, 10
_ALREADY_TOLD = ("formula", "family", "link", "ranges", "without")


def distinct_titles(models: Sequence[Model]) -> list[str]:
    """Each model's family and rows, and whatever else it does not share with the others of its family."""
    titles = []
    for model in models:
        kin = [other.spec for other in models if other.spec.family == model.spec.family]
        names = [field.name for field in fields(ModelSpec) if field.name not in _ALREADY_TOLD]
        differing = [name for name in names if len({getattr(spec, name) for spec in kin}) > 1]
        settings = dict.fromkeys(filter(None, (_setting(model, name) for name in differing)))
        choices = range_choices(model) + [f"other than {rows_left_out(model, 5)}"] * bool(model.spec.without)
        rows = f"on the rows {', '.join(choices)}" * bool(choices)
        titles.append(", ".join(filter(None, [model_title(model.spec), *settings, rows])))
    return titles


def _setting(model: Model, name: str) -> str:
    value = getattr(model.spec, name)
    if name == "power":
        return f"power {short(model.shape.get('power', math.nan), 3)}" + " (estimated)" * (value is None)
    if name == "smoothness":
        held = {label for label, _ in value}
        return listing(
            f"{s.label} {'held' if s.label in held else 'chosen'} at {fixed(s.edf)} df" for s in model.smooths
        )
    if name in ("weights", "weighting"):
        return weights_title(model) or "unweighted"
    if name in ("covariance", "cluster", "strata", "inference"):
        return errors_title(model)
    if value is None or value == "firth":
        return ""
    told = {"method": "by maximum likelihood", "smoothing": f"smoothed by {str(value).upper()}"}
    return told.get(name, f"{'spread' if name == 'dispersion' else name} {value}")


def conclusion(table: pd.DataFrame) -> str:
    """Which of the models in a table of `compare` the evidence prefers, and how strongly."""
    if not isinstance(table, pd.DataFrame) or not {"delta_aic", "bic", "parameters", "p_value"} <= {*table.columns}:
        raise InputError("conclusion takes the table that compare returns.")
    table = table.set_axis([name if isinstance(name, str) else f"model {name}" for name in table.index])
    if len(ranked := table.dropna(subset="delta_aic").sort_values("aic", kind="stable")) < 2:
        return _by_tests(table)
    (best, second), gap = ranked.index[:2], ranked["delta_aic"].iloc[1]
    close = ranked[ranked["delta_aic"] < LEVEL]
    if len(close) > 1:
        told = [f"The evidence does not separate {listing(close.index, 8)}: their AICs are within {LEVEL}."]
        best = close["parameters"].round(1).idxmin()
        if (close["parameters"].round(1) == round(close["parameters"][best], 1)).sum() == 1:
            told.append(capital(f"{best} is the {'simpler' if len(close) == 2 else 'simplest'}."))
    else:
        strength = "strongly" if gap >= STRONG else "clearly" if gap >= CLEAR else "slightly"
        rival = f"{second}, the next best" if len(ranked) > 2 else second
        told = [f"The evidence {strength} prefers {best}: its AIC is {fixed(gap)} below that of {rival}."]
    told += _second_opinions(ranked, best, list(close.index))
    if unranked := [name for name in table.index if name not in ranked.index]:
        told.append(capital(f"{listing(unranked, 8)} cannot be ranked with them."))
    return " ".join(told)


def _second_opinions(ranked: pd.DataFrame, best: str, close: list[str]) -> list[str]:
    told, chosen = [], str(ranked["bic"].idxmin())
    extra, charge = ranked["parameters"][best] - ranked["parameters"][chosen], math.log(ranked["n"][best])
    if chosen not in close:
        more = f"{short(abs(extra), 2 if abs(extra) < 10 else 3)} {'more' if extra > 0 else 'fewer'}"
        told.append(
            f"BIC prefers {chosen}, because it charges {number(charge, 2)} for each parameter where AIC charges 2, "
            f"and {best} has {more}."
        )
        told += [capital(f"{best} should predict better, and {chosen} is the shorter account.")] * bool(extra > 0)
    elif len(close) == 1:
        told.append("BIC agrees.")
    scores = ranked["log_score"].dropna()
    # On the scale of AIC, a gain that is too small to tell two models apart is not worth a sentence.
    if (
        best in scores
        and scores.idxmax() not in close
        and 2 * ranked["n"][best] * (scores.max() - scores[best]) > LEVEL
    ):
        told.append(f"In cross-validation, though, {scores.idxmax()} predicts best.")
    return told


def _by_tests(table: pd.DataFrame) -> str:
    """Without likelihoods, only nested neighbours can be judged."""
    told = []
    for i in range(1, len(table)):
        if not math.isnan(p := table["p_value"].iloc[i]):
            small, large = table.iloc[[i - 1, i]].sort_values("parameters").index
            found = "fits better than" if p < 0.05 else "does not fit clearly better than the simpler"
            told.append(capital(f"{large} {found} {small} ({p_phrase(p)})."))
    if told:
        return " ".join(["AIC cannot rank these models, but they can be tested.", *told])
    return "No figure can rank these models, so judge them by their checks and their predictions."


def side_by_side(models: dict[str, Model]) -> tuple[pd.DataFrame, list[str]]:
    """By term and model, `estimate` and `std_error`; and what a reader must know before comparing them."""
    traits = {model.family.traits & Trait.TWO_PART for model in models.values()}
    opposed = {Trait.HURDLE, Trait.INFLATED} <= traits
    columns = {}
    for name, model in models.items():
        zero = "any_" if Trait.HURDLE in model.family.traits else "extra_zero_"
        # A count part stands beside a plain count model, but zero parts of opposite meaning do not share a row.
        prefixes = {"count": "", "zero": zero if opposed else "zero_"}
        terms = [
            prefixes[c.part] + c.name.removeprefix(f"{c.part}_")
            if c.part in prefixes and model.family.two_part
            else c.name
            for c in model.coefficients
        ]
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
    return pd.concat(columns, axis=1).rename_axis("term"), notes


def sensitivity(lows: Sequence[float], highs: Sequence[float], healthy: Sequence[bool], category: str = "") -> str:
    """Whether one effect's sign depends on the model, from its interval under each. It may be on one `category`."""
    signs = [(low > 0) - (high < 0) if low <= high else None for low, high in zip(lows, highs, strict=True)]
    said = {1: "the effect is positive", -1: "the effect is negative", 0: "the interval includes zero"}
    if category:
        said |= {1: f"it makes {category} more likely", -1: f"it makes {category} less likely"}
    if not (found := [sign for sign in signs if sign is not None]):
        return "No model gives an interval."
    if len(found) == 1:
        return f"There is no telling, as only one family and link suits this response. Under it, {said[found[0]]}."
    if len(set(found)) == 1:
        return f"No. Under {'both' if len(found) == 2 else f'all {len(found)}'} models that fit, {said[found[0]]}."
    trusted = [sign for sign, passes in zip(signs, healthy, strict=True) if passes and sign is not None]
    if len(set(trusted)) == 1:
        which = "the models that pass their checks agree" if len(trusted) > 1 else "only one model passes its checks"
        return f"Yes, but {which}: {said[trusted[0]]}."
    return (
        f"Yes. The models disagree on {'its sign' if {-1, 1} <= set(found) else 'whether the interval includes zero'}."
    )
