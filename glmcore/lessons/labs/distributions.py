"""Each family's shape and variance, the links, and the three scales of a chance."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import scipy

from glmcore.explain.numbers import fixed, number, short
from glmcore.families import FAMILIES, Family, Response
from glmcore.families.links import LINKS
from glmcore.families.negative_binomial import NegativeBinomial
from glmcore.lessons.labs.scene import Control, Json, mark, plot, scene, slider, varying

COUNTS = np.arange(31)


def _law(family: Any, mean: Any, dispersion: float = 1.0, trials: int | None = None) -> Any:
    chosen: Family = FAMILIES[family] if isinstance(family, str) else family  # type: ignore[assignment]
    row = Response(np.zeros(1), np.ones(1), None if trials is None else np.array([trials]))
    return chosen.distribution(row, np.asarray(mean), dispersion)


def _family(law: Callable[..., Any], controls: list[Control], x: Any, tops: tuple[float, ...], note: str) -> Json:
    """`law` takes the controls' values, the first of which may be an array. `tops` ends the y axes and the means."""
    first, others, discrete = controls[0], controls[1:], x.dtype.kind == "i"
    swept = np.linspace(first.values[0], first.values[-1], 40)

    def moments(*values: Any) -> Any:
        return [np.ravel(moment) for moment in law(*values).stats()]

    @cache
    def at_controls(*values: Any) -> Json:
        frozen = law(*values)
        mean, variance = (float(np.ravel(moment)[0]) for moment in frozen.stats())
        return {"y": frozen.pmf(x) if discrete else frozen.pdf(x), "mean": mean, "variance": variance}

    def follow(pick: Callable[[Json], Any]) -> Json:
        return varying(lambda *values: pick(at_controls(*values)), *controls)

    mean = follow(lambda found: [found["mean"]])
    shape = plot(
        "The distribution",
        ("Response", x[0] - 0.6 * discrete, x[-1] + 0.6 * discrete),
        ("Probability" if discrete else "Density", 0, follow(lambda found: max(tops[0], 1.05 * found["y"].max()))),
        mark("bars" if discrete else "area", "blue", x, follow(lambda found: found["y"])),
        mark("upright", "red", mean, label="Mean"),
    )
    sweeps = [varying(lambda *v, i=i: moments(swept, *v)[i], *others) for i in (0, 1)]
    spread = plot(
        "How variance follows the mean",
        ("Mean", 0, tops[2]),
        ("Variance", 0, follow(lambda found: max(tops[1], 1.1 * found["variance"]))),
        mark("dashes", "grey", [0, tops[2]], [0, tops[2]], label="Variance = mean"),
        mark("line", "blue", *sweeps),
        mark("dots", "red", mean, follow(lambda found: [found["variance"]]), size=1.5),
    )
    figures = {"Mean": follow(lambda f: number(f["mean"])), "Variance": follow(lambda f: number(f["variance"]))}
    if discrete:
        figures["Chance of a zero"] = follow(lambda found: f"{found['y'][0]:.1%}")
    return scene([shape, spread], controls, figures, note)


def _mean(start: float = 4, label: str = "Mean") -> Control:
    return slider("mean", label, 0.5, 12, 0.5, start)


def poisson() -> Json:
    note = "One number sets everything: the variance equals the mean."
    return _family(lambda mu: _law("poisson", mu), [_mean(2)], COUNTS[:25], (0.4, 13, 13), note)


def negative_binomial() -> Json:
    theta = Control("theta", "θ", [0.5, 0.7, 1, 1.5, 2, 3, 4, 6, 10, 20, 50, 200], 4)
    note = "The variance is μ + μ²/θ. As θ grows, the Poisson returns."
    return _family(lambda mu, t: _law(NegativeBinomial(t), mu), [_mean(), theta], COUNTS, (0.25, 60, 13), note)


def binomial() -> Json:
    controls = [slider("p", "Probability", 0.05, 0.95, 0.05, 0.3), slider("trials", "Trials", 1, 20, 1, 10)]
    note = "The variance is np(1 − p): largest at one half, and always below the mean."
    return _family(lambda p, n: _law("binomial", p, trials=n), controls, COUNTS[:21], (0.4, 6, 20), note)


def gamma() -> Json:
    controls = [slider("mean", "Mean", 1, 10, 0.5, 4), slider("phi", "Dispersion φ", 0.05, 1, 0.05, 0.3)]
    note = "The variance is φμ², so the standard deviation is a fixed share of the mean."
    return _family(lambda *v: _law("gamma", *v), controls, 20 * np.linspace(0.02, 1, 70) ** 2, (0.4, 50, 11), note)


def inverse_gaussian() -> Json:
    controls = [slider("mean", "Mean", 1, 10, 0.5, 4), slider("phi", "Dispersion φ", 0.02, 0.3, 0.02, 0.1)]
    note, x = "The variance is φμ³, with a longer tail than the Gamma's.", 20 * np.linspace(0.02, 1, 70) ** 2
    return _family(lambda *v: _law("inverse_gaussian", *v), controls, x, (0.4, 100, 11), note)


class _WithZeros:
    def __init__(self, mu: Any, share: float) -> None:
        self.mu, self.share = mu, share

    def pmf(self, counts: Any) -> Any:
        return self.share * (counts == 0) + (1 - self.share) * scipy.stats.poisson.pmf(counts, self.mu)

    def stats(self) -> tuple[Any, Any]:
        mean = (1 - self.share) * self.mu
        return mean, mean * (1 + self.share * self.mu)


def zero_inflated() -> Json:
    controls = [_mean(6, "Mean of the Poisson part"), slider("zeros", "Share that is always zero", 0, 0.7, 0.05, 0.25)]
    note = "A mixture of certain zeros and Poisson counts. The spike lowers the mean and adds variance."
    return _family(_WithZeros, controls, COUNTS[:25], (0.4, 40, 13), note)


def poisson_scatter() -> Json:
    controls = [
        slider("start", "Mean at x = 0", 1, 8, 0.5, 2),
        slider("ratio", "Rate ratio per unit", 0.72, 1.28, 0.04, 1.24),
    ]
    x, luck = np.linspace(0, 10, 70), np.random.default_rng(3).uniform(size=70)

    def follow(work: Callable[[Any], Any]) -> Json:
        return varying(lambda start, ratio: work(start * ratio**x), *controls)

    def top(mu: Any) -> float:
        return max(30, 1.3 * mu.max())

    def quantile(share: Any) -> Json:
        return follow(lambda mu: scipy.stats.poisson.ppf(share, mu))

    picture = plot(
        "Poisson counts around a log-linear mean",
        ("x", -0.2, 10.2),
        ("Count", follow(lambda mu: -0.03 * top(mu)), follow(top)),
        mark("area", "blue", x, quantile(0.05), y2=quantile(0.95), label="5th to 95th percentile"),
        mark("line", "red", x, follow(lambda mu: mu), label="Mean"),
        mark("dots", "blue", x, quantile(luck), size=0.8),
    )
    figures = {
        "Mean at x = 10": follow(lambda mu: number(mu[-1])),
        "Standard deviation there": follow(lambda mu: number(mu[-1] ** 0.5)),
    }
    return scene(
        [picture],
        controls,
        figures,
        "The scatter is whole numbers, never negative, and wider where the mean is higher.",
    )


def links() -> Json:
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

    shares = {"logit": "blue", "probit": "orange", "cloglog": "green", "cauchit": "pink"}
    amounts = {"identity": "blue", "log": "orange", "sqrt": "green", "inverse": "pink"}
    plots = [
        panel("For a probability", ("Probability", -0.03, 1.03), shares),
        panel("For an amount", ("Mean", -2, 8), amounts),
    ]
    figures = {
        f"Mean under {name}": varying(lambda v, f=LINKS[name].mean: fixed(float(f(np.array(v))), 3), eta)
        for name in ("logit", "probit", "cloglog", "log")
    }
    return scene(plots, [eta], figures, "Each curve undoes a link: it carries η back to the mean.")


def odds() -> Json:
    p = slider("p", "Starting probability", 0.02, 0.98, 0.02, 0.2)
    factor = Control("ratio", "Odds ratio", [0.1, 0.2, 0.25, 0.5, 0.8, 0.9, 1, 1.1, 1.25, 2, 3, 4, 5, 10], 9)
    logit, grid = LINKS["logit"], np.linspace(-6.3, 6.3, 80)

    def follow(work: Callable[[Any], Any]) -> Json:
        """`work` takes the log odds before and after."""
        return varying(lambda start, ratio: work(logit.of_mean(start) + np.log([1, ratio])), p, factor)

    def pair(scale: Callable[[Any], Any], write: Callable[[float], str]) -> Json:
        return follow(lambda eta: " → ".join(map(write, scale(eta))))

    picture = plot(
        "The same step in log odds is not the same step in probability",
        ("Log odds", -6.3, 6.3),
        ("Probability", -0.03, 1.03),
        mark("line", "grey", grid, logit.mean(grid)),
        mark("line", "orange", follow(lambda eta: eta[[0, 1, 1]]), follow(lambda eta: logit.mean(eta[[0, 0, 1]]))),
        mark("dots", "blue", follow(lambda e: e[:1]), follow(lambda e: logit.mean(e[:1])), size=1.5, label="Before"),
        mark("dots", "red", follow(lambda e: e[1:]), follow(lambda e: logit.mean(e[1:])), size=1.5, label="After"),
    )
    figures = {
        "Probability": pair(logit.mean, lambda v: fixed(v, 3)),
        "Odds": pair(np.exp, lambda v: short(v, 3)),
        "Log odds": pair(lambda eta: eta, lambda v: fixed(v + 1e-12, 2)),
    }
    return scene(
        [picture],
        [p, factor],
        figures,
        "Odds are p / (1 − p). An odds ratio multiplies them, and adds its log to the log odds.",
    )
