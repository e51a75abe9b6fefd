"""An R script that repeats the analysis."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from glmcore.errors import InputError
from glmcore.export.adapters.r import r_adapter
from glmcore.export.adapters.r.base import RAdapter
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.scripts.outline import Script, ScriptOutline, caveat_comments, comment, numeral
from glmcore.export.scripts.r_data import PACKAGES, preparation_code, reading_code, row_choice_code
from glmcore.export.scripts.r_expressions import RNames
from glmcore.export.scripts.r_pooling import PooledScript
from glmcore.export.scripts.r_table_list import tables_code
from glmcore.export.scripts.r_tables import TableWriter
from glmcore.export.scripts.table_plan import TablePlan
from glmcore.export.table_calls import TableCall
from glmcore.formula.surface import distinct_places
from glmcore.formula.thin_plate import MOST_KNOTS
from glmcore.models.model import Model
from glmcore.preparation.steps import data_steps

_STRING = re.compile(r'"(?:\\.|[^"\\])*"|#.*')


def r_script(analysis: FittedAnalysis, calls: Sequence[TableCall] = ()) -> Script:
    """The R script that repeats the analysis, and then the `calls`. Raises InputError where R lacks the model."""
    plan, model = TablePlan(analysis, calls, in_r=True), analysis.model
    outline, names = _of_one_set(plan.own, model), RNames(plan.names)
    adapter, choosing = r_adapter(model)(outline, names), [*row_choice_code(outline, names)]
    *fitting, results = _model_sections(analysis, adapter, choosing)
    printing = PooledScript(analysis, names).printing_code() if model.imputation else adapter.printing_code()
    sections = [*fitting, [*results, *printing]]

    def writer(of: ScriptOutline, is_own: bool = False) -> TableWriter:
        fitted, one = of.analysis, _of_one_set(of, of.analysis.model)
        if fitted.model.imputation and fitted.model.spec != model.spec:
            raise InputError("The file of filled values is the report's own model's.")
        chosen = [*row_choice_code(one, names)]

        def model_code(other: Model) -> list[str]:
            own = r_adapter(other)(_of_one_set(of, other), names)
            code = [line for each in _model_sections(replace(fitted, model=other), own, chosen) for line in each]
            return [*(f"library({name})" for name in own.libraries if name not in adapter.libraries), *code]

        later = chosen * bool(fitted.model.imputation)
        table = ["d <- as_read", *_setup_code(one), *preparation_code(one, names), *chosen * (not later)]
        start = [] if is_own else [*table, *model_code(fitted.model)]
        return TableWriter(fitted.model, r_adapter(fitted.model)(one, names), model_code, later, start)

    if calls:
        sections.append([*tables_code(plan, writer(plan.own, True), lambda each: writer(plan.others[each]))])
    # A user's text stands only in strings and comments, so whatever else has two colons is a package.
    called = re.findall(r"(\w+)::", _STRING.sub("", "\n".join(line for section in sections for line in section)))
    called = [*adapter.libraries, *(name for name in called if name not in ("base", "stats", "splines"))]
    opening = outline.header_comments(dict.fromkeys([*called, *filter(None, [PACKAGES.get(outline.plan.format)])]))
    opening += PooledScript(analysis, names).comments() if model.imputation else []
    setup = [*(f"library({name})" for name in adapter.libraries), *_setup_code(outline)]
    reading = [*reading_code(outline, names), *["as_read <- d"] * bool(plan.others)]
    preparing = [*preparation_code(outline, names)]
    if choosing and not model.imputation:
        preparing += [*choosing, 'cat("Rows kept:", nrow(d), "\\n")']
    return outline.assemble(opening, setup, reading, preparing, *sections)


def _of_one_set(outline: ScriptOutline, model: Model) -> ScriptOutline:
    return replace(outline, analysis=replace(outline.analysis, model=model.one_set))


def _model_sections(analysis: FittedAnalysis, adapter: RAdapter, choosing: list[str]) -> list[list[str]]:
    """The code that fits a model to `d`, and last that which leaves `results`. Each filled set does the `choosing`."""
    if (model := analysis.model).penalty:
        return [[*adapter.fit_code()], [f"level <- {numeral(analysis.level)}", "results <- data.frame(estimate)"]]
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
