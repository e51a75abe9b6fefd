"""What a model would have said of rows that it had not seen, against what happened."""

from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import InputError
from glmcore.models.model import Model
from glmcore.tables.classification import Ranking
from glmcore.validation.forecasts import Forecasts
from glmcore.validation.schemes import run_validation
from glmcore.validation.settings import Scheme, refuse_unknown_options
from glmcore.validation.summaries import rank_forecasts


def confusion_table(model: Model, threshold: float = 0.5, **options: Any) -> pd.DataFrame:
    """Held-out cases by what was `predicted`, in rows, and by what happened. `options` are those of `validate`.

    An event is predicted from a probability of `threshold`, and among several categories the likeliest is.
    """
    refuse_unknown_options(options, "confusion_table")
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold is a probability, from 0 to 1, and not {threshold:g}.")
    found = run_validation(model, None, Scheme(**options))
    if "auc" in found.table.index:
        return of_events(rank_forecasts(found.forecasts), threshold)
    if not model.categories:
        raise InputError("Only a model of events or of categories has a confusion table.")
    return of_categories(found.forecasts, model.categories)


def of_events(ranking: Ranking, threshold: float) -> pd.DataFrame:
    return _table(ranking.confusion(threshold), ("yes", "no"))


def of_categories(forecasts: Forecasts, categories: tuple[str, ...]) -> pd.DataFrame:
    size = len(categories)
    cells = np.bincount((forecasts.means * size + forecasts.y).astype(np.intp), forecasts.weights, size**2)
    return _table(cells.reshape(size, size), categories)


def _table(cells: np.ndarray, outcomes: tuple[str, ...]) -> pd.DataFrame:
    return pd.DataFrame(cells, pd.Index(outcomes, name="predicted"), pd.Index(outcomes))
