"""What a report shows of a penalty: the path, the cross-validation, and the terms that resamples keep."""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from glmcore.charts.base import Chart
from glmcore.charts.penalty import coefficient_path_plot, held_out_deviance_plot
from glmcore.explain.penalty import KEPT_HEADER, KEPT_TITLE, kept_note, kept_rows
from glmcore.explain.tables import WordedTable
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.document import Block, Figure
from glmcore.export.paper_tables import table_blocks
from glmcore.models.model import Model
from glmcore.tables.penalty import kept_in_resamples, penalty_path

PATH_TITLE = "The path of strengths"
MOST_KEPT = 60


def penalty_table_makers(model: Model) -> dict[str, Callable[[], pd.DataFrame]]:
    if not (model.penalty and model.penalty.has_path):
        return {}
    resampled = {KEPT_TITLE: partial(kept_in_resamples, model)} if model.penalty.mixing else {}
    return {PATH_TITLE: partial(penalty_path, model), **resampled}


def penalty_chart_makers(analysis: FittedAnalysis) -> dict[str, Callable[[], Chart]]:
    model = analysis.model
    if not (model.penalty and model.penalty.has_path):
        return {}
    path = partial(coefficient_path_plot, model, [each.label for each in analysis.effects])
    return {"Path of the coefficients": path, "Held-out deviance": partial(held_out_deviance_plot, model)}


def penalty_blocks(analysis: FittedAnalysis) -> Iterator[Block]:
    model = analysis.model
    if charts := [draw() for draw in penalty_chart_makers(analysis).values()]:
        yield Figure(
            charts,
            "The coefficients and the cross-validated deviance against the strength. The solid line is the model's; "
            "the dashed ones are the best, and the strongest within one standard error of it.",
        )
    if KEPT_TITLE in penalty_table_makers(model):
        rows = kept_rows(model, [each.label for each in analysis.effects])
        note = f"These are the {MOST_KEPT} most often kept. " * (len(rows) > MOST_KEPT) + kept_note(model)
        yield from table_blocks(WordedTable(KEPT_TITLE, KEPT_HEADER, rows[:MOST_KEPT], kept_in_resamples(model), note))
