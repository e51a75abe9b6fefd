"""The latest rows of a table, to be held out and forecast from the earlier ones."""

import numpy as np

from glmcore.errors import InputError
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.values import Factor, is_missing, level_name
from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.validation.inseparable import is_split_by_time, refuse_parted_sets


def latest_periods(model: Model, name: str, share: float) -> tuple[Floats, str]:
    """Mark the last rows by a column, in whole periods nearest to the share, and name the first of those."""
    periods, first, codes = np.unique(values := _order_of(model, name), return_index=True, return_inverse=True)
    if len(periods) < 2:
        raise InputError(f"{name} is the same in every row used, so there is no later period to hold out.")
    sizes = np.bincount(codes, model.response.counts)
    cut = 1 + int(np.abs(1 - sizes.cumsum()[:-1] / sizes.sum() - share).argmin())
    labels, is_late = model.table[name][model.used].array if name in model.table else values, codes >= cut
    if model.stratified:
        refuse_parted_sets(model, name, is_late * 1)
    if is_split_by_time(model) and (times := model.correlation.series.times)[is_late].min() < times[~is_late].max():
        raise InputError(
            f"The latest rows by {name} are not the end of the series, so they lie among rows that they are "
            f"correlated with. Hold out by {model.correlation.time_name}."
        )
    return is_late.astype(float), level_name(labels[first[cut]]).removesuffix(" 00:00:00")


def _order_of(model: Model, name: str) -> Floats:
    if model.correlation and name == model.correlation.time_name and model.correlation.autoregression:
        return model.correlation.series.times
    column, used = Evaluator(model.table).column(name), model.used
    if (blank := is_missing(column)[used]).any():
        raise InputError(f"{name} is empty in row {model.frame.index[blank][0]}, so it cannot order the rows.")
    if isinstance(column, Factor) and not column.origin:
        raise InputError(f"{name} is text in no known order. Choose a column of dates, numbers or ordered levels.")
    return (column.codes if isinstance(column, Factor) else column)[used]
