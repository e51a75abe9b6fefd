"""Do the rows that were left out for a missing value differ in their response, given what is known of them?

If they do not, the complete rows give fair estimates however else they differ (White and Carlin, 2010).
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from glmcore.diagnosis.dropout import Dropout, find_dropout
from glmcore.diagnosis.finding import Finding, PendingTest, Remedy, rounded, smallest_adjusted
from glmcore.diagnosis.model_layout import response_column, variables_of_grouping
from glmcore.diagnosis.policy.thresholds import FEW_ROWS_LOST, SHIFT_BY_LOST_ROWS
from glmcore.diagnosis.refitting import MANY_ROWS
from glmcore.diagnosis.remedies import takes_random_terms
from glmcore.errors import InputError, counted, listing
from glmcore.formula.editing import with_random, with_term, without_columns, write_dispersion
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Name
from glmcore.inference.base import JointTest
from glmcore.models.imputed.gaps import fillable_columns, why_unfillable
from glmcore.models.model import Model
from glmcore.study import Study
from glmcore.support.arrays import Integers, Mask
from glmcore.tables.missing import IncompleteRows, has_gaps
from glmcore.tables.statistics import wald_test

FILL = "Fill the gaps"
UNSEEN = "whether the missing values are unlike the others"
MOST_PATTERNS, FEWEST_ROWS, BLOCK = 3, 5, 100
_LOST = "is lost "  # the name of a column that marks rows, which ends as none that was read from a file can


def check(model: Model, study: Study) -> PendingTest | Finding | None:
    if not (has_gaps(model) and model.converged and (found := IncompleteRows(model)).gaps):
        return None
    clean = Finding("missing", "ok", _account(found), title="Missing values", plot="missing", columns=tuple(found.gaps))
    if model.imputation and not model.imputation.has_settled:
        message = f"{clean.message} The chains that fill them had not settled, so the estimates may be biased."
        advice = "Leave out the column of which least is known, or name auxiliary columns that tell more of it."
        return replace(clean, status="warning", title="Gaps not settled", message=message, advice=advice)
    if found.is_incomplete.mean() < FEW_ROWS_LOST:
        return clean if model.imputation else _with_sentence(clean, "So few can hardly bias the estimates.")
    clean = replace(clean, unseen=UNSEEN)
    if dropout := find_dropout(found, study):
        clean = _with_sentence(clean, _dropout_sentence(model, dropout))
    elif found.of_response and not found.lack_any(found.of_response).mean() < FEW_ROWS_LOST:
        clean = _with_sentence(clean, "Rows without a response do no harm if the predictors explain their loss.")
    tests = [] if model.imputation else list(_tests_of_lost_rows(found, clean))
    if dropout and not (model.is_mixed or model.correlation):
        tests.append(_test_of_dropout(found, dropout, clean))
    return smallest_adjusted(*((test, 1) for test in tests)) or clean


def _with_sentence(finding: Finding, sentence: str) -> Finding:
    return replace(finding, message=f"{finding.message} {sentence}")


def _account(found: IncompleteRows) -> str:
    """Sentences on how many rows were filled or left out, and for which columns."""
    model, total, sentences = found.model, len(found.rows), []
    titles, is_lost = model.labels.titles, found.is_incomplete & ~found.is_used
    if model.imputation:
        filled = counted(int(np.sum(found.is_incomplete & found.is_used)), "row")
        sentences.append(
            f"The gaps in {listing(titles(found.filled))} were filled in {filled}, {len(model.imputation)} times over."
        )
    causes = {name: int(gaps[is_lost].sum()) for name, gaps in found.gaps.items() if name not in found.filled}
    if causes:
        lost = int(found.lack_any(list(causes)).sum())
        named = [f"{title} ({count:,})" for title, count in zip(titles(causes), causes.values(), strict=True)]
        share = f"{lost / total:.0%}" if lost >= total / 100 else "under 1%"
        why = listing(named if len(named) > 1 else titles(causes), 4, "or")
        fate = "is left out, as it lacks" if lost == 1 else "are left out, as they lack"
        sentences.append(f"{lost:,} of {total:,} rows ({share}) {fate} {why}.")
    return " ".join(sentences)


def _tests_of_lost_rows(found: IncompleteRows, clean: Finding) -> Iterator[PendingTest]:
    """A test for each common pattern of gaps in predictors, or for all of them together where they are scattered."""
    model, least = found.model, max(FEW_ROWS_LOST / 2 * len(found.rows), FEWEST_ROWS)
    predictors = set(fillable_columns(model.design.formula, model.spec))
    patterns = [(names, rows) for names, rows in found.patterns if predictors.issuperset(names)]
    common = [(names, rows) for names, rows in patterns[:MOST_PATTERNS] if len(rows) >= least]
    if sum(len(rows) for _, rows in patterns[len(common) :]) >= 2 * least:
        names = tuple(name for name in found.gaps if any(name in each for each, _ in patterns))
        common.append((names, np.concatenate([rows for _, rows in patterns])))
    for names, rows in common:
        is_lost = np.zeros(len(found.rows), dtype=bool)
        is_lost[rows] = True
        if (tested := _test_of_marked_rows(found, names, is_lost)) is not None:
            yield _pending(found, clean, is_lost, *tested)


def _test_of_marked_rows(
    found: IncompleteRows, names: tuple[str, ...], is_lost: Mask
) -> tuple[JointTest, float] | None:
    """The test of a mark on the lost rows, in the model without the columns that they lack, and what it rests on."""
    model, places = found.model, _sample(np.flatnonzero(is_lost | found.is_used))
    formula, spec = with_term(without_columns(model.design.formula, names), (Name(_LOST),)), model.spec
    spec = replace(
        spec, ranges=(), without=(), inference="large_sample", dispersion=write_dispersion(formula.dispersion)
    )
    needed = model.table.columns.isin([*formula.names, spec.weights, spec.cluster, spec.strata])
    table = model.table.loc[:, needed].take(found.rows[places])
    table[_LOST] = is_lost[places] * 1.0
    try:
        marked = replace(spec.with_formula(formula), smoothness=()).fit(table, model.limits)
    except InputError:
        return None
    test = wald_test(marked, np.array([each.term == (Name(_LOST),) for each in marked.coefficients]))
    if not np.isfinite(test.p_value):
        return None
    return test, float(np.fmin(test.df_denominator, marked.events if marked.is_time_to_event else marked.cases))


def _sample(places: Integers) -> Integers:
    """Rows enough to show any difference that matters. They come in runs, which keeps most groups whole."""
    return places[np.arange(len(places)) // BLOCK % -(-len(places) // MANY_ROWS) == 0]


def _pending(found: IncompleteRows, clean: Finding, is_lost: Mask, test: JointTest, cases: float) -> PendingTest:
    model = found.model
    response = model.labels.title(response_column(model))
    statistic = test.statistic * (test.df if test.kind == "F" else 1)

    def fault() -> Finding:
        # How far the kept rows' mean residual lies from that of all, in SDs, from the share that the mark explains.
        shift = np.sqrt(statistic / (statistic + cases) * is_lost.sum() / found.is_used.sum())
        status, whose = SHIFT_BY_LOST_ROWS.status(shift), f"Those that lack {_lacking(found, is_lost)}"
        harm = (
            "too little to matter much" if status == "remark" else "so the rows that remain may give biased estimates"
        )
        differ = f"{whose} differ in {response}{_figures(found, is_lost)} by more than the other predictors explain"
        message = f"{_account(found)} {differ}, {harm}."
        why_not = why_unfillable(model, model.table, model.limits)
        advice = why_not or "Fill the gaps by multiple imputation, which uses what those rows do have."
        remedies = () if why_not else (Remedy(FILL, replace(model.spec, missing="impute")),)
        return replace(clean, status=status, message=message, advice=advice, remedies=remedies, evidence=statistic)

    those = f"those that lack {_lacking(found, is_lost)}" if len(found.gaps) > 1 else "those rows"
    passed = _with_sentence(clean, f"Given the other predictors, {those} do not differ clearly in {response}.")
    return PendingTest(test.p_value, passed, fault, f"a difference in {response} in the rows left out for their gaps")


def _lacking(found: IncompleteRows, is_lost: Mask) -> str:
    names = [name for name, gaps in found.gaps.items() if gaps[is_lost].any()]
    is_one_pattern = all(found.gaps[name][is_lost].all() for name in names)
    only = "only " * bool(is_one_pattern and np.all([found.gaps[name] for name in names], axis=0).sum() > is_lost.sum())
    return only + listing(found.model.labels.titles(names), 3, "and" if is_one_pattern else "or")


def _figures(found: IncompleteRows, is_lost: Mask) -> str:
    """The response's mean or share in the lost rows and the kept, in brackets, where one figure sums it up."""
    model, table = found.model, found.differences(is_lost)
    own = table[table["column"] == response_column(model)]
    if len(own) != 1 or model.is_censored or model.response.trials is not None or model.spec.weights:
        return ""
    level, kept, lost = own.iloc[0][["level", "complete", "incomplete"]]
    if level:
        which = f" {model.labels.level(response_column(model), level)}" * (level != "1")
        return f" ({lost:.0%}{which} against {kept:.0%})"
    return f" (mean {rounded(lost, 3)} against {rounded(kept, 3)})"


def _dropout_sentence(model: Model, dropout: Dropout) -> str:
    subjects, time = model.labels.of_term(dropout.subjects.name), model.labels.title(dropout.time)
    leavers = f"{dropout.leavers:,} of the {dropout.subjects.count:,} levels of {subjects}"
    said = f"That is dropout: {leavers} stop before their last {time}."
    if model.is_mixed or model.correlation:
        return f"{said} The model takes them to go on like others with the same earlier responses."
    return said


def _test_of_dropout(found: IncompleteRows, dropout: Dropout, clean: Finding) -> PendingTest:
    """Whether the last residual foretells leaving. Only a model of each subject's own level then stays unbiased."""
    model, at_risk = found.model, dropout.could_leave & found.is_used
    residuals = np.zeros(len(model.table))
    residuals[model.used] = np.nan_to_num(model.residuals.deviance)
    residuals, leaves = residuals[found.rows][at_risk], dropout.is_last[at_risk]
    z = float(np.nan_to_num(np.corrcoef(residuals, leaves)[0, 1]) * np.sqrt(len(leaves))) if len(leaves) > 2 else 0.0
    subjects = model.labels.of_term(dropout.subjects.name)

    def fault() -> Finding:
        way = "higher" if z > 0 else "lower"
        cause = f"They leave after a {way} {model.original_title} than others, so those who stay give biased means."
        formula = with_random(model.design.formula, [RandomTerm(variables_of_grouping(dropout.subjects))])
        spec = replace(model.one_set.spec, covariance=None, cluster=None).with_formula(formula)
        remedies = (Remedy(f"Add a random intercept for {subjects}", spec),) * takes_random_terms(model)
        advice = "Use a mixed model, which carries each one's own level on after it leaves. Robust errors do not."
        leaving = replace(_with_sentence(clean, cause), status="warning", title="Dropout", evidence=z * z)
        return replace(leaving, advice=advice, remedies=remedies)

    passed = _with_sentence(clean, "Their last responses are like those of the others.")
    return PendingTest(float(2 * special.ndtr(-abs(z))), passed, fault, "dropout that follows the response")
