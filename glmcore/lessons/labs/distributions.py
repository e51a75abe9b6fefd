"""The labs on each family's shape and variance, on the links, and on probability, odds and log odds."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import scipy

from glmcore.explain.numbers import fixed, number, short
from glmcore.families import FAMILIES, Family, Response
from glmcore.families.links import LINKS
from glmcore.families.negative_binomial import NegativeBinomial
from glmcore.lessons.labs.scene import Control, Json, mark, plot, scene, slider, varying

COUNTS, AMOUNTS = np.arange(31), 20 * np.linspace(0.02, 1, 70) ** 2


def _distribution(family: Any, mean: Any, dispersion: float = 1.0, trials: int | None = None) -> Any:
    chosen: Family = FAMILIES[family] if isinstance(family, str) else family  # type: ignore[assignment]
    row = Response(np.zeros(1), np.ones(1), None if trials is None else np.array([trials]))
    return chosen.distribution(row, np.asarray(mean), dispersion)


def _family_scene(distribution: Callable, controls: list[Control], x: Any, axis_ends: tuple, note: str) -> Json:
    """Plot a distribution beside its variance against its mean.

    `distribution` takes the controls' values, of which the first may be an array. `axis_ends` are the upper ends
    of the probability, the variance and the mean.
    """
    first, others, discrete = controls[0], controls[1:], x.dtype.kind == "i"
    swept = np.linspace(first.values[0], first.values[-1], 40)

    @cache
    def at_controls(*values: Any) -> Json:
        frozen = distribution(*values)
        mean, variance = (float(np.ravel(moment)[0]) for moment in frozen.stats())
        return {"y": frozen.pmf(x) if discrete else frozen.pdf(x), "mean": mean, "variance": variance}

    def vary(pick: Callable[[Json], Any]) -> Json:
        return varying(lambda *values: pick(at_controls(*values)), *controls)

    mean = vary(lambda found: [found["mean"]])
    shape = plot(
        "The distribution",
        ("Response", x[0] - 0.6 * discrete, x[-1] + 0.6 * discrete),
        ("Probability" if discrete else "Density", 0, vary(lambda found: max(axis_ends[0], 1.05 * found["y"].max()))),
        mark("bars" if discrete else "area", "blue", x, vary(lambda found: found["y"])),
        mark("upright", "red", mean, label="Mean"),
    )
    sweeps = [varying(lambda *v, i=i: np.ravel(distribution(swept, *v).stats()[i]), *others) for i in (0, 1)]
    spread = plot(
        "How variance follows the mean",
        ("Mean", 0, axis_ends[2]),
        ("Variance", 0, vary(lambda found: max(axis_ends[1], 1.1 * found["variance"]))),
        mark("dashes", "grey", [0, axis_ends[2]], [0, axis_ends[2]], label="Variance = mean"),
        mark("line", "blue", *sweeps),
        mark("dots", "red", mean, vary(lambda found: [found["variance"]]), size=1.5),
    )
    figures = {"Mean": vary(lambda f: number(f["mean"])), "Variance": vary(lambda f: number(f["variance"]))}
    if discrete:
        figures["Chance of a zero"] = vary(lambda found: f"{found['y'][0]:.1%}")
    return scene([shape, spread], controls, figures, note)


def _mean_slider(start: float = 4, label: str = "Mean") -> Control:
    return slider("mean", label, 0.5, 12, 0.5, start)


def poisson_scene() -> Json:
    note = "One number sets everything: the variance equals the mean."
    return _family_scene(lambda mu: _distribution("poisson", mu), [_mean_slider(2)], COUNTS[:25], (0.4, 13, 13), note)


def negative_binomial_scene() -> Json:
    controls = [_mean_slider(), Control("theta", "θ", [0.5, 0.7, 1, 1.5, 2, 3, 4, 6, 10, 20, 50, 200], 4)]
    note = "The variance is μ + μ²/θ. As θ grows, the Poisson returns."
    return _family_scene(lambda mu, t: _distribution(NegativeBinomial(t), mu), controls, COUNTS, (0.25, 60, 13), note)


def binomial_scene() -> Json:
    controls = [slider("p", "Probability", 0.05, 0.95, 0.05, 0.3), slider("trials", "Trials", 1, 20, 1, 10)]
    note = "The variance is np(1 − p): largest at one half, and always below the mean."
    return _family_scene(lambda p, n: _distribution("binomial", p, trials=n), controls, COUNTS[:21], (0.4, 6, 20), note)


def gamma_scene() -> Json:
    controls = [slider("mean", "Mean", 1, 10, 0.5, 4), slider("phi", "Dispersion φ", 0.05, 1, 0.05, 0.3)]
    note = "The variance is φμ², so the standard deviation is a fixed share of the mean."
    return _family_scene(partial(_distribution, "gamma"), controls, AMOUNTS, (0.4, 50, 11), note)


def inverse_gaussian_scene() -> Json:
    controls = [slider("mean", "Mean", 1, 10, 0.5, 4), slider("phi", "Dispersion φ", 0.02, 0.3, 0.02, 0.1)]
    note = "The variance is φμ³, with a longer tail than the Gamma's."
    return _family_scene(partial(_distribution, "inverse_gaussian"), controls, AMOUNTS, (0.4, 100, 11), note)


class _ZeroInflatedCounts:
    def __init__(self, mu: Any, share: float) -> None:
        self.mu, self.share = mu, share

    def pmf(self, counts: Any) -> Any:
        return self.share * (counts == 0) + (1 - self.share) * scipy.stats.poisson.pmf(counts, self.mu)

    def stats(self) -> tuple[Any, Any]:
        mean = (1 - self.share) * self.mu
        return mean, mean * (1 + self.share * self.mu)


def zero_inflated_scene() -> Json:
    mean = _mean_slider(6, "Mean of the Poisson part")
    zeros = slider("zeros", "Share that is always zero", 0, 0.7, 0.05, 0.25)
    note = "A mixture of certain zeros and Poisson counts. The spike lowers the mean and adds variance."
    return _family_scene(_ZeroInflatedCounts, [mean, zeros], COUNTS[:25], (0.4, 40, 13), note)


def poisson_scatter_scene() -> Json:
    at_zero = slider("start", "Mean at x = 0", 1, 8, 0.5, 2)
    controls = [at_zero, slider("ratio", "Rate ratio per unit", 0.72, 1.28, 0.04, 1.24)]
    x, uniforms = np.linspace(0, 10, 70), np.random.default_rng(3).uniform(size=70)

    def vary(compute: Callable[[Any], Any]) -> Json:
        return varying(lambda start, ratio: compute(start * ratio**x), *controls)

    def y_limit(mu: Any) -> float:
        return max(30, 1.3 * mu.max())

    def quantile(share: Any) -> Json:
        return vary(lambda mu: scipy.stats.poisson.ppf(share, mu))

    picture = plot(
        "Poisson counts around a log-linear mean",
        ("x", -0.2, 10.2),
        ("Count", vary(lambda mu: -0.03 * y_limit(mu)), vary(y_limit)),
        mark("area", "blue", x, quantile(0.05), y2=quantile(0.95), label="5th to 95th percentile"),
        mark("line", "red", x, vary(lambda mu: mu), label="Mean"),
        mark("dots", "blue", x, quantile(uniforms), size=0.8),
    )
    figures = {
        "Mean at x = 10": vary(lambda mu: number(mu[-1])),
        "Standard deviation there": vary(lambda mu: number(mu[-1] ** 0.5)),
    }
    note = "The scatter is whole numbers, never negative, and wider where the mean is higher."
    return scene([picture], controls, figures, note)


def links_scene() -> Json:
    eta, grid = slider("eta", "Linear predictor η", -4, 4, 0.1, 1), np.linspace(-4, 4, 81)
    here = varying(lambda value: [value], eta)

    def panel(title: str, y: tuple, colours: dict[str, str]) -> Json:
        marks = [mark("upright", "grey", here)]
        for name, colour in colours.items():
            link = LINKS[name]
            valid = grid if y[0] == "Probability" or name in ("identity", "log") else np.linspace(0.02, 4, 100)
            point = varying(lambda v, f=link.mean, low=valid[0]: f(np.array([v])) if v >= low else [], eta)
            marks += [mark("line", colour, valid, link.mean(valid), label=name), mark("dots", colour, here, point)]
        return plot(title, ("η", -4, 4), y, *marks)

    share_links = {"logit": "blue", "probit": "orange", "cloglog": "green", "cauchit": "pink"}
    amount_links = {"identity": "blue", "log": "orange", "sqrt": "green", "inverse": "pink"}
    shares = panel("For a probability", ("Probability", -0.03, 1.03), share_links)
    amounts = panel("For an amount", ("Mean", -2, 8), amount_links)
    figures = {
        f"Mean under {name}": varying(lambda v, f=LINKS[name].mean: fixed(float(f(np.array(v))), 3), eta)
        for name in ("logit", "probit", "cloglog", "log")
    }
    return scene([shares, amounts], [eta], figures, "Each curve undoes a link: it carries η back to the mean.")


def odds_scene() -> Json:
    p = slider("p", "Starting probability", 0.02, 0.98, 0.02, 0.2)
    factor = Control("ratio", "Odds ratio", [0.1, 0.2, 0.25, 0.5, 0.8, 0.9, 1, 1.1, 1.25, 2, 3, 4, 5, 10], 9)
    logit, grid = LINKS["logit"], np.linspace(-6.3, 6.3, 80)

    def vary(compute: Callable[[Any], Any]) -> Json:
        """A part of the scene that is computed from the log odds before and after."""
        return varying(lambda start, ratio: compute(logit.to_eta(start) + np.log([1, ratio])), p, factor)

    def before_and_after(scale: Callable[[Any], Any], write: Callable[[float], str]) -> Json:
        return vary(lambda eta: " → ".join(map(write, scale(eta))))

    picture = plot(
        "The same step in log odds is not the same step in probability",
        ("Log odds", -6.3, 6.3),
        ("Probability", -0.03, 1.03),
        mark("line", "grey", grid, logit.mean(grid)),
        mark("line", "orange", vary(lambda eta: eta[[0, 1, 1]]), vary(lambda eta: logit.mean(eta[[0, 0, 1]]))),
        mark("dots", "blue", vary(lambda e: e[:1]), vary(lambda e: logit.mean(e[:1])), size=1.5, label="Before"),
        mark("dots", "red", vary(lambda e: e[1:]), vary(lambda e: logit.mean(e[1:])), size=1.5, label="After"),
    )
    figures = {
        "Probability": before_and_after(logit.mean, lambda v: fixed(v, 3)),
        "Odds": before_and_after(np.exp, lambda v: short(v, 3)),
        "Log odds": before_and_after(lambda eta: eta, lambda v: fixed(v + 1e-12, 2)),
    }
    note = "Odds are p / (1 − p). An odds ratio multiplies them, and adds its log to the log odds."
    return scene([picture], [p, factor], figures, note)
