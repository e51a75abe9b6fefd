"""Does a numeric predictor act along a curve that the model lacks?"""

from dataclasses import dataclass, replace

import numpy as np

from glmcore.diagnosis.check import Check
from glmcore.diagnosis.finding import Finding, PendingTest, Remedy
from glmcore.diagnosis.inputs.base import CheckInputs, Covariate, FormulaPart
from glmcore.diagnosis.policy.thresholds import MOST, PRICE_OF_A_COLUMN, SHARE_FOR_A_COLUMN
from glmcore.diagnosis.refitting import MANY_ROWS
from glmcore.diagnosis.remedies import formula_remedy, replace_variables
from glmcore.diagnosis.score_tests import AddedColumns, ScoreTest, log_evidence, strongest_test
from glmcore.formula.editing import exposure_of, with_terms, with_variable
from glmcore.formula.smooths import SmoothTerm
from glmcore.formula.syntax import Constant, Name, Node, call
from glmcore.support.arrays import Floats, chunks

MOST_TESTED = 2
BINS = 12
# Each shape's share of a predictor's chance of a false alarm. A step sets an amount's zeros apart from the rest.
SHARES = {"quadratic": 0.55, "spline": 0.35, "log": 0.1, "step": 0.1}
LONG_TAIL = 3  # standard deviations to the largest value, past which an amount that can be zero may want a log


@dataclass(frozen=True)
class Curve:
    """One shape that a predictor could take, with its score test."""

    score_test: ScoreTest
    side: FormulaPart
    predictor: Covariate
    shape: str  # one of SHARES, or "exposure"
    size: int = 1  # the columns that a spline would have in all


def _check(inputs: CheckInputs) -> PendingTest | None:
    numbers = [(s, p) for s in inputs.sides for p in s.predictors if not p.levels and _has_three_values(p.values)]
    exposure = None if inputs.model.categories or inputs.model.has_single_events else exposure_of(inputs.formula)
    tries = len(numbers) + (exposure is not None)
    if len(numbers) > MOST_TESTED:
        numbers = sorted(numbers, key=lambda pair: -_screening_score(inputs, *pair))[:MOST_TESTED]
    curves = [curve for side, predictor in numbers for curve in _test_shapes(inputs, side, predictor, tries)]
    if exposure is not None and isinstance(amounts := inputs.column(exposure), np.ndarray):
        logs = np.log(amounts)
        if np.ptp(logs) and (test := AddedColumns(inputs, (logs - logs.mean())[None], [0]).score_test([0], tries)):
            curves.append(
                Curve(test, inputs.sides[0], Covariate(Name(exposure), inputs.model.labels, logs), "exposure")
            )
    if not curves:
        return None
    p_value, test = strongest_test([curve.score_test for curve in curves])
    best = next(curve for curve in curves if curve.score_test is test)
    message, columns = "No predictor shows a missed curve.", best.predictor.columns
    clean = Finding("linearity", "ok", message, title="No missed curve", plot="partial", columns=columns)
    rivals = [curve for curve in curves if curve.predictor is best.predictor]
    return PendingTest(
        p_value, clean, lambda: _describe_fault(inputs, clean, best, rivals), f"a curve in {best.predictor.title}"
    )


def _has_three_values(x: Floats) -> bool:
    return len(set(x[:20].tolist())) > 2 or bool(np.any((x > x.min()) & (x < x.max())))


def _screening_score(inputs: CheckInputs, side: FormulaPart, predictor: Covariate) -> float:
    """A quick measure of a predictor's curvature, from the scores in bins and against its square."""
    x = predictor.values
    bins, square, best = ((np.clip(x, -2.49, 2.49) + 2.5) * (BINS / 5)).astype(np.intp), x * x, 0.0
    for block in side.blocks:
        weights, scores = inputs.precision(block), inputs.blocks[block].scores
        totals, sizes, weighted = np.bincount(bins, scores), np.bincount(bins, weights), square * weights
        m0, m1, m2, m3, m4 = sizes.sum(), x @ weights, weights @ square, weighted @ x, weighted @ square
        spread, filled = m4 - m2**2 / m0 - (m3 - m1 * m2 / m0) ** 2 / (m2 - m1**2 / m0), sizes > 0
        binned = log_evidence(np.sum(totals[filled] ** 2 / sizes[filled]) / inputs.scale, max(filled.sum() - 2, 1))
        has_square = predictor.width > 1 or not spread > 1e-9 * m4
        best = max(best, binned, 0 if has_square else log_evidence((square @ scores) ** 2 / spread / inputs.scale, 1))
    return best


def _test_shapes(
    inputs: CheckInputs, side: FormulaPart, predictor: Covariate, tries: float, knots_added: int = 4
) -> list[Curve]:
    x, raw, width = predictor.values, predictor.raw, predictor.width
    ordered = np.sort(x[inputs.sample()])
    distinct = int(np.count_nonzero(np.diff(ordered))) + 1
    size = min(width + knots_added, distinct - 1, int(inputs.df) // 10 + width + 1, 48)
    columns: list[Floats] = []
    shapes: dict[str, tuple[range, int]] = {}
    if width == 1:
        columns.append(x * x)
        shapes["quadratic"] = range(1), 2
        if isinstance(predictor.node, Name) and raw is not None and raw.max() > 5 * raw.min() > 0:
            columns.append(np.log(raw))
            shapes["log"] = range(1, 2), 1
        elif isinstance(predictor.node, Name) and raw is not None and raw.min() == 0 and x.max() > LONG_TAIL:
            columns.append(np.log1p(raw) if raw.max() > 10 else np.sqrt(raw))
            shapes["log"] = range(1, 2), 1
        if raw is not None and distinct > 5 and raw.min() == 0 and np.mean(raw == 0) > 0.1:
            shapes["step"] = range(len(columns), len(columns) + 1), 2
            columns.append(raw > 0)
    if size > max(width, 2):
        inner = ordered[(np.arange(1, size) * len(ordered)) // size]
        knots = np.unique([x.min(), *inner, x.max()])
        if len(knots) > 2:
            shapes["spline"] = range(len(columns), len(columns) + len(knots) - 2), size
    if not shapes:
        return []
    stack = np.empty((max(chosen.stop for chosen, _ in shapes.values()), inputs.n))
    for row, column in zip(stack, columns, strict=False):
        row[:] = column
    if "spline" in shapes:
        for rows in chunks(inputs.n):
            stack[len(columns) :, rows] = _natural_spline_columns(x[rows], knots)
    added, total = AddedColumns(inputs, stack, side.blocks), sum(SHARES[shape] for shape in shapes)
    return [
        Curve(test, side, predictor, shape, count)
        for shape, (chosen, count) in shapes.items()
        if (test := added.score_test(chosen, tries * total / SHARES[shape]))
    ]


def _natural_spline_columns(x: Floats, knots: Floats) -> Floats:
    """What a natural spline adds to a line. Truncated powers are several times cheaper than B-splines."""
    beyond = np.maximum(x - knots[:-1, None], 0)
    cubes = beyond * beyond
    cubes *= beyond
    cubes *= 1 / (knots[-1] - knots[:-1, None])
    return cubes[:-1] - cubes[-1]


def _describe_fault(inputs: CheckInputs, clean: Finding, best: Curve, curves: list[Curve]) -> Finding:
    predictor, name, test = best.predictor, best.predictor.title, best.score_test
    if best.shape == "exposure":
        title, advice = "Exposure not proportional", f"Let the data decide the power of {name}."
        cause = f"{inputs.response_title} does not grow in proportion to {name}, as the offset assumes."
    else:
        title, advice = "Missed curve", f"Give {name} a {'curve' if predictor.width == 1 else 'more supple curve'}."
        form = "a straight line" if predictor.width == 1 and isinstance(predictor.node, Name) else "its present form"
        cause = f"The effect of {name}{best.side.where} follows a curve that {form} misses."
        if test.status != "remark":
            others = (curve for knots in (2, 9) for curve in _test_shapes(inputs, best.side, predictor, 1, knots))
            curves = curves + [curve for curve in others if curve.shape == "spline"]
    uses = sum(predictor.node in coefficient.term for coefficient in inputs.model.coefficients) / predictor.width
    room = inputs.model.n - len(inputs.model.coefficients)
    able = [c for c in curves if uses * (c.size - predictor.width) <= room and c.score_test.gain >= MOST * test.gain]
    return replace(
        clean,
        status=test.status,
        title=title,
        message=f"{cause} {test.consequence}",
        advice=advice,
        remedies=_ranked_remedies(inputs, able, test),
        evidence=test.evidence,
    )


def _ranked_remedies(inputs: CheckInputs, curves: list[Curve], best: ScoreTest) -> tuple[Remedy, ...]:
    """One remedy for each shape. The simplest stands first, unless a richer one finds clearly more."""
    scale = best.dispersion if inputs.family.fixed_dispersion else 1
    price = max(PRICE_OF_A_COLUMN, SHARE_FOR_A_COLUMN * min(best.gain, inputs.df) / scale)

    def loss(curve: Curve, remedy: Remedy) -> float:
        """One scoring step misjudges a strong curve, so a fit decides where fits are cheap."""
        if inputs.n <= MANY_ROWS and np.isfinite(gain := inputs.refits.gain(remedy.spec)):
            return price * inputs.refits.added_parameters(remedy.spec) - gain / scale
        return price * (curve.score_test.df - (curve.shape == "log")) - curve.score_test.gain / scale

    remedies: dict[str, Remedy] = {}
    for curve, remedy in sorted(((curve, _remedy(inputs, curve)) for curve in curves), key=lambda pair: loss(*pair)):
        remedies.setdefault(curve.shape, remedy)
    if len(remedies) > 1 and curves[0].predictor.name in inputs.study.effects:
        remedies.pop("step", None)  # which would split the effect in question into two
    return tuple(remedies.values())


def _line_is_spare(inputs: CheckInputs, curve: Curve) -> bool:
    """Whether the line would have nothing left to add once the log is there."""
    own = (
        j
        for j, c in enumerate(inputs.model.coefficients)
        if curve.side.part in ("", c.part) and curve.predictor.node in c.term
    )
    return len(places := list(own)) == 1 and abs(curve.score_test.wald_after(places[0])) < 2


def _untied_knots(x: Floats, size: int) -> list[float]:
    """Knots for a spline whose usual ones would be tied with one another or with an end, and otherwise none."""
    usual = np.quantile(x, np.arange(size + 1) / size)
    if np.all(np.diff(usual) > 0):
        return []
    inside = x[(x > x.min()) & (x < x.max())]
    knots = np.quantile(inside, np.arange(1, size) / size, method="lower")
    return sorted({near if x.min() < (near := float(f"{knot:.3g}")) < x.max() else float(knot) for knot in knots})


def _remedy(inputs: CheckInputs, curve: Curve) -> Remedy:
    side, predictor, name, formula = curve.side, curve.predictor, curve.predictor.name, curve.side.formula
    inner = predictor.node if predictor.width == 1 else Name(name)
    if curve.shape == "step":
        step = call("I", call(">", inner, Constant(0.0)))
        return formula_remedy(
            inputs, f"Set zero {predictor.title} apart", with_terms(formula, [*formula.terms, (step,)]), side
        )
    raw = predictor.raw
    log = call("log" if raw is None or raw.min() > 0 else "log1p" if raw.max() > 10 else "sqrt", inner)
    if curve.shape == "exposure" or (curve.shape == "log" and not _line_is_spare(inputs, curve)):
        return formula_remedy(
            inputs, f"Add {predictor.labels.of(log)}", with_terms(formula, [*formula.terms, (log,)]), side
        )
    options: dict[str, tuple[str, Node]] = {
        "log": (f"Use {predictor.labels.of(log)}", log),
        "quadratic": (f"Add a quadratic in {predictor.title}", call("poly", inner, Constant(2.0))),
        "spline": (f"Use a spline for {predictor.title}", call("ns", inner, df=Constant(float(curve.size)))),
    }
    label, node = options[curve.shape]
    if curve.shape == "spline" and raw is not None and (knots := _untied_knots(raw, curve.size)):
        node = call("ns", inner, knots=call("c", *map(Constant, knots)))
    if (smooth := formula.smooths.get(predictor.node)) and smooth.y is None:
        label, node = f"Let s({predictor.title}) bend more", SmoothTerm.sized(smooth.x, curve.size + 1).node
    changed = with_variable(formula, name, node) if predictor.width > 1 else replace_variables(formula, {inner: node})
    return formula_remedy(inputs, label, changed, side)


CHECK = Check("linearity", "curves", _check)
