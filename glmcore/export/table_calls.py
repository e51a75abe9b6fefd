"""How a table of the report was made, as a call of `glmcore` that a script can repeat."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from glmcore.explain.table_one import TableOne
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.exhibits import Exhibit
from glmcore.export.paper_tables import has_crude_table, has_term_tests
from glmcore.tables.missing import has_gaps

# The arguments that each function may be given. A saved analysis may be a stranger's, and its calls become code.
ARGUMENTS = {
    "term_tests": {"type"},
    "crude_and_adjusted": {"level"},
    "describe": {"columns", "by", "weights", "subject"},
    "marginal_effects": {"level", "back_transform"},
    "marginal_means": {"by", "level", "back_transform", "letters"},
    "contrasts": {"by", "adjust", "at", "level", "back_transform", "against", "reverse"},
    "slopes": {"of", "by", "at", "level", "back_transform"},
    "johnson_neyman": {"of", "by", "level"},
    "subgroups": {"of", "by", "level"},
    "risks": {"columns", "step", "level"},
    "effective_dose": {"column", "probabilities", "at", "level"},
}


@dataclass(frozen=True)
class TableCall:
    title: str
    function: str  # empty where the table has no call
    arguments: dict[str, Any]

    @property
    def columns(self) -> list[str]:
        """The columns that it names."""
        given = (self.arguments.get(key) for key in ("columns", "by", "of", "weights", "subject"))
        return [
            name for each in given for name in (each if isinstance(each, list) else [each]) if isinstance(name, str)
        ]


def report_calls(analysis: FittedAnalysis, exhibits: Iterable[Exhibit] = (), model: str = "") -> list[TableCall]:
    """The report's tables beside its coefficients, and then those `exhibits` that are of this `model`."""
    found = [*_own_calls(analysis), *(call for each in exhibits for call in _calls_of(each, model))]
    known = [call for call in found if set(call.columns) <= set(analysis.table.columns)]
    return list({(call.function or call.title, repr(call.arguments)): call for call in known}.values())


def _own_calls(analysis: FittedAnalysis) -> Iterator[TableCall]:
    model, level = analysis.model, {"level": analysis.level}
    if (table := TableOne(model, analysis.columns, analysis.study, analysis.paper)).names:
        yield TableCall("Table 1", "describe", table.arguments)
    if has_crude_table(analysis):
        yield TableCall("Crude and adjusted effects, for one unit", "crude_and_adjusted", level)
    if has_term_tests(analysis):
        yield TableCall("Tests of terms", "term_tests", {"type": analysis.paper.test_type})
    if has_gaps(model):
        yield TableCall("The pattern of gaps", "missing_pattern", {})
        yield TableCall("How the rows with gaps differ", "missing_differences", {})
    if model.stratified and model.is_censored and model.fit.finite.any():
        yield TableCall("Proportional hazards", "proportional_hazards", {})
    yield TableCall("The fit as a whole", "statistics", {})
    yield TableCall("Checks", "checks", {})


def _calls_of(exhibit: Exhibit, model: str) -> Iterator[TableCall]:
    if exhibit.foreign_origin(model) or not exhibit.calls:
        yield from [TableCall(exhibit.title, "", {})] * exhibit.name.startswith("Table")
        return
    for text in exhibit.calls:
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            function, arguments = json.loads(text)
            if isinstance(arguments, dict) and set(arguments) <= ARGUMENTS[function]:
                yield TableCall(exhibit.title, function, arguments)
