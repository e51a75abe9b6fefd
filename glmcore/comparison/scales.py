"""The likelihood of a model of log(y), or of any smooth transformation of y, on the scale of y itself."""

from collections.abc import Sequence

import numpy as np

from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import Call, names_in, walk
from glmcore.models.model import Model
from glmcore.support.arrays import Floats

# These have steps or kinks, where a derivative does not carry a density from one scale to the other.
_ROUGH = ("round", "floor", "ceiling", "trunc", "sign", "as.integer", "ifelse", "%%", "%/%")
_NUDGE = 1e-5


def transformed_column(models: Sequence[Model]) -> str | None:
    """The column that continuous responses are made from, where they are not all made alike."""
    responses = {m.design.formula.response: m for m in models if not m.family.has_point_mass}
    if len(responses) < 2:
        return None
    names = [name for node, model in responses.items() for name in names_in(node) if name in model.frame.data]
    return max(names, key=names.count, default=None)


@np.errstate(all="ignore")
def stretch(model: Model, column: str | None) -> Floats | None:
    """By row, the log of how fast the response changes with the column. None unless it follows it one to one."""
    node, frame = model.design.formula.response, model.frame
    if column is None or column not in names_in(node) or model.family.has_point_mass:
        return None
    if any(isinstance(part, Call) and part.function in _ROUGH for part in walk(node)):
        return None
    if not isinstance(values := Evaluator(frame.data).column(column), np.ndarray):
        return None
    nudge = _NUDGE * np.where(values == 0, np.nanmin(np.abs(values[values != 0]), initial=1), np.abs(values))
    ends = []
    for nudged in (values - nudge, values + nudge):
        evaluator = Evaluator(frame.data, frame.learned)
        evaluator.columns[column] = nudged
        ends.append(evaluator.value(node))
    slopes = ((ends[1] - ends[0]) / (2 * nudge))[frame.rows]
    is_monotone = np.isfinite(slopes).all() and ((slopes > 0).all() or (slopes < 0).all())
    return np.log(np.abs(slopes)) if is_monotone else None


def jacobian(model: Model, column: str | None) -> float:
    """What the log-likelihood gains on the column's own scale."""
    return 0.0 if (logs := stretch(model, column)) is None else float(logs @ model.family.copies(model.response))
