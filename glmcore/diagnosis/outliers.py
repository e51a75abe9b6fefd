"""Do a few rows lie further from the fit than the furthest of so many should?"""

from dataclasses import replace

import numpy as np
from scipy import special

from glmcore.arrays import Floats, Integers
from glmcore.diagnosis.finding import Finding, Trial, interval_error, rounded, severity
from glmcore.diagnosis.study import Study
from glmcore.errors import listing
from glmcore.families import Response
from glmcore.families.negative_binomial import NegativeBinomial

MOST_ROWS = 20
FIRST_SHARE = 0.8  # of the chance of a false alarm; the rest is for rows that hide each other


def check(study: Study) -> Trial | None:
    if study.df < 3 or study.is_table:
        return None
    most = int(np.clip(study.df // 10, 1, MOST_ROWS))
    squares = study.deviances / np.maximum(1 - study.leverage, 1e-9)
    rows = np.argpartition(-squares, most - 1)[:most] if most < study.n else np.arange(study.n)
    room = 1 - np.sum(study.whitened(rows) ** 2, axis=0)
    squares = np.where(room > 1e-8, study.deviances[rows] / room, 0)
    order = np.argsort(-squares)
    rows, squares, room = rows[order], squares[order], np.maximum(room[order], 1e-8)
    tails = _binary_tails(study, rows) if study.model.is_binary else _tails(study, rows, squares, room)
    # Row k is judged with the k − 1 before it set aside, as in Rosner's test.
    shares = np.where(np.arange(len(rows)) == 0, FIRST_SHARE if most > 1 else 1, 1 - FIRST_SHARE)
    p_values = np.minimum(np.nan_to_num(tails, nan=1) / shares, 1)
    clean = Finding(
        "outliers", "ok", "No row lies further out than chance allows.", title="No outliers", plot="influence"
    )

    def fault() -> Finding:
        count = np.flatnonzero(p_values <= max(p_values.min(), 0.05))[-1] + 1
        return _fault(study, clean, rows[:count], squares[:count])

    return Trial(float(p_values.min()), clean, fault)


def _binary_tails(study: Study, rows: Integers) -> Floats:
    """How many outcomes as unlikely as each of these the model expects, in the whole table."""
    rarer, chances = np.minimum(study.point.mu, 1 - study.point.mu), np.exp(-study.deviances[rows] / 2)
    tails = np.minimum(chances * study.total, 1)
    tails[0] = (study.repeats * rarer) @ (rarer <= chances[0] * 1.000001) + chances[0] * (study.rank + 1)
    return np.where(chances < 0.01, tails, 1)


def _tails(study: Study, rows: Integers, squares: Floats, room: Floats) -> Floats:
    """Bonferroni's bound for each row's deviance residual, on the scale that the nearer rows give."""
    family, gone = study.family, np.cumsum(study.repeats[rows])
    df = np.maximum(study.df - gone, 1)
    if not family.discrete:
        total = study.deviances.sum()
        left = np.maximum(total - np.cumsum(study.deviances[rows]) - (squares - study.deviances[rows]), 1e-14 * total)
        return 2 * special.stdtr(df, -np.sqrt(squares * df / left)) * study.total
    own = study.residuals[rows] ** 2 * study.repeats[rows]
    ratio = np.maximum((study.pearson - np.cumsum(own) - own * (1 / room - 1)) / df, 1e-9)
    ratio = np.maximum(ratio, 1) if family.fixed_dispersion else ratio
    y, mu, size = study.response.y[rows], study.point.mu[rows], study.weights[rows]
    if isinstance(family, NegativeBinomial) and family.theta < np.inf and squares[0] > 2 * np.log(study.total) + 2:
        family = _without(study, rows[squares > 2 * np.log(study.total)])
        ratio = np.ones(len(rows))
    # Half a step towards the mean makes a continuous tail stand for a discrete one.
    y = y - np.clip(y - mu, -0.5 / size, 0.5 / size) * (y > 0) * (y < family.mean_range[1])
    squares = size * family.unit_deviance(y, mu) / ratio
    if (ratio > 1.01).any() and not isinstance(family, NegativeBinomial):
        # Overdispersed counts have a longer tail than a scaled deviance allows.
        flip = (y < mu) & (family.mean_range[1] == 1)
        count, mean = size * np.where(flip, 1 - y, y), size * np.where(flip, 1 - mu, mu)
        theta = mean / np.maximum(ratio - 1, 1e-6)
        longer = 2 * (special.xlogy(count, count / mean) - (count + theta) * np.log1p((count - mean) / (mean + theta)))
        squares = np.where(ratio > 1.01, np.minimum(squares, longer), squares)
    sure = family.fixed_dispersion & (ratio <= 1 + 2 * np.sqrt(2 / df))
    return 2 * special.stdtr(np.where(sure, 1e9, df), -np.sqrt(np.maximum(squares, 0) / room)) * study.total


def _without(study: Study, rows: Integers) -> NegativeBinomial:
    """An outlier lowers θ, and would hide behind it."""
    assert isinstance(study.family, NegativeBinomial)
    weights, kept = study.response.weights.copy(), study.sample()
    weights[rows] = 0
    return study.family.refitted(Response(study.response.y[kept], weights[kept]), study.point.mu[kept])


def _fault(study: Study, clean: Finding, rows: Integers, squares: Floats) -> Finding:
    count, fixed, repeats = len(rows), study.family.fixed_dispersion, study.repeats[rows]
    whitened, residuals = study.whitened(rows), study.residuals[rows]
    hat = whitened.T @ whitened
    deleted = np.linalg.lstsq(np.eye(count) - hat, residuals)[0]
    df = max(study.df - count, 1)
    left = max(study.pearson - residuals @ deleted, 1e-12 * study.pearson) / df
    moved = np.abs(_standard_moves(study, whitened @ deleted)).max(initial=0) / np.sqrt(1 if fixed else left)
    widening = np.sqrt(study.pearson / study.df / left)
    total = study.deviances @ study.repeats
    gain = (
        squares @ repeats if fixed else -study.df * np.log(max(1 - squares.sum() / total, 1e-3 if count > 1 else 1e-12))
    )
    price = 2 * (
        special.gammaln(study.total + 1) - special.gammaln(study.total + 1 - count) - special.gammaln(count + 1)
    )
    labels, one = study.labels(rows), count == 1
    if one and study.model.is_binary:
        cause = f"Row {labels[0]} has an outcome that the model all but rules out."
    elif one:
        size = study.weights[rows[0]] if study.response.trials is not None else 1
        seen, expected = study.response.y[rows[0]] * size, study.point.mu[rows[0]] * size
        cause = f"Row {labels[0]} is an outlier: its response is {rounded(seen, 3)} where the model expects {rounded(expected, 3)}."
    else:
        cause = f"Rows {listing(labels)} lie far from what the model expects."
    status = max(
        severity(moved, 0.5, 2),
        "remark" if fixed else severity(widening, 1.1, 2),
        key=["remark", "warning", "serious"].index,
    )
    if status == "remark":
        effect = f"{'It moves' if one else 'They move'} no estimate by as much as half its standard error."
    elif moved >= 0.5:
        effect = f"{'It moves' if one else 'They move'} an estimate by {rounded(moved)} standard errors."
    else:
        effect = f"{'It makes' if one else 'They make'} intervals about {interval_error(1 / widening)}."
    label = f"Fit without row {labels[0]}" if one else f"Fit without these {count} rows"
    return replace(
        clean,
        status=status,
        title="Outlying row" if one else "Outlying rows",
        message=f"{cause} {effect}",
        advice=f"Check {'it' if one else 'them'} for a recording error, and compare the fit without {'it' if one else 'them'}.",
        remedies=(study.remedy(label, without=labels),) if study.model.frame.data.index.is_unique else (),
        rows=labels,
        evidence=float(gain - price - 2 * count),
    )


def _standard_moves(study: Study, whitened: Floats) -> Floats:
    """From whitened changes to changes in the coefficients, in standard errors at a dispersion of 1."""
    root = study.model.estimate.covariance_root[study.model.finite]
    return root / np.linalg.norm(root, axis=1, keepdims=True) @ whitened
