"""The base class of families that are fitted by Newton's method, with one linear predictor or several."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Protocol, Self

import numpy as np

from glmcore.design.coding import Design, Part
from glmcore.design.matrix import Matrix
from glmcore.design.predictors import LinearPredictor
from glmcore.families.base import BaseFamily, Family, Response
from glmcore.families.links import LINKS, Link
from glmcore.families.row_likelihood import RowLikelihood
from glmcore.formula.terms import Formula
from glmcore.support.arrays import Floats, Mask


class FittingProblem(Protocol):
    """The rows to be fitted, and two quick fits from which a family makes its starting values."""

    @property
    def response(self) -> Response: ...
    @property
    def link(self) -> Link: ...
    @property
    def predictors(self) -> list[LinearPredictor]: ...
    def nearest_coefficients(self, side: int, eta: Floats | float) -> Floats: ...
    def rough_fit(self, side: int, family: Family, link: Link, response: Response) -> Floats: ...


class EvaluatedProblem(Protocol):
    """A fitting problem evaluated at one set of parameters."""

    @property
    def likelihood(self) -> FittingProblem: ...
    @property
    def parameters(self) -> Floats: ...
    @property
    def etas(self) -> list[Floats]: ...
    @property
    def rows(self) -> RowLikelihood: ...
    def with_outcome(self, y: float) -> Self: ...


class FitState(Protocol):
    """The parts of a finished fit that a family reads to write its notes."""

    @property
    def point(self) -> EvaluatedProblem: ...
    @property
    def parts(self) -> tuple[Part, ...]: ...
    @property
    def infinite(self) -> Mask: ...
    def predictor_std_errors(self, block: int) -> Floats: ...


class JointFamily(BaseFamily, ABC):
    """A family fitted by Newton's method. Its parameters are a block for each of `sides`, then any extra ones."""

    fixed_dispersion = True
    has_local_optima = False
    can_sample_rows = True  # whether the fit to a sample of the rows is near the fit to all
    mean_follows_link = False  # whether the first linear predictor gives the response's own mean

    @abstractmethod
    def design_formulas(self, formula: Formula) -> list[Formula]:
        """The formula of each design matrix."""

    @abstractmethod
    def sides(self, response: Response) -> list[int]:
        """The index of the design matrix that each block of coefficients multiplies."""

    def informative_weights(self, response: Response, side: int) -> Floats:
        """Each row's weight, or zero where the row says nothing about this design's coefficients."""
        return self.copies(response)

    def working_matrix(self, matrix: Matrix, response: Response) -> Matrix:
        """Columns that give the same likelihood as these, and in which any aliasing shows."""
        return matrix

    def unit(self, response: Response, link: Link) -> float:
        """The size of a large change in the first linear predictor: 1, unless that is in the response's units."""
        return 1.0

    def extra_predictors(self, response: Response, start: int) -> list[LinearPredictor]:
        """A linear predictor for each parameter beyond the coefficients, such as log θ."""
        ones = Matrix.of(np.ones((1, len(response.y))))
        return [LinearPredictor(ones, slice(place, place + 1)) for place in range(start, start + self.extra_parameters)]

    def reported(self, response: Response, width: int) -> Floats:
        """The matrix that turns the fitted parameters into the reported coefficients."""
        return np.eye(width - self.extra_parameters, width)

    @abstractmethod
    def parts(self, designs: list[Design], response: Response, link: Link) -> tuple[Part, ...]:
        """The blocks in which the coefficients are reported."""

    @abstractmethod
    def starts(self, problem: FittingProblem) -> Iterator[Floats]:
        """Starting parameters: the usual ones, then any others that may lead to another optimum."""

    @abstractmethod
    def means(self, point: EvaluatedProblem) -> Iterator[tuple[Floats, list[LinearPredictor], list[Floats]]]:
        """The mean, or each category's probability, with its derivative in each linear predictor."""

    def interval_link(self, link: Link) -> Link:
        """The link on whose scale a predicted mean's interval is made."""
        return LINKS["logit" if self.mean_range[1] == 1 else "log"]

    @abstractmethod
    def distribution(self, point: EvaluatedProblem) -> Any: ...

    @abstractmethod
    def residuals(self, point: EvaluatedProblem) -> tuple[Floats, Floats, Floats]:
        """Each row's fitted value, the response's departure from it, and its variance."""

    def saturated_likelihood(self, point: EvaluatedProblem) -> Floats | float:
        """The highest log-likelihood that each row could have on its own."""
        return 0.0

    def position(self, point: EvaluatedProblem) -> tuple[str, Floats]:
        """The title and the values to plot residuals against."""
        return "Fitted mean", next(self.means(point))[0]

    def is_weakly_identified(self, fit: FitState) -> bool:
        """Whether some part is so weakly identified that each profile limit would take dozens of refits."""
        return False

    def notes(self, fit: FitState) -> Iterator[str]:
        yield from ()
