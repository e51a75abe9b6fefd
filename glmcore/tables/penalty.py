"""Tables of a penalised model: its path of strengths, and how often resamples keep each term."""

import numpy as np
import pandas as pd

from glmcore.models.model import Model


def penalty_path(model: Model) -> pd.DataFrame:
    """By `strength`: the penalised coefficients that are `nonzero`, and a held-out row's mean `deviance`.

    `std_error` is that of the deviance, over the folds. `attrs` has the `best` strength, and the greatest that is
    within `one_error` of it.
    """
    path = model.penalty.path
    nonzero = np.count_nonzero(np.nan_to_num(path.coefficients[:, model.penalty.is_penalised]), axis=1)
    columns = {"strength": path.strengths, "nonzero": nonzero, "deviance": path.deviances, "std_error": path.errors}
    table = pd.DataFrame(columns)
    table.attrs = {"best": float(path.strengths[path.best]), "one_error": float(path.strengths[path.one_error])}
    return table


def kept_in_resamples(model: Model) -> pd.DataFrame:
    """By penalised coefficient: its `estimate`, that times its column's SD, and the `share` of resamples that keep it.

    They are 100 bootstrap resamples, of whole clusters if there are any, each fitted at the model's own strength.
    """
    penalty, names = model.penalty, pd.Index([each.name for each in model.coefficients], name="term")
    columns = {"estimate": model.fit.estimates, "standardised": penalty.standardised, "share": penalty.shares_kept}
    return pd.DataFrame(columns, names)[penalty.is_penalised]
