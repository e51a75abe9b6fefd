"""What a family with several linear predictors must supply."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from glmcore.design.coding import Design, Part
from glmcore.design.predictors import Predictor
from glmcore.families.base import BaseFamily, Response
from glmcore.families.links import Link
from glmcore.formula.terms import Formula
from glmcore.support.arrays import Floats

if TYPE_CHECKING:
    from glmcore.fitting.joint import JointLikelihood, JointPoint
    from glmcore.models.joint import JointModel

# Minus the second derivative in linear predictors i and j, as (i, j, values) with i <= j. A pair left out is zero.
Curvature = Iterable[tuple[int, int, Floats]]


@dataclass(frozen=True)
class RowLikelihood:
    """Each row's log-likelihood, and its derivatives in the linear predictors, before any weights."""

    values: Floats
    scores: list[Floats]
    curvature: Callable[[], Curvature]


class JointFamily(BaseFamily, ABC):
    """The parameters are one block for each entry of `sides`, then any extra ones."""

    fixed_dispersion = True
    discrete = True
    mean_link: ClassVar[str]  # the scale on which a predicted mean's interval is made
    has_local_optima: ClassVar[bool] = False

    @abstractmethod
    def formulas(self, formula: Formula) -> list[Formula]:
        """One for each design matrix."""

    @abstractmethod
    def sides(self, response: Response) -> list[int]:
        """The design matrix that each block of coefficients multiplies."""

    def informative_weights(self, response: Response, side: int) -> Floats:
        """Zero for a row that says nothing about this design's coefficients."""
        return response.weights

    def extra_predictors(self, response: Response, start: int) -> list[Predictor]:
        return []

    def reported(self, response: Response, width: int) -> Floats:
        """The coefficients are this matrix times the parameters."""
        return np.eye(width - self.extra_parameters, width)

    @abstractmethod
    def parts(self, designs: list[Design], response: Response, link: Link) -> tuple[Part, ...]: ...

    @abstractmethod
    def row_likelihood(self, y: Floats, etas: list[Floats], link: Link) -> RowLikelihood:
        """Each linear predictor may be a stack, with the rows along its last axis."""

    @abstractmethod
    def starts(self, likelihood: "JointLikelihood") -> Iterator[Floats]:
        """The usual start, then any others that may lead to another optimum."""

    @abstractmethod
    def means(self, point: "JointPoint") -> Iterator[tuple[Floats, list[Predictor], list[Floats]]]:
        """The mean, or each category's probability, with its derivative in each linear predictor."""

    @abstractmethod
    def distribution(self, point: "JointPoint") -> Any: ...

    @abstractmethod
    def residuals(self, point: "JointPoint") -> tuple[Floats, Floats, Floats]:
        """Each row's fitted value, the response's departure from it, and its variance."""

    def saturated(self, point: "JointPoint") -> Floats | float:
        """The highest log-likelihood that each row could have on its own."""
        return 0.0

    def position(self, model: "JointModel") -> tuple[str, Floats]:
        return "Fitted mean", model.fitted

    def shape(self, model: "JointModel") -> dict[str, float]:
        return {}

    def is_vague(self, model: "JointModel") -> bool:
        """Whether some part is so loosely held that each profile limit would take dozens of refits."""
        return False

    def notes(self, model: "JointModel") -> Iterator[str]:
        yield from ()
