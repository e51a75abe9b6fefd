"""Does a numeric predictor act along a curve that the model lacks?"""

from dataclasses import replace

import numpy as np

from glmcore.arrays import Floats
from glmcore.diagnosis.finding import Finding, Remedy, Trial
from glmcore.diagnosis.remedies import other_formula
from glmcore.diagnosis.scoring import Addition, Shift, strongest, surprise
from glmcore.diagnosis.study import Predictor, Study
from glmcore.formula.editing import exposure_of, with_terms, with_variable
from glmcore.formula.syntax import Constant, Name, Node, call

MOST_TESTED = 2
BINS = 12
# Each shape's share of a predictor's chance of a false alarm.
SHARES = {"quadratic": 0.55, "spline": 0.35, "log": 0.1}

Curve = tuple[Predictor, str, int]  # with its shape, and the columns that it would have in all


def check(study: Study) -> Trial | None:
    numbers = [p for p in study.predictors if not p.levels and _has_three_values(p.values)]
    exposure = exposure_of(study.formula)
    tries = len(numbers) + (exposure is not None)
    if len(numbers) > MOST_TESTED:
        numbers = sorted(numbers, key=lambda predictor: -_promise(study, predictor))[:MOST_TESTED]
    found = [pair for predictor in numbers for pair in _curves(study, predictor, tries)]
    if exposure is not None:
        logs = np.log(study.column(exposure))
        if shift := Addition(study, (logs - logs.mean())[None], [0]).shift([0], tries):
            found.append((shift, (Predictor(Name(exposure), logs), "exposure", 1)))
    if not found:
        return None
    p_value, best = strongest([shift for shift, _ in found])
    predictor = next(curve[0] for shift, curve in found if shift is best)
    clean = Finding("linearity", "ok", "No predictor shows a missed curve.", title="No missed curve", plot="partial")
    clean = replace(clean, columns=predictor.columns)
    return Trial(
        p_value, clean, lambda: _fault(study, clean, best, [pair for pair in found if pair[1][0] is predictor])
    )


def _has_three_values(x: Floats) -> bool:
    return len(set(x[:20].tolist())) > 2 or bool(np.any((x > x.min()) & (x < x.max())))


def _promise(study: Study, predictor: Predictor) -> float:
    """A quick look, by the scores in bins and against the square, that picks the predictors worth a test."""
    x, weights, scores = predictor.values, study.information[0, 0], study.blocks[0].scores
    bins = ((np.clip(x, -2.49, 2.49) + 2.5) * (BINS / 5)).astype(np.intp)
    totals, sizes = np.bincount(bins, scores), np.bincount(bins, weights)
    square, weighted = x * x, x * weights
    m0, m1, m2, m3, m4 = sizes.sum(), weighted.sum(), weighted @ x, weighted @ square, square * weights @ square
    spread = m4 - m2**2 / m0 - (m3 - m1 * m2 / m0) ** 2 / (m2 - m1**2 / m0)
    scale, filled = study.df / study.pearson, sizes > 0
    binned = surprise(scale * np.sum(totals[filled] ** 2 / sizes[filled]), max(filled.sum() - 2, 1))
    return max(binned, surprise(scale * (square @ scores) ** 2 / spread if spread > 1e-9 * m4 else 0, 1))


def _curves(study: Study, predictor: Predictor, tries: float, knots_added: int = 4) -> list[tuple[Shift, Curve]]:
    x, raw, width = predictor.values, predictor.raw, predictor.width
    ordered = np.sort(x[study.sample()])
    distinct = np.count_nonzero(np.diff(ordered)) + 1
    size = min(width + knots_added, distinct - 1, int(study.df) // 5 + width, 30)
    columns: list[Floats] = []
    shapes: dict[str, tuple[range, int]] = {}
    if width == 1:
        columns.append(x * x)
        shapes["quadratic"] = range(1), 2
        if isinstance(predictor.node, Name) and raw is not None and raw.max() > 5 * raw.min() > 0:
            columns.append(np.log(raw))
            shapes["log"] = range(1, 2), 1
    if size > max(width, 2):
        inner = ordered[(np.arange(1, size) * len(ordered)) // size]
        knots = np.unique([x.min(), *inner, x.max()])
        if len(knots) > 2:
            shapes["spline"] = range(len(columns), len(columns) + len(knots) - 2), size
            columns.extend(_bends(x, knots))
    if not columns:
        return []
    addition, total = Addition(study, np.array(columns), [0]), sum(SHARES[shape] for shape in shapes)
    return [
        (shift, (predictor, shape, count))
        for shape, (chosen, count) in shapes.items()
        if (shift := addition.shift(chosen, tries * total / SHARES[shape]))
    ]


def _bends(x: Floats, knots: Floats) -> Floats:
    """What a natural spline adds to a line. Truncated powers are several times cheaper than B-splines."""
    beyond = np.maximum(x - knots[:-1, None], 0)
    cubes = beyond * beyond
    cubes *= beyond
    cubes /= (knots[-1] - knots[:-1])[:, None]
    return cubes[:-1] - cubes[-1]


def _fault(study: Study, clean: Finding, best: Shift, found: list[tuple[Shift, Curve]]) -> Finding:
    predictor, shape, _ = found[0][1]
    name = predictor.name
    if shape == "exposure":
        title, cause = (
            "Exposure not proportional",
            f"{study.response_name} does not grow in proportion to {name}, as the offset assumes.",
        )
        advice = f"Let the data decide the power of {name}."
    else:
        form = "a straight line" if predictor.width == 1 and isinstance(predictor.node, Name) else "its present form"
        title, cause = "Missed curve", f"The effect of {name} follows a curve that {form} misses."
        advice = f"Give {name} a curve."
    if shape != "exposure":
        found = found + [pair for pair in _curves(study, predictor, 1, 9) if pair[1][1] == "spline"]
        found = [(shift, _with_log(study, shift, curve)) for shift, curve in found]
    # The simplest shape stands first, unless a richer one finds clearly more.
    scale = 1 if study.is_table or not study.family.fixed_dispersion else best.dispersion
    found = sorted(found, key=lambda pair: 2.5 * pair[0].df - pair[0].gain / scale - 2 * (pair[1][1] == "log"))
    by_shape = {curve[1]: curve for shift, curve in found[::-1] if shift.gain >= best.gain / 2}
    remedies = tuple(_remedy(study, *curve) for _, curve in found if by_shape.pop(curve[1], None))
    message = f"{cause} {best.consequence}"
    return replace(
        clean,
        status=best.status,
        message=message,
        advice=advice,
        remedies=remedies,
        title=title,
        evidence=best.evidence,
    )


def _with_log(study: Study, shift: Shift, curve: Curve) -> Curve:
    """The log takes the line's place only if the line would have nothing left to add."""
    predictor, shape, size = curve
    places = [j for j, coefficient in enumerate(study.model.coefficients) if predictor.node in coefficient.term]
    if shape != "log" or (len(places) == 1 and abs(shift.wald_after(places[0])) < 2):
        return curve
    return predictor, "added log", size


def _remedy(study: Study, predictor: Predictor, shape: str, size: int) -> Remedy:
    formula, name = study.formula, predictor.name
    inner = predictor.node if predictor.width == 1 else Name(name)
    if shape in ("exposure", "added log"):
        return other_formula(study, f"Add log({name})", with_terms(formula, [*formula.terms, (call("log", inner),)]))
    options: dict[str, tuple[str, Node]] = {
        "log": (f"Use log({name})", call("log", inner)),
        "quadratic": (f"Add a quadratic in {name}", call("poly", inner, Constant(2.0))),
        "spline": (f"Use a spline for {name}", call("ns", inner, df=Constant(float(size)))),
    }
    label, node = options[shape]
    if predictor.width > 1:
        return other_formula(study, label, with_variable(formula, name, node))
    terms = [tuple(node if part == inner else part for part in term) for term in formula.terms]
    return other_formula(study, label, with_terms(formula, terms))
