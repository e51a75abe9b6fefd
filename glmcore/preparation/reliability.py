"""How well the items of a scale hang together: Cronbach's α."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from glmcore.errors import InputError
from glmcore.preparation.steps import item_values
from glmcore.support.arrays import Floats


@np.errstate(all="ignore")
def reliability(data: pd.DataFrame, items: Sequence[str], reverse: Sequence[str] = ()) -> pd.DataFrame:
    """By `item`: its correlation with the sum of the `rest`, and the `alpha_without` it.

    `attrs` has Cronbach's `alpha`, and the `n` rows that answer every item, from which all are worked out.
    """
    values = item_values(data, items, reverse) * np.where(np.isin(items, reverse), -1, 1)[:, None]
    if (values := values[:, ~np.isnan(values).any(axis=0)]).shape[1] < 3:
        raise InputError("Fewer than three rows answer every item, so α cannot be worked out.")
    covariance = np.cov(values)
    variances, with_total = np.diag(covariance), covariance.sum(axis=1)
    of_rest = covariance.sum() - 2 * with_total + variances
    table = pd.DataFrame(index=pd.Index(items, name="item"))
    table["rest"] = (with_total - variances) / np.sqrt(variances * of_rest)
    table["alpha_without"] = _alpha(len(items) - 1, variances.sum() - variances, of_rest)
    table.attrs = {"alpha": float(_alpha(len(items), variances.sum(), covariance.sum())), "n": values.shape[1]}
    return table


def _alpha(count: int, of_items: Floats, of_sum: Floats) -> Floats:
    return np.where((of_sum > 0) & (count > 1), count / max(count - 1, 1) * (1 - of_items / of_sum), np.nan)
