"""What a report says of missing values: its methods, its section, and the tables and charts to save."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import pandas as pd

from glmcore.charts.base import Chart
from glmcore.charts.missing import filled_values_plot, pattern_plot
from glmcore.diagnosis.policy.thresholds import FEW_ROWS_LOST
from glmcore.effects.tipping import shifted_coefficients
from glmcore.errors import InputError, counted, listing
from glmcore.explain.effects import in_question_first, readable_effects
from glmcore.explain.missing import (
    ASSUMPTION,
    Sensitivity,
    against_complete_rows,
    differences_table,
    effects_to_follow,
)
from glmcore.explain.numbers import percent
from glmcore.explain.tables import WordedTable
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.document import Block, Bullets, Figure, Heading, Paragraph
from glmcore.export.paper_tables import table_blocks
from glmcore.models.model import Model
from glmcore.tables.coefficients import coefficients
from glmcore.tables.missing import IncompleteRows, has_gaps, missing_differences, missing_pattern

MOST_CHARTS, MOST_SHIFTED, MOST_ROWS_TO_SHIFT = 5, 3, 20_000


def filling_sentences(model: Model) -> list[str]:
    """Sentences on how the gaps were filled. None where none was."""
    if not (sets := model.imputation):
        return []
    titles, formula = model.labels.titles, model.design.formula
    gaps = [f"{model.labels.title(name)} ({counted(int(model.is_filled([name]).sum()), 'row')})" for name in sets.names]
    helpers = titles(name for name in model.spec.auxiliary if name not in formula.names)
    by_group = titles(each.name for each in sets.columns if each.is_by_group)
    rounds = counted(sets.sweeps, "round")
    lines = [
        f"Missing values of {listing(gaps, 20)} were imputed {len(sets)} times, supposing that they were missing at "
        "random.",
        "We used chained equations that are compatible with the fitted model (Bartlett and others, 2015): each value "
        "was drawn given the other predictors and the model's own likelihood.",
        "Numbers and ordered levels had a normal regression on a transformed scale, and other levels a multinomial "
        "logit.",
        f"The imputation also drew on {listing(helpers, 20)}." * bool(helpers),
        f"The values of {listing(by_group, 20)} were drawn once for each group." * bool(by_group),
        f"The chains had settled after {rounds}."
        if sets.has_settled
        else f"The chains had not settled after {rounds}.",
    ]
    ranged = titles(limit.column for limit in model.spec.ranges if limit.column in sets.names)
    lines += [f"Each set was cut to the range of {listing(ranged)} once it was filled."] * bool(ranged)
    return list(filter(None, lines))


def pooling_sentences(model: Model, level: float) -> list[str]:
    lines = [
        "Estimates and errors were pooled by Rubin's rules.",
        f"We report {percent(level)} t intervals and two-sided t tests, with Barnard and Rubin's degrees of freedom. "
        "Terms were tested by the pooled Wald test D1.",
    ]
    return lines + ["Group SDs and correlations come from the mean of the sets' covariances."] * model.is_mixed


def missing_table_makers(analysis: FittedAnalysis) -> dict[str, Callable[[], pd.DataFrame]]:
    if not has_gaps(model := analysis.model):
        return {}
    found: dict[str, Callable[[], pd.DataFrame]] = {
        "Pattern of gaps": lambda: (table := missing_pattern(model)).assign(missing=table["missing"].map(", ".join)),
        "How the rows with gaps differ": partial(missing_differences, model),
    }
    return found | ({"Filled against complete rows": lambda: _comparison(analysis).figures} if model.imputation else {})


def missing_chart_makers(analysis: FittedAnalysis) -> dict[str, Callable[[], Chart]]:
    if not has_gaps(model := analysis.model):
        return {}
    names = model.imputation.names if model.imputation else []
    filled = {
        f"Filled values of {model.labels.title(name)}": partial(filled_values_plot, model, name) for name in names
    }
    return {"Pattern of gaps": partial(pattern_plot, model), **filled}


def _comparison(analysis: FittedAnalysis) -> WordedTable:
    complete = None
    with suppress(InputError):
        if (other := analysis.model.on_complete_rows()).converged:
            table = coefficients(other, level=analysis.level)
            complete = other, readable_effects(other, table, analysis.columns, analysis.effect_steps)
    return against_complete_rows(
        analysis.model, in_question_first(analysis.effects, analysis.study), analysis.coefficients, complete
    )


def missing_section(analysis: FittedAnalysis) -> Iterator[Block]:
    model = analysis.model
    if not (model.imputation or (has_gaps(model) and IncompleteRows(model).is_incomplete.mean() >= FEW_ROWS_LOST)):
        return
    yield Heading("Missing values")
    yield from table_blocks(differences_table(model))
    charts = [draw() for draw in list(missing_chart_makers(analysis).values())[: MOST_CHARTS + 1]]
    yield Figure(charts, "The pattern of gaps" + ", and the filled values of all sets" * bool(model.imputation) + ".")
    if model.imputation:
        yield from table_blocks(_comparison(analysis))
        yield Paragraph(ASSUMPTION)
        if lines := list(_tipping_sentences(analysis)):
            yield Bullets(lines)


def _tipping_sentences(analysis: FittedAnalysis) -> Iterator[str]:
    """For the columns with the most gaps, how far the filled values could be off before the chief effect tips."""
    model = analysis.model
    columns = sorted(model.imputation.columns, key=lambda column: -len(column.places))
    for column in columns[: MOST_SHIFTED * (model.n <= MOST_ROWS_TO_SHIFT)]:
        for effect in effects_to_follow(analysis.effects, analysis.study, column.name)[:1]:
            with suppress(InputError):  # a shift can empty a level in some sets
                table = shifted_coefficients(model, column.name, level=analysis.level)
                yield Sensitivity(
                    model, effect, column.name, None, table, analysis.columns, analysis.effect_steps
                ).conclusion
