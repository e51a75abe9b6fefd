"""The tables of a paper, for an analysis as a whole."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from glmcore.errors import InputError
from glmcore.explain.anova import anova_table
from glmcore.explain.effect_table import crude_and_adjusted_table
from glmcore.explain.table_one import TableOne, rows_kept_table
from glmcore.explain.tables import TableStyle, WordedTable
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.document import Block, Grid, Paragraph
from glmcore.tables.terms import term_tests

MOST_TERMS, MOST_ROWS = 40, 300  # in a report. Each term costs a fit.


def table_blocks(table: WordedTable) -> Iterator[Block]:
    if table.rows:
        yield Grid(table.title, table.header, table.rows[:MOST_ROWS], [j > 0 for j in range(len(table.header))])
        cut = f"These are the first {MOST_ROWS} of {len(table.rows):,} rows. " * (len(table.rows) > MOST_ROWS)
        yield from [Paragraph(cut + table.note, style="note")] * bool(cut + table.note)


def _unless_refused(make: Callable[[], WordedTable]) -> Iterator[Block]:
    try:
        yield from table_blocks(make())
    except InputError as error:
        yield Paragraph(str(error), style="note")


def description_blocks(analysis: FittedAnalysis) -> Iterator[Block]:
    """The rows kept, where one sentence cannot tell them, and Table 1."""
    if len((kept := rows_kept_table(analysis.model)).rows) > 2:
        yield from table_blocks(kept)
    with suppress(InputError):
        yield from table_blocks(TableOne(analysis.model, analysis.columns, analysis.study, analysis.paper).worded())


def effect_blocks(analysis: FittedAnalysis) -> Iterator[Block]:
    """The crude and adjusted effects, where they can differ, and the tests of terms."""
    model, style, kind = analysis.model, TableStyle.named(analysis.paper.style), analysis.paper.test_type
    if has_crude_table(analysis):
        given = analysis.effects, analysis.columns, analysis.effect_steps, analysis.study, analysis.level
        yield from _unless_refused(lambda: crude_and_adjusted_table(model, *given, style))
    if has_term_tests(analysis):
        yield from _unless_refused(lambda: anova_table(model, term_tests(model, kind), kind, style))


def has_term_tests(analysis: FittedAnalysis) -> bool:
    return not analysis.model.penalty and 0 < len(analysis.model.design.formula.all_terms) <= MOST_TERMS


def has_crude_table(analysis: FittedAnalysis) -> bool:
    has_several = 1 < len(analysis.model.design.formula.all_terms) <= MOST_TERMS
    return has_several and not analysis.model.penalty and any(each.role == "single" for each in analysis.effects)
