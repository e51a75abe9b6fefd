"""What a linear model's rows are repeated over, and how their residuals are then correlated."""

from dataclasses import replace

from glmcore.formula import editing
from glmcore.formula.correlation import AR1, UNSTRUCTURED, CorrelationTerm, correlation_of
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Name, names_in, plain_name
from glmcore.formula.terms import Formula
from glmcore.models.model import ModelSpec
from glmcore.ui.components.widgets import choice, column_choice
from glmcore.ui.session.table_cache import Source
from glmcore.ui.session.workspace import Workspace

WITH_GROUPS = "with groups"
KINDS = {WITH_GROUPS: "AR(1) and group levels", AR1: "AR(1) alone", UNSTRUCTURED: "Unstructured"}
ABOUT_TIME = "The visit, week or date of each row. Rows that are close in time may then be more alike than others."
ABOUT_KINDS = (
    "**AR(1):** the correlation falls by one factor with each unit of time. **Unstructured:** each visit has its own "
    "variance and each pair its own correlation, as in the MMRM that trials use."
)


def takes_correlation(work: Workspace, spec: ModelSpec) -> bool:
    return work.family.is_linear(spec.link)


def _time_candidates(source: Source, taken: list[str], group: list[str]) -> list[str]:
    """The columns that have no value twice in a series, judged on the first rows."""

    def find() -> list[str]:
        rows = source.table.iloc[:20_000]
        names = (name for name in source.columns.first_names if name not in group)
        return [name for name in names if rows[[*group, name]].dropna().duplicated().mean() < 0.02]

    return [name for name in source.kept(("times", *group), find) if name not in taken]


def repeated_controls(work: Workspace, spec: ModelSpec, formula: Formula, source: Source) -> None:
    """Draw the box for the time within the groups or the single series, and then that for the kind of correlation."""
    term = correlation_of(spec.correlation)
    innermost = max((each.group for each in reversed(formula.random)), key=len, default=())
    group = term.group if term else innermost

    def set_time(name: str | None) -> None:
        if name is None:
            _set_correlation(work, None, group, keeps_groups=True)
        else:
            work.change(correlation=str(replace(term or CorrelationTerm(AR1, Name(name), group), time=Name(name))))

    known = [name for name in names_in(*group) if name in source.columns.names]
    names = _time_candidates(source, names_in(formula.response), known)
    time = plain_name(term.time) if term else None
    label = "Repeated over" if group else "One series over"
    column_choice(label, "repeated", time, names, set_time, none="Nothing", help=ABOUT_TIME)
    if term and group:

        def set_kind(kind: str) -> None:
            chosen = replace(term, kind=AR1 if kind == WITH_GROUPS else kind)
            _set_correlation(work, chosen, group, keeps_groups=kind == WITH_GROUPS)

        kind = WITH_GROUPS if formula.random else term.kind
        choice("Correlation", "correlation", kind, list(KINDS), set_kind, KINDS, help=ABOUT_KINDS)


def _set_correlation(work: Workspace, term: CorrelationTerm | None, group: tuple, keeps_groups: bool) -> None:
    """Set the correlation, with a random intercept for its series or without any random term."""
    assert work.formula is not None
    random = work.formula.random or ([RandomTerm(group)] if group else [])
    formula = editing.with_random(work.formula, random if keeps_groups else ())
    work.change(formula=editing.write_formula(formula), correlation=term and str(term))
