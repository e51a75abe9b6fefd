"""An R script that repeats the analysis."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from glmcore.export.adapters.r import r_adapter
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.scripts.outline import Script, ScriptOutline, caveat_comments, comment, numeral
from glmcore.export.scripts.r_data import PACKAGES, preparation_code, reading_code, row_choice_code
from glmcore.export.scripts.r_expressions import RNames
from glmcore.export.scripts.r_pooling import PooledScript
from glmcore.formula.surface import distinct_places
from glmcore.formula.thin_plate import MOST_KNOTS
from glmcore.models.model import Model
from glmcore.preparation.steps import data_steps

_STRING = re.compile(r'"(?:\\.|[^"\\])*"|#.*')


def r_script(analysis: FittedAnalysis) -> Script:
    """The R script that repeats the analysis. Raises InputError where R has nothing that fits the model."""
    model, outline = analysis.model, ScriptOutline(replace(analysis, model=analysis.model.one_set), in_r=True)
    names = RNames(outline.names)
    adapter = r_adapter(model)(outline, names)
    sections = (
        [*adapter.standardising_code()],
        [*caveat_comments(model), *_knot_comments(model), *adapter.fit_code()],
        [*adapter.estimates_code(), *adapter.unstandardising_code(), *adapter.inference_code()],
    )
    # A user's text stands only in strings and comments, so whatever else has two colons is a package.
    called = re.findall(r"(\w+)::", _STRING.sub("", "\n".join(line for section in sections for line in section)))
    called = [*adapter.libraries, *called]
    opening = outline.header_comments(dict.fromkeys([*called, *filter(None, [PACKAGES.get(outline.plan.format)])]))
    setup = [*(f"library({name})" for name in adapter.libraries), *_setup_code(outline)]
    reading, preparing = reading_code(outline, names), [*preparation_code(outline, names)]
    choosing = [*row_choice_code(outline, names)]
    if not model.imputation:
        shown = [f"results <- results[{adapter.shown}, ]  # the coefficients that the page shows"] * bool(adapter.shown)
        results = _results_code(analysis.level, [*adapter.interval_code(), *shown, *adapter.printing_code()])
        return outline.assemble(opening, setup, reading, preparing + choosing, *sections, results)
    pooled = PooledScript(analysis, names)
    results = _results_code(analysis.level, pooled.printing_code())
    fitting = (
        pooled.learning_code(choosing),
        pooled.fitting_code([choosing, *sections], adapter.shown),
        pooled.pooling_code(),
    )
    return outline.assemble([*opening, *pooled.comments()], setup, reading, preparing, *fitting, results)


def _setup_code(outline: ScriptOutline) -> Iterator[str]:
    if outline.functions_used & {"ns", "bs"}:
        yield "library(splines)"
    has_gaps = any(field.has_gaps for field in outline.plan.fields) or bool(data_steps(outline.analysis.steps))
    if "poly" in outline.functions_used and has_gaps:
        yield "# R's own poly() refuses missing values."
        yield "poly <- function(x, ...) predict(stats::poly(x[!is.na(x)], ...), x)"


def _knot_comments(model: Model) -> list[str]:
    surfaces = (
        [model.frame.numbers(node, "place") for node in smooth.coordinates]
        for smooth in model.design.formula.all_smooths.values()
        if smooth.y
    )
    is_sampled = any(len(distinct_places(np.array(places))[1]) > MOST_KNOTS for places in surfaces)
    return comment("mgcv takes another sample of the places as knots, so its figures differ a little." * is_sampled)


def _results_code(level: float, ending: Iterable[str]) -> Iterator[str]:
    yield f"level <- {numeral(level)}"
    yield "std_error <- sqrt(diag(V))"
    yield "statistic <- estimate / std_error"
    yield "results <- data.frame(estimate, std_error, statistic, p_value = 2 * pt(-abs(statistic), df))"
    yield from ending
