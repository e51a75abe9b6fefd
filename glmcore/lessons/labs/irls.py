"""The lab that shows iteratively reweighted least squares one step at a time, with no safeguards."""

from typing import Any

import numpy as np

from glmcore.explain.numbers import fixed
from glmcore.families.links import Link
from glmcore.lessons.labs.by_hand import fit_beetles
from glmcore.lessons.labs.scene import Control, Json, mark, padded_range, plot, scene, slider, varying
from glmcore.support.arrays import Floats

LAST_ITERATION = 7


def irls_step(
    design: Floats, y: Floats, prior: Any, eta: Floats, link: Link, variance: Any
) -> tuple[Floats, Floats, Floats]:
    """One step of IRLS, for one sample or many: the working responses, their weights and the next coefficients."""
    mu = link.mean(eta)
    slope = link.derivative(eta, mu)
    working, weights = eta + (y - mu) / slope, prior * slope**2 / variance(mu)
    moments = (weights * working) @ design
    return working, weights, np.linalg.solve(information_matrix(design, weights), moments[..., None])[..., 0]


def information_matrix(design: Floats, weights: Floats) -> Floats:
    return (design.T * weights[..., None, :]) @ design


def irls_scene() -> Json:
    model, x = fit_beetles()
    design, y, link = np.column_stack([np.ones(len(x)), x]), model.response.y, model.link
    step = slider("step", "Iteration", 0, LAST_ITERATION, 1, 0)
    start = Control("start", "Start from", ["A flat line", "The wrong slope"], kind="choice", write=str)
    paths = {}
    for name, coefficients in zip(start.values, (np.zeros(2), np.array([18.0, -10.0])), strict=True):
        path = []
        for _ in step.values:
            eta = design @ coefficients
            z, w, following = irls_step(design, y, model.response.weights, eta, link, model.glm.family.variance)
            deviance = float(model.glm.family.deviance(model.response, link.mean(eta)))
            path.append({"now": coefficients, "next": following, "z": z, "w": w, "deviance": deviance})
            coefficients = following
        paths[name] = path

    def by_iteration(compute: Any) -> Json:
        return varying(lambda name, i: compute(paths[name][int(i)]), start, step)

    grid = np.linspace(*padded_range(x), 40)

    def line(which: str, scale: Any = lambda eta: eta) -> Json:
        return by_iteration(lambda s: scale(s[which][0] + s[which][1] * grid))

    working = plot(
        "Working responses, sized by weight",
        ("Dose", grid[0], grid[-1]),
        ("Log odds", -4, 6),
        mark("line", "red", grid, line("now"), label="Now"),
        mark("dashes", "green", grid, line("next"), label="Weighted fit: next"),
        mark("dots", "blue", x, by_iteration(lambda s: s["z"]), size=by_iteration(lambda s: np.sqrt(s["w"]) / 1.9)),
    )
    data = plot(
        "The same lines on the data",
        ("Dose", grid[0], grid[-1]),
        ("Share killed", -0.04, 1.04),
        mark("line", "red", grid, line("now", link.mean), label="Now"),
        mark("dashes", "green", grid, line("next", link.mean), label="Next"),
        mark("dots", "blue", x, y),
    )
    figures = {
        "Intercept": by_iteration(lambda s: fixed(s["now"][0], 3)),
        "Slope": by_iteration(lambda s: fixed(s["now"][1], 3)),
        "Deviance": by_iteration(lambda s: fixed(s["deviance"], 3)),
    }
    note = "Working response: η + (y − p) / (p(1 − p)). Weight: n p(1 − p). Fit a weighted line, and repeat."
    return scene([working, data], [step, start], figures, note, buttons={"One step": {"step": "+1"}})
