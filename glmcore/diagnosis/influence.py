"""What single rows do to the estimates, and whether that moves a conclusion."""

import numpy as np
import pandas as pd

from glmcore.diagnosis.finding import at_most_100, gravest, interval_error
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.policy.thresholds import MOVED_BY_ROWS, WIDENED_BY_ROWS
from glmcore.diagnosis.remedies import title_of_term
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers


def _influence(inputs: CheckInputs, rows: Integers) -> tuple[Floats, float]:
    """How far these rows move each finite estimate, in its standard errors, and by what factor they widen those."""
    model, left = inputs.model, 1.0
    if model.is_mixed:
        classical = np.linalg.norm(model.fit.coefficient_root, axis=1)
        shifts = model.residuals.coefficient_shifts(rows).sum(axis=0) * classical / model.errors.uncertainty.errors
        kept = 1 - inputs.deviances[rows].sum() / inputs.deviances.sum() * (not inputs.family.discrete)
        return np.nan_to_num(shifts[model.fit.finite]), float(max(kept, 1e-12) ** -0.5)
    whitened, residuals = inputs.whitened(rows), inputs.residuals[rows]
    pulls = sum(block.matrix.rows(rows).times(block.root.T) * block.scores[rows] for block in inputs.blocks)
    if model.glm:
        deleted = np.linalg.lstsq(np.eye(len(rows)) - whitened.T @ whitened, residuals)[0]
        pulls = pulls * np.nan_to_num(deleted / residuals)
        if not inputs.family.fixed_dispersion:
            left = max(inputs.pearson - residuals @ deleted, 1e-12 * inputs.pearson) / max(inputs.df - len(rows), 1)
    root = model.fit.coefficient_root[model.fit.finite]
    moves = root @ np.sum(pulls, axis=1) / np.linalg.norm(root, axis=1) / np.sqrt(left)
    widening = 1.0 if inputs.family.fixed_dispersion else np.sqrt(inputs.pearson / inputs.df / left)
    return np.nan_to_num(moves), float(widening)


def harm_of_rows(inputs: CheckInputs, rows: Integers) -> tuple[str, str]:
    """The status that these rows deserve, and a sentence on how they move the conclusions."""
    model, (moves, widening) = inputs.model, _influence(inputs, rows)
    terms = [c.term for c, finite in zip(model.coefficients, model.fit.finite, strict=True) if finite]
    effects = np.flatnonzero([bool(term) or not any(terms) for term in terms])
    before = (model.fit.estimates / model.errors.uncertainty.errors)[model.fit.finite][effects]
    sizes, after = np.abs(moves[effects]), before * widening - moves[effects]
    it, s = ("It", "s") if len(rows) == 1 else ("They", "")

    def name(place: int) -> str:
        return f"the effect of {title_of_term(inputs.model, term)}" if (term := terms[effects[place]]) else "the mean"

    moved = sizes.max(initial=0)
    status = gravest(MOVED_BY_ROWS.status(moved), WIDENED_BY_ROWS.status(widening))
    if moved >= MOVED_BY_ROWS.warning:
        return status, f"{it} move{s} {name(int(sizes.argmax()))} by {at_most_100(moved)} standard errors."
    if (decided := ((np.abs(before) > 2) != (np.abs(after) > 2)) & (np.abs(after - before) > 0.5)).any():
        return gravest(status, "warning"), f"{it} decide{s} whether {name(int(decided.argmax()))} is significant."
    if status != "remark":
        return status, f"{it} make{s} intervals about {interval_error(1 / widening)}."
    return status, f"{it} move{s} no effect by as much as its standard error."


def dfbetas(model: Model, rows: Integers | slice = slice(None)) -> pd.DataFrame:
    """Rows by coefficients: how many standard errors each estimate falls without the row, or one case of it.

    Exact for the linear model, as R's `dfbetas`, and one scoring step otherwise. `rows` are positions.
    """
    names = [coefficient.name for coefficient in model.coefficients]
    return pd.DataFrame(model.residuals.coefficient_shifts(rows), model.frame.index[rows], names)
