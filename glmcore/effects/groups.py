"""What a mixed model says of its groups, in the units of the response."""

import numpy as np
import pandas as pd

from glmcore.design.groups import Groups
from glmcore.fitting.basis import find_basis
from glmcore.fitting.mixed.effects import TermRows
from glmcore.fitting.optimise.batched import maximise_each
from glmcore.models.mixed.grouped_rows import GroupedRows, with_added_offset
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.tables.coefficients import COLUMNS, wald_columns

TOLERANCE, MOST_STEPS = 1e-4, 12


def range_of_means(model: Model, groups: Groups, row: pd.DataFrame, level: float) -> Floats:
    """The interval that holds a `level` share of the groups' means at one row, in the response's own units."""
    ends = model.predictions.range_over_groups(groups, row, level)
    return np.sort(model.back_transform(ends) if model.back_transform else ends)


@np.errstate(all="ignore")
def population_coefficients(model: Model, level: float = 0.95) -> pd.DataFrame:
    """The slopes that describe the average over groups, where the model's own describe one group.

    The averaged means are taken to the link scale and regressed on the design (Hedeker and others, 2018).
    """
    likelihood, random, counts = model.joint.likelihood, model.random_effects, model.response.counts
    matrix, offset, width = likelihood.matrices[0], likelihood.offsets[0], len(random.estimate.parameters)
    new = [TermRows(np.full(model.n, -1), each.columns) for each in random.terms]
    mean = GroupedRows(random.estimate, likelihood, new).averages()[-1]
    eta, basis = model.link.to_eta(mean.values), find_basis(matrix, counts)
    slopes = mean.gradients.along(np.eye(width)) / model.link.derivative(eta, mean.values)
    products = basis.matrix.cross(np.vstack([eta if offset is None else eta - offset, slopes]) * counts)
    found = basis.to_model @ np.linalg.solve(basis.gram, products.T)
    names = pd.Index([coefficient.name for coefficient in model.joint.designs[0].coefficients], name="term")
    known = ~basis.aliased & (not model.fit.infinite.any())
    uncertainty = model.errors.inference.of(found[:, 1:]).only(known)
    values = wald_columns(np.where(known, found[:, 0], np.nan), uncertainty, level)
    return pd.DataFrame(values.T, names, COLUMNS.copy())


@np.errstate(all="ignore")
def unshrunken_effects(model: Model, term: int, levels: Integers) -> Floats:
    """One random term's effects at these `levels`, as each group's own rows give them with no shrinkage.

    NaN for a group whose rows are too few or too alike to give any.
    """
    random = model.random_effects
    groups = random.terms[term].groups
    terms = [i for i, each in enumerate(random.terms) if each.groups is groups]
    terms.sort(key=lambda i: i != term)
    places = np.full(groups.count, -1)
    places[levels] = np.arange(len(levels))
    rows = np.flatnonzero(places[groups.codes] >= 0)
    likelihood, codes = model.joint.point.likelihood.rows(rows), places[groups.codes[rows]]
    columns = np.vstack([random.terms[i].columns[:, rows] for i in terms])
    axes, to_working = np.linalg.qr(columns.T)
    axes, shape = axes * np.sqrt(len(rows)), (len(levels), len(columns))
    unit, ranks = model.joint.family.unit(model.response, model.link), np.zeros(len(levels))

    def newton(own: Floats, active: Integers) -> tuple[Floats, Floats, Mask]:
        moves, scores, grams = np.zeros(shape), np.zeros(shape), np.zeros((*shape, len(columns)))
        moves[active] = own
        each = with_added_offset(likelihood, np.sum(axes * moves[codes], axis=1)).at(random.estimate.parameters).rows
        weights = each.curvature_in(0) * likelihood.copies
        np.add.at(scores, codes, np.nan_to_num(axes * (each.scores[0] * likelihood.copies)[:, None]))
        np.add.at(grams, codes, np.nan_to_num(axes[:, None] * (axes * np.abs(weights)[:, None])[..., None]))
        ranks[active] = np.linalg.matrix_rank(grams[active], rtol=1e-9, hermitian=True)
        steps = (np.linalg.pinv(grams[active], hermitian=True) @ scores[active, :, None])[..., 0]
        limited = steps if model.is_linear else np.clip(steps, -2 * unit, 2 * unit)
        return scores[active], limited, np.abs(steps).max(axis=1) < TOLERANCE * unit

    moves, converged = maximise_each(newton, np.zeros(shape), MOST_STEPS)
    known = converged & (ranks == len(columns))
    own = (np.linalg.pinv(to_working, 1e-15) @ moves.T * np.sqrt(len(rows)))[: len(random.terms[term].columns)]
    return np.where(known, random.effects.modes[term][:, levels] + own, np.nan)
