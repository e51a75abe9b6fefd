"""The Log-linear page's own controls and picture: which factors make the table, and how they are associated."""

from functools import partial

import streamlit as st

from glmcore.charts.base import Chart
from glmcore.charts.mosaic import mosaic_plot
from glmcore.errors import InputError
from glmcore.explain.log_linear import lack_of_fit_sentence, table_factors
from glmcore.formula.syntax import names_in
from glmcore.models.model import ModelSpec
from glmcore.preparation.contingency import LogLinear, log_linear_models, matching_model
from glmcore.preparation.kinds import NAMED_AS_FREQUENCY
from glmcore.preparation.steps import Tabulate
from glmcore.saving.choices import PageModel
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.widgets import column_choice, columns_choice, control, draw_chart
from glmcore.ui.session.table_cache import Result, Source
from glmcore.ui.session.workspace import Workspace, workspace


def _tabulation(source: Source) -> Tabulate | None:
    """The step that made the table; or, for data that came as a table, the step that would change nothing."""
    if source.steps and isinstance(source.steps[-1], Tabulate):
        return source.steps[-1]
    *factors, count = source.columns.among(source.columns.names[:6])
    is_table = 2 <= len(factors) <= 4 and all(column.is_text for column in factors) and count.is_count
    names = [column.name for column in factors]
    return Tabulate(tuple(names), count.name) if is_table and not source.table.duplicated(names).any() else None


def _independence_model(rows: Source, tabulation: Tabulate | None) -> PageModel:
    """The model of independence in the contingency table. Raises InputError if the table cannot be made."""
    steps = rows.steps if tabulation is None else (*rows.steps, tabulation)
    *factors, count = workspace().table_after(rows.base, steps).columns.names
    return PageModel("log_linear", ModelSpec(log_linear_models(factors, count)[0].formula, "poisson"), tabulation)


def first_log_linear_model(rows: Source) -> PageModel | None:
    """The model of independence, in a contingency table of the first few factors."""
    if _tabulation(rows) is not None:
        return _independence_model(rows, None)
    columns = rows.columns.among(rows.columns.first_names)
    count = next((c.name for c in columns if c.is_count and NAMED_AS_FREQUENCY.fullmatch(c.name)), None)
    few = [c for c in columns if 2 <= len(c.levels) <= 8 and c.name != count]
    factors = tuple(c.name for c in sorted(few, key=lambda c: not c.is_text))[:3]
    try:
        return _independence_model(rows, Tabulate(factors, count))
    except InputError:
        return None


def table_controls() -> None:
    """Draw the boxes that choose the contingency table's factors and counts."""
    work = workspace()
    rows = work.rows
    assert work.source is not None and rows is not None
    step, columns = _tabulation(work.source) or Tabulate((), None), rows.columns.among()

    def tabulate(factors: list[str], count: str | None) -> None:
        try:
            work.set_model(_independence_model(rows, Tabulate(tuple(factors), count)))
        except InputError as error:
            work.notify(str(error))

    factors = [column.name for column in columns if len(column.levels) > 1 and column.name != step.count]
    offered, choose = list(dict.fromkeys([*step.factors, *factors])), partial(tabulate, count=step.count)
    columns_choice("Factors, two to four", "factors", list(step.factors), offered, choose, max_selections=4)
    counts = [column.name for column in columns if column.is_count and column.name not in step.factors]
    column_choice(
        "Counts", "counts", step.count, counts, partial(tabulate, list(step.factors)), none="One for each row"
    )


def _hierarchical_models(work: Workspace) -> tuple[list[LogLinear], LogLinear | None]:
    """Every hierarchical model of the table, and the one that the formula stands for, if it is among them."""
    assert work.source is not None
    if work.formula is None or _tabulation(work.source) is None:
        return [], None
    *factors, count = work.source.columns.names
    models = work.source.kept("log-linear", partial(log_linear_models, factors, count, work.source.labels))
    return models, matching_model(models, [names_in(*term) for term in work.formula.terms])


def association_slider() -> None:
    """Draw the slider that steps through the hierarchical models, from independence to saturated."""
    work = workspace()
    models, present = _hierarchical_models(work)
    if models:
        position = models.index(present) + 1 if present else 1
        label, key = "From independence to saturated", f"association-{len(models)}"
        slider = partial(st.slider, min_value=1, max_value=len(models))
        control(slider, label, key, position, lambda i: work.change(formula=models[i - 1].formula))
        kind = [tag("b", f"{present.kind.capitalize()}. ")] if present else []
        words = [*kind, present.sentence if present else "The model is as typed."]
        st.html(tag("p.small.said", *words, " ", lack_of_fit_sentence(work.result.model) if work.result else ""))


def mosaic_chart(result: Result) -> Chart:
    return mosaic_plot(result.model, table_factors(result.model))


def draw_mosaic(height: int) -> None:
    result = workspace().shown
    assert result is not None
    st.html(tag("h2", "Mosaic ", tag("span.quiet.small", "Blue is more than expected, orange fewer")))
    draw_chart(mosaic_chart(result), height - 38, "curve")
