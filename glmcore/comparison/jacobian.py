"""The likelihood of a model of log(y), or of any smooth transformation of y, on the scale of y itself."""

from collections.abc import Sequence

import numpy as np

from glmcore.formula.evaluation import Evaluator
from glmcore.formula.survival import measured_part
from glmcore.formula.syntax import Call, names_in, walk
from glmcore.models.model import Model
from glmcore.support.arrays import Floats

# These have steps or kinks, where a derivative does not carry a density from one scale to the other.
_NOT_SMOOTH = ("round", "floor", "ceiling", "trunc", "sign", "as.integer", "ifelse", "%%", "%/%")
_RELATIVE_STEP = 1e-5


def transformed_column(models: Sequence[Model]) -> str | None:
    """The column that continuous responses are made from, where they are not all made alike."""
    responses = {measured_part(m.design.formula.response): m for m in models if not m.family.has_point_mass}
    if len(responses) < 2:
        return None
    names = [name for node, model in responses.items() for name in names_in(node) if name in model.frame.data]
    return max(names, key=names.count, default=None)


@np.errstate(all="ignore")
def log_derivatives(model: Model, column: str | None) -> Floats | None:
    """By row, the log of the response's absolute derivative in the column. None unless it is smooth and monotone."""
    node, frame = measured_part(model.design.formula.response), model.frame
    if column is None or column not in names_in(node) or model.family.has_point_mass:
        return None
    if any(isinstance(part, Call) and part.function in _NOT_SMOOTH for part in walk(node)):
        return None
    if not isinstance(values := Evaluator(frame.data).column(column), np.ndarray):
        return None
    step = _RELATIVE_STEP * np.where(values == 0, np.nanmin(np.abs(values[values != 0]), initial=1), np.abs(values))
    ends = []
    for shifted in (values - step, values + step):
        evaluator = Evaluator(frame.data, frame.learned)
        evaluator.columns[column] = shifted
        ends.append(evaluator.value(node))
    slopes = ((ends[1] - ends[0]) / (2 * step))[frame.rows]
    is_monotone = np.isfinite(slopes).all() and ((slopes > 0).all() or (slopes < 0).all())
    return np.log(np.abs(slopes)) if is_monotone else None


def log_jacobian(model: Model, column: str | None) -> float:
    """The log Jacobian: what the log-likelihood gains when it is put on the column's own scale."""
    logs, densities = log_derivatives(model, column), model.family.copies(model.response) * model.response.observed
    return 0.0 if logs is None or model.stratified else float(logs @ densities)
