"""The lab that simulates counts with faults that the reader sets, and shows the diagnostics and the coverage."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import scipy

from glmcore.charts import residuals as charts
from glmcore.diagnosis import findings
from glmcore.explain.numbers import fixed, percent
from glmcore.families.links import LINKS
from glmcore.lessons.labs.irls import information_matrix, irls_step
from glmcore.lessons.labs.scene import Control, Json, mark, padded_range, plot, scene, slider
from glmcore.models.model import fit
from glmcore.support.arrays import Floats, Integers
from glmcore.tables.predictions import predict

SAMPLES, BASE_MEAN, SITES = 500, 5.0, 8
# Rows share twenty values of x, so that a sample's fit needs only twenty means and 500 fits take milliseconds.
GRID = np.linspace(-1, 1, 20)
MODELS = ("Poisson", "Quasi-Poisson", "Negative binomial", "The same, with x²")
CONTROLS = [
    Control("rows", "Sample size", [20, 40, 60, 80, 100, 140, 200, 300, 400], 4),
    slider("effect", "Effect", -1, 1, 0.1, 0.6),
    slider("clumping", "Overdispersion, 1/θ", 0, 1, 0.05, 0),
    slider("zeros", "Extra zeros", 0, 0.5, 0.05, 0, write=percent),
    slider("curvature", "Curvature", -1.5, 1, 0.1, 0),
    slider("outlier", "Outlier, added", 0, 60, 5, 0),
]


@dataclass(frozen=True)
class TrueModel:
    """The true model of the simulated counts, with the faults planted in it."""

    rows: int = 100
    effect: float = 0.6  # the slope of the log mean at x = 0, which is what an interval should cover
    clumping: float = 0
    zeros: float = 0
    curvature: float = 0
    outlier: float = 0
    grouping: float = 0  # the SD between sites, on the log scale

    @property
    def sites(self) -> Integers:
        """Each row's site, dealt out at random so that it has nothing to do with x."""
        return np.random.default_rng(0).permutation(self.rows) % SITES

    @property
    def x(self) -> Floats:
        return np.tile(GRID, self.rows // len(GRID))

    def count_mean(self, x: Floats) -> Floats:
        return BASE_MEAN * np.exp(self.effect * x + self.curvature * x**2)

    def samples(self, count: int, seed: int = 1) -> Floats:
        """Simulate responses, a sample in each row. A lone one is drawn by quantiles, so that its points slide."""
        rng, mu, shape = np.random.default_rng(seed), self.count_mean(self.x), (count, self.rows)
        uniforms = rng.uniform(size=(count, self.rows, 3))
        if self.grouping:  # evenly spread, as a few random sites could all be alike
            site_effects = self.grouping * rng.permutation(scipy.special.ndtri((np.arange(SITES) + 0.5) / SITES))
            mu = mu * np.exp(site_effects)[self.sites]
        theta = 1 / self.clumping if self.clumping else None
        if count == 1:
            multipliers = scipy.stats.gamma.ppf(uniforms[..., 1], theta) / theta if theta else 1
            y = scipy.stats.poisson.ppf(uniforms[..., 0], mu * multipliers)
        else:
            y = rng.poisson(mu * (rng.gamma(theta, 1 / theta, shape) if theta else 1), shape).astype(float)
        y[uniforms[..., 2] < self.zeros] = 0
        y[:, 2] += self.outlier
        return y


@np.errstate(all="ignore")
def slope_intervals(y: Floats) -> dict[str, tuple[Floats, Floats]]:
    """Each model's slope in every sample, and half the width of its 95% Wald interval."""
    count, rows = y.shape
    repeats, link = rows // len(GRID), LINKS["log"]
    grouped = y.reshape(count, repeats, len(GRID))
    means = grouped.mean(axis=1) + 1e-8
    # How many of a sample's counts exceed 0, 1, 2 and so on: all that the likelihood of θ needs beyond the means.
    top = int(y.max()) + 1
    tally = np.bincount((y.astype(int) + top * np.arange(count)[:, None]).ravel(), minlength=count * top)
    above = rows - tally.reshape(count, top).cumsum(axis=1)

    def likeliest_theta(mu: Floats) -> Floats:
        low, high = np.full((count, 1), -4.0), np.full((count, 1), 10.0)
        for _ in range(12):
            theta = np.exp(middle := (low + high) / 2)
            score = (above / (theta + np.arange(top))).sum(axis=1)
            score += repeats * ((mu - means) / (theta + mu) - np.log1p(mu / theta)).sum(axis=1)
            low, high = np.where(score[:, None] > 0, middle, low), np.where(score[:, None] > 0, high, middle)
        return theta

    def fitted(degree: int, rounds: int) -> tuple[Floats, Floats, Floats]:
        design, eta = np.vander(GRID, degree + 1, increasing=True), np.log(means + 0.5)
        theta: Any = np.inf
        for round_ in range(rounds + 1):
            theta = likeliest_theta(np.exp(eta)) if round_ else theta
            for _ in range(3 if round_ else 6):
                _, weights, beta = irls_step(design, means, repeats, eta, link, lambda mu, t=theta: mu + mu**2 / t)
                eta = np.clip(beta @ design.T, -12, 12)
        return beta[:, 1], np.sqrt(np.linalg.inv(information_matrix(design, weights))[:, 1, 1]), np.exp(eta)

    slope, error, mu = fitted(1, 0)
    dispersion = ((grouped - mu[:, None]) ** 2 / mu[:, None]).sum(axis=(1, 2)) / (rows - 2)
    z, t = scipy.special.ndtri(0.975), scipy.special.stdtrit(rows - 2, 0.975)
    found = [(slope, z * error), (slope, t * error * np.sqrt(dispersion))]
    found += [(each[0], z * each[1]) for each in (fitted(1, 2), fitted(2, 2))]
    return dict(zip(MODELS, found, strict=True))


def interval_coverage(truth: TrueModel) -> dict[str, float]:
    intervals = slope_intervals(truth.samples(SAMPLES))
    return {name: float(np.mean(np.abs(slope - truth.effect) <= half)) for name, (slope, half) in intervals.items()}


def residual_marks(chart: Any) -> list[Json]:
    """Turn one of the workbench's diagnostic charts into the marks of a lab's plot."""
    band, points = chart.tables["band"], chart.tables["points"]
    return [
        mark("area", "grey", band["x"], band["y"], y2=band["y2"]),
        mark("dots", "blue", points["x"], points["y"], size=0.7),
        mark("line", "orange", band["x"], band["trend"]),
    ]


@lru_cache(maxsize=256)
def truth_scene(*positions: int) -> Json:
    """The lab's scene at these control positions, which are too many to work out beforehand."""
    truth = TrueModel(*(c.values[i] for c, i in zip(CONTROLS, positions or [c.start for c in CONTROLS], strict=True)))
    sample = pd.DataFrame({"x": truth.x, "y": truth.samples(1, seed=6)[0]})
    model = fit("y ~ x", sample, "poisson")
    residuals = charts.ResidualPlotData(model, "quantile_residual")
    residuals.values = np.clip(residuals.values, -5.8, 5.8)
    y_limit = max(3.5, np.abs(residuals.values).max() + 0.3)
    y_axis = "Quantile residual", -y_limit, y_limit
    against, qq = map(residual_marks, (charts.residuals_against_fitted(residuals), charts.residual_qq_plot(residuals)))
    top, fitted = max(20, sample["y"].max() * 1.06), predict(model, pd.DataFrame({"x": GRID}))["estimate"].to_numpy()
    plots = [
        plot(
            "One sample",
            ("x", -1.08, 1.08),
            ("Count", -0.04 * top, top),
            mark("dots", "blue", truth.x, sample["y"].to_numpy(), size=0.7),
            mark("dashes", "green", GRID, truth.count_mean(GRID) * (1 - truth.zeros), label="Truth"),
            mark("line", "red", GRID, fitted, label="Poisson fit"),
        ),
        plot("Its residuals", ("Fitted mean", *padded_range(model.fit.fitted)), y_axis, *against),
        plot("Their Q–Q plot", ("Normal quantile", -3.2, 3.2), y_axis, *qq),
    ]
    figures = {name: f"{fixed(100 * share)}%" for name, share in interval_coverage(truth).items()}
    first = findings(model, brief=True)[0]
    note = (
        "The checks find no fault in this sample." if first.status == "ok" else f"In this one sample: {first.message}"
    )
    caption = f"95% intervals that cover the true slope at x = 0, in {SAMPLES} samples (chance allows 93% to 97%)"
    return scene(plots, CONTROLS, figures, note, live=True, caption=caption)
