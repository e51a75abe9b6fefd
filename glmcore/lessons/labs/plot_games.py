"""Three games for reading plots. Each round comes from a seed."""

from typing import Any

import numpy as np
import pandas as pd

from glmcore.charts import residuals as charts
from glmcore.explain.numbers import fixed
from glmcore.lessons.labs.scene import Control, Json, mark, padded_range, plot, scene, slider, varying
from glmcore.lessons.labs.simulated_truth import SITES, TrueModel, residual_marks
from glmcore.models.model import fit
from glmcore.support.arrays import Floats

STRENGTH = Control("strength", "Size of the fault", ["faint", "mild", "clear", "strong", "glaring"], 2)
# The setting that plants each fault, its value when glaring, and how it shows.
FAULTS = {
    "A curve": ("curvature", -1.6, "the residuals arch, high in the middle and low at both ends"),
    "Overdispersion": (
        "clumping",
        0.6,
        "the residuals spread too far both ways, so the Q–Q plot is too steep, at every site alike",
    ),
    "Extra zeros": ("zeros", 0.3, "a separate string of low residuals sinks as the fitted mean grows"),
    "An outlier": ("outlier", 25, "one residual stands far above the rest"),
    "Grouped rows": ("grouping", 0.7, "whole sites lie high or low, which the other plots mistake for overdispersion"),
}
SEEN_AGAINST_FITTED = list(FAULTS)[:-1]


def _poisson_residuals(x: Floats, y: Floats, seed: int) -> charts.ResidualPlotData:
    # Quantile residuals are jittered by row label, so each plot needs labels of its own.
    table = pd.DataFrame({"x": x, "y": y}, index=np.arange(len(x)) + 1000 * seed)
    residuals = charts.ResidualPlotData(fit("y ~ x", table, "poisson"), "quantile_residual")
    residuals.values = np.clip(residuals.values, -5.5, 5.5)
    return residuals


def _residuals_with_fault(fault: str, strength: str, seed: int) -> charts.ResidualPlotData:
    setting, most, _ = FAULTS[fault]
    size = most * (STRENGTH.values.index(strength) + 1) / len(STRENGTH.values)
    change: dict[str, Any] = {setting: round(size) if setting == "outlier" else size}
    truth = TrueModel(**change)
    return _poisson_residuals(truth.x, truth.samples(1, seed)[0], seed)


def _fault_for_round(seed: int, faults: list[str]) -> str:
    """Choose a round's fault, so that every fault comes once before any comes twice."""
    return str(np.random.default_rng([seed // len(faults), 1]).permutation(faults)[seed % len(faults)])


def line_up_scene(seed: int = 0) -> Json:
    """Hide the real residual plot among decoys that are simulated from its fit and refitted (Buja et al., 2009)."""
    fault, rng, count = _fault_for_round(seed, SEEN_AGAINST_FITTED), np.random.default_rng(seed), 8
    place = int(rng.integers(count))
    pick = Control("pick", "Your pick", list(range(-1, count)), kind="hidden")

    def panels(strength: str) -> list[Json]:
        real, rng = _residuals_with_fault(fault, strength, seed), np.random.default_rng([seed, 2])
        shown = [
            _poisson_residuals(TrueModel().x, rng.poisson(real.model.fit.fitted), seed + i + 1) for i in range(count)
        ]
        shown[place] = real
        top = 1.08 * max(np.abs(each.values).max() for each in shown)
        plots = []
        for i, each in enumerate(shown):
            title = varying(lambda p, i=i: f"{i + 1}: the real one" if p >= 0 and i == place else str(i + 1), pick)
            colour = varying(lambda p, i=i: "red" if p >= 0 and i == place else "blue", pick)
            means = each.model.fit.fitted
            marks = mark("level", "grey", y=[0]), mark("dots", colour, means, each.values, size=0.5)
            plots.append(plot(title, (None, *padded_range(means)), (None, -top, top), *marks, sets={"pick": i + 1}))
        return plots

    def feedback(chosen: int) -> str:
        if chosen < 0:
            return "Residuals against fitted means. Seven plots are simulated from the model. Pick the real one."
        answer = "Yes" if chosen == place else f"No, it is {place + 1}"
        return f"{answer}. {fault}: {FAULTS[fault][2].split(', so')[0]}."

    return scene(varying(panels, STRENGTH), [STRENGTH, pick], {}, varying(feedback, pick), columns=4)


def name_the_fault_scene(seed: int = 0) -> Json:
    fault = _fault_for_round(seed, list(FAULTS))
    guess = Control("guess", "The fault is", ["Not sure", *FAULTS], kind="choice")

    def panels(strength: str) -> list[Json]:
        residuals, y = _residuals_with_fault(fault, strength, seed + 1), ("Quantile residual", -6, 6)
        against, qq = map(
            residual_marks, (charts.residuals_against_fitted(residuals), charts.residual_qq_plot(residuals))
        )
        sites, numbers = TrueModel().sites, np.arange(1, SITES + 1)
        means = np.bincount(sites, residuals.values) / np.bincount(sites)
        return [
            plot("Poisson residuals", ("Fitted mean", *padded_range(residuals.model.fit.fitted)), y, *against),
            plot("Q–Q plot", ("Normal quantile", -3, 3), y, *qq),
            plot(
                "By site, with means",
                ("Site", 0.4, SITES + 0.6),
                y,
                mark("level", "grey", y=[0]),
                mark("dots", "blue", sites + 1 + 0.2 * TrueModel().x, residuals.values, size=0.7),
                mark("segments", "orange", numbers - 0.4, means, x2=numbers + 0.4, y2=means),
            ),
        ]

    def feedback(chosen: str) -> str:
        if chosen not in FAULTS:
            return "One fault was planted in these counts. Name it."
        return f"{'Yes' if chosen == fault else 'No. If it were, you would see this'}: {FAULTS[chosen][2]}."

    return scene(varying(panels, STRENGTH), [STRENGTH, guess], {}, varying(feedback, guess))


def guess_correlation_scene(seed: int = 0) -> Json:
    rng = np.random.default_rng([seed, 3])
    true = float(rng.choice([1, -1]) * rng.integers(4, 20)) / 20
    guess = slider("guess", "Your guess", -1, 1, 0.05, 0, write=lambda r: fixed(r + 1e-12, 2))
    shown = Control("shown", "Answer", [False, True], kind="hidden", write=str)
    # Centred and orthogonal columns, so that a sample's correlation is exactly the one asked for.
    noise = rng.normal(size=(80, 4))
    a, b, c, d = np.linalg.qr(noise - noise.mean(axis=0))[0].T * np.sqrt(80)
    x, y = (None, -3.6, 3.6), (None, -3.6, 3.6)
    mine = varying(lambda r: r * c + np.sqrt(1 - r * r) * d, guess)
    plots = [
        plot("The data", x, y, mark("dots", "blue", a, true * a + np.sqrt(1 - true**2) * b, size=0.8)),
        plot("A sample with your correlation", x, y, mark("dots", "orange", c, mine, size=0.8)),
    ]
    figures = {
        "The correlation": varying(lambda on: fixed(true, 2) if on else "?", shown),
        "You are off by": varying(lambda on, r: fixed(abs(r - true), 2) if on else "?", shown, guess),
    }
    note = "Slide until the two clouds look equally tight, then check."
    return scene(plots, [guess, shown], figures, note, buttons={"Check": {"shown": 1}})
