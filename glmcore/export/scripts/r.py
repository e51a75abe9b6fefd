"""An R script that repeats the analysis."""

import re
from collections.abc import Iterator

from glmcore.export.adapters.r import r_adapter
from glmcore.export.adapters.r.base import RModel
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.scripts.outline import Outline, Script, cautions, figure
from glmcore.export.scripts.r_data import PACKAGES, preparing, reading
from glmcore.export.scripts.r_expressions import Names

_STRING = re.compile(r'"(?:\\.|[^"\\])*"|#.*')


def r_script(analysis: FittedAnalysis) -> Script:
    """Raises InputError where R has nothing that fits the model."""
    outline = Outline(analysis, in_r=True)
    names = Names(outline.names)
    adapter = r_adapter(analysis.model)(outline, names)
    sections = (
        [*adapter.standardising()],
        [*cautions(analysis.model), *adapter.fit()],
        [*adapter.estimates(), *adapter.unstandardising(), *adapter.inference()],
    )
    # A user's text stands only in strings and comments, so whatever else has two colons is a package.
    called = re.findall(r"(\w+)::", _STRING.sub("", "\n".join(line for section in sections for line in section)))
    opening = outline.opening(dict.fromkeys([*called, *filter(None, [PACKAGES.get(outline.plan.format)])]))
    data = reading(outline, names), preparing(outline, names)
    return outline.script(opening, _setup(outline), *data, *sections, _results(adapter, analysis.level))


def _setup(outline: Outline) -> Iterator[str]:
    if outline.functions & {"ns", "bs"}:
        yield "library(splines)"
    has_gaps = any(field.has_gaps for field in outline.plan.fields) or bool(outline.analysis.steps)
    if "poly" in outline.functions and has_gaps:
        yield "# R's own poly() refuses missing values."
        yield "poly <- function(x, ...) predict(stats::poly(x[!is.na(x)], ...), x)"


def _results(adapter: RModel, level: float) -> Iterator[str]:
    yield f"level <- {figure(level)}"
    yield "std_error <- sqrt(diag(V))"
    yield "statistic <- estimate / std_error"
    yield "results <- data.frame(estimate, std_error, statistic, p_value = 2 * pt(-abs(statistic), df))"
    yield from (*adapter.limits(), *adapter.closing())
