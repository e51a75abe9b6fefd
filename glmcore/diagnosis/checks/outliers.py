"""Do a few rows lie further from the fit than the furthest of so many should?"""

from dataclasses import replace

import numpy as np
from scipy import special

from glmcore.diagnosis.check import Check, spare_rows
from glmcore.diagnosis.checks import outlying_group
from glmcore.diagnosis.finding import Finding, Remedy, Trial, either, rounded
from glmcore.diagnosis.influence import harm_of
from glmcore.diagnosis.inputs.base import Study
from glmcore.diagnosis.inputs.mixed import MixedStudy
from glmcore.diagnosis.inputs.plain import DistributionalStudy, GlmStudy
from glmcore.diagnosis.remedies import longer_tails, relatives
from glmcore.errors import listing
from glmcore.families import Family, Response, Trait
from glmcore.support.arrays import Floats, Integers

MOST_ROWS = 20
PRICE_OF_A_MEAN = 2.5  # as for any added coefficient
FIRST_SHARE = 0.8  # of the chance of a false alarm; the rest is for rows that hide each other
MOST_BLAMED = 3  # rows, for some other finding; and that may be left out, unless they are under one in 200
LONE = 0.8  # the share of a predictor's variation that one row must hold, for the effect to rest on it
EVIDENCE_OF_A_LONE_ROW = 14  # no likelihood speaks for it, so it ranks as a test that barely fails
CLEAN = Finding("outliers", "ok", "No row lies further out than chance allows.", title="No outliers", plot="influence")


def _check(study: Study) -> Trial | Finding | None:
    of_groups = outlying_group.trial(study, CLEAN) if isinstance(study, MixedStudy) else None
    trial = either((_of_rows(study), 0.6), (of_groups, 0.4))
    return trial if trial and trial.p_value < 0.005 else _lone_row(study) or trial


def _of_rows(study: Study) -> Trial:
    most = int(np.clip(_informative(study) // 10, 1, MOST_ROWS))
    squares = study.deviances / np.maximum(1 - study.leverage, 1e-9)
    rows = np.argpartition(-squares, most - 1)[:most] if most < study.n else np.arange(study.n)
    room = 1 - np.sum(study.whitened(rows) ** 2, axis=0)
    room = room if isinstance(study, GlmStudy) else np.maximum(room, 0.3)
    room = np.ones(len(rows)) if isinstance(study, DistributionalStudy) else room
    squares = np.where(room > 1e-8, study.deviances[rows] / room, 0)
    order = np.argsort(-squares)
    rows, squares, room = rows[order], squares[order], np.maximum(room[order], 1e-8)
    tails = _rare_outcomes(study, rows) if study.is_categorical else _tails(study, rows, squares, room)
    # Row k is judged with the k − 1 before it set aside, as in Rosner's test.
    shares = np.where(np.arange(len(rows)) == 0, FIRST_SHARE if most > 1 else 1, 1 - FIRST_SHARE)
    p_values = np.minimum(np.nan_to_num(tails, nan=1) / shares, 1)

    def fault() -> Finding:
        count = np.flatnonzero(p_values <= max(p_values.min(), 0.05))[-1] + 1
        return _fault(study, rows[:count], squares[:count])

    return Trial(float(p_values.min()), CLEAN, fault, f"an outlier in row {study.labels(rows[:1])[0]}")


def _informative(study: Study) -> float:
    """The degrees of freedom of the spread. In sparse counts, a quasi family learns it from the rows above zero."""
    if study.family.fixed_dispersion or not study.family.discrete or study.is_categorical:
        return study.df
    return min(study.df, float(np.count_nonzero(study.response.y)))


def _rare_outcomes(study: Study, rows: Integers) -> Floats:
    """How many outcomes as unlikely as each of these the model expects, in the whole table."""
    own = np.exp(-study.deviances[rows] / 2)
    tails = np.where(own < 0.01, own * study.total * max(len(study.model.categories) - 1, 1), 1)
    if own[0] * (study.rank + 1) < 0.05:
        as_rare = np.sum(study.chances * (study.chances <= own[0] * 1.000001), axis=0)
        tails[0] = as_rare @ study.repeats + own[0] * (study.rank + 1)
    return tails


def _tails(study: Study, rows: Integers, squares: Floats, room: Floats) -> Floats:
    """Bonferroni's bound for each row's deviance residual, on the scale that the nearer rows give."""
    family, gone = study.kernel, np.cumsum(study.repeats[rows])
    if family is None:  # the deviances are those of the exact tails
        return 2 * special.ndtr(-np.sqrt(squares)) * study.total
    df = np.maximum(study.df - gone, 1)
    own = study.residuals[rows] ** 2 * study.repeats[rows] * study.pearson / (study.residuals**2 @ study.repeats)
    ratio = np.maximum((study.pearson - np.cumsum(own) - own * (1 / room - 1)) / df, 1e-14 * study.pearson)
    if not family.discrete:
        total = study.deviances.sum()
        left = np.maximum(total - np.cumsum(study.deviances[rows]) - (squares - study.deviances[rows]), 1e-14 * total)
        # Exact zeros keep the mean deviance below the dispersion.
        scale = np.maximum(left / df, ratio * family.has_point_mass)
        return 2 * special.stdtr(df, -np.sqrt(squares / scale)) * study.total
    ratio = np.maximum(ratio, 1) if family.fixed_dispersion else ratio
    y, mu, size = study.response.y[rows], study.mu[rows], study.weights[rows]
    has_theta = Trait.OVERDISPERSED in family.traits
    if has_theta and study.has_one_mean and squares[0] > 2 * np.log(study.total) + 2:
        family = _without(study, rows[squares > 2 * np.log(study.total)])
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
        np.where(sure, 1e9, np.minimum(df, max(_informative(study) - 1, 1))), -np.sqrt(np.maximum(squares, 0) / room)
    )
    return np.where(study.deviances[rows] > 0, tails * study.total / study.selection[rows], 1)


def _without(study: Study, rows: Integers) -> Family:
    """An outlier lowers θ, and would hide behind it."""
    assert study.kernel is not None
    weights, kept = study.response.weights.copy(), study.sample()
    weights[rows] = 0
    return study.kernel.refitted(Response(study.response.y[kept], weights[kept]), study.mu[kept])


def _evidence(study: Study, rows: Integers, squares: Floats) -> float:
    """What a free mean for each row gains, less the price of choosing the rows and the means."""
    count, total = len(rows), study.total
    if study.family.fixed_dispersion and study.family.discrete:
        gain = squares @ study.repeats[rows]
    else:
        left = 1 - (study.deviances[rows].sum() if count > 1 else squares[0]) / study.deviances.sum()
        gain = -study.df * np.log(max(left, 1e-12))
    ways = special.gammaln(total + 1) - special.gammaln(total + 1 - count) - special.gammaln(count + 1)
    return float(gain - 2 * ways - PRICE_OF_A_MEAN * count)


def _fault(study: Study, rows: Integers, squares: Floats) -> Finding:
    labels, (status, effect) = tuple(dict.fromkeys(study.labels(rows))), harm_of(study, rows)
    them = "it" if len(labels) == 1 else "them"
    model = study.model
    fitted = model.residuals.expected[study.rows]
    if len(labels) > 1:
        cause = f"Rows {listing(labels)} lie far from what the model expects."
    elif study.is_categorical or not 1e-6 < abs(fitted[rows[0]]) + abs(study.response.y[rows[0]]) < 1e12:
        cause = f"Row {labels[0]} has an outcome that the model all but rules out."
    else:
        size = study.weights[rows[0]] if study.response.trials is not None else 1
        values = np.array([study.response.y[rows[0]], fitted[rows[0]]]) * size
        digits = int(np.clip(np.nan_to_num(2.5 + np.log10(np.abs(values).max() / np.ptp(values))), 3, 8))
        seen, expected = (rounded(value, digits) for value in values)
        cause = f"Row {labels[0]} is an outlier: its response is {seen} where the model expects {expected}."
    return replace(
        CLEAN,
        status=status,
        title="Outlying row" if len(labels) == 1 else "Outlying rows",
        message=f"{cause} {effect}",
        advice=f"Check {them} for a recording error.",
        remedies=_keeping(study, rows) + (_leaving_out(study, rows) if status != "remark" else ()),
        rows=labels,
        evidence=_evidence(study, rows, squares),
    )


def _keeping(study: Study, rows: Integers) -> tuple[Remedy, ...]:
    """Models with longer tails. One wild count among tame ones says nothing of the others' spread."""
    family = study.family
    if not family.discrete:
        return longer_tails(study)
    is_spread = not study.is_categorical and (len(rows) > 1 or not family.has_likelihood)
    return relatives(study, family.traits & ~Trait.QUASI | Trait.OVERDISPERSED) if is_spread else ()


def _leaving_out(study: Study, rows: Integers) -> tuple[Remedy, ...]:
    """Only a few, and only once: without its furthest rows, any fit has furthest rows again."""
    labels = tuple(dict.fromkeys(study.labels(rows)))
    if study.spec.without or not study.has_labels or len(rows) > max(MOST_BLAMED, study.n / 200):
        return ()
    label = f"Fit without row {labels[0]}" if len(labels) == 1 else f"Fit without these {len(labels)} rows"
    return (study.remedy(label, without=labels),)


def _lone_row(study: Study) -> Finding | None:
    """The fit passes through a row of leverage near 1, so no residual can give it away."""
    for predictor in study.sides[0].predictors if study.total == study.n >= 8 else ():
        if predictor.levels or predictor.width > 1:
            continue
        row = np.array([np.abs(predictor.values).argmax()])
        if predictor.values[row[0]] ** 2 < LONE * (study.n - 1):
            continue
        if (leverage := study.model.residuals.leverage[study.rows][row[0]]) >= LONE:
            return replace(
                CLEAN,
                status="warning",
                title="One row decides",
                message=f"Row {study.labels(row)[0]} lies so far from the others in {predictor.name} that the fit "
                f"follows it (leverage {rounded(leverage)}). The effect of {predictor.name} rests on that one row.",
                advice="Check it for a recording error. The other rows can neither confirm it nor contradict it.",
                rows=study.labels(row),
                columns=predictor.columns,
                evidence=EVIDENCE_OF_A_LONE_ROW,
            )
    return None


def suspects(study: Study, named: tuple[str, ...]) -> Integers:
    """The few rows that pull the fit most, among those that are outliers or that pull it very far."""
    distances = np.nan_to_num(study.model.residuals.cooks_distance[study.rows])
    rows = np.argsort(-distances)[: MOST_BLAMED + len(named)]
    is_named = np.isin(study.labels(rows), named)
    return rows[is_named | (distances[rows] > 1)][:MOST_BLAMED]


def blamed(study: Study, rows: Integers) -> Finding:
    """For rows that some other finding rests on."""
    room = np.maximum(1 - np.nan_to_num(study.model.residuals.leverage[study.rows][rows]), 1e-8)
    return _fault(study, rows, study.deviances[rows] / room)


CHECK = Check("outliers", "outlying rows", _check, lambda study: not study.is_table, (spare_rows(3),))
