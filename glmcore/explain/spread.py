"""The headline figure for the spread, in a model that fits its spread along with its mean."""

import math

import numpy as np

from glmcore.explain.numbers import number
from glmcore.families import Kind
from glmcore.models.model import Model


def spread_figure(model: Model) -> tuple[str, str, str] | None:
    """The label, value and note of the family's parameter of spread. None where a dispersion ratio says more."""
    family = model.family
    if not (model.joint and family.auxiliaries):
        return None
    first, *others = family.auxiliaries
    label = first.heading
    notes = [f"{other.label} {number(model.shape[other.name])}" for other in others if other.power]
    if model.spec.dispersion is not None:
        eta = model.joint.point.etas[1]
        low, high = np.exp(np.clip([eta.min(), eta.max()], -300, 300))
        can_be_infinite = model.fit.infinite.any() or family.discrete
        ends = ("∞" if end > 1e7 and can_be_infinite else number(end) for end in (low, high))
        return label, " to ".join(dict.fromkeys(ends)), "; ".join(["over the rows", *notes])
    if family.kind is Kind.COUNT:
        return None
    value = model.shape[first.name]
    if family.kind is Kind.TRIALS and not math.isnan(value):
        notes.append(f"a row's trials correlate by {number(1 / (1 + value), 2)}")
    return label, number(value), "; ".join(notes) or "the higher, the less spread" * (first.power < 0)
