"""The end of an R script, which prints the report's other tables. Each is tried apart, so that none stops another."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from glmcore.errors import InputError, listing
from glmcore.export.scripts.outline import comment, indented
from glmcore.export.scripts.r_expressions import r_string
from glmcore.export.scripts.r_tables import TableWriter, no_counterpart
from glmcore.export.scripts.table_plan import TablePlan


def tables_code(plan: TablePlan, own: TableWriter, writer_of: Callable[[str], TableWriter]) -> Iterator[str]:
    lines, in_python = ["tables <- list()"], []
    for place, call in enumerate(plan.calls, 1):
        try:
            writers = list(map(writer_of, call.models)) or [own]
            body = list(_comparison_code(writers)) if call.function == "compare" else writers[0].code(call)
        except (InputError, LookupError, TypeError, ValueError):  # a saved call may hold anything
            in_python.append(call.title)
            continue
        lines += [f"tables[[{r_string(f'{place}. {call.title}')}]] <- try(local({{", *indented(body), "}))"]
    yield from plan.lacking_comment()
    if titles := listing(dict.fromkeys(in_python), 40):
        yield from comment(f"R has no counterpart of these, which the Python script prints: {titles}.")
    yield from (_with_helpers("\n".join(lines)), "print(tables, digits = 4)")


def _comparison_code(writers: list[TableWriter]) -> Iterator[str]:
    """Code for AIC and BIC, where the models need no refit to be comparable."""
    first = writers[0].model
    for each in writers:
        is_alike = each.model.response_name == first.response_name and each.model.family is first.family
        if not (each.is_plain_glm and is_alike and np.array_equal(each.model.used, first.used)):
            no_counterpart()
    yield "fits <- list()"
    for place, each in enumerate(writers, 1):
        yield from (f"fits[[{place}]] <- local({{", *indented([*each.start, "fit"]), "})")
    yield "# A test means something only where one model lies within its neighbour."
    test = "Chisq" if first.family.fixed_dispersion else "F"
    yield f'list(aic = sapply(fits, AIC), bic = sapply(fits, BIC), tests = do.call(anova, c(fits, test = "{test}")))'


def _with_helpers(code: str) -> str:
    """The code, after those functions of `tables.R` that it needs."""
    helpers = Path(__file__).with_name("tables.R").read_text("utf-8").strip().split("\n\n")
    for helper in reversed(helpers):  # each calls only those above it
        if re.search(rf"\b{re.findall(r'(?m)^([a-z_]+) <- ', helper)[0]}\(", code):
            code = f"{helper}\n\n{code}"
    return code
