"""A term as sum contrasts would code it: its effect averaged over the factors that it interacts with."""

import numpy as np

from glmcore.design.coding import Design
from glmcore.design.matrix import Matrix
from glmcore.formula.terms import Term
from glmcore.support.arrays import Floats


def averaged_effect(design: Design, term: Term) -> Floats:
    """Weights on the design's columns, a row for each of the term's. A number that it interacts with is at zero."""
    if (own := next((each for each in design.terms if set(each.term) == set(term)), None)) is None:
        return np.zeros((0, design.width))
    weights = np.zeros((own.width, design.width))
    for higher in design.terms:
        others = [design.levels.get(variable) for variable in higher.term if variable not in term]
        if set(term) <= set(higher.term) and all(others):
            block = np.full((own.width, higher.width), 1 / np.prod([len(levels or ()) for levels in others]))
            for variable in term:
                ours, theirs = (np.array(each.column_suffixes)[:, each.term.index(variable)] for each in (own, higher))
                reference = [level for level in design.levels.get(variable, ()) if level not in set(ours)]
                block *= (ours[:, None] == theirs) * 1.0 - np.isin(theirs, reference)
            weights[:, higher.columns] = block
    return weights


def matrix_without(design: Design, matrix: Matrix, terms: list[Term], averaged: bool = False) -> Matrix:
    """The matrix of the model without these terms' columns or, if `averaged`, without one term's averaged effect."""
    own = design.columns_of(terms)
    if not averaged or not own.any():
        return matrix.keep(~own)
    weights = averaged_effect(design, terms[0])
    moved = weights.any(axis=0) & ~own
    directions = np.eye(design.width)[moved]
    directions[:, own] = -weights[:, moved].T
    return matrix.keep(~own & ~moved).with_columns(matrix.times(directions)) if moved.any() else matrix.keep(~own)
