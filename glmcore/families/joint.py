"""What a family must supply to be fitted over its row likelihood, with one linear predictor or several."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Protocol, Self

import numpy as np

from glmcore.design.coding import Design, Part
from glmcore.design.matrix import Matrix
from glmcore.design.predictors import LinearPredictor
from glmcore.families.base import BaseFamily, Family, Response
from glmcore.families.links import LINKS, Link
from glmcore.families.rows import RowLikelihood
from glmcore.formula.terms import Formula
from glmcore.support.arrays import Floats, Mask


class Problem(Protocol):
    """The rows to be fitted, and two quick fits from which a family makes its start."""

    @property
    def response(self) -> Response: ...
    @property
    def link(self) -> Link: ...
    @property
    def predictors(self) -> list[LinearPredictor]: ...
    def nearest(self, side: int, eta: Floats | float) -> Floats: ...
    def rough_fit(self, side: int, family: Family, link: Link, response: Response) -> Floats: ...


class Evaluation(Protocol):
    """A problem at one set of parameters."""

    @property
    def likelihood(self) -> Problem: ...
    @property
    def parameters(self) -> Floats: ...
    @property
    def etas(self) -> list[Floats]: ...
    @property
    def rows(self) -> RowLikelihood: ...
    def with_outcome(self, y: float) -> Self: ...


class FitState(Protocol):
    """What a family may look at, to say how its fit went."""

    @property
    def point(self) -> Evaluation: ...
    @property
    def parts(self) -> tuple[Part, ...]: ...
    @property
    def infinite(self) -> Mask: ...
    def predictor_errors(self, block: int) -> Floats: ...


class JointFamily(BaseFamily, ABC):
    """The parameters are one block for each entry of `sides`, then any extra ones."""

    fixed_dispersion = True
    has_local_optima = False
    mean_follows_link = False  # whether the first linear predictor gives the response's own mean

    @abstractmethod
    def formulas(self, formula: Formula) -> list[Formula]:
        """One for each design matrix."""

    @abstractmethod
    def sides(self, response: Response) -> list[int]:
        """The design matrix that each block of coefficients multiplies."""

    def informative_weights(self, response: Response, side: int) -> Floats:
        """Zero for a row that says nothing about this design's coefficients."""
        return self.copies(response)

    def unit(self, response: Response, link: Link) -> float:
        """A large change in the first linear predictor. Only one in the response's own units needs to say."""
        return 1.0

    def extra_predictors(self, response: Response, start: int) -> list[LinearPredictor]:
        ones = Matrix.of(np.ones((1, len(response.y))))
        return [LinearPredictor(ones, slice(place, place + 1)) for place in range(start, start + self.extra_parameters)]

    def reported(self, response: Response, width: int) -> Floats:
        """The coefficients are this matrix times the parameters."""
        return np.eye(width - self.extra_parameters, width)

    @abstractmethod
    def parts(self, designs: list[Design], response: Response, link: Link) -> tuple[Part, ...]: ...

    @abstractmethod
    def starts(self, problem: Problem) -> Iterator[Floats]:
        """The usual start, then any others that may lead to another optimum."""

    @abstractmethod
    def means(self, point: Evaluation) -> Iterator[tuple[Floats, list[LinearPredictor], list[Floats]]]:
        """The mean, or each category's probability, with its derivative in each linear predictor."""

    def band_link(self, link: Link) -> Link:
        """The scale on which a predicted mean's interval is made."""
        return LINKS["logit" if self.mean_range[1] == 1 else "log"]

    @abstractmethod
    def distribution(self, point: Evaluation) -> Any: ...

    @abstractmethod
    def residuals(self, point: Evaluation) -> tuple[Floats, Floats, Floats]:
        """Each row's fitted value, the response's departure from it, and its variance."""

    def saturated(self, point: Evaluation) -> Floats | float:
        """The highest log-likelihood that each row could have on its own."""
        return 0.0

    def position(self, point: Evaluation) -> tuple[str, Floats]:
        """What to plot residuals against, and its title."""
        return "Fitted mean", next(self.means(point))[0]

    def is_vague(self, fit: FitState) -> bool:
        """Whether some part is so loosely held that each profile limit would take dozens of refits."""
        return False

    def notes(self, fit: FitState) -> Iterator[str]:
        yield from ()
