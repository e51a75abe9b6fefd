"""Questions on the response: whether it was cut short, took unequal effort, or has limits."""

from collections.abc import Iterator

import numpy as np

from glmcore.diagnosis.allowance.of_response import can_pass_limits, is_count, share_beyond
from glmcore.diagnosis.finding import rounded
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.policy.thresholds import FAILS_ALONE
from glmcore.diagnosis.questions.doubt import WRONG_MODEL, WRONG_SCALE, Choice, Doubt
from glmcore.diagnosis.score_tests import AddedColumns
from glmcore.diagnosis.study_phrases import value_text
from glmcore.errors import listing
from glmcore.families import Kind
from glmcore.families.base import is_fractional
from glmcore.proposals import names
from glmcore.proposals.responses import PILE, efforts, natural_scale, piles, statuses
from glmcore.study import CEILING, EVENT, EXPOSURE, FLOOR, Fact
from glmcore.support.arrays import Floats

MOST_CHOICES = 4


def censoring(inputs: CheckInputs) -> Iterator[Doubt]:
    model, study = inputs.model, inputs.study
    is_measured = model.family.kind not in (Kind.TRIALS, Kind.ORDERED, Kind.NOMINAL, Kind.PROPORTION)
    if study.event or not (is_measured and study.response) or (model.is_censored and len(inputs.layout.taken) > 1):
        return
    found = statuses(inputs.layout)
    if any(fact.role == EVENT and fact.column in (each.name for each in found) for fact in study.denied + study.unsure):
        return
    facts = [Fact(EVENT, status.name, value) for status in found[:2] for value in status.events][:MOST_CHOICES]
    if facts:
        labels = model.labels
        choices = ((f"Ended where {labels.title(f.column)} is {value_text(labels, f)}", (f,)) for f in facts)
        asked = f"Is {labels.title(study.response)} a time until something happened, which for some rows had not yet?"
        stakes = "this model takes those rows to have ended too soon"
        yield Doubt(asked, tuple(choices), stakes, 2 * WRONG_MODEL)


def exposure(inputs: CheckInputs) -> Iterator[Doubt]:
    model, study = inputs.model, inputs.study
    if study.exposure or not (is_count(model) and study.response) or inputs.formula.offsets:
        return
    is_sure = model.family.kind is Kind.COUNT
    y, expected, found = inputs.response.y, model.residuals.expected[inputs.rows], []
    for name, amounts in efforts(inputs.layout):
        (power, z), is_named = _power_of(y, expected, amounts), names.EFFORT(name)
        if model.gives_risk_ratios:  # an event that happens only once cuts its own time at risk short
            is_likely = z < -2 if is_named else z < -4 and is_fractional(amounts).any()
        else:
            # An effort that the predictors share can show any power, so a name is enough for a count.
            is_likely = (is_named and is_sure and z > -1) or (z > 2 and 0.5 < power < 1.5 and (is_named or is_sure))
            is_likely = is_likely or (is_sure and z > 1 and 2 / 3 < _adjusted_power(inputs, amounts) < 1.5)
        if is_likely:
            found.append((not is_named, -abs(z), Fact(EXPOSURE, name)))
    facts = [fact for *_, fact in sorted(found, key=lambda each: each[:2])][: MOST_CHOICES - 1]
    if facts and all(map(study.is_open, facts)):
        titles = model.labels.titles(fact.column for fact in facts)
        response = model.labels.title(study.response)
        asked = f"Is {listing(titles, last='or')} the time, area or number over which {response} was counted?"
        choices = [(f"Yes, {title}" if len(facts) > 1 else "Yes", (f,)) for title, f in zip(titles, facts, strict=True)]
        harm = WRONG_MODEL if is_sure else WRONG_SCALE
        yield Doubt(asked, tuple(choices), "the model should compare rates, and not counts", harm)


def _power_of(y: Floats, expected: Floats, amounts: Floats) -> tuple[float, float]:
    """Roughly to which power of the amounts the counts grow beyond their fitted values, and its z."""
    known = (amounts > 0) & (expected > 0)
    if known.sum() < 5:
        return 0, -np.inf
    logs, ratios = np.log(amounts[known]), np.log((y[known] + 0.5) / (expected[known] + 0.5))
    r, power = np.corrcoef(logs, ratios)[0, 1], np.polyfit(logs, np.log(y[known] + 0.5), 1)[0]
    return float(power), float(np.nan_to_num(np.arctanh(r)) * np.sqrt(known.sum() - 3))


def _adjusted_power(inputs: CheckInputs, amounts: Floats) -> float:
    """That power where the predictors are held fixed, after one scoring step. It is 0 unless it is beyond chance."""
    if inputs.model.link.name != "log" or not (amounts > 0).all():
        return 0
    logs = np.log(amounts)
    test = AddedColumns(inputs, (logs - logs.mean())[None], inputs.sides[0].blocks).score_test([0])
    return float(test.steps[0]) if test and test.p_value < FAILS_ALONE else 0


def limits(inputs: CheckInputs) -> Iterator[Doubt]:
    model, study, y = inputs.model, inputs.study, inputs.response.y
    if not (can_pass_limits(model) and study.response) or any(
        not study.is_open(Fact(role, study.response)) for role in (FLOOR, CEILING)
    ):
        return
    low, high = piles(y)
    ends: list[tuple[float | None, float | None]] = []
    if (scale := natural_scale(y, study.response)) and share_beyond(model, *scale) >= PILE:
        ends += [scale] * (high is not None or low is None or scale[1] == 1)
    if low is not None or high is not None:
        ends.append((low, high))
        ends += [(low, None), (None, high)] * (low is not None and high is not None)
    if not ends:
        return
    response, at = model.labels.title(study.response), [end for end in (low, high) if end is not None]
    share = float(np.mean(np.isin(y, at)))
    sign = f"{share:.0%} of the rows are at {listing((rounded(end, 6) for end in at), last='or')}. " * bool(at)
    choices = tuple(_limits_choice(study.response, *pair) for pair in dict.fromkeys(ends))
    stakes = "this model predicts values that cannot occur"
    yield Doubt(
        f"{sign}Does {response} have a limit that it cannot pass?", choices, stakes, WRONG_SCALE * (0.5 + share)
    )


def _limits_choice(response: str, low: float | None, high: float | None) -> Choice:
    facts = tuple(Fact(role, response, end) for role, end in ((FLOOR, low), (CEILING, high)) if end is not None)
    ends = [rounded(end, 6) for end in (low, high) if end is not None]
    return f"From {ends[0]} to {ends[1]}" if len(
        ends
    ) > 1 else f"Never {'above' if low is None else 'below'} {ends[0]}", facts
