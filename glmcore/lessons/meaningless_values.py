"""Find the numbers that a step names, but that mean nothing for its model."""

import math
from collections.abc import Iterator

from glmcore.explain.effects import ratio_name
from glmcore.lessons.lesson import Placeholder, Slip
from glmcore.lessons.lookups import PlaceholderQuery
from glmcore.lessons.values import PlaceholderValues
from glmcore.models.model import Model
from glmcore.saving.tokens import match_name

EXPONENTIATED = ("ratio", "ratio_low", "ratio_high", "doubling")


def slips_in_value(values: PlaceholderValues, place: Placeholder) -> Iterator[Slip]:
    if place.name == "value":
        return
    model, name = PlaceholderQuery(values, place).model, f"model {place.model or values.current}"
    value = values.value(place)
    if place.name in EXPONENTIATED and not _is_log_of_ratio(model, place.subject):
        reason = f"the coefficients of {name} are not logs of ratios. Use {{coef}}, or a log or logit link"
    elif place.name == "odds" and not (model.is_share or model.categories):
        reason = f"{name} does not predict a probability. Use {{predict}}"
    elif isinstance(value, float) and math.isnan(value):
        reason = f"{name} has none, so a dash is shown"
    else:
        return
    written = f"{place.name} {place.subject}".strip()
    yield Slip(place.line, f"{{{written}}} means nothing here: {reason}.")


def _is_log_of_ratio(model: Model, coefficient: str) -> bool:
    parts = {each.name: part for part in model.parts for each in part.coefficients}
    part = parts[match_name(coefficient, parts, "coefficient")] if len(model.parts) > 1 else model.parts[0]
    back = model.back_transform if part is model.parts[0] else None
    # After log10 or log2 there is a ratio too, but exp does not give it.
    return ratio_name(model, part) is not None and (back is None or math.isclose(back.log_rate or 0, 1, rel_tol=1e-6))
