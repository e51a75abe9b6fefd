"""R code that reads and prepares the table."""

import re
from collections.abc import Iterator

import pandas as pd

from glmcore.export.scripts.column_kinds import NUMBER, TEXT, TRUTH, kind_of
from glmcore.export.scripts.dates import SHEET_DAYS_BEFORE_1970, date_conversion
from glmcore.export.scripts.outline import ScriptOutline, comment, numeral, wrap_call
from glmcore.export.scripts.r_expressions import RNames, date_fields_code, date_text_code, r_string, r_vector
from glmcore.export.scripts.reading_plan import NOT_IN_A_NUMBER, R_FORMATS, ColumnPlan, ReadingPlan
from glmcore.formula.censoring import ABOVE, BELOW, EXACT
from glmcore.formula.dates import SECONDS_A_DAY, calendar_of, dates_to_days
from glmcore.formula.syntax import parse
from glmcore.formula.values import from_column
from glmcore.preparation import steps

PACKAGES = {"workbook": "readxl", "spss": "haven", "stata": "haven", "sas7bdat": "haven", "xport": "haven"}
_READERS = {"spss": "read_sav", "stata": "read_dta", "sas7bdat": "read_sas", "xport": "read_xpt"}
_ICONV_NAMES = {"utf-8": "UTF-8-BOM", "mac-roman": "MACINTOSH", "big5hkscs": "BIG5-HKSCS"}
MOST_LISTED_LEVELS = 30


def reading_code(outline: ScriptOutline, names: RNames) -> Iterator[str]:
    plan = outline.plan
    yield "# Read the cells, then give a name and a type to each column that is used."
    yield _read_file_code(plan)
    if plan.format in R_FORMATS:
        yield "plain <- function(x) if (is.factor(x)) as.character(x) else as.vector(unclass(x))  # without labels"
    if plan.has_blank_rows:
        yield 'cells <- cells[rowSums(cells != "", na.rm = TRUE) > 0, , drop = FALSE]'
    if plan.rows is not None:
        yield f"cells <- head(cells, {plan.rows})  # a footer follows"
    yield "d <- data.frame(row.names = seq_len(nrow(cells)))"
    for field in plan.fields:
        column = f"d${names[field.name]}"
        yield from comment(field.name) if names[field.name] != field.name else ()
        yield _typed_column_code(f"{column} <- ", field, plan, field.name == outline.analysis.model.spec.cluster)
        if field.codes:
            yield f"{column}[{column} %in% {r_vector(map(numeral, field.codes))}] <- NA"


def _read_file_code(plan: ReadingPlan) -> str:
    file, options = r_string(plan.file), plan.options
    if plan.format == "workbook":
        where = f"range = readxl::cell_limits(c({plan.skip + 1}, 1), c(NA, NA))"
        plain = ["col_names = FALSE", 'col_types = "text"', '.name_repair = "minimal"']
        place = [file, r_string(options.sheet or ""), where]
        lines = [wrap_call("cells <- readxl::read_excel(", [*place, *plain])]
        if stored := ", ".join(str(field.place + 1) for field in plan.fields if field.is_stored):
            dated = [each.replace('"text"', '"date"') for each in plain]
            lines += [wrap_call("dates <- suppressWarnings(readxl::read_excel(", [*place, *dated], "))")]
            lines += [f"cells[c({stored})] <- lapply(dates[c({stored})], as.numeric)  # in seconds"]
        return "\n".join(lines)
    if plan.format == "rdata":
        return f"load({file}, saved <- new.env())\ncells <- saved[[{r_string(options.sheet or '')}]]"
    if plan.format != "text":
        reader = "readRDS" if plan.format == "rds" else f"haven::{_READERS[plan.format]}"
        return f"cells <- {reader}({file})"
    arguments = [file, "header = FALSE", f"skip = {plan.lines}", 'colClasses = "character"', "na.strings = NULL"]
    if options.delimiter != ",":
        arguments.append(f"sep = {r_string((options.delimiter or '').strip(' '))}")
    if plan.encoding == "utf-8" and plan.lines:
        return wrap_call("cells <- read.csv(", [*arguments, 'encoding = "UTF-8"'])
    encoding = _ICONV_NAMES.get(plan.encoding, plan.encoding.upper())
    encoding = re.sub(r"ISO(?=\d)", "ISO-", re.sub(r"-(?=[LB]E)", "", encoding))
    return wrap_call("cells <- read.csv(", [*arguments, f"fileEncoding = {r_string(encoding)}"])


def _strip_to_number_code(cells: str, decimal: str) -> str:
    digits = f'gsub({r_string(NOT_IN_A_NUMBER[decimal])}, "", {cells})'
    return digits if decimal == "." else f'sub(",", ".", {digits})'


def _parse_date_code(start: str, text: str, pattern: str) -> str:
    english = 'invisible(Sys.setlocale("LC_TIME", "C"))\n' * bool(re.search("%[abABp]", pattern))
    if "%z" in pattern:  # R 4.2 reads an offset only as +0100
        text = f'sub("Z$", "+0000", sub("([-+]..):(..)$", "\\\\1\\\\2", {text}))'
    dates = f'as.POSIXct({text}, "UTC", format = {r_string(pattern.replace("%S.%f", "%OS"))})'
    return f"{english}{start}as.numeric({dates}) / {SECONDS_A_DAY}  # days from 1970"


def _typed_column_code(start: str, field: ColumnPlan, plan: ReadingPlan, is_cluster: bool) -> str:
    cells = f"cells[[{field.place + 1}]]"
    if field.is_stored:
        return f"{start}as.numeric({cells if plan.format == 'workbook' else f'as.POSIXct({cells})'}) / {SECONDS_A_DAY}"
    if field.pattern:
        return _parse_date_code(start, f"trimws({cells})", field.pattern)
    if plan.format in R_FORMATS:
        cells = f"plain({cells})"
    if field.is_coded:
        codes = (numeral(float(cell)) for cell, _ in field.levels)
        labels = (r_string(level) for _, level in field.levels)
        return wrap_call(f"{start}factor(", [cells, r_vector(codes), r_vector(labels)])
    if field.kind == NUMBER:
        numbers = f"as.numeric({_strip_to_number_code(cells, field.decimal) if field.decimal else cells})"
        return start + (f"suppressWarnings({numbers})" if field.has_gaps else numbers)
    text = f"trimws({f'haven::as_factor({cells})' if PACKAGES.get(plan.format) == 'haven' else cells})"
    if field.kind == TRUTH:
        return f"{start}as.logical({text})"
    written, meant = [cell for cell, _ in field.levels], [level for _, level in field.levels]
    if written != meant:
        return wrap_call(f"{start}factor(", [text, r_vector(map(r_string, written)), r_vector(map(r_string, meant))])
    if is_cluster and len(meant) > MOST_LISTED_LEVELS and not field.has_gaps:
        return f"{start}factor({text})"
    return wrap_call(f"{start}factor({text}, c(", map(r_string, meant), "))")


def preparation_code(outline: ScriptOutline, names: RNames) -> Iterator[str]:
    for step, before, after in outline.steps():
        yield from comment(step.sentence())
        if isinstance(step, steps.Lengthen):
            yield from _lengthen_code(step, after, outline.row_names(before), names)
        else:
            yield from _step_code(step, before, after, names)


def row_choice_code(outline: ScriptOutline, names: RNames) -> Iterator[str]:
    """Code that keeps the rows within the ranges, less any that were left out by choice."""
    if outline.analysis.model.errors.choice.survey is not None:
        yield "whole <- d"
    if ranges := outline.analysis.spec.ranges:
        yield "# The ranges set by the sliders"
    for limit in ranges:
        name, low, high = names[limit.column], _float_literal(limit.low), _float_literal(limit.high)
        yield f"d <- subset(d, is.na({name}) | {name} >= {low} & {name} <= {high})"
    if outline.left_out:
        yield from comment(outline.left_out_comment)
        start = "d <- d[!is.element(as.numeric(rownames(d)), c("
        yield wrap_call(start, map(str, outline.left_out), ")), , drop = FALSE]")


def _step_code(step: steps.Step, before: pd.DataFrame, after: pd.DataFrame, names: RNames) -> Iterator[str]:
    if isinstance(step, steps.Filter):
        yield f"d <- subset(d, {names.code(parse(step.expression), before)})"
        yield 'cat("Rows kept:", nrow(d), "\\n")'
        return
    if isinstance(step, steps.ScaleScore):
        signed = (f"{'-' * (item in step.reverse)}d${names[item]}" for item in step.items)
        yield wrap_call("items <- cov(cbind(", signed, '), use = "na.or.complete")')
        count = len(step.items)
        yield f'cat("Cronbach\'s alpha:", {count} / {count - 1} * (1 - sum(diag(items)) / sum(items)), "\\n")'
    if isinstance(step, steps.Derive):
        value = f"with(d, {names.code(parse(step.expression), before)})"
        target, kind = f"d${names[step.name]} <- ", kind_of(after[step.name])
        if kind == TEXT:
            yield wrap_call(f"{target}factor({value}, c(", map(r_string, after[step.name].cat.categories), "))")
        else:
            yield target + (f"as.vector({value})" if kind == NUMBER else value)
        return
    if isinstance(step, steps.Tabulate):
        for name in step.factors:
            text = _as_text(f"d${names[name]}", before[name])
            yield wrap_call(f"d${names[name]} <- factor({text}, c(", map(r_string, after[name].cat.categories), "))")
        # Reversed, because R varies the first factor fastest and the rows must come in the page's order.
        margins = " + ".join(names[name] for name in reversed(step.factors))
        table = f"xtabs({names[step.count] if step.count else ''} ~ {margins}, d, na.action = na.omit)"
        yield f"d <- as.data.frame({table}, responseName = {r_string(names[after.columns[-1]])})"
        return
    if isinstance(step, steps.ToDate | steps.DatePart):
        yield from _date_step_code(step, before[step.column], after[step.column], names)
        return
    if isinstance(step, steps.ReadLimits):
        yield from _limits_code(step, before, names)
        return
    if isinstance(step, steps.FillDown):
        column = f"d${names[step.column]}"
        yield f"{column} <- {column}[pmax(1, cummax(seq_len(nrow(d)) * !is.na({column})))]"
        return
    assert isinstance(step, steps.Recode | steps.Order | steps.Convert | steps.SetMissing | steps.FillMean)
    column, was, now = f"d${names[step.column]}", kind_of(before[step.column]), kind_of(after[step.column])
    text = _as_text(column, before[step.column])
    levels = [] if now == NUMBER else [str(level) for level in after[step.column].cat.categories]
    if isinstance(step, steps.FillMean):
        yield f"{column}[is.na({column})] <- mean({column}, na.rm = TRUE)"
    elif isinstance(step, steps.SetMissing) and now == NUMBER:
        yield f"{column}[is.element({column}, {r_vector(map(_float_literal, step.numbers(before)))})] <- NA"
    elif isinstance(step, steps.Convert) and now == NUMBER:
        if was == TEXT and before[step.column].count() > after[step.column].count():
            lost = before[step.column][after[step.column].isna()].dropna().unique()
            yield wrap_call(f"{column}[is.element({column}, c(", map(r_string, lost), "))] <- NA")
        yield f"{column} <- as.numeric({_strip_to_number_code(column, step.decimal) if was == TEXT else column})"
    elif isinstance(step, steps.Recode):
        changes = r_vector(f"{r_string(old)} = {r_string(new)}" for old, new in step.changes)
        yield from (f"old <- as.character({text})", f"new <- {changes}[old]")
        yield wrap_call(f"{column} <- factor(ifelse(is.na(new), old, new), c(", map(r_string, levels), "))")
    else:
        yield wrap_call(f"{column} <- factor({text}, c(", map(r_string, levels), "))")
    if now == TRUTH:
        yield f"{column} <- as.logical({column})"


def _limits_code(step: steps.ReadLimits, before: pd.DataFrame, names: dict[str, str]) -> Iterator[str]:
    column, (factor, _, bounds) = f"d${names[step.column]}", step.by_level(before)
    marked = [(level, bound) for level, bound in zip(factor.levels, bounds, strict=True) if bound != EXACT]
    yield f"cells <- {_as_text(column, before[step.column])}"
    yield f"bounds <- {r_vector(r_string(bound) for _, bound in marked)}"
    yield f"marked <- {r_vector(r_string(cell) for cell, _ in marked)}"
    yield f"bounds <- c(bounds, {r_string(EXACT)})[match(cells, marked, length(marked) + 1)]"
    yield 'cells <- sub("^[^0-9+.,-]+", "", cells)'
    yield f'{column} <- suppressWarnings(as.numeric(chartr({r_string(step.decimal)}, ".", cells)))'
    levels = r_vector(map(r_string, (EXACT, BELOW, ABOVE)))
    yield f"d${names[step.bounds]} <- factor(replace(bounds, is.na({column}), NA), {levels})"


def _as_text(column: str, cells: pd.Series) -> str:
    """The R code for a column's values as level names, as R itself would call the level 100000 "1e+05"."""
    if calendar := calendar_of(from_column(cells)):
        return date_text_code(column, calendar)
    return f'sprintf("%.15g", {column})' if kind_of(cells) == NUMBER else column


def _date_step_code(
    step: steps.ToDate | steps.DatePart, before: pd.Series, after: pd.Series, names: RNames
) -> Iterator[str]:
    column, days = f"d${names[step.column]}", dates_to_days(after)
    if isinstance(step, steps.DatePart):
        target, fields = f"d${names[step.name]} <- ", date_fields_code(column, days.calendar)
        if step.part == "year":
            yield f"{target}{fields}$year + 1900"
        else:
            place = f"{fields}$mon" if step.part == "month" else f"({fields}$wday + 6) %% 7"
            labels = r_vector(map(r_string, step.levels))
            yield wrap_call(f"{target}factor(", [place, f"0:{len(step.levels) - 1}", labels])
    elif before.dtype.kind != "M":
        how = date_conversion(before, days)
        if isinstance(how, str):
            yield _parse_date_code(f"{column} <- ", _as_text(column, before), how)
        elif how is None:
            yield f"{column} <- round(({column} - {SHEET_DAYS_BEFORE_1970}) * {SECONDS_A_DAY}) / {SECONDS_A_DAY}"
        else:
            pairs = (f"{r_string(cell)} = {numeral(day)}" for cell, day in how.items())
            yield wrap_call(f"{column} <- unname(c(", pairs, f")[as.character({column})])")


def _lengthen_code(step: steps.Lengthen, after: pd.DataFrame, labels: list[str] | None, names: RNames) -> Iterator[str]:
    yield f"wide <- d\nd <- wide[rep(seq_len(nrow(wide)), each = {len(step.occasions)}), , drop = FALSE]"
    if step.subject:
        yield "labels <- rownames(wide)" if labels is None else wrap_call("labels <- c(", map(r_string, labels))
        yield f"d${names[step.subject]} <- rep(factor(labels, labels), each = {len(step.occasions)})"
    occasions = r_vector(map(numeral, step.numbers) if step.numbers else map(r_string, step.occasions))
    yield f"d${names[step.name]} <- {occasions if step.numbers else f'factor({occasions}, {occasions})'}"
    for measure, columns in step.measures:
        target, kind = f"d${names[measure]}", kind_of(after[measure])
        yield wrap_call(f"{target} <- c(t(wide[c(", (r_string(names[name]) for name in columns), ")]))")
        if kind == TEXT:
            yield wrap_call(f"{target} <- factor({target}, c(", map(r_string, after[measure].cat.categories), "))")
        elif kind == TRUTH:
            yield f"{target} <- as.logical({target})"
    yield "rownames(d) <- NULL"


def _float_literal(value: float) -> str:
    return numeral(value).replace("inf", "Inf").replace("nan", "NaN")
