"""Python code that reads and prepares the table."""

from collections.abc import Iterator

import pandas as pd

from glmcore.export.scripts.dates import SHEET_DAYS_BEFORE_1970, conversion
from glmcore.export.scripts.outline import Outline, figure, invoked, remark
from glmcore.export.scripts.python_expressions import Code, column, expression, quoted
from glmcore.export.scripts.reading_plan import (
    NOT_IN_A_NUMBER,
    NUMBER,
    READERS,
    SAS_FORMATS,
    TEXT,
    TRUTH,
    Field,
    Plan,
    kind_of,
)
from glmcore.formula.dates import SECONDS_A_DAY, days_of
from glmcore.formula.syntax import parse
from glmcore.preparation.reshaping import Lengthen
from glmcore.preparation.steps import (
    Convert,
    DatePart,
    Derive,
    FillMean,
    Filter,
    Order,
    Recode,
    SetMissing,
    Step,
    Tabulate,
    ToDate,
)

PACKAGES = {"workbook": "python-calamine", "spss": "pyreadstat", "parquet": "pyarrow", "rds": "rdata", "rdata": "rdata"}
PACKAGES |= dict.fromkeys(SAS_FORMATS, "pyreadstat")


def reading(plan: Plan) -> Iterator[str]:
    yield "# Read the cells, then give a name and a type to each column that is used."
    if plan.format in READERS:
        written = (f"{key}={quoted(v) if isinstance(v, str) else v}" for key, v in plan.arguments.items())
        yield invoked(f"cells = pd.{READERS[plan.format]}(", [quoted(plan.file), *written])
    elif plan.format in SAS_FORMATS:
        yield f"cells, _ = pyreadstat.read_{plan.format}({quoted(plan.file)})"
    elif plan.format == "rds":
        yield f"cells = rdata.read_rds({quoted(plan.file)})"
    else:
        yield f"cells = rdata.read_rda({quoted(plan.file)})[{quoted(plan.options.sheet or '')}]"
    if plan.has_blank_rows:
        yield 'cells = cells[cells.fillna("").ne("").any(axis=1)]'
    if plan.rows is not None:
        yield f"cells = cells.head({plan.rows})  # a footer follows"
    yield 'cells = [cell.astype("string[python]").str.strip() for _, cell in cells.items()]'
    yield "d = pd.DataFrame()"
    for field in plan.fields:
        yield from _typed(field)
    yield "d.index = range(1, len(d) + 1)"


def _numbers(cells: str, decimal: str | None) -> str:
    if decimal is not None:
        cells += f'.str.replace({quoted(NOT_IN_A_NUMBER[decimal])}, "", regex=True)'
        cells += '.str.replace(",", ".")' * (decimal == ",")
    return f'pd.to_numeric({cells}, errors="coerce").astype("Float64")'


def _typed(field: Field) -> Iterator[str]:
    target, cells = f"d[{quoted(field.name)}]", f"cells[{field.place}]"
    if field.pattern:
        yield f"{target} = days({cells}, {quoted(field.pattern)})"
    elif field.kind == NUMBER:
        yield f"{target} = {_numbers(cells, field.decimal)}" + f" / {field.per_day}" * (field.per_day > 1)
        if field.codes:
            yield f"{target} = {target}.mask({target}.isin([{', '.join(map(_number, field.codes))}]))"
    elif field.kind == TRUTH:
        yield f'{target} = {cells}.str[0].str.upper().map({{"T": True, "F": False}}).astype("boolean")'
    elif any(cell != level for cell, level in field.levels):
        pairs = (f"{quoted(cell)}: {quoted(level)}" for cell, level in field.levels)
        yield invoked(f"{target} = {cells}.map({{", pairs, '}).astype("string[python]")')
    elif field.has_gaps:
        yield invoked(f"{target} = {cells}.where({cells}.isin([", (quoted(cell) for cell, _ in field.levels), "]))")
    else:
        yield f"{target} = {cells}"


def _number(value: float | str) -> str:
    return figure(float(value)).replace("inf", "np.inf").replace("nan", "np.nan")


def preparing(outline: Outline) -> Iterator[str]:
    for step, before, after in outline.steps():
        if isinstance(step, Lengthen):
            yield from (*remark(step.sentence()), *_lengthened(step, after, outline.row_names(before)))
        elif lines := list(_step(step, before, after)):
            yield from (*remark(step.sentence()), *lines)
    if outline.analysis.model.errors.choice.survey is not None:
        yield "whole = d"
    if ranges := outline.analysis.spec.ranges:
        yield "# The ranges set by the sliders"
    for limit in ranges:
        yield f"d = d[d[{quoted(limit.column)}].between({_number(limit.low)}, {_number(limit.high)}).fillna(True)]"
    if outline.left_out:
        yield from remark(outline.left_out_remark)
        yield invoked("d = d[~d.index.isin([", map(str, outline.left_out), "])]")


def _step(step: Step, before: pd.DataFrame, after: pd.DataFrame) -> Iterator[str]:
    """Nothing where a step only orders levels, which the design does."""
    if isinstance(step, Filter):
        yield f"d = d[{expression(parse(step.expression), before).to(TRUTH).tight}.fillna(False)]"
        return
    if isinstance(step, Derive):
        tree = parse(step.expression)
        code = expression(tree, before).to(kind_of(after[step.name]))
        is_basis = code.text.startswith(("poly(", "ns(", "bs(")) and not code.is_loose
        yield f"d[{quoted(step.name)}] = {code.text}" + '[""].astype("Float64")' * is_basis
        return
    if isinstance(step, Tabulate):
        factors, count = ", ".join(map(quoted, step.factors)), quoted(after.columns[-1])
        yield from (
            f"d[{quoted(name)}] = {column(name, before).to(TEXT).text}"
            for name in step.factors
            if kind_of(before[name]) != TEXT
        )
        yield from [f"d[{count}] = 1"] * (step.count is None)
        levels = (f"[{', '.join(map(quoted, after[name].cat.categories))}]" for name in step.factors)
        yield invoked("every = pd.MultiIndex.from_product([", levels, f"], names=[{factors}])")
        yield f"d = d.groupby([{factors}])[{count}].sum().reindex(every, fill_value=0).reset_index()"
        yield "d.index = range(1, len(d) + 1)"
        return
    if isinstance(step, ToDate | DatePart):
        yield from _on_dates(step, before, after)
        return
    assert isinstance(step, Recode | Order | Convert | SetMissing | FillMean)
    old, kind = column(step.column, before), kind_of(after[step.column])
    new, text = old, old.to(TEXT).text
    if isinstance(step, FillMean):
        new = Code(f"{old.text}.fillna({old.text}.mean())")
    elif isinstance(step, SetMissing) and kind == NUMBER:
        new = Code(f"{old.text}.mask({old.text}.isin([{', '.join(map(_number, step.numbers(before)))}]))")
    elif isinstance(step, SetMissing):
        new = Code(f"{text}.mask({text}.isin([{', '.join(map(quoted, step.values))}]))", TEXT)
    elif isinstance(step, Recode):
        new = Code(f"{text}.replace({{{', '.join(f'{quoted(a)}: {quoted(b)}' for a, b in step.changes)}}})", TEXT)
    elif isinstance(step, Convert) and (old.kind, kind) == (TEXT, NUMBER):
        if len(words := before[step.column][after[step.column].isna()].dropna().unique()):
            yield invoked(f"{text} = {text}.mask({text}.isin([", map(quoted, words), "]))")
        new = Code(_numbers(text, step.decimal))
    if (new := new.to(kind)) != old:
        yield f"{old.text} = {new.text}"


def _on_dates(step: ToDate | DatePart, before: pd.DataFrame, after: pd.DataFrame) -> Iterator[str]:
    old = column(step.column, before)
    if isinstance(step, DatePart):
        target = f"d[{quoted(step.name)}] = "
        if step.part == "year":
            yield f'{target}{old.clock}.year.astype("Float64")'
        else:
            field, first = ("month", 1) if step.part == "month" else ("day_of_week", 0)
            pairs = (f"{place}: {quoted(level)}" for place, level in enumerate(step.levels, first))
            yield invoked(f"{target}{old.clock}.{field}.map({{", pairs, '}).astype("string[python]")')
    elif old.calendar is None:
        how = conversion(before[step.column], days_of(after[step.column]))
        if isinstance(how, str):
            yield f"{old.text} = days({old.to(TEXT).text}, {quoted(how)})"
        elif how is None:
            yield f"{old.text} = (({old.text} - {SHEET_DAYS_BEFORE_1970}) * {SECONDS_A_DAY}).round() / {SECONDS_A_DAY}"
        else:
            pairs = (f"{quoted(cell)}: {figure(day)}" for cell, day in how.items())
            yield invoked(f"{old.text} = {old.text}.map({{", pairs, '}).astype("Float64")')


def _lengthened(step: Lengthen, after: pd.DataFrame, labels: list[str] | None) -> Iterator[str]:
    types = {NUMBER: '"Float64"', TRUTH: '"boolean"', TEXT: '"string[python]"'}
    if step.subject:
        listed = ["d.index.astype(str)"] if labels is None else map(quoted, labels)
        opening, closing = ("", "") if labels is None else "[]"
        yield invoked(f"d[{quoted(step.subject)}] = pd.array({opening}", listed, f"{closing}, {types[TEXT]})")
    yield f"wide, d = d, d.loc[d.index.repeat({len(step.occasions)})].copy()"
    occasions = (figure(float(each)) if step.has_numbers else quoted(each) for each in step.occasions)
    ending = f"] * len(wide), {types[kind_of(after[step.name])]})"
    yield invoked(f"d[{quoted(step.name)}] = pd.array([", occasions, ending)
    for measure, columns in step.measures:
        ending = f"]].to_numpy(object).ravel(), {types[kind_of(after[measure])]})"
        yield invoked(f"d[{quoted(measure)}] = pd.array(wide[[", map(quoted, columns), ending)
    yield "d.index = range(1, len(d) + 1)"
