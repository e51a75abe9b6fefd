"""The end of a Python script, which prints the report's other tables."""

from collections.abc import Iterator
from typing import Any

from glmcore.export.analysis import FittedAnalysis
from glmcore.export.scripts.outline import wrap_call
from glmcore.export.scripts.python_expressions import float_literal, py_literal, py_string
from glmcore.export.scripts.table_plan import TablePlan
from glmcore.formula.editing import factor_columns

NEEDS_GLMCORE = """\
# statsmodels has few of the report's other tables, so they come from GLM Explorer's own package.
try:
    import glmcore
except ImportError:
    raise SystemExit("Install glm-explorer for the report's other tables.") from None"""


def tables_code(plan: TablePlan) -> Iterator[str]:
    yield from (*plan.lacking_comment(), "tables = {}")
    for place, call in enumerate(plan.calls, 1):
        arguments, endings = dict(call.arguments), [f"_{plan.number_of(each)}" for each in call.models] or [""]
        first = [f"model{ending}" for ending in endings]
        if call.function == "describe":
            analysis = (plan.others[call.models[0]] if call.models else plan.own).analysis
            yield f"rows = d{endings[0]}"
            yield from _described_rows(analysis, first[0], arguments.pop("subject", None), call.columns)
            first = ["rows"]
        elif call.function == "effects_by_model":
            first = [f"[{', '.join(first)}]"]
        elif "rows" in arguments:
            first.append(f"pd.DataFrame({py_literal(arguments.pop('rows'))})")
        start = f"tables[{py_string(f'{place}. {call.title}')}] = glmcore.{call.function}("
        yield wrap_call(start, [*first, *(f"{name}={py_literal(value)}" for name, value in arguments.items())])
    yield "for title, table in tables.items():"
    yield '    print(f"\\n{title}", table if isinstance(table, dict) else table.to_string(), sep="\\n")'


def _described_rows(analysis: FittedAnalysis, model: str, subject: Any, names: list[str]) -> Iterator[str]:
    for each in analysis.spec.ranges if analysis.model.imputation else ():
        own, ends = f"rows[{py_string(each.column)}]", f"{float_literal(each.low)}, {float_literal(each.high)}"
        yield f"rows = rows[{own}.between({ends}).fillna(True)]"
    if analysis.model.errors.choice.survey is not None:
        yield f"rows = rows[~rows.index.astype(str).isin({model}.spec.without)]"
    if subject:
        yield f"rows = rows.groupby({py_literal(subject)}, as_index=False, observed=True).first()"
    if factors := sorted(factor_columns(analysis.model.design.formula).intersection(names)):
        yield f'rows = rows.astype(dict.fromkeys({py_literal(factors)}, "category"))'
