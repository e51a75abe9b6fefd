"""R code that reads and prepares the table."""

import re
from collections.abc import Iterator

import pandas as pd

from glmcore.export.scripts.outline import Outline, figure, invoked, remark
from glmcore.export.scripts.r_expressions import Names, quoted, vector
from glmcore.export.scripts.source import NOT_IN_A_NUMBER, NUMBER, TEXT, TRUTH, Field, Plan, kind_of
from glmcore.formula.syntax import parse
from glmcore.preparation.steps import Convert, Derive, FillMean, Filter, Order, Recode, SetMissing, Step, Tabulate

PACKAGES = {"workbook": "readxl", "spss": "haven", "stata": "haven"}
MOST_LISTED_LEVELS = 30


def reading(outline: Outline, names: Names) -> Iterator[str]:
    plan = outline.plan
    yield "# Read the cells, then give a name and a type to each column that is used."
    yield _cells(plan)
    if plan.has_blank_rows:
        yield 'cells <- cells[rowSums(cells != "", na.rm = TRUE) > 0, , drop = FALSE]'
    if plan.rows is not None:
        yield f"cells <- head(cells, {plan.rows})  # a footer follows"
    yield "d <- data.frame(row.names = seq_len(nrow(cells)))"
    for field in plan.fields:
        column = f"d${names[field.name]}"
        yield from remark(field.name) if names[field.name] != field.name else ()
        yield _typed(f"{column} <- ", field, plan, field.name == outline.analysis.model.spec.cluster)
        if field.codes:
            yield f"{column}[{column} %in% {vector(map(figure, field.codes))}] <- NA"


def _cells(plan: Plan) -> str:
    file, options = quoted(plan.file), plan.options
    if plan.format == "workbook":
        where = f"range = readxl::cell_limits(c({plan.skip + 1}, 1), c(NA, NA))"
        plain = ["col_names = FALSE", 'col_types = "text"', '.name_repair = "minimal"']
        return invoked("cells <- readxl::read_excel(", [file, quoted(options.sheet or ""), where, *plain])
    if plan.format == "rdata":
        return f"load({file}, saved <- new.env())\ncells <- saved[[{quoted(options.sheet or '')}]]"
    if plan.format != "text":
        reader = {"spss": "haven::read_sav", "stata": "haven::read_dta", "rds": "readRDS"}[plan.format]
        return f"cells <- {reader}({file})"
    arguments = [file, "header = FALSE", f"skip = {plan.lines}", 'colClasses = "character"', "na.strings = NULL"]
    if options.delimiter != ",":
        arguments.append(f"sep = {quoted((options.delimiter or '').strip(' '))}")
    if plan.encoding == "utf-8" and plan.lines:
        return invoked("cells <- read.csv(", [*arguments, 'encoding = "UTF-8"'])
    encoding = "UTF-8-BOM" if plan.encoding == "utf-8" else plan.encoding.upper()
    encoding = re.sub(r"ISO(?=\d)", "ISO-", re.sub(r"-(?=[LB]E)", "", encoding))
    return invoked("cells <- read.csv(", [*arguments, f"fileEncoding = {quoted(encoding)}"])


def _bare(cells: str, decimal: str) -> str:
    digits = f'gsub({quoted(NOT_IN_A_NUMBER[decimal])}, "", {cells})'
    return digits if decimal == "." else f'sub(",", ".", {digits})'


def _typed(start: str, field: Field, plan: Plan, is_cluster: bool) -> str:
    cells = f"cells[[{field.place + 1}]]"
    if field.kind == NUMBER:
        cells = f"paste({cells})" if plan.format in ("rds", "rdata") and field.decimal else cells
        numbers = f"as.numeric({_bare(cells, field.decimal) if field.decimal else cells})"
        return start + (f"suppressWarnings({numbers})" if field.has_gaps else numbers)
    text = f"trimws({f'haven::as_factor({cells})' if PACKAGES.get(plan.format) == 'haven' else cells})"
    if field.kind == TRUTH:
        return f"{start}as.logical({text})"
    written, meant = [cell for cell, _ in field.levels], [level for _, level in field.levels]
    if written != meant:
        return invoked(f"{start}factor(", [text, vector(map(quoted, written)), vector(map(quoted, meant))])
    if is_cluster and len(meant) > MOST_LISTED_LEVELS and not field.has_gaps:
        return f"{start}factor({text})"
    return invoked(f"{start}factor({text}, c(", map(quoted, meant), "))")


def preparing(outline: Outline, names: Names) -> Iterator[str]:
    for step, before, after in outline.steps():
        yield from remark(step.sentence())
        yield from _step(step, before, after, names)
    if outline.analysis.model.errors.survey is not None:
        yield "whole <- d"
    if ranges := outline.analysis.spec.ranges:
        yield "# The ranges set by the sliders"
    for limit in ranges:
        name = names[limit.column]
        yield f"d <- subset(d, is.na({name}) | {name} >= {figure(limit.low)} & {name} <= {figure(limit.high)})"
    if outline.left_out:
        yield from remark(outline.left_out_remark)
        yield invoked(
            "d <- d[!is.element(as.numeric(rownames(d)), c(", map(str, outline.left_out), ")), , drop = FALSE]"
        )


def _step(step: Step, before: pd.DataFrame, after: pd.DataFrame, names: Names) -> Iterator[str]:
    if isinstance(step, Filter):
        yield f"d <- subset(d, {names.code(parse(step.expression), before)})"
        return
    if isinstance(step, Derive):
        value = f"with(d, {names.code(parse(step.expression), before)})"
        target, kind = f"d${names[step.name]} <- ", kind_of(after[step.name])
        if kind == TEXT:
            yield invoked(f"{target}factor({value}, c(", map(quoted, after[step.name].cat.categories), "))")
        else:
            yield target + (f"as.vector({value})" if kind == NUMBER else value)
        return
    if isinstance(step, Tabulate):
        for name in step.factors:
            text = f'sprintf("%.15g", d${names[name]})' if kind_of(before[name]) == NUMBER else f"d${names[name]}"
            yield invoked(f"d${names[name]} <- factor({text}, c(", map(quoted, after[name].cat.categories), "))")
        # Reversed, because R varies the first factor fastest and the rows must come in the page's order.
        margins = " + ".join(names[name] for name in reversed(step.factors))
        table = f"xtabs({names[step.count] if step.count else ''} ~ {margins}, d, na.action = na.omit)"
        yield f"d <- as.data.frame({table}, responseName = {quoted(names[after.columns[-1]])})"
        return
    assert isinstance(step, Recode | Order | Convert | SetMissing | FillMean)
    column, was, now = f"d${names[step.column]}", kind_of(before[step.column]), kind_of(after[step.column])
    # R would call the level 100000 "1e+05".
    text = f'sprintf("%.15g", {column})' if was == NUMBER else column
    levels = [] if now == NUMBER else [str(level) for level in after[step.column].cat.categories]
    if isinstance(step, FillMean):
        yield f"{column}[is.na({column})] <- mean({column}, na.rm = TRUE)"
    elif isinstance(step, SetMissing) and now == NUMBER:
        yield f"{column}[is.element({column}, {vector(map(_number, step.values))})] <- NA"
    elif isinstance(step, Convert) and now == NUMBER:
        words = was == TEXT and before[step.column].count() > after[step.column].count()
        if words:
            lost = before[step.column][after[step.column].isna()].dropna().unique()
            yield invoked(f"{column}[is.element({column}, c(", map(quoted, lost), "))] <- NA")
        yield f"{column} <- as.numeric({_bare(column, step.decimal) if was == TEXT else column})"
    elif isinstance(step, Recode):
        changes = vector(f"{quoted(old)} = {quoted(new)}" for old, new in step.changes)
        yield from (f"old <- as.character({text})", f"new <- {changes}[old]")
        yield invoked(f"{column} <- factor(ifelse(is.na(new), old, new), c(", map(quoted, levels), "))")
    else:
        yield invoked(f"{column} <- factor({text}, c(", map(quoted, levels), "))")
    if now == TRUTH:
        yield f"{column} <- as.logical({column})"


def _number(text: str) -> str:
    return figure(float(text)).replace("inf", "Inf").replace("nan", "NaN")
