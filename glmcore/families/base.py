"""What a family must tell the rest of the package."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from glmcore.arrays import Floats, Integers, Mask, in_chunks
from glmcore.errors import InputError
from glmcore.formula.syntax import Node, plain
from glmcore.frame import Frame


@dataclass(frozen=True)
class Response:
    y: Floats  # a share, for the binomial
    weights: Floats  # prior weights, times the trials
    trials: Floats | None = None  # only for grouped binomial data
    event: str | None = None  # the level of a text response that counts as a success

    def rows(self, rows: slice | Integers | Mask) -> "Response":
        return Response(
            self.y[rows], self.weights[rows], None if self.trials is None else self.trials[rows], self.event
        )


class Family(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    links: ClassVar[tuple[str, ...]]  # R's default stands first
    canonical_link: ClassVar[str | None] = None
    mean_range: ClassVar[tuple[float, float]] = (0, np.inf)
    fixed_dispersion: ClassVar[bool] = False
    has_likelihood: ClassVar[bool] = True
    discrete: ClassVar[bool] = False
    extra_parameters: ClassVar[int] = 0  # beyond the coefficients, as the AIC counts them

    @abstractmethod
    def variance(self, mu: Floats) -> Any: ...

    @abstractmethod
    def variance_slope(self, mu: Floats) -> Any: ...

    @abstractmethod
    def unit_deviance(self, y: Floats, mu: Floats) -> Floats: ...

    @abstractmethod
    def log_likelihood(self, response: Response, mu: Floats, deviance: float) -> float:
        """As R's `logLik` has it."""

    @abstractmethod
    def distribution(self, response: Response, mu: Floats, dispersion: float) -> Any:
        """A frozen SciPy distribution of `outcomes(response)`."""

    def deviance(self, response: Response, mu: Floats) -> Any:
        return in_chunks(lambda mu, y: self.unit_deviance(y, mu), mu, response.y) @ response.weights

    def outcomes(self, response: Response) -> Floats:
        """The response on the scale of its distribution."""
        return response.y

    def starting_mean(self, response: Response) -> Floats:
        return response.y

    def read_response(self, frame: Frame, node: Node, weights: Floats) -> Response:
        y = frame.numbers(node, f"response of a {self.title} model")
        for wrong, advice in self.objections(y):
            if (wrong := wrong & (weights > 0)).any():
                raise InputError(f"{plain(node)} {frame.where(wrong, y)}. {advice}")
        return Response(y, weights)

    def objections(self, y: Floats) -> list[tuple[Mask, str]]:
        """Rows that this family cannot have produced, each kind with what to do about it."""
        return []


def y_log_ratio(y: Floats, mu: Floats) -> Floats:
    """y log(y / μ), which is 0 at y = 0. Several times faster than SciPy's `xlogy`."""
    return y * np.log(y / mu + 1e-300)


def is_fractional(values: Floats) -> Mask:
    return np.abs(values - np.rint(values)) > 1e-7
