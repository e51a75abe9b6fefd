"""Does each predictor have the same slope at every cut between an ordinal response's categories?"""

from dataclasses import replace

import numpy as np

from glmcore.design.coding import CodedTerm
from glmcore.diagnosis.check import Check
from glmcore.diagnosis.finding import Finding, PendingTest
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.inputs.plain import CUTS, JointInputs
from glmcore.diagnosis.remedies import family_remedy, title_of_term
from glmcore.diagnosis.score_tests import AddedColumns, ScoreTest, strongest_test
from glmcore.families import Kind
from glmcore.families.multinomial import Multinomial
from glmcore.formula.syntax import names_in
from glmcore.support.arrays import Floats

MOST_CONTRASTS, WIDEST_TERM, MOST_TERMS = 3, 12, 30
FEW_CASES = 100
TREND_SHARE = 0.6  # of a term's chance of a false alarm, for a slope that changes steadily from cut to cut


def _check(inputs: JointInputs) -> PendingTest | None:
    model, matrix = inputs.model, inputs.model.joint.likelihood.matrices[0]
    count, codes = len(model.categories) - 1, inputs.response.y.astype(np.intp)
    powers = np.linspace(-1, 1, count) ** np.arange(1, min(count - 1, MOST_CONTRASTS) + 1)[:, None]
    contrasts = np.pad(powers, ((0, 0), (1, 1)))
    by_row = np.array([contrasts[:, codes + 1], contrasts[:, codes]])
    terms, found = [coded for coded in model.joint.designs[0].terms if coded.term][:MOST_TERMS], []
    for coded in terms:
        # A wide term is tested along its fitted effect.
        picks = np.zeros((coded.width if coded.width <= WIDEST_TERM else 1, matrix.width))
        picks[:, coded.columns] = (
            np.eye(coded.width) if len(picks) == coded.width else model.joint.point.parameters[coded.columns]
        )
        columns = matrix.times(picks)
        columns -= columns.mean(axis=1, keepdims=True)
        added = AddedColumns(inputs, (by_row[:, :, None] * columns).reshape(2, -1, inputs.n), CUTS)
        tests = [(len(picks), TREND_SHARE), (len(picks) * len(powers), 1 - TREND_SHARE)]
        for size, share in tests if len(powers) > 1 else [(len(picks), 1)]:
            if shift := added.score_test(range(size), len(terms) / share):
                found.append(
                    (_capped_by_expected_information(inputs, shift, columns, contrasts[: size // len(picks)]), coded)
                )
    if not found:
        return None
    p_value, best = strongest_test([shift for shift, _ in found])
    coded = next(coded for shift, coded in found if shift is best)
    clean = Finding(
        "proportional_odds",
        "ok",
        "Each predictor has the same slope at every cut between categories.",
        title="Slopes agree",
        plot="proportional_odds",
        columns=tuple(names_in(*coded.term)),
    )
    return PendingTest(
        p_value,
        clean,
        lambda: _describe_fault(inputs, clean, best, coded),
        f"unequal slopes of {title_of_term(inputs.model, coded.term)}",
    )


def _capped_by_expected_information(
    inputs: JointInputs, shift: ScoreTest, columns: Floats, contrasts: Floats
) -> ScoreTest:
    """The test, lowered to that on the expected information: in few rows the observed can be near zero by chance."""
    if not (inputs.total <= FEW_CASES and shift.p_value < 0.05):
        return shift
    kept = min(_score_statistic_on_expected_information(inputs, columns, contrasts) / shift.statistic, 1)
    return replace(shift, steps=kept * shift.steps, statistic=kept * shift.statistic)


def _score_statistic_on_expected_information(inputs: JointInputs, columns: Floats, contrasts: Floats) -> float:
    information, score, weights = 0.0, 0.0, inputs.repeats
    for code, (chance, predictors, slopes) in enumerate(inputs.model.joint.family.means(inputs.point)):
        parts = zip(predictors, inputs.blocks, slopes, strict=True)
        present = sum(predictor.matrix.times(block.root.T) * slope for predictor, block, slope in parts)
        cuts = np.outer(contrasts[:, code + 1], slopes[CUTS[0]]) + np.outer(contrasts[:, code], slopes[CUTS[1]])
        scores = np.vstack([present, *(cuts[:, None] * columns)]) / chance
        information += (scores * chance * weights) @ scores.T
        score += scores @ (weights * (inputs.response.y == code))
    lengths = np.sqrt(np.diagonal(information)) + 1e-150
    scaled = np.nan_to_num(information / np.outer(lengths, lengths))
    return float(score / lengths @ np.linalg.lstsq(scaled, score / lengths, rcond=1e-9)[0])


def _describe_fault(inputs: CheckInputs, clean: Finding, shift: ScoreTest, coded: CodedTerm) -> Finding:
    name = title_of_term(inputs.model, coded.term)
    allowed = not inputs.formula.offsets and len(inputs.model.categories) <= Multinomial.most_categories
    effect = (
        "The difference is too small to matter." if shift.status == "remark" else "Its one slope is only an average."
    )
    return replace(
        clean,
        status=shift.status,
        title="Unequal slopes",
        message=f"The effect of {name} is not the same at every step up in {inputs.response_title}. {effect}",
        advice="Use the multinomial model, which gives each category its own slopes.",
        remedies=(family_remedy(inputs, Multinomial()),) if allowed else (),
        evidence=shift.evidence,
    )


def _has_cuts(inputs: CheckInputs) -> bool:
    return inputs.family.kind is Kind.ORDERED and len(inputs.model.categories) > 2


CHECK = Check("proportional_odds", "whether slopes are the same at every cut", _check, _has_cuts)
