"""Are the rows related, as members of a group or as neighbours in a series?"""

from dataclasses import replace

from glmcore.diagnosis.check import Check, needs_spare_rows
from glmcore.diagnosis.checks import groups, serial, serial_in_groups
from glmcore.diagnosis.finding import Finding, PendingTest, smallest_adjusted
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.policy.thresholds import FAILS_ALONE
from glmcore.diagnosis.study_phrases import group_title
from glmcore.errors import listing

GROUPS_SHARE = 0.6  # of the chance of a false alarm; the rest is for serial correlation


def _check(inputs: CheckInputs) -> PendingTest | Finding | None:
    columns, together = groups.grouping_test(inputs)
    names = [group_title(inputs.model.labels, each.columns) for each in columns]
    model, related = inputs.model, inputs.model.correlation
    has_groups = (
        model.is_mixed or model.is_matched or inputs.spec.cluster is not None or bool(related and related.term.group)
    )
    in_order = None if has_groups or related or inputs.spec.covariance == "HAC" else serial.lag_one_test(inputs)
    said = [
        "The model allows for its groups." * has_groups,
        "The errors allow for serial correlation." * (inputs.spec.covariance == "HAC" or bool(related)),
        f"Rows that share {listing(names, 4, 'or')} show no sign of belonging together." * bool(names),
        "Neighbouring rows' residuals are unrelated." * bool(in_order),
    ]
    unmarked = "" if has_groups else "groups that no column marks"
    if model.is_mixed and not (related or model.errors.is_robust or serial_in_groups.can_test(inputs)):
        unmarked = serial_in_groups.CHECK.subject
    clean = Finding(
        "dependence",
        "ok",
        " ".join(filter(None, said)) or "No column marks groups, and the order of the rows says nothing.",
        title="Independent rows",
        plot="order",
        unseen=unmarked,
    )
    if not (test := smallest_adjusted((together, GROUPS_SHARE), (in_order, 1 - GROUPS_SHARE))):
        return clean
    if together and in_order and together.p_value < FAILS_ALONE:
        # A file that lists each group together looks like a series, and a series that is cut into years like groups.
        is_series = (
            in_order.p_value < FAILS_ALONE
            and serial.runs_across(inputs, columns[0].codes)
            and serial.time_column(inputs)
        )
        test = replace(in_order if is_series else together, p_value=test.p_value)
    return replace(test, clean=replace(clean, columns=test.clean.columns))


CHECK = Check("dependence", "whether rows are related", _check, needs=(needs_spare_rows(8),))
