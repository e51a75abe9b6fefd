"""An R script that repeats the analysis."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from glmcore.export.adapters.r import r_adapter
from glmcore.export.adapters.r.base import RAdapter
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.scripts.outline import Script, ScriptOutline, caveat_comments, comment, numeral
from glmcore.export.scripts.r_data import PACKAGES, preparation_code, reading_code, row_choice_code
from glmcore.export.scripts.r_expressions import RNames
from glmcore.export.scripts.r_pooling import PooledScript
from glmcore.export.scripts.r_tables import TablesScript
from glmcore.export.table_calls import TableCall
from glmcore.formula.surface import distinct_places
from glmcore.formula.thin_plate import MOST_KNOTS
from glmcore.models.model import Model
from glmcore.preparation.steps import data_steps

_STRING = re.compile(r'"(?:\\.|[^"\\])*"|#.*')


def r_script(analysis: FittedAnalysis, calls: Sequence[TableCall] = ()) -> Script:
    """The R script that repeats the analysis, and then the `calls`. Raises InputError where R lacks the model."""
    model, described = analysis.model, tuple(name for call in calls for name in call.columns)
    outline = ScriptOutline(replace(analysis, model=model.one_set), in_r=True, described=described)
    names = RNames(outline.names)
    adapter, choosing = r_adapter(model)(outline, names), [*row_choice_code(outline, names)]
    *fitting, results = _model_sections(analysis, adapter, choosing)
    printing = PooledScript(analysis, names).printing_code() if model.imputation else adapter.printing_code()
    sections = [*fitting, [*results, *printing]]

    def model_code(other: Model) -> list[str]:
        own = r_adapter(other)(replace(outline, analysis=replace(analysis, model=other.one_set)), names)
        return [line for each in _model_sections(replace(analysis, model=other), own, choosing) for line in each]

    if calls:
        sections.append([*TablesScript(model, adapter, model_code, choosing * bool(model.imputation)).code(calls)])
    # A user's text stands only in strings and comments, so whatever else has two colons is a package.
    called = re.findall(r"(\w+)::", _STRING.sub("", "\n".join(line for section in sections for line in section)))
    called = [*adapter.libraries, *(name for name in called if name not in ("base", "stats", "splines"))]
    opening = outline.header_comments(dict.fromkeys([*called, *filter(None, [PACKAGES.get(outline.plan.format)])]))
    opening += PooledScript(analysis, names).comments() if model.imputation else []
    setup = [*(f"library({name})" for name in adapter.libraries), *_setup_code(outline)]
    reading, preparing = reading_code(outline, names), [*preparation_code(outline, names)]
    return outline.assemble(opening, setup, reading, preparing + choosing * (not model.imputation), *sections)


def _model_sections(analysis: FittedAnalysis, adapter: RAdapter, choosing: list[str]) -> list[list[str]]:
    """The code that fits a model to `d`, and last that which leaves `results`. Each filled set does the `choosing`."""
    model = analysis.model
    sections = [
        [*adapter.standardising_code()],
        [*caveat_comments(model), *_knot_comments(model), *adapter.fit_code()],
        [*adapter.estimates_code(), *adapter.unstandardising_code(), *adapter.inference_code()],
    ]
    if not model.imputation:
        shown = [f"results <- results[{adapter.shown}, ]  # the coefficients that the page shows"] * bool(adapter.shown)
        return [*sections, [*_results_code(analysis.level, [*adapter.interval_code(), *shown])]]
    pooled = PooledScript(analysis, adapter.names)
    fitting = pooled.learning_code(choosing), pooled.fitting_code([choosing, *sections], adapter.shown)
    return [*map(list, fitting), [*pooled.pooling_code()], [*_results_code(analysis.level, pooled.interval_code())]]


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
