"""The four standard diagnostic plots, and residuals against a predictor."""

import math

import altair as alt
import numpy as np
from scipy import special

from glmcore.charts.base import GREY, ORANGE, Chart, Layers, cached_layout, table, text_column
from glmcore.charts.correlation import correlation_by_lag_plot
from glmcore.charts.dates import with_date_axis
from glmcore.charts.elements import band, heading, level_axis, x_axis, y_axis
from glmcore.charts.points import clickable, local_linear_trend, point_layer, point_table, thinned_scatter, trend_line
from glmcore.charts.survival import effect_over_time_plot
from glmcore.explain.numbers import short
from glmcore.formula.values import Factor, take_rows
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.tables.observations import COLUMNS

MOST_CASES = 100_000
KINDS = {
    "quantile_residual": "Quantile",
    "standardized_residual": "Standardised deviance",
    "deviance_residual": "Deviance",
    "pearson_residual": "Pearson",
    "response_residual": "Response",
}


def available_residual_kinds(model: Model) -> list[str]:
    """The kinds of residual that suit the model. The first, and default, is nearest to normal under a correct model."""
    kinds = list(KINDS)
    # A mixed model's other residuals are shrunken, and rise with its fitted values, even where it is right.
    if model.categories or model.is_mixed or model.is_censored:  # nor has a censored row a residual of its own
        return kinds[:1]
    return kinds[1:] if not model.family.has_likelihood or model.family.is_normal else kinds


class ResidualPlotData:
    """One kind of residual of one model, with the fitted values and row labels that its plots share."""

    def __init__(self, model: Model, kind: str, marked: Mask | None = None) -> None:
        self.model, self.kind, self.marked_rows = model, kind, marked
        self.cases: slice | Integers = slice(None)
        if model.frequencies is None:
            self.values = COLUMNS[kind](model)
        else:
            self.cases, self.values = _residuals_by_case(model, kind)
        self.index, self.position = model.frame.index[self.cases], model.residuals.position[1][self.cases]
        self.marked = None if marked is None else marked[self.cases]
        self.title = "Std. residual" if kind == "standardized_residual" else f"{KINDS[kind]} residual"
        self.should_be_normal = kind == "quantile_residual" or model.family.is_normal


def _residuals_by_case(model: Model, kind: str) -> tuple[Integers, Floats]:
    """A residual for each case behind a table of frequencies, or for a fair sample of very many."""
    rng, counts = np.random.default_rng(0), model.response.counts
    counts = counts * min(1, MOST_CASES / counts.sum())
    cases = np.repeat(np.arange(model.n), np.floor(counts + rng.random(model.n)).astype(np.intp))
    if kind != "quantile_residual" or not model.family.has_point_mass or (distribution := model.distribution()) is None:
        return cases, COLUMNS[kind](model)[cases]
    below = distribution.cdf(model.fit.outcomes)[cases] - distribution.pmf(model.fit.outcomes)[cases] * rng.random(
        len(cases)
    )
    return cases, special.ndtri(np.clip(below, 1e-15, 1 - 1e-15))


@cached_layout
def _trend_layout(title: str, hint: str, x_title: str, y_title: str, levels: tuple[str, ...] = ()) -> Layers:
    x, y = x_axis(x_title), y_axis(y_title)
    if not levels:
        return alt.layer(band(x, y), clickable(point_layer(x, y)), trend_line(x), title=heading(title, hint))
    x, names = level_axis(x_title, levels)
    bars = table("band").mark_rule(color=GREY, opacity=0.3, strokeWidth=max(2, 120 // len(levels)))
    means = table("band").mark_point(color=ORANGE, filled=True, opacity=1, size=70, shape="diamond")
    layers = bars.encode(x, y, y2="y2:Q"), clickable(point_layer(x, y)), means.encode(x, y="trend:Q")
    return alt.layer(*layers, title=heading(title, hint)).add_params(names)


def _scatter_with_trend(residuals: ResidualPlotData, x: Floats, y: Floats, titles: tuple[str, str, str, str]) -> Chart:
    """A scatter with a smooth trend. `titles` are the heading, the hint, and those of the x and y axes."""
    trend = local_linear_trend(x, y, _finite_mean(y))
    tables = {"points": thinned_scatter(x, y, residuals.index, residuals.marked), "band": trend}
    if not len(trend["x"]):
        titles = titles[0], "Too few for a trend; seek a pattern", *titles[2:]
    return Chart(_trend_layout(*titles), tables, f"{titles[0]}: {titles[3]} against {titles[2]}. {titles[1]}.")


def residuals_against_fitted(residuals: ResidualPlotData) -> Chart:
    x_title = residuals.model.residuals.position[0]
    titles = "Residuals against fitted", "The line should stay in the band", x_title, residuals.title
    return _scatter_with_trend(residuals, residuals.position, residuals.values, titles)


def scale_location_plot(residuals: ResidualPlotData) -> Chart:
    model, spread = residuals.model, np.sqrt(np.abs(residuals.values))
    titles = "Scale–location", "A slope means uneven spread", model.residuals.position[0], "√|residual|"
    return _scatter_with_trend(residuals, residuals.position, spread, titles)


def standard_plots(residuals: ResidualPlotData) -> list[Chart]:
    """The four diagnostic plots. The third is of what the model most assumes: even spread, or else how it uses time."""
    model = residuals.model
    if model.stratified and model.is_censored:
        third = effect_over_time_plot(model)
    else:
        third = correlation_by_lag_plot(model) if model.correlation else scale_location_plot(residuals)
    return [residuals_against_fitted(residuals), residual_qq_plot(residuals), third, leverage_plot(residuals)]


def residuals_against_order(residuals: ResidualPlotData) -> Chart:
    titles = "Residuals in row order", "Waves mean that neighbours are alike", "Position in the table", residuals.title
    order = np.arange(1.0, len(residuals.values) + 1)
    return _scatter_with_trend(residuals, order, residuals.values, titles)


def residuals_against_column(residuals: ResidualPlotData, column: str) -> Chart:
    frame, y, labels = residuals.model.frame, residuals.values, residuals.model.labels
    title, x_title = f"Residuals against {labels.title(column)}", labels.with_unit(column)
    values = take_rows(frame.column(column), residuals.cases)
    if not isinstance(values, Factor):
        titles = title, "A bend means that a curve is missing", x_title, residuals.title
        return with_date_axis(_scatter_with_trend(residuals, np.asarray(values), y, titles), values)
    codes = (factor := values.recoded(values.seen_levels())).codes
    known = np.isfinite(y) & (codes >= 0)
    counts = np.maximum(np.bincount(codes[known], minlength=len(factor.levels)), 1)
    centre = _finite_mean(y)
    half = -special.ndtri(0.025 / len(counts)) * np.sqrt(_finite_mean((y - centre) ** 2) / counts)
    means = np.bincount(codes[known], y[known], len(counts)) / counts
    tables = {
        "points": thinned_scatter(jittered(codes), np.where(known, y, np.nan), residuals.index, residuals.marked),
        "band": {"x": np.arange(len(counts), dtype=float), "y": centre - half, "y2": centre + half, "trend": means},
    }
    hint, levels = "Spreads should match; means stay in the bars", labels.levels(column, factor.levels)
    return Chart(_trend_layout(title, hint, x_title, residuals.title, levels), tables, f"{title}. {hint}.")


def jittered(codes: Integers, width: float = 0.5) -> Floats:
    """The codes with an even jitter, by the golden ratio, so that points hold still from one fit to the next."""
    return codes + width * (np.arange(len(codes)) * 0.6180339887 % 1 - 0.5)


def _finite_mean(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else 0.0


@cached_layout
def _qq_layout(y_title: str, hint: str) -> Layers:
    x, y = x_axis("Normal quantile"), y_axis(y_title)
    line = table("band").mark_line(color=GREY, strokeDash=[3, 3], strokeWidth=1).encode(x, y="trend:Q")
    return alt.layer(band(x, y), line, clickable(point_layer(x, y)), title=heading("Q–Q", hint))


def residual_qq_plot(residuals: ResidualPlotData) -> Chart:
    values = residuals.values
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    n = len(order)
    ranks = np.arange(n) if n <= 300 else spaced_ranks(n)
    if residuals.marked is not None:
        ranks = np.union1d(ranks, np.flatnonzero(residuals.marked[order])[:300])
    offset = 0.375 if n <= 10 else 0.5  # R's ppoints
    expected = special.ndtri((ranks + 1 - offset) / (n + 1 - 2 * offset))
    rows, counts = order[ranks], np.diff(ranks, append=n)
    standard = residuals.kind in ("quantile_residual", "standardized_residual")
    centre, scale = (0, 1) if standard or not n else (_finite_mean(values), values[order].std())
    few = np.unique(np.linspace(0, len(ranks) - 1, min(len(ranks), 60)).astype(int))
    limits = order_statistic_band(ranks[few], n) if residuals.should_be_normal else (expected[few],) * 2
    low, high, line = (centre + scale * quantiles for quantiles in (*limits, expected[few]))
    dots = point_table(expected, values[rows], residuals.index, rows, counts, residuals.marked)
    tables = {"points": dots, "band": {"x": expected[few], "y": low, "y2": high, "trend": line}}
    hint = "Points should stay in the band" if residuals.should_be_normal else "Need not be normal; seek strays"
    return Chart(_qq_layout(residuals.title, hint), tables, f"Normal Q–Q plot of the residuals. {hint}.")


def spaced_ranks(n: int) -> Integers:
    """Ranks out of `n` that are evenly spaced along a normal Q–Q plot, with all of the 25 most extreme at each end."""
    reach = -special.ndtri(0.5 / n)
    spaced = (special.ndtr(np.linspace(-reach, reach, 100)) * n).astype(np.intp)
    return np.unique(np.concatenate([np.arange(25), np.minimum(spaced, n - 1), n - 1 - np.arange(25)]))


def order_statistic_band(ranks: Integers, n: int) -> tuple[Floats, Floats]:
    """A simultaneous 95% band for a normal Q–Q plot: equal local levels (Aldor-Noiman et al., 2013), approximated."""
    size = max(n, 16)
    tail = 0.05 / (2 * math.log(size) * math.log(math.log(size))) / 2 * 0.75
    low, high = (special.ndtri(special.betaincinv(ranks + 1, n - ranks, p)) for p in (tail, 1 - tail))
    return low, high


@cached_layout
def _leverage_layout(y_title: str) -> Layers:
    x, y = x_axis("Leverage", zero=True).axis(tickCount=3), y_axis(y_title)
    contours = table("contours").mark_line(color=GREY, strokeDash=[4, 3], strokeWidth=1).encode(x, y, detail="line:N")
    labels = table("labels").mark_text(color=GREY, align="right", baseline="bottom", dy=-2, fontSize=10)
    title = heading("Leverage", "Cook's distance over 0.5 is large")
    return alt.layer(contours, labels.encode(x, y, text="text:N"), clickable(point_layer(x, y)), title=title)


def leverage_plot(residuals: ResidualPlotData) -> Chart:
    model = residuals.model
    hat, cook = COLUMNS["leverage"](model), COLUMNS["cooks_distance"](model)
    signs = residuals.values if model.frequencies is None else COLUMNS["quantile_residual"](model)
    # The residual that gives each row its own Cook's distance, so that the contours hold for every family.
    with np.errstate(all="ignore"):
        y = np.copysign(np.sqrt(cook * model.residuals.effective_rank * (1 - hat) / hat), signs)
    shown = thinned_scatter(hat, y, model.frame.index, residuals.marked_rows)
    largest = np.max(cook, where=np.isfinite(cook), initial=0)
    # R's contours, 0.5 and 1, are out of sight in most healthy fits. Those get one just beyond their worst row.
    nearby = 1
    if largest > 0:
        decade = 10 ** math.floor(math.log10(largest))
        nearby = min((m * decade for m in (1, 2, 5, 10) if m * decade >= largest), default=1)
    levels = [0.5, 1.0] if nearby >= 0.5 else [nearby]
    right, top = shown["x"].max(initial=1e-9) * 1.05, max(np.abs(shown["y"]).max(initial=0) * 1.1, 2.5)
    lines: dict[str, list] = {"x": [], "y": [], "line": []}
    labels: dict[str, list] = {"x": [], "y": [], "text": []}
    for level in levels:
        if (left := 1 / (1 + top**2 / (level * model.residuals.effective_rank))) < min(right, 0.999):
            grid = np.geomspace(left, min(right, 0.999), 16)
            height = np.sqrt(level * model.residuals.effective_rank * (1 - grid) / grid)
            lines["x"] += [*grid, *grid]
            lines["y"] += [*height, *-height]
            lines["line"] += [f"{sign}{level}" for sign in "+-" for _ in grid]
            side = -1 if level < levels[-1] else 1  # two labels on one side would touch
            for name, value in zip(labels, (grid[-1], side * height[-1], short(level)), strict=True):
                labels[name].append(value)
    # A mixed model's leverage is of the observed information, which can be far from a row's variance.
    is_pearson = len(model.parts) == 1 and (model.is_linear or not model.is_mixed) and not model.is_censored
    y_title = "Std. Pearson residual" if is_pearson else "Generalised residual"
    tables = {
        "points": shown,
        "contours": {"x": np.array(lines["x"]), "y": np.array(lines["y"]), "line": text_column(lines["line"])},
        "labels": {"x": np.array(labels["x"]), "y": np.array(labels["y"]), "text": text_column(labels["text"])},
    }
    description = "Standardised residuals against leverage, with contours of Cook's distance."
    return Chart(_leverage_layout(y_title), tables, description)
