"""Does the response scatter as the family says? Variance against mean, and the data beside simulated data."""

import altair as alt
import numpy as np
from scipy import special

from glmcore.charts.base import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    Chart,
    Layers,
    cached_layout,
    long_table,
    table,
)
from glmcore.charts.elements import band, heading, number_tooltips, x_axis, y_axis
from glmcore.explain.labels import outcome_levels, outcome_title
from glmcore.families import Kind, Trait
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, thinned

SIMULATIONS = 19
MOST_ROWS_TO_SIMULATE = 20_000


@cached_layout
def _variance_layout(names: tuple[str, ...]) -> Layers:
    x, y = x_axis("Fitted mean"), y_axis("Variance", zero=True)
    colour = alt.Color("name:N", title=None, scale=alt.Scale(domain=list(names), range=[ORANGE, GREEN, PINK]))
    dash = alt.StrokeDash("name:N", title=None, scale=alt.Scale(domain=list(names), range=[[1, 0], [6, 3], [2, 2]]))
    tips = number_tooltips(x="Mean", y="Variance")
    return alt.layer(
        band(x, y),
        table("curves").mark_line(strokeWidth=2).encode(x, y, color=colour, strokeDash=dash),
        table("bins").mark_circle(color=BLUE, size=55, opacity=0.95).encode(x, y, tooltip=tips),
        title=heading("Variance against mean", "The right family's curve runs through the points"),
    )


def _fitted_variances(model: Model) -> Floats:
    if model.is_mixed:
        return model.distribution().var() / (1 if model.response.trials is None else model.response.trials**2)
    # Every family gives its variance through its Pearson residuals, two-part models included.
    return np.nan_to_num((model.residuals.response / model.residuals.pearson) ** 2, posinf=0) * model.fit.dispersion


@np.errstate(all="ignore")
def variance_against_mean(model: Model) -> Chart | None:
    """The variance of rows binned by fitted mean, with the band in which the fitted model would keep it.

    None under long tails, whose variance may be infinite.
    """
    if Trait.LONG_TAILED in model.family.traits:
        return None
    mu, weights, counts = model.residuals.expected, model.response.per_case.weights, model.response.counts
    squares = weights * (model.response.y - mu) ** 2 * model.cases / max(model.fit.df_residual, 1)
    own = weights * _fitted_variances(model)
    count = int(np.clip(np.sqrt(model.n) / 1.2, 2, 14))
    group = np.searchsorted(np.quantile(thinned(mu, 20_000), np.linspace(0, 1, count + 1)[1:-1]), mu)
    sizes = np.bincount(group, counts)

    def averaged(values: Floats) -> Floats:
        return np.bincount(group, values * counts)[sizes > 0] / sizes[sizes > 0]

    x, expected = averaged(mu), averaged(own)
    curves = {"This model": expected}
    if model.glm and model.family.kind is Kind.COUNT:
        excess = (squares - mu) @ counts / (mu**2 @ counts)
        alpha = 1 / model.shape["theta"] if "theta" in model.shape else max(excess, 0)
        ratio = squares / np.maximum(mu, 1e-300) @ counts / model.cases
        curves = {"Poisson": x, "Quasi": ratio * x, "Negative binomial": x + alpha * averaged(mu**2)}
    # A group's variance is about chi-squared, on fewer degrees of freedom the heavier the residuals' tails are.
    standard = (squares / own)[own > 0]
    shape = sizes[sizes > 0] / max(np.var(standard / standard.mean()) if len(standard) else 2, 1)
    low, high = (expected * special.gammaincinv(shape, p) / shape for p in (0.025, 0.975))
    tables = {
        "bins": {"x": x, "y": averaged(squares)},
        "band": {"x": x, "y": low, "y2": high},
        "curves": long_table(x, curves, "name"),
    }
    return Chart(_variance_layout(tuple(curves)), tables, "The variance of groups of rows against their fitted mean.")


@cached_layout
def _simulated_layout(title: str) -> Layers:
    x, y = x_axis(title), y_axis("Share of rows", zero=True)
    return alt.layer(
        table("simulated").mark_line(color=GREY, opacity=0.4, strokeWidth=1).encode(x, y, detail="draw:N"),
        table("data").mark_line(color=BLUE, strokeWidth=2.5).encode(x, y),
        title=heading("Data against simulations", "Blue, the data, should pass for one of the grey lines"),
    )


def predictive_check_plot(model: Model) -> Chart | None:
    """The response's distribution beside simulated ones.

    None for a quasi family, which cannot be simulated, for censored rows, and for categories, whose totals are fitted.
    """
    if outcome_levels(model) or model.response.censoring is not None or model.distribution() is None:
        return None
    every = model.n // MOST_ROWS_TO_SIMULATE + 1
    count = SIMULATIONS if every < 5 else 5
    observed, draws = model.fit.outcomes[::every], model.simulate(count)[:, ::every]
    ends = [0.02, 0.98] if Trait.LONG_TAILED in model.family.traits else [0.001, 0.995]
    low, high = np.nanquantile(np.concatenate([*draws, *[observed] * count]), ends)
    if model.family.discrete:
        width = np.ceil((high - low + 1) / 30)
        edges = np.arange(np.floor(low), high + 2 * width, width) - 0.5
    else:
        edges = np.linspace(low, high, int(np.clip(np.sqrt(len(observed)), 6, 30)) + 1)
    x = (edges[1:] + edges[:-1]) / 2
    counts = model.response.counts[::every]
    shares = [np.histogram(values, edges, weights=counts)[0] / counts.sum() for values in (observed, *draws)]
    draw = np.repeat(np.arange(count, dtype=np.int32), len(x))
    simulated = {"x": np.tile(x, count), "y": np.concatenate(shares[1:]), "draw": draw}
    tables = {"data": {"x": x, "y": shares[0]}, "simulated": simulated}
    return Chart(_simulated_layout(outcome_title(model)), tables, "The data's distribution beside simulated ones.")
