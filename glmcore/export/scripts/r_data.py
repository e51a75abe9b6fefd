"""R code that reads and prepares the table."""

import re
from collections.abc import Iterator

import pandas as pd

from glmcore.export.scripts.dates import SHEET_DAYS_BEFORE_1970, conversion
from glmcore.export.scripts.outline import Outline, figure, invoked, remark
from glmcore.export.scripts.r_expressions import Names, clock, date_names, quoted, vector
from glmcore.export.scripts.reading_plan import NOT_IN_A_NUMBER, NUMBER, R_FORMATS, TEXT, TRUTH, Field, Plan, kind_of
from glmcore.formula.dates import SECONDS_A_DAY, calendar_of, days_of
from glmcore.formula.syntax import parse
from glmcore.formula.values import from_column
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

PACKAGES = {"workbook": "readxl", "spss": "haven", "stata": "haven", "sas7bdat": "haven", "xport": "haven"}
_READERS = {"spss": "read_sav", "stata": "read_dta", "sas7bdat": "read_sas", "xport": "read_xpt"}
_ICONV_NAMES = {"utf-8": "UTF-8-BOM", "mac-roman": "MACINTOSH", "big5hkscs": "BIG5-HKSCS"}
MOST_LISTED_LEVELS = 30


def reading(outline: Outline, names: Names) -> Iterator[str]:
    plan = outline.plan
    yield "# Read the cells, then give a name and a type to each column that is used."
    yield _cells(plan)
    if plan.format in R_FORMATS:
        yield "plain <- function(x) if (is.factor(x)) as.character(x) else as.vector(unclass(x))  # without labels"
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
        place = [file, quoted(options.sheet or ""), where]
        lines = [invoked("cells <- readxl::read_excel(", [*place, *plain])]
        if stored := ", ".join(str(field.place + 1) for field in plan.fields if field.is_stored):
            dated = [each.replace('"text"', '"date"') for each in plain]
            lines += [invoked("dates <- suppressWarnings(readxl::read_excel(", [*place, *dated], "))")]
            lines += [f"cells[c({stored})] <- lapply(dates[c({stored})], as.numeric)  # in seconds"]
        return "\n".join(lines)
    if plan.format == "rdata":
        return f"load({file}, saved <- new.env())\ncells <- saved[[{quoted(options.sheet or '')}]]"
    if plan.format != "text":
        reader = "readRDS" if plan.format == "rds" else f"haven::{_READERS[plan.format]}"
        return f"cells <- {reader}({file})"
    arguments = [file, "header = FALSE", f"skip = {plan.lines}", 'colClasses = "character"', "na.strings = NULL"]
    if options.delimiter != ",":
        arguments.append(f"sep = {quoted((options.delimiter or '').strip(' '))}")
    if plan.encoding == "utf-8" and plan.lines:
        return invoked("cells <- read.csv(", [*arguments, 'encoding = "UTF-8"'])
    encoding = _ICONV_NAMES.get(plan.encoding, plan.encoding.upper())
    encoding = re.sub(r"ISO(?=\d)", "ISO-", re.sub(r"-(?=[LB]E)", "", encoding))
    return invoked("cells <- read.csv(", [*arguments, f"fileEncoding = {quoted(encoding)}"])


def _bare(cells: str, decimal: str) -> str:
    digits = f'gsub({quoted(NOT_IN_A_NUMBER[decimal])}, "", {cells})'
    return digits if decimal == "." else f'sub(",", ".", {digits})'


def _days(start: str, text: str, pattern: str) -> str:
    english = 'invisible(Sys.setlocale("LC_TIME", "C"))\n' * bool(re.search("%[abABp]", pattern))
    if "%z" in pattern:  # R 4.2 reads an offset only as +0100
        text = f'sub("Z$", "+0000", sub("([-+]..):(..)$", "\\\\1\\\\2", {text}))'
    dates = f'as.POSIXct({text}, "UTC", format = {quoted(pattern.replace("%S.%f", "%OS"))})'
    return f"{english}{start}as.numeric({dates}) / {SECONDS_A_DAY}  # days from 1970"


def _typed(start: str, field: Field, plan: Plan, is_cluster: bool) -> str:
    cells = f"cells[[{field.place + 1}]]"
    if field.is_stored:
        return f"{start}as.numeric({cells if plan.format == 'workbook' else f'as.POSIXct({cells})'}) / {SECONDS_A_DAY}"
    if field.pattern:
        return _days(start, f"trimws({cells})", field.pattern)
    if plan.format in R_FORMATS:
        cells = f"plain({cells})"
    if field.is_coded:
        codes, labels = (figure(float(cell)) for cell, _ in field.levels), (quoted(level) for _, level in field.levels)
        return invoked(f"{start}factor(", [cells, vector(codes), vector(labels)])
    if field.kind == NUMBER:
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
        if isinstance(step, Lengthen):
            yield from _lengthened(step, after, outline.row_names(before), names)
        else:
            yield from _step(step, before, after, names)
    if outline.analysis.model.errors.choice.survey is not None:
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
            text = _as_text(f"d${names[name]}", before[name])
            yield invoked(f"d${names[name]} <- factor({text}, c(", map(quoted, after[name].cat.categories), "))")
        # Reversed, because R varies the first factor fastest and the rows must come in the page's order.
        margins = " + ".join(names[name] for name in reversed(step.factors))
        table = f"xtabs({names[step.count] if step.count else ''} ~ {margins}, d, na.action = na.omit)"
        yield f"d <- as.data.frame({table}, responseName = {quoted(names[after.columns[-1]])})"
        return
    if isinstance(step, ToDate | DatePart):
        yield from _on_dates(step, before[step.column], after[step.column], names)
        return
    assert isinstance(step, Recode | Order | Convert | SetMissing | FillMean)
    column, was, now = f"d${names[step.column]}", kind_of(before[step.column]), kind_of(after[step.column])
    text = _as_text(column, before[step.column])
    levels = [] if now == NUMBER else [str(level) for level in after[step.column].cat.categories]
    if isinstance(step, FillMean):
        yield f"{column}[is.na({column})] <- mean({column}, na.rm = TRUE)"
    elif isinstance(step, SetMissing) and now == NUMBER:
        yield f"{column}[is.element({column}, {vector(map(_number, step.numbers(before)))})] <- NA"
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


def _as_text(column: str, cells: pd.Series) -> str:
    """R would call the level 100000 "1e+05"."""
    if calendar := calendar_of(from_column(cells)):
        return date_names(column, calendar)
    return f'sprintf("%.15g", {column})' if kind_of(cells) == NUMBER else column


def _on_dates(step: ToDate | DatePart, before: pd.Series, after: pd.Series, names: Names) -> Iterator[str]:
    column, days = f"d${names[step.column]}", days_of(after)
    if isinstance(step, DatePart):
        target, fields = f"d${names[step.name]} <- ", clock(column, days.calendar)
        if step.part == "year":
            yield f"{target}{fields}$year + 1900"
        else:
            place = f"{fields}$mon" if step.part == "month" else f"({fields}$wday + 6) %% 7"
            yield invoked(f"{target}factor(", [place, f"0:{len(step.levels) - 1}", vector(map(quoted, step.levels))])
    elif before.dtype.kind != "M":
        how = conversion(before, days)
        if isinstance(how, str):
            yield _days(f"{column} <- ", _as_text(column, before), how)
        elif how is None:
            yield f"{column} <- round(({column} - {SHEET_DAYS_BEFORE_1970}) * {SECONDS_A_DAY}) / {SECONDS_A_DAY}"
        else:
            pairs = (f"{quoted(cell)} = {figure(day)}" for cell, day in how.items())
            yield invoked(f"{column} <- unname(c(", pairs, f")[as.character({column})])")


def _lengthened(step: Lengthen, after: pd.DataFrame, labels: list[str] | None, names: Names) -> Iterator[str]:
    yield f"wide <- d\nd <- wide[rep(seq_len(nrow(wide)), each = {len(step.occasions)}), , drop = FALSE]"
    if step.subject:
        yield "labels <- rownames(wide)" if labels is None else invoked("labels <- c(", map(quoted, labels))
        yield f"d${names[step.subject]} <- rep(factor(labels, labels), each = {len(step.occasions)})"
    occasions = vector(step.occasions if step.has_numbers else map(quoted, step.occasions))
    yield f"d${names[step.name]} <- {occasions if step.has_numbers else f'factor({occasions}, {occasions})'}"
    for measure, columns in step.measures:
        target, kind = f"d${names[measure]}", kind_of(after[measure])
        yield invoked(f"{target} <- c(t(wide[c(", (quoted(names[name]) for name in columns), ")]))")
        if kind == TEXT:
            yield invoked(f"{target} <- factor({target}, c(", map(quoted, after[measure].cat.categories), "))")
        elif kind == TRUTH:
            yield f"{target} <- as.logical({target})"
    yield "rownames(d) <- NULL"


def _number(value: float) -> str:
    return figure(value).replace("inf", "Inf").replace("nan", "NaN")
