"""The lab in which the reader fits a line or a logistic curve with two sliders."""

import numpy as np
import pandas as pd

from glmcore.datasets import load_example
from glmcore.explain.numbers import fixed, number
from glmcore.lessons.labs.scene import Control, Json, mark, padded_range, plot, scene, varying
from glmcore.models.model import Model, fit
from glmcore.support.arrays import Floats

POINTS = pd.DataFrame({"x": [-1, 0, 1, 2, 2.5, 3, 4, 6], "y": [-2.8, -1.1, 7.2, 8.0, 8.9, 9.2, 14.8, 24.7]})
STEPS = np.arange(-22, 19)  # the best fit is among them, but not in the middle


def fit_beetles() -> tuple[Model, Floats]:
    model = fit("cbind(died, total - died) ~ dose", data := load_example("beetles"), "binomial")
    return model, data["dose"].to_numpy()


def line_scene() -> Json:
    model = fit("y ~ x", POINTS)
    return _fit_scene(model, POINTS["x"].to_numpy(), (0.4, 0.2), ("x", "y"), "Sum of squares")


def logit_scene() -> Json:
    return _fit_scene(*fit_beetles(), (0.08, 1.5), ("Dose", "Share killed"), "Deviance")


def _fit_scene(model: Model, x: Floats, steps: tuple[float, float], titles: tuple[str, str], loss_name: str) -> Json:
    """The data beside a map of the loss. The intercept is at the mean of x, so a tilted line stays on the data."""
    centre, y = x.mean(), model.response.y
    best = np.array([model.fit.estimates[0] + model.fit.estimates[1] * centre, model.fit.estimates[1]])
    height_name = f"{'Height' if model.is_linear else 'Log odds'} at {titles[0].lower()} = {number(centre)}"
    height = Control("height", height_name, (best[0] + steps[0] * STEPS).tolist(), 32, write=lambda v: fixed(v, 2))
    slope = Control("slope", "Slope", (best[1] + steps[1] * STEPS).tolist(), 6, write=lambda v: fixed(v, 2))
    grid = np.linspace(*padded_range(x), 2 if model.is_linear else 28)

    def mean(a: float, b: float, at: Floats = x) -> Floats:
        return model.link.mean(a + b * (at - centre))

    def loss(a: float, b: float) -> float:
        return float(model.glm.family.deviance(model.response, mean(a, b)))

    def contour(level: float) -> Floats:
        """The points at which the loss equals `level`. It is convex, so each ray from the best fit crosses once."""
        angles = np.linspace(0, 2 * np.pi, 72)
        rays, near, far = np.column_stack([np.cos(angles), np.sin(angles)]) * steps, np.zeros(72), np.full(72, 60.0)
        for _ in range(14):
            middle = (near + far) / 2
            inside = np.array([loss(*point) < level for point in best + rays * middle[:, None]])
            near, far = np.where(inside, middle, near), np.where(inside, far, middle)
        return (best + rays * near[:, None]).T

    data = plot(
        "Your fit and its residuals",
        (titles[0], grid[0], grid[-1]),
        (titles[1], *((-8, 30) if model.is_linear else (-0.04, 1.04))),
        mark("segments", "orange", x, y, x2=x, y2=varying(mean, height, slope)),
        mark("line", "red", grid, varying(lambda a, b: mean(a, b, grid), height, slope)),
        mark("dots", "blue", x, y),
    )
    surface = plot(
        f"{loss_name}: stronger colour is lower",
        (height_name, height.values[0], height.values[-1]),
        ("Slope", slope.values[0], slope.values[-1]),
        *(mark("patch", "blue", *contour(loss(*(best + np.multiply(steps, r))))) for r in (19, 15, 11.5, 8, 5, 3, 1.2)),
        mark("dots", "red", varying(lambda a: [a], height), varying(lambda b: [b], slope), size=1.6),
    )
    figures = {
        f"Your {loss_name.lower()}": varying(lambda a, b: fixed(loss(a, b), 2), height, slope),
        "The least possible": fixed(model.fit.deviance, 2),
        "Your intercept at 0": varying(lambda a, b: fixed(a - b * centre, 2), height, slope),
    }
    note = f"The point on the map is your fit. The lower the {loss_name.lower()}, the higher the likelihood."
    at_best = int(np.flatnonzero(STEPS == 0)[0])
    buttons = {"Go to the best fit": {"height": at_best, "slope": at_best}}
    return scene([data, surface], [height, slope], figures, note, buttons=buttons)
