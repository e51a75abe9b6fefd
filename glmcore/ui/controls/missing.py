"""What becomes of rows with gaps: they are left out, or filled."""

from functools import partial

from glmcore.formula.terms import Formula
from glmcore.models.imputed.gaps import fillable_columns
from glmcore.models.model import ModelSpec
from glmcore.preparation.columns import Columns
from glmcore.ui.components.widgets import choice, columns_choice
from glmcore.ui.session.table_cache import PreparedTable
from glmcore.ui.session.workspace import Workspace

COUNTS = [20, 50, 100, 200]
ABOUT_FILLING = (
    "Multiple imputation fills each predictor's gaps several times, in a way that agrees with the model, and pools the "
    "fits. Rows without a response stay out."
)
ABOUT_AUXILIARY = "Columns that are not in the model, but tell of the missing values or of why they are missing."


def has_gaps_to_fill(spec: ModelSpec, formula: Formula, columns: Columns) -> bool:
    height = len(columns.table)
    return bool(spec.missing) or any(each.known < height for each in columns.among(fillable_columns(formula, spec)))


def leave_gaps(work: Workspace) -> None:
    work.change(missing=None, imputations=None, auxiliary=())


def missing_controls(work: Workspace, spec: ModelSpec, formula: Formula, columns: PreparedTable) -> None:
    def set_way(way: str | None) -> None:
        work.change(missing=way) if way else leave_gaps(work)

    box = partial(choice, titles={"impute": "Fill the gaps"}, none="Leave them out", help=ABOUT_FILLING)
    box("Rows with gaps", "missing", spec.missing, ["impute"], set_way)
    if not spec.missing:
        return
    taken = {*formula.names, spec.weights, spec.cluster, spec.strata}
    unused = columns.among([name for name in columns.first_names if name not in taken])
    offered = list(dict.fromkeys([*spec.auxiliary, *(c.name for c in unused if c.varies and not c.is_identifier)]))
    columns_choice(
        "Also fill from",
        "auxiliary",
        list(spec.auxiliary),
        offered,
        lambda names: work.change(auxiliary=tuple(names)),
        placeholder="No other column",
        help=ABOUT_AUXILIARY,
    )
    choice(
        "Sets", "imputations", spec.imputations, COUNTS, lambda n: work.change(imputations=n), none="As many as needed"
    )
