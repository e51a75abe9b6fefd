"""What a family must tell the rest of the package."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from glmcore.design.frame import Frame
from glmcore.errors import InputError
from glmcore.formula.syntax import Node, plain
from glmcore.formula.terms import Formula
from glmcore.support.arrays import Floats, Integers, Mask, in_chunks


@dataclass(frozen=True)
class Response:
    y: Floats  # a share, for the binomial
    weights: Floats  # prior weights, times the trials
    trials: Floats | None = None  # only for grouped binomial data
    event: str | None = None  # the level of a text response that counts as a success
    categories: tuple[str, ...] = ()  # the levels that y numbers, for an ordinal or multinomial response
    empty_categories: tuple[str, ...] = ()
    order_is_known: bool = True  # false for categories that stand in alphabetical order for want of any other
    repeats: Floats | None = None  # the factor in `weights` that counts cases, and makes no row more precise

    def rows(self, rows: slice | Integers | Mask) -> "Response":
        trials, repeats = (None if values is None else values[rows] for values in (self.trials, self.repeats))
        return replace(self, y=self.y[rows], weights=self.weights[rows], trials=trials, repeats=repeats)

    @property
    def counts(self) -> Floats:
        return np.ones(len(self.y)) if self.repeats is None else self.repeats

    @property
    def cases(self) -> float:
        return len(self.y) if self.repeats is None else float(self.repeats.sum())

    @property
    def single(self) -> "Response":
        """One case of each row."""
        return self if self.repeats is None else replace(self, weights=self.weights / self.repeats, repeats=None)

    def typical(self, count: int) -> "Response":
        """New rows with the median precision and trials, and no outcome yet."""
        trials = None if self.trials is None else np.full(count, np.ceil(np.median(self.trials)))
        weights = np.full(count, np.median(self.single.weights))
        return replace(self, y=np.full(count, np.nan), weights=weights, trials=trials, repeats=None)


class BaseFamily:
    """What a family says of itself, whether it has one linear predictor or several."""

    name: ClassVar[str]
    title: ClassVar[str]
    links: ClassVar[tuple[str, ...]]  # R's default stands first
    mean_range: ClassVar[tuple[float, float]] = (0, np.inf)
    fixed_dispersion: ClassVar[bool] = False
    has_likelihood: ClassVar[bool] = True
    discrete: ClassVar[bool] = False
    two_part: ClassVar[bool] = False  # whether its formula takes a |
    shares_offsets: ClassVar[bool] = False  # whether a zero part has the count's, unless the formula says otherwise
    extra_parameters: int = 0  # beyond the coefficients, as the AIC counts them

    @property
    def has_point_mass(self) -> bool:
        """Whether a row can be fitted with certainty, which is what lets a coefficient be infinite."""
        return self.discrete

    def usual_zero_offsets(self, formula: Formula) -> tuple[Node, ...]:
        return formula.offsets if self.shares_offsets else ()

    def zero_part(self, formula: Formula) -> Formula:
        return formula.zero or replace(formula, offsets=self.usual_zero_offsets(formula), random=())

    def adopt(self, formula: Formula, old: "BaseFamily", before: Formula | None = None) -> Formula:
        """A formula from a model of the `old` family, or one that was `before` until its offsets changed.

        A zero part whose offsets were the usual ones keeps to the usual ones.
        """
        if formula.zero is None or not self.two_part:
            return replace(formula, zero=None)
        if formula.zero.offsets != old.usual_zero_offsets(before or formula):
            return formula
        return replace(formula, zero=replace(formula.zero, offsets=self.usual_zero_offsets(formula)))

    def outcomes(self, response: Response) -> Floats:
        """The response on the scale of its distribution."""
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


class Family(BaseFamily, ABC):
    """A GLM's family."""

    canonical_link: ClassVar[str | None] = None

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
        """The distribution of `outcomes(response)`."""

    def deviance(self, response: Response, mu: Floats) -> Any:
        return in_chunks(lambda mu, y: self.unit_deviance(y, mu), mu, response.y) @ response.weights

    def starting_mean(self, response: Response) -> Floats:
        return response.y

    @property
    def shape(self) -> dict[str, float]:
        """The parameters of the variance function, by their names in `statistics`."""
        return {}

    def refitted(self, response: Response, mu: Floats, pull: float = 0) -> "Family":
        """The family with the shape that is likeliest at these means.

        `pull` is the slope of a further term in the log-likelihood, such as REML's, on the scale of `nudged`.
        """
        return self

    def nudged(self, step: float) -> "Family":
        return self

    def is_near(self, other: Any) -> bool:
        """Whether another round of `refitted` would be wasted."""
        return True

    def notes(self) -> tuple[str, ...]:
        return ()

    def likeliest_dispersion(self, response: Response, deviance: float, spent: float = 0) -> float:
        """By maximum likelihood, or by REML when `spent` coefficients are integrated out."""
        return deviance / (response.cases - spent)

    def dispersion_of_distribution(self, response: Response, deviance: float, pearson: float) -> float:
        return pearson


def y_log_ratio(y: Floats, mu: Floats) -> Floats:
    """y log(y / μ), which is 0 at y = 0. Several times faster than SciPy's `xlogy`."""
    return y * np.log(y / mu + 1e-300)


def is_fractional(values: Floats) -> Mask:
    return np.abs(values - np.rint(values)) > 1e-7
