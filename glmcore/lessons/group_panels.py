"""One small plot for each group, with every model's line in it. It is a scene, so it reflows on a phone."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from glmcore.effects.scenario import Scenario
from glmcore.errors import InputError
from glmcore.explain.labels import mean_title
from glmcore.explain.numbers import short
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import Name
from glmcore.lessons.labs.scene import Json, mark, padded_range, plot, scene
from glmcore.lessons.step_state import FittedModel
from glmcore.tables.predictions import predict

MOST_PANELS, MOST_DOTS = 24, 200
LINE_STYLES = list(zip(["line", "dashes"] * 3, ["grey", "green", "red", "pink", "orange", "blue"], strict=True))


def group_panels_scene(models: Mapping[str, tuple[FittedModel, Scenario]], along: str, by: str) -> Json:
    """A scene with one plot for each group of `by`: the first model's points, and each labelled model's line."""
    first = next(iter(models.values()))[0]
    if along not in first.inputs.values or first.inputs.levels(along) or first.model.categories:
        raise InputError("panels needs a first model with a numeric predictor and response.")
    x, y = first.inputs.values[along], first.model.response.y
    groups = Evaluator(used := first.model.table.iloc[first.model.used]).labels(Name(by))
    labels, codes = used[by], np.unique(groups.codes[groups.codes >= 0])
    grid, y_limits = np.linspace(*first.inputs.span(along), 20), padded_range(y, margin=0.12)

    def model_lines(label: object) -> list[Json]:
        marks = []
        for (fitted, scenario), (kind, colour) in zip(models.values(), LINE_STYLES, strict=False):
            rows = fitted.inputs.rows(scenario | ({along: grid} if along in scenario else {}), len(grid))
            rows[by] = pd.Series(label, rows.index, labels.dtype)
            marks.append(mark(kind, colour, grid, predict(fitted.model, rows)["estimate"].to_numpy()))
        return marks

    plots = []
    for code in codes[:MOST_PANELS]:
        own = np.flatnonzero(groups.codes == code)[:MOST_DOTS]
        dots = mark("dots", "blue", x[own], y[own], size=0.55)
        curves = model_lines(labels.iloc[own[0]])
        plots.append(plot(groups.levels[code], (None, *padded_range(grid)), (None, *y_limits), *curves, dots))
    which_groups = "each" if len(plots) == len(codes) else f"{len(plots)} of the {len(codes):,} levels of"
    axes = (
        f"{title} from {short(low, 3)} to {short(high, 3)}"
        for title, (low, high) in ((mean_title(first.model), (y.min(), y.max())), (along, grid[[0, -1]]))
    )
    legend = [mark(kind, colour, label=label) for label, (kind, colour) in zip(models, LINE_STYLES, strict=False)]
    columns = min(6, int(np.ceil(np.sqrt(1.5 * len(plots)))))
    return scene(plots, [], {}, f"{', against '.join(axes)}, for {which_groups} {by}.", columns=columns, legend=legend)
