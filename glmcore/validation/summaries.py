"""Held-out forecasts gathered for a plot or a small table."""

import numpy as np
import pandas as pd

from glmcore.support.arrays import Floats
from glmcore.tables.classification import Ranking
from glmcore.validation.forecasts import Forecasts


def ranking(forecasts: Forecasts) -> Ranking:
    return Ranking.tallied(forecasts.means, forecasts.y, forecasts.weights)


def net_benefit(ranked: Ranking, thresholds: Floats) -> pd.DataFrame:
    """Vickers and Elkin's: true positives for each case, less false ones weighted by the odds at the threshold."""
    called = np.searchsorted(-ranked.probabilities, -thresholds, side="right")
    true, false = (np.append(0, counts.cumsum()) for counts in (ranked.events, ranked.others))
    odds, total = thresholds / (1 - thresholds), true[-1] + false[-1]
    columns = {"model": true[called] - false[called] * odds, "everyone": true[-1] - false[-1] * odds}
    return pd.DataFrame(columns, pd.Index(thresholds, name="threshold")) / total


def lift(forecasts: Forecasts, count: int = 10) -> pd.DataFrame:
    """Rates by tenth of the weight or exposure, from the lowest prediction up. Tied predictions stay together."""
    exposures = 1 if forecasts.exposures is None else forecasts.exposures
    rates, sizes = forecasts.means / exposures, forecasts.weights * exposures
    codes = np.unique((rates / max(np.abs(rates).max(), 1e-300)).round(12), return_inverse=True)[1]
    totals = np.bincount(codes, sizes)
    tenths = np.minimum((totals.cumsum() - totals / 2) / totals.sum() * count, count - 1).astype(np.intp)[codes]
    size, predicted, observed = (
        np.bincount(tenths, values) for values in (sizes, rates * sizes, forecasts.y * forecasts.weights)
    )
    table = pd.DataFrame({"predicted": predicted, "observed": observed}).div(size, axis=0)[size > 0]
    return table.set_axis(pd.Index(table.index + 1, name="tenth"))


def confusion(forecasts: Forecasts, categories: tuple[str, ...]) -> pd.DataFrame:
    """Cases by the likeliest category, in rows, and the observed one."""
    size = len(categories)
    cells = np.bincount((forecasts.means * size + forecasts.y).astype(np.intp), forecasts.weights, size**2)
    return pd.DataFrame(cells.reshape(size, size), pd.Index(categories, name="predicted"), pd.Index(categories))
