"""What a column of weights means: how precise each row is, how often it occurred, or whom it stands for."""

from dataclasses import replace

import numpy as np

from glmcore.design.frame import Frame
from glmcore.errors import InputError
from glmcore.families.base import BaseFamily, Response, is_fractional
from glmcore.families.traits import Kind
from glmcore.formula.syntax import Name, Node


def weighted_response(
    family: BaseFamily, frame: Frame, node: Node, name: str | None, weighting: str | None
) -> tuple[Response, str | None]:
    """The response under its weights, and the kind of weights: None for R's prior weights, or for none."""
    if name is None:
        if weighting is not None:
            raise InputError(f"The weighting is {weighting}, but there are no weights. Name their column too.")
        return family.read_response(frame, node, np.ones(len(frame.index))), None
    weights = frame.numbers(Name(name), "weights")
    if (wrong := weights < 0).any():
        raise InputError(f"{name} {frame.where(wrong, weights)}, and a weight cannot be negative.")
    if weighting in (None, "precision"):
        response = family.read_response(frame, node, weights)
        is_counted = bool(response.categories) or family.takes_censoring
        is_outcome = is_counted or (family.kind is Kind.TRIALS and response.trials is None)
        # One outcome cannot be more precise than another, nor occur 2.4 times.
        if weighting is None and is_outcome and is_fractional(weights).any():
            weighting = "sampling"
        elif is_counted:
            weighting = "frequency"
        else:
            return response, weighting
    single = family.read_response(frame, node, (weights > 0).astype(float))
    if weighting == "sampling" and weights.any():
        weights = weights / weights[weights > 0].mean()
    return replace(single, weights=single.weights * weights, repeats=weights), weighting
