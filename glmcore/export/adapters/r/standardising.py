"""Columns of like size, for the R packages that search numerically and fail without them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from glmcore.design.matrix import Matrix
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Constant, Name, Node, call
from glmcore.formula.terms import Formula
from glmcore.models.model import Model

FUNCTION = Path(__file__).with_name("standardise.R")
# Of a design's singular values. Past these, a finite difference of 0.001 or a generalised inverse loses digits.
LARGEST, WIDEST_RATIO = 100, 1_000


def _is_awkward(matrix: Matrix) -> bool:
    if not len(matrix.dense):
        return False
    columns = np.vstack([np.ones(matrix.height), matrix.dense[np.ptp(matrix.dense, axis=1) > 0]])
    sizes = np.linalg.svd(columns / np.sqrt(matrix.height), compute_uv=False)
    return bool(sizes[0] > LARGEST or sizes[0] > WIDEST_RATIO * sizes[sizes > 1e-12 * sizes[0]][-1])


def needs_standardising(model: Model) -> bool:
    return bool(model.joint) and any(map(_is_awkward, model.joint.likelihood.matrices))


def on_columns(part: Formula, columns: str) -> Formula:
    """With its terms replaced by the matrix of this name."""
    return replace(part, terms=((Name(columns),),)) if part.terms else part


def awkward_slopes(model: Model) -> Iterator[Node]:
    for variable in dict.fromkeys(each for term in model.design.formula.random for each in term.variables):
        values = model.frame.values[variable]
        if isinstance(values, np.ndarray) and _is_awkward(Matrix.of(values[None])):
            yield variable


def with_standard_slopes(model: Model, term: RandomTerm) -> RandomTerm:
    """The same random term. Only beside a correlated intercept may a slope's variable be centred too."""

    def standard(variable: Node) -> Node:
        values = np.asarray(model.frame.values[variable])
        centre, size = (values.mean(), values.std()) if term.intercept else (0, np.sqrt(np.mean(values**2)))
        return call("scale", variable, center=Constant(float(f"{centre:.5g}")), scale=Constant(float(f"{size:.2g}")))

    awkward = set(awkward_slopes(model))
    slopes = ((standard(slope[0]),) if len(slope) == 1 and slope[0] in awkward else slope for slope in term.slopes)
    return replace(term, slopes=tuple(slopes))
