"""What a model that fits its spread along with its mean has to say of that spread."""

import math

import numpy as np

from glmcore.explain.numbers import number
from glmcore.families import Kind
from glmcore.models.model import Model


def spread_figure(model: Model) -> tuple[str, str, str] | None:
    """A label, a value and a note. None where a dispersion ratio says more."""
    family = model.family
    if not (model.joint and family.auxiliaries):
        return None
    first, *others = family.auxiliaries
    label = first.heading
    notes = [f"{other.label} {number(model.shape[other.name])}" for other in others]
    if model.spec.dispersion is not None:
        low, high = np.exp(np.clip([model.joint.point.etas[1].min(), model.joint.point.etas[1].max()], -300, 300))
        ends = (
            "∞" if end > 1e7 and (model.fit.infinite.any() or family.discrete) else number(end) for end in (low, high)
        )
        return label, " to ".join(dict.fromkeys(ends)), "; ".join(["over the rows", *notes])
    if family.kind is Kind.COUNT:
        return None
    value = model.shape[first.name]
    if family.kind is Kind.TRIALS and not math.isnan(value):
        notes.append(f"a row's trials correlate by {number(1 / (1 + value), 2)}")
    return label, number(value), "; ".join(notes) or "the higher, the less spread" * (first.power < 0)
