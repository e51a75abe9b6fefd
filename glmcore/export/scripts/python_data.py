"""Python code that reads and prepares the table."""

from collections.abc import Iterator

import pandas as pd

from glmcore.export.scripts.column_kinds import NUMBER, TEXT, TRUTH, kind_of
from glmcore.export.scripts.dates import SHEET_DAYS_BEFORE_1970, date_conversion
from glmcore.export.scripts.outline import ScriptOutline, comment, numeral, wrap_call
from glmcore.export.scripts.python_expressions import Code, column_code, float_literal, py_literal, py_string, to_pandas
from glmcore.export.scripts.reading_plan import NOT_IN_A_NUMBER, READERS, SAS_FORMATS, ColumnPlan, ReadingPlan
from glmcore.formula.censoring import ABOVE, BELOW, BOUND_SIGNS, EXACT
from glmcore.formula.dates import SECONDS_A_DAY, dates_to_days
from glmcore.formula.syntax import parse
from glmcore.preparation import steps

PACKAGES = {"workbook": "python-calamine", "spss": "pyreadstat", "parquet": "pyarrow", "rds": "rdata", "rdata": "rdata"}
PACKAGES |= dict.fromkeys(SAS_FORMATS, "pyreadstat")


def reading_code(plan: ReadingPlan) -> Iterator[str]:
    yield "# Read the cells, then give a name and a type to each column that is used."
    if plan.format in READERS:
        written = (f"{key}={py_literal(v)}" for key, v in plan.arguments.items())
        yield wrap_call(f"cells = pd.{READERS[plan.format]}(", [py_string(plan.file), *written])
    elif plan.format in SAS_FORMATS:
        yield f"cells, _ = pyreadstat.read_{plan.format}({py_string(plan.file)})"
    elif plan.format == "rds":
        yield f"cells = rdata.read_rds({py_string(plan.file)})"
    else:
        yield f"cells = rdata.read_rda({py_string(plan.file)})[{py_string(plan.options.sheet or '')}]"
    if plan.has_blank_rows:
        yield 'cells = cells[cells.fillna("").ne("").any(axis=1)]'
    if plan.rows is not None:
        yield f"cells = cells.head({plan.rows})  # a footer follows"
    yield 'cells = [cell.astype("string[python]").str.strip() for _, cell in cells.items()]'
    yield "d = pd.DataFrame()"
    for field in plan.fields:
        yield from _typed_column_code(field)
    yield "d.index = range(1, len(d) + 1)"


def _to_numeric_code(cells: str, decimal: str | None) -> str:
    if decimal is not None:
        cells += f'.str.replace({py_string(NOT_IN_A_NUMBER[decimal])}, "", regex=True)'
        cells += '.str.replace(",", ".")' * (decimal == ",")
    return f'pd.to_numeric({cells}, errors="coerce").astype("Float64")'


def _typed_column_code(field: ColumnPlan) -> Iterator[str]:
    target, cells = f"d[{py_string(field.name)}]", f"cells[{field.place}]"
    if field.pattern:
        yield f"{target} = days({cells}, {py_string(field.pattern)})"
    elif field.kind == NUMBER:
        yield f"{target} = {_to_numeric_code(cells, field.decimal)}" + f" / {field.per_day}" * (field.per_day > 1)
        if field.codes:
            yield f"{target} = {target}.mask({target}.isin([{', '.join(map(float_literal, field.codes))}]))"
    elif field.kind == TRUTH:
        yield f'{target} = {cells}.str[0].str.upper().map({{"T": True, "F": False}}).astype("boolean")'
    elif any(cell != level for cell, level in field.levels):
        pairs = (f"{py_string(cell)}: {py_string(level)}" for cell, level in field.levels)
        yield wrap_call(f"{target} = {cells}.map({{", pairs, '}).astype("string[python]")')
    elif field.has_gaps:
        levels = (py_string(cell) for cell, _ in field.levels)
        yield wrap_call(f"{target} = {cells}.where({cells}.isin([", levels, "]))")
    else:
        yield f"{target} = {cells}"


def preparation_code(outline: ScriptOutline) -> Iterator[str]:
    for step, before, after in outline.steps():
        if isinstance(step, steps.Lengthen):
            yield from (*comment(step.sentence()), *_lengthen_code(step, after, outline.row_names(before)))
        elif lines := list(_step_code(step, before, after)):
            yield from (*comment(step.sentence()), *lines)
    if outline.analysis.model.errors.choice.survey is not None:
        yield "whole = d"
    # Where gaps are filled, the fit itself applies the ranges.
    if ranges := () if outline.analysis.model.imputation else outline.analysis.spec.ranges:
        yield "# The ranges set by the sliders"
    for limit in ranges:
        low, high = float_literal(limit.low), float_literal(limit.high)
        yield f"d = d[d[{py_string(limit.column)}].between({low}, {high}).fillna(True)]"
    if outline.left_out:
        yield from comment(outline.left_out_comment)
        yield wrap_call("d = d[~d.index.isin([", map(str, outline.left_out), "])]")
    yield from ['print("Rows kept:", len(d))'] * bool(ranges or outline.left_out)


def _step_code(step: steps.Step, before: pd.DataFrame, after: pd.DataFrame) -> Iterator[str]:
    """The pandas code for one step. There is none where it only orders levels, which the design does."""
    if isinstance(step, steps.Filter):
        yield f"d = d[{to_pandas(parse(step.expression), before).to(TRUTH).operand}.fillna(False)]"
        yield 'print("Rows kept:", len(d))'
        return
    if isinstance(step, steps.ScaleScore):
        yield wrap_call("items = d[[", map(py_string, step.items), "]].dropna().astype(float)")
        yield from [wrap_call("items[[", map(py_string, step.reverse), "]] *= -1")] * bool(step.reverse)
        k = len(step.items)
        yield f'print("Cronbach\'s alpha:", {k} / {k - 1} * (1 - items.var().sum() / items.sum(axis=1).var()))'
    if isinstance(step, steps.Derive):
        tree = parse(step.expression)
        code = to_pandas(tree, before).to(kind_of(after[step.name]))
        is_basis = code.text.startswith(("poly(", "ns(", "bs(")) and not code.needs_brackets
        yield f"d[{py_string(step.name)}] = {code.text}" + '[""].astype("Float64")' * is_basis
        return
    if isinstance(step, steps.Tabulate):
        factors, count = ", ".join(map(py_string, step.factors)), py_string(after.columns[-1])
        for name in step.factors:
            if kind_of(before[name]) != TEXT:
                yield f"d[{py_string(name)}] = {column_code(name, before).to(TEXT).text}"
        yield from [f"d[{count}] = 1"] * (step.count is None)
        levels = (py_literal(list(after[name].cat.categories)) for name in step.factors)
        yield wrap_call("every = pd.MultiIndex.from_product([", levels, f"], names=[{factors}])")
        yield f"d = d.groupby([{factors}])[{count}].sum().reindex(every, fill_value=0).reset_index()"
        yield "d.index = range(1, len(d) + 1)"
        return
    if isinstance(step, steps.ToDate | steps.DatePart):
        yield from _date_step_code(step, before, after)
        return
    if isinstance(step, steps.ReadLimits):
        column = f"d[{py_string(step.column)}]"
        yield f'cells = {column_code(step.column, before).to(TEXT).text}.astype("str").str.strip()'
        yield f'numbers = cells.str.lstrip("<>=≤≥ ").str.replace({py_string(step.decimal)}, ".")'
        yield f'{column} = pd.to_numeric(numbers, errors="coerce")'
        yield f"bounds = cells.str[0].map({BOUND_SIGNS}).fillna({EXACT!r}).where({column}.notna())"
        yield f"d[{py_string(step.bounds)}] = pd.Categorical(bounds, {[EXACT, BELOW, ABOVE]})"
        return
    if isinstance(step, steps.FillDown):
        yield f"d[{py_string(step.column)}] = d[{py_string(step.column)}].ffill()"
        return
    assert isinstance(step, steps.Recode | steps.Order | steps.Convert | steps.SetMissing | steps.FillMean)
    old, kind = column_code(step.column, before), kind_of(after[step.column])
    new, text = old, old.to(TEXT).text
    if isinstance(step, steps.FillMean):
        new = Code(f"{old.text}.fillna({old.text}.mean())")
    elif isinstance(step, steps.SetMissing) and kind == NUMBER:
        new = Code(f"{old.text}.mask({old.text}.isin([{', '.join(map(float_literal, step.numbers(before)))}]))")
    elif isinstance(step, steps.SetMissing):
        new = Code(f"{text}.mask({text}.isin({py_literal(step.values)}))", TEXT)
    elif isinstance(step, steps.Recode):
        new = Code(f"{text}.replace({py_literal(dict(step.changes))})", TEXT)
    elif isinstance(step, steps.Convert) and (old.kind, kind) == (TEXT, NUMBER):
        if len(words := before[step.column][after[step.column].isna()].dropna().unique()):
            yield wrap_call(f"{text} = {text}.mask({text}.isin([", map(py_string, words), "]))")
        new = Code(_to_numeric_code(text, step.decimal))
    if (new := new.to(kind)) != old:
        yield f"{old.text} = {new.text}"


def _date_step_code(step: steps.ToDate | steps.DatePart, before: pd.DataFrame, after: pd.DataFrame) -> Iterator[str]:
    old = column_code(step.column, before)
    if isinstance(step, steps.DatePart):
        target = f"d[{py_string(step.name)}] = "
        if step.part == "year":
            yield f'{target}{old.date_fields}.year.astype("Float64")'
        else:
            field, first = ("month", 1) if step.part == "month" else ("day_of_week", 0)
            pairs = (f"{place}: {py_string(level)}" for place, level in enumerate(step.levels, first))
            yield wrap_call(f"{target}{old.date_fields}.{field}.map({{", pairs, '}).astype("string[python]")')
    elif old.calendar is None:
        how = date_conversion(before[step.column], dates_to_days(after[step.column]))
        if isinstance(how, str):
            yield f"{old.text} = days({old.to(TEXT).text}, {py_string(how)})"
        elif how is None:
            yield f"{old.text} = (({old.text} - {SHEET_DAYS_BEFORE_1970}) * {SECONDS_A_DAY}).round() / {SECONDS_A_DAY}"
        else:
            pairs = (f"{py_string(cell)}: {numeral(day)}" for cell, day in how.items())
            yield wrap_call(f"{old.text} = {old.text}.map({{", pairs, '}).astype("Float64")')


def _lengthen_code(step: steps.Lengthen, after: pd.DataFrame, labels: list[str] | None) -> Iterator[str]:
    types = {NUMBER: '"Float64"', TRUTH: '"boolean"', TEXT: '"string[python]"'}
    if step.subject:
        listed = ["d.index.astype(str)"] if labels is None else map(py_string, labels)
        opening, closing = ("", "") if labels is None else "[]"
        yield wrap_call(f"d[{py_string(step.subject)}] = pd.array({opening}", listed, f"{closing}, {types[TEXT]})")
    yield f"wide, d = d, d.loc[d.index.repeat({len(step.occasions)})].copy()"
    occasions = map(numeral, step.numbers) if step.numbers else map(py_string, step.occasions)
    ending = f"] * len(wide), {types[kind_of(after[step.name])]})"
    yield wrap_call(f"d[{py_string(step.name)}] = pd.array([", occasions, ending)
    for measure, columns in step.measures:
        ending = f"]].to_numpy(object).ravel(), {types[kind_of(after[measure])]})"
        yield wrap_call(f"d[{py_string(measure)}] = pd.array(wide[[", map(py_string, columns), ending)
    yield "d.index = range(1, len(d) + 1)"
