"""Rescaling of columns to like size, for the R packages that search numerically and fail without it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from glmcore.design.matrix import Matrix
from glmcore.errors import listing
from glmcore.export.scripts.outline import comment
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Constant, Name, Node, call, plain_name
from glmcore.formula.terms import Formula
from glmcore.models.model import Model

R_SOURCE = Path(__file__).with_name("standardise.R")
# Of a design's singular values. Past these, a finite difference of 0.001 or a generalised inverse loses digits.
LARGEST, WIDEST_RATIO = 100, 1_000


def _is_badly_scaled(matrix: Matrix) -> bool:
    if not len(matrix.dense):
        return False
    columns = np.vstack([np.ones(matrix.height), matrix.dense[np.ptp(matrix.dense, axis=1) > 0]])
    sizes = np.linalg.svd(columns / np.sqrt(matrix.height), compute_uv=False)
    return bool(sizes[0] > LARGEST or sizes[0] > WIDEST_RATIO * sizes[sizes > 1e-12 * sizes[0]][-1])


def needs_standardising(model: Model) -> bool:
    return bool(model.joint) and any(map(_is_badly_scaled, model.joint.likelihood.matrices))


def with_matrix_term(part: Formula, columns: str) -> Formula:
    """The formula with its terms replaced by the one matrix of this name."""
    return replace(part, terms=((Name(columns),),)) if part.terms else part


def _badly_scaled_slopes(model: Model) -> Iterator[Node]:
    for variable in dict.fromkeys(each for term in model.design.formula.random for each in term.variables):
        values = model.frame.values[variable]
        if isinstance(values, np.ndarray) and _is_badly_scaled(Matrix.of(values[None])):
            yield variable


def standard_slopes_comment(model: Model) -> Iterator[str]:
    if slopes := listing(map(plain_name, _badly_scaled_slopes(model))):
        yield from comment(f"The search needed {slopes} standardised, so these are for that. The page's are not.")


def with_standard_slopes(model: Model, term: RandomTerm) -> RandomTerm:
    """The random term with its badly scaled slopes rescaled, and centred too if beside a correlated intercept."""

    def scale_call(variable: Node) -> Node:
        values = np.asarray(model.frame.values[variable])
        centre, size = (values.mean(), values.std()) if term.intercept else (0, np.sqrt(np.mean(values**2)))
        return call("scale", variable, center=Constant(float(f"{centre:.5g}")), scale=Constant(float(f"{size:.2g}")))

    badly_scaled = set(_badly_scaled_slopes(model))
    slopes = (
        (scale_call(slope[0]),) if len(slope) == 1 and slope[0] in badly_scaled else slope for slope in term.slopes
    )
    return replace(term, slopes=tuple(slopes))
