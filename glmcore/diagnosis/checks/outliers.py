"""Do a few rows lie further from the fit than the furthest of so many should?"""

from dataclasses import replace

import numpy as np
from scipy import special

from glmcore.diagnosis.check import Check, needs_spare_rows
from glmcore.diagnosis.checks import outlying_group
from glmcore.diagnosis.finding import Finding, PendingTest, Remedy, rounded, smallest_adjusted
from glmcore.diagnosis.influence import harm_of_rows
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.inputs.designs import StratifiedInputs
from glmcore.diagnosis.inputs.mixed import MixedInputs
from glmcore.diagnosis.inputs.plain import DistributionalInputs, GlmInputs
from glmcore.diagnosis.policy.thresholds import (
    DETECTABLE,
    FAILS_ALONE,
    FALSE_ALARMS,
    LONE_ROW,
    MOST_ROWS_BLAMED,
    RARE_ROWS,
)
from glmcore.diagnosis.remedies import long_tail_remedies, related_family_remedies
from glmcore.errors import listing
from glmcore.families import Family, Response, Trait
from glmcore.support.arrays import Floats, Integers

MOST_ROWS = 20
PRICE_OF_A_MEAN = 2.5  # as for any added coefficient
FIRST_SHARE = 0.8  # of the chance of a false alarm; the rest is for rows that hide each other
ROWS_SHARE = 0.6  # of the same, where the rest is for an outlying group
CLEAN = Finding("outliers", "ok", "No row lies further out than chance allows.", title="No outliers", plot="influence")


def _check(inputs: CheckInputs) -> PendingTest | Finding | None:
    of_groups = outlying_group.furthest_group_test(inputs, CLEAN) if isinstance(inputs, MixedInputs) else None
    test = smallest_adjusted((_test_furthest_rows(inputs), ROWS_SHARE), (of_groups, 1 - ROWS_SHARE))
    return test if test and test.p_value < FAILS_ALONE else _high_leverage_finding(inputs) or test


def _test_furthest_rows(inputs: CheckInputs) -> PendingTest:
    """The test of the furthest rows in turn, as in Rosner's (1983) generalised ESD test."""
    most = int(np.clip(_spread_df(inputs) // 10, 1, MOST_ROWS))
    squares = inputs.deviances / np.maximum(1 - inputs.leverage, 1e-9)
    rows = np.argpartition(-squares, most - 1)[:most] if most < inputs.n else np.arange(inputs.n)
    room = 1 - np.sum(inputs.whitened(rows) ** 2, axis=0)
    room = room if isinstance(inputs, GlmInputs) else np.maximum(room, 0.3)
    room = np.ones(len(rows)) if isinstance(inputs, DistributionalInputs | StratifiedInputs) else room
    squares = np.where(room > 1e-8, inputs.deviances[rows] / room, 0)
    order = np.argsort(-squares)
    rows, squares, room = rows[order], squares[order], np.maximum(room[order], 1e-8)
    tails = _rare_outcomes(inputs, rows) if inputs.is_categorical else _bonferroni_tails(inputs, rows, squares, room)
    # Row k is judged with the k − 1 before it set aside, as in Rosner's test.
    shares = np.where(np.arange(len(rows)) == 0, FIRST_SHARE if most > 1 else 1, 1 - FIRST_SHARE)
    p_values = np.minimum(np.nan_to_num(tails, nan=1) / shares, 1)

    def fault() -> Finding:
        count = np.flatnonzero(p_values <= max(p_values.min(), FALSE_ALARMS))[-1] + 1
        return _describe_fault(inputs, rows[:count], squares[:count])

    return PendingTest(float(p_values.min()), CLEAN, fault, f"an outlier in row {inputs.labels(rows[:1])[0]}")


def _spread_df(inputs: CheckInputs) -> float:
    """The degrees of freedom of the spread. In sparse counts, a quasi family learns it from the rows above zero."""
    if inputs.family.fixed_dispersion or not inputs.family.discrete or inputs.is_categorical:
        return inputs.df
    return min(inputs.df, float(np.count_nonzero(inputs.response.y)))


def _rare_outcomes(inputs: CheckInputs, rows: Integers) -> Floats:
    """How many outcomes as unlikely as each of these the model expects, in the whole table."""
    own = np.exp(-inputs.deviances[rows] / 2)
    tails = np.where(own < 0.01, own * inputs.total * max(len(inputs.model.categories) - 1, 1), 1)
    if own[0] * (inputs.rank + 1) < 0.05:
        as_rare = np.sum(inputs.outcome_probabilities * (inputs.outcome_probabilities <= own[0] * 1.000001), axis=0)
        tails[0] = as_rare @ inputs.repeats + own[0] * (inputs.rank + 1)
    return tails


def _bonferroni_tails(inputs: CheckInputs, rows: Integers, squares: Floats, room: Floats) -> Floats:
    """Bonferroni's bound for each row's deviance residual, on the scale that the nearer rows give."""
    family, gone = inputs.kernel, np.cumsum(inputs.repeats[rows])
    if family is None:  # the deviances are those of the exact tails
        return 2 * special.ndtr(-np.sqrt(squares)) * inputs.total
    df = np.maximum(inputs.df - gone, 1)
    own = inputs.residuals[rows] ** 2 * inputs.repeats[rows] * inputs.pearson / (inputs.residuals**2 @ inputs.repeats)
    ratio = np.maximum((inputs.pearson - np.cumsum(own) - own * (1 / room - 1)) / df, 1e-14 * inputs.pearson)
    if not family.discrete:
        total = inputs.deviances.sum()
        left = np.maximum(total - np.cumsum(inputs.deviances[rows]) - (squares - inputs.deviances[rows]), 1e-14 * total)
        # Exact zeros keep the mean deviance below the dispersion.
        scale = np.maximum(left / df, ratio * family.has_point_mass)
        return 2 * special.stdtr(df, -np.sqrt(squares / scale)) * inputs.total
    ratio = np.maximum(ratio, 1) if family.fixed_dispersion else ratio
    y, mu, size = inputs.response.y[rows], inputs.mu[rows], inputs.weights[rows]
    has_theta = Trait.OVERDISPERSED in family.traits
    if has_theta and inputs.has_one_mean and squares[0] > 2 * np.log(inputs.total) + 2:
        family = _family_refitted_without(inputs, rows[squares > 2 * np.log(inputs.total)])
        ratio = ratio if family.shape["theta"] == np.inf else np.ones(len(rows))
    # Half a step towards the mean makes a continuous tail stand for a discrete one.
    y = y - np.clip(y - mu, -0.5 / size, 0.5 / size) * (y > 0) * (y < family.mean_range[1])
    squares = size * family.unit_deviance(y, mu) / ratio
    if (ratio > 1.01).any() and not has_theta:
        # Overdispersed counts have a longer tail than a scaled deviance allows.
        flip = (y < mu) & (family.mean_range[1] == 1)
        count, mean = size * np.where(flip, 1 - y, y), size * np.where(flip, 1 - mu, mu)
        theta = mean / np.maximum(ratio - 1, 1e-6)
        longer = 2 * (special.xlogy(count, count / mean) - (count + theta) * np.log1p((count - mean) / (mean + theta)))
        squares = np.where(ratio > 1.01, np.minimum(squares, longer), squares)
    sure = family.fixed_dispersion & (ratio <= 1 + 2 * np.sqrt(2 / df))
    tails = 2 * special.stdtr(
        np.where(sure, 1e9, np.minimum(df, max(_spread_df(inputs) - 1, 1))), -np.sqrt(np.maximum(squares, 0) / room)
    )
    return np.where(inputs.deviances[rows] > 0, tails * inputs.total / inputs.selection[rows], 1)


def _family_refitted_without(inputs: CheckInputs, rows: Integers) -> Family:
    """The family with θ estimated without these rows, as an outlier lowers θ and would hide behind it."""
    assert inputs.kernel is not None
    weights, kept = inputs.response.weights.copy(), inputs.sample()
    weights[rows] = 0
    return inputs.kernel.with_estimated_shape(Response(inputs.response.y[kept], weights[kept]), inputs.mu[kept])


def _evidence(inputs: CheckInputs, rows: Integers, squares: Floats) -> float:
    """What a free mean for each row gains, less the price of choosing the rows and the means."""
    count, total = len(rows), inputs.total
    if inputs.family.fixed_dispersion and (inputs.family.discrete or inputs.model.is_censored):
        gain = squares @ inputs.repeats[rows]
    else:
        left = 1 - (inputs.deviances[rows].sum() if count > 1 else squares[0]) / inputs.deviances.sum()
        gain = -inputs.df * np.log(max(left, 1e-12))
    ways = special.gammaln(total + 1) - special.gammaln(total + 1 - count) - special.gammaln(count + 1)
    return float(gain - 2 * ways - PRICE_OF_A_MEAN * count)


def _describe_fault(inputs: CheckInputs, rows: Integers, squares: Floats) -> Finding:
    labels, (status, effect) = tuple(dict.fromkeys(inputs.labels(rows))), harm_of_rows(inputs, rows)
    them = "it" if len(labels) == 1 else "them"
    model = inputs.model
    fitted = model.residuals.expected[inputs.rows]
    if len(labels) > 1:
        cause = f"Rows {listing(labels)} lie far from what the model expects."
    elif model.is_censored:
        is_high = model.distribution().cdf(model.response.y)[rows[0]] > 0.5
        ways = (
            ("ended far sooner", "lasted far longer") if model.is_time_to_event else ("is far lower", "is far higher")
        )
        cause = f"Row {labels[0]} {ways[int(is_high)]} than the model expects."
    elif inputs.is_categorical or not 1e-6 < abs(fitted[rows[0]]) + abs(inputs.response.y[rows[0]]) < 1e12:
        cause = f"Row {labels[0]} has an outcome that the model all but rules out."
    else:
        size = inputs.weights[rows[0]] if inputs.response.trials is not None else 1
        values = np.array([inputs.response.y[rows[0]], fitted[rows[0]]]) * size
        digits = int(np.clip(np.nan_to_num(2.5 + np.log10(np.abs(values).max() / np.ptp(values))), 3, 8))
        seen, expected = (rounded(value, digits) for value in values)
        cause = f"Row {labels[0]} is an outlier: its response is {seen} where the model expects {expected}."
    return replace(
        CLEAN,
        status=status,
        title="Outlying row" if len(labels) == 1 else "Outlying rows",
        message=f"{cause} {effect}",
        advice=f"Check {them} for a recording error.",
        remedies=_remedies_keeping_rows(inputs, rows)
        + (_remedies_dropping_rows(inputs, rows) if status != "remark" else ()),
        rows=labels,
        evidence=_evidence(inputs, rows, squares),
    )


def _remedies_keeping_rows(inputs: CheckInputs, rows: Integers) -> tuple[Remedy, ...]:
    """The remedies of families with longer tails. One wild count says nothing of the others' spread."""
    family = inputs.family
    if not family.discrete:
        return long_tail_remedies(inputs)
    is_spread = not inputs.is_categorical and (len(rows) > 1 or not family.has_likelihood)
    return related_family_remedies(inputs, family.traits & ~Trait.QUASI | Trait.OVERDISPERSED) if is_spread else ()


def _remedies_dropping_rows(inputs: CheckInputs, rows: Integers) -> tuple[Remedy, ...]:
    """The remedy of leaving a few rows out, offered once: without its furthest rows, any fit has new ones."""
    labels = tuple(dict.fromkeys(inputs.labels(rows)))
    if inputs.spec.without or not inputs.has_labels or len(rows) > max(MOST_ROWS_BLAMED, RARE_ROWS * inputs.n):
        return ()
    for factor in (predictor.values for predictor in inputs.sides[0].predictors if predictor.levels):
        if np.any(2 * np.bincount(factor[rows])[factor[rows]] >= np.bincount(factor)[factor[rows]]):
            return ()  # half of a level is no slip, but what that level is like
    label = f"Fit without row {labels[0]}" if len(labels) == 1 else f"Fit without these {len(labels)} rows"
    return (inputs.remedy(label, without=labels),)


def _high_leverage_finding(inputs: CheckInputs) -> Finding | None:
    """The finding of a row that the fit passes through, so that no residual can give it away."""
    for predictor in inputs.sides[0].predictors if inputs.total == inputs.n >= 8 else ():
        if predictor.levels or predictor.width > 1:
            continue
        row = np.array([np.abs(predictor.values).argmax()])
        if predictor.values[row[0]] ** 2 < LONE_ROW * (inputs.n - 1):
            continue
        if (leverage := inputs.model.residuals.leverage[inputs.rows][row[0]]) >= LONE_ROW:
            return replace(
                CLEAN,
                status="warning",
                title="One row decides",
                message=f"Row {inputs.labels(row)[0]} lies so far from the others in {predictor.title} that the fit "
                f"follows it (leverage {rounded(leverage)}). The effect of {predictor.title} rests on that one row.",
                advice="Check it for a recording error. The other rows can neither confirm it nor contradict it.",
                rows=inputs.labels(row),
                columns=predictor.columns,
                evidence=DETECTABLE,
            )
    return None


def most_influential_rows(inputs: CheckInputs, named: tuple[str, ...]) -> Integers:
    """The few rows that pull the fit most, among those that are outliers or that pull it very far."""
    distances = np.nan_to_num(inputs.model.residuals.cooks_distance[inputs.rows])
    rows = np.argsort(-distances)[: MOST_ROWS_BLAMED + len(named)]
    is_named = np.isin(inputs.labels(rows), named)
    return rows[is_named | (distances[rows] > 1)][:MOST_ROWS_BLAMED]


def finding_for_rows(inputs: CheckInputs, rows: Integers) -> Finding:
    """The outlier finding for rows that some other finding rests on."""
    room = np.maximum(1 - np.nan_to_num(inputs.model.residuals.leverage[inputs.rows][rows]), 1e-8)
    return _describe_fault(inputs, rows, inputs.deviances[rows] / room)


CHECK = Check("outliers", "outlying rows", _check, lambda inputs: not inputs.is_table, (needs_spare_rows(3),))
