"""Held-out forecasts gathered for a plot or a small table."""

import numpy as np
import pandas as pd

from glmcore.support.arrays import Floats
from glmcore.tables.classification import Ranking
from glmcore.validation.forecasts import Forecasts


def rank_forecasts(forecasts: Forecasts) -> Ranking:
    return Ranking.from_probabilities(forecasts.means, forecasts.y, forecasts.weights)


def net_benefit(ranked: Ranking, thresholds: Floats) -> pd.DataFrame:
    """True positives per case, less false ones weighted by the odds at each threshold (Vickers and Elkin, 2006)."""
    positives = np.searchsorted(-ranked.probabilities, -thresholds, side="right")
    true, false = (np.append(0, counts.cumsum()) for counts in (ranked.events, ranked.others))
    odds, total = thresholds / (1 - thresholds), true[-1] + false[-1]
    columns = {"model": true[positives] - false[positives] * odds, "everyone": true[-1] - false[-1] * odds}
    return pd.DataFrame(columns, pd.Index(thresholds, name="threshold")) / total


def lift(forecasts: Forecasts, count: int = 10) -> pd.DataFrame:
    """Predicted and observed rates by tenth of the weight or exposure, lowest prediction first. Ties stay together."""
    exposures = 1 if forecasts.exposures is None else forecasts.exposures
    rates, sizes = forecasts.means / exposures, forecasts.weights * exposures
    codes = np.unique((rates / max(np.abs(rates).max(), 1e-300)).round(12), return_inverse=True)[1]
    totals = np.bincount(codes, sizes)
    tenths = np.minimum((totals.cumsum() - totals / 2) / totals.sum() * count, count - 1).astype(np.intp)[codes]
    amounts = sizes, rates * sizes, forecasts.y * forecasts.weights
    size, predicted, observed = (np.bincount(tenths, each) for each in amounts)
    table = pd.DataFrame({"predicted": predicted, "observed": observed}).div(size, axis=0)[size > 0]
    return table.set_axis(pd.Index(table.index + 1, name="tenth"))


def confusion(forecasts: Forecasts, categories: tuple[str, ...]) -> pd.DataFrame:
    """The confusion matrix: cases by the likeliest category, in rows, and the observed one, in columns."""
    size = len(categories)
    cells = np.bincount((forecasts.means * size + forecasts.y).astype(np.intp), forecasts.weights, size**2)
    return pd.DataFrame(cells.reshape(size, size), pd.Index(categories, name="predicted"), pd.Index(categories))
