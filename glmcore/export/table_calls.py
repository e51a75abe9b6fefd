"""How a table of the report was made, as a call of `glmcore` that a script can repeat."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from glmcore.diagnosis.trail import followed_columns
from glmcore.explain.penalty import KEPT_TITLE
from glmcore.explain.table_one import TableOne
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.design_contents import HAZARD_TESTS, NUMBERS_BY_VISIT, design_table_makers, visit_split
from glmcore.export.exhibits import Exhibit
from glmcore.export.paper_tables import has_crude_table, has_term_tests
from glmcore.export.penalty_report import PATH_TITLE, penalty_table_makers
from glmcore.formula.syntax import names_in, parse
from glmcore.saving.links import model_identity
from glmcore.tables.missing import has_gaps

_SCHEME = {"level", "method", "resamples", "folds", "repeats", "share", "period", "groups", "seed", "horizon"}
# The arguments that each function may be given. A saved analysis may be a stranger's, and its calls become code.
ARGUMENTS = {
    "coefficients": {"level"},
    "statistics": set(),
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
    "missing_differences": set(),
    "numbers_by_visit": {"by"},
    "correlation_by_visit": set(),
    "proportional_hazards": set(),
    "predict": {"rows", "level", "groups", "back_transform"},
    "prediction_intervals": {"rows", "level", "groups", "back_transform"},
    "validate": _SCHEME,
    "confusion_table": _SCHEME - {"level"} | {"threshold"},
    "compare": {"folds", "names"},
    "effects_by_model": {"level", "columns"},
    "kept_in_resamples": set(),
    "rating_table": set(),
    "drop_one": set(),
    "add_one": {"scope"},
    "stepwise": {"scope", "criterion"},
}
_NAMING_COLUMNS = ("columns", "by", "of", "weights", "subject", "period")


@dataclass(frozen=True)
class TableCall:
    title: str
    function: str  # empty where the table has no call
    arguments: dict[str, Any]
    models: tuple[str, ...] = ()  # by `model_identity`, where it is not the report's own model alone

    @property
    def columns(self) -> list[str]:
        """The columns that it names."""
        given = [self.arguments.get(key) for key in (*_NAMING_COLUMNS, *["groups"] * ("rows" not in self.arguments))]
        names = [name for each in given for name in (each if isinstance(each, list) else [each])]
        names += names_in(*map(parse, self.arguments.get("scope", ())))
        return [name for name in names if isinstance(name, str)]


def report_calls(analysis: FittedAnalysis, exhibits: Iterable[Exhibit] = (), model: str = "") -> list[TableCall]:
    """The report's tables beside its coefficients, and then the `exhibits`. `model` is the identity of its own."""
    found = [*_own_calls(analysis), *(call for each in exhibits for call in _calls_of(each, model))]
    return list({(call.function or call.title, repr(call.arguments), call.models): call for call in found}.values())


def _own_calls(analysis: FittedAnalysis) -> Iterator[TableCall]:
    model, level, of_design = analysis.model, {"level": analysis.level}, design_table_makers(analysis)
    if (table := TableOne(model, analysis.columns, analysis.study, analysis.paper)).names:
        yield TableCall("Table 1", "describe", table.arguments)
    if NUMBERS_BY_VISIT in of_design:
        yield TableCall(NUMBERS_BY_VISIT, "numbers_by_visit", {"by": visit_split(model)})
    if has_crude_table(analysis):
        yield TableCall("Crude and adjusted effects, for one unit", "crude_and_adjusted", level)
    if has_term_tests(analysis):
        yield TableCall("Tests of terms", "term_tests", {"type": analysis.paper.test_type})
    for title, function in ((PATH_TITLE, "penalty_path"), (KEPT_TITLE, "kept_in_resamples")):
        yield from [TableCall(title, function, {})] * (title in penalty_table_makers(model))
    if model.is_mixed:
        yield TableCall("How much the groups differ", "variance_components", level)
    if has_gaps(model):
        yield TableCall("The pattern of gaps", "missing_pattern", {})
        yield TableCall("How the rows with gaps differ", "missing_differences", {})
    if model.imputation:
        complete = model_identity(analysis.spec.on_complete_rows, analysis.steps)
        yield TableCall("Filled against complete rows", "coefficients", level, (complete,))
    if analysis.stops and not model.penalty:
        models = tuple(model_identity(stop.spec, analysis.steps) for stop in analysis.stops)
        followed = level | {"columns": followed_columns(model, analysis.study)[0]}
        yield TableCall("Average effects under each model", "effects_by_model", followed, models)
    if HAZARD_TESTS in of_design:
        yield TableCall(HAZARD_TESTS, "proportional_hazards", {})
    yield TableCall("The fit as a whole", "statistics", {})
    yield TableCall("Checks", "checks", {})


def _calls_of(exhibit: Exhibit, model: str) -> Iterator[TableCall]:
    if exhibit.is_of_earlier_data or not exhibit.calls:
        yield from [TableCall(exhibit.title, "", {})] * exhibit.name.startswith("Table")
        return
    for text in exhibit.calls:
        with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
            function, arguments = json.loads(text)
            models = tuple(map(str, arguments.pop("models", [exhibit.model] * bool(exhibit.foreign_origin(model)))))
            call = TableCall(exhibit.title, function, arguments, () if models == (model,) else models)
            if set(arguments) <= ARGUMENTS[function] and all(call.columns):
                yield call
