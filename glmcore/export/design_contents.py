"""The tables and charts that only some designs have: times to an event, repeated visits and surfaces."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from glmcore.charts.base import Chart
from glmcore.charts.surface import surface_map
from glmcore.charts.survival import survival_plot
from glmcore.effects.scenario import predictors_of
from glmcore.export.analysis import FittedAnalysis
from glmcore.formula.syntax import names_in
from glmcore.models.correlated.build import MOST_VISITS
from glmcore.models.model import Model
from glmcore.tables.repeated import arm_columns, correlation_by_lag, numbers_by_visit
from glmcore.tables.survival import proportional_hazards, survival_curve

MOST_SPLITS = 12
HAZARD_TESTS, NUMBERS_BY_VISIT = "Proportional hazards tests", "Numbers by visit"


def _survival_splits(model: Model) -> dict[str, str | None]:
    """Each column by which Kaplan–Meier curves are offered, by the end of their title. The first is for all rows."""
    if not model.is_time_to_event:
        return {}
    formula = model.design.formula
    names = dict.fromkeys([*predictors_of(formula), *names_in(*formula.strata_terms)])
    columns = [name for name in names if name in model.frame.data.columns]
    return {"": None} | {f" by {model.labels.title(name)}": name for name in columns[:MOST_SPLITS]}


def design_table_makers(analysis: FittedAnalysis) -> dict[str, Callable[[], pd.DataFrame]]:
    model = analysis.model
    found: dict[str, Callable[[], pd.DataFrame]] = {
        f"Kaplan–Meier{end}": partial(survival_curve, model, by, analysis.level)
        for end, by in _survival_splits(model).items()
    }
    if model.stratified and model.is_censored and model.fit.finite.any() and not model.penalty:
        found[HAZARD_TESTS] = partial(proportional_hazards, model)
    if model.correlation:
        found["Correlation by lag"] = partial(correlation_by_lag, model)
        if model.correlation.term.group and len(np.unique(model.correlation.series.times)) <= MOST_VISITS:
            found[NUMBERS_BY_VISIT] = lambda: numbers_by_visit(model, visit_split(model))
    return found


def visit_split(model: Model) -> str | None:
    """The column by which the numbers at each visit are split, such as a trial's arm."""
    return next(iter(arm_columns(model)), None)


def survival_makers(analysis: FittedAnalysis) -> dict[str, Callable[[], Chart]]:
    splits = _survival_splits(model := analysis.model)
    return {f"Kaplan–Meier{end}": partial(survival_plot, model, by, analysis.level) for end, by in splits.items()}


def surface_makers(analysis: FittedAnalysis) -> dict[str, Callable[[], Chart]]:
    surfaces = (smooth for smooth in analysis.model.smooths if len(smooth.coordinates) == 2)
    return {f"Map of {smooth.heading}": partial(surface_map, smooth, analysis.level) for smooth in surfaces}
