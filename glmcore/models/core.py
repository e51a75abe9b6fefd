"""The core of every fitted model: what was fitted to which rows, and its estimates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from glmcore.design.coding import Coefficient, Design, Part
from glmcore.design.frame import Frame
from glmcore.families import BaseFamily, Kind, Response, Trait
from glmcore.families.links import Link
from glmcore.formula.back_transform import BackTransform, back_transform
from glmcore.formula.evaluation import Evaluator
from glmcore.inference.choice import Errors
from glmcore.limits import Limits
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.support.lazy import cached_property

if TYPE_CHECKING:
    from glmcore.models.spec import ModelSpec


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(ABC):
    """Arrays by row have `n` entries, in the order of `frame.index`. Arrays by coefficient follow `coefficients`.

    The parameters are what the fit moves: the coefficients of a GLM, and in other models perhaps more.
    """

    spec: "ModelSpec"  # with the link and the kind of weights spelt out
    chosen_spec: "ModelSpec"  # as it was given, with its defaults left open
    table: pd.DataFrame  # whole, as it was given
    kept: Integers | None  # the rows of it that the spec lets through, which are `frame.data`
    limits: Limits
    frame: Frame
    design: Design  # of the first part; its formula holds the whole model's
    errors: Errors

    @property
    def formula(self) -> str:
        return self.spec.formula

    @property
    def used(self) -> Mask:
        """Among the rows of `table`."""
        used = np.zeros(len(self.table), dtype=bool)
        used[self.frame.rows if self.kept is None else self.kept[self.frame.rows]] = True
        return used

    @property
    @abstractmethod
    def family(self) -> BaseFamily: ...

    @property
    @abstractmethod
    def link(self) -> Link:
        """The one that `fit` was given. In a two-part model it is the zero part's."""

    @property
    @abstractmethod
    def response(self) -> Response:
        """Categories are coded from 0."""

    @property
    @abstractmethod
    def parts(self) -> tuple[Part, ...]: ...

    @cached_property
    def coefficients(self) -> list[Coefficient]:
        return [coefficient for part in self.parts for coefficient in part.coefficients]

    @property
    def response_name(self) -> str:
        return self.response.name(self.design.formula.response)

    @cached_property
    def back_transform(self) -> BackTransform | None:
        """The way back to the response's own units, where it is such as log(y)."""
        if self.family.has_point_mass:
            return None
        evaluator = Evaluator(self.frame.data, self.frame.learned)
        return back_transform(self.design.formula.response, evaluator, self.frame.rows, self.response.y)

    @property
    def own_name(self) -> str:
        """The response's, before any transformation."""
        return self.back_transform.name if self.back_transform else self.response_name

    @property
    def categories(self) -> tuple[str, ...]:
        return self.response.categories

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.response.y)

    @property
    def frequencies(self) -> Floats | None:
        """How many cases each row stands for, where weights mean that."""
        return self.response.repeats if self.spec.weighting == "frequency" else None

    @property
    def cases(self) -> float:
        total = self.n if self.frequencies is None else float(self.frequencies.sum())
        return total if total % 1 else int(total)

    @property
    def is_mixed(self) -> bool:
        return False

    @property
    def is_linear(self) -> bool:
        return self.family.is_normal and self.link.name == "identity"

    @property
    def is_share(self) -> bool:
        """Whether the mean is the probability of an event."""
        return self.family.kind is Kind.TRIALS

    @property
    def gives_risk_ratios(self) -> bool:
        """Whether it is a Poisson fit to 0/1 rows, whose means are risks. Only robust errors hold for it."""
        family, formula = self.family, self.design.formula
        is_poisson = family.kind is Kind.COUNT and family.traits in (Trait.NONE, Trait.QUASI)
        if not is_poisson or self.link.name != "log" or formula.offsets:
            return False
        y = self.response.y
        return bool(y.max() == 1 and np.all((y == 0) | (y == 1)))

    @property
    def is_binary(self) -> bool:
        return self.is_share and self.response.trials is None

    @property
    @abstractmethod
    def outcome(self) -> str:
        """One of converged, on_edge and diverged."""

    @property
    def converged(self) -> bool:
        return self.outcome == "converged"

    @property
    @abstractmethod
    def iterations(self) -> int: ...

    @property
    @abstractmethod
    def estimates(self) -> Floats:
        """Infinite under separation, and NaN where the data says nothing."""

    @property
    @abstractmethod
    def aliased(self) -> Mask: ...

    @property
    @abstractmethod
    def infinite(self) -> Mask: ...

    @property
    def finite(self) -> Mask:
        return ~self.aliased & ~self.infinite & self.converged

    @property
    def is_robust(self) -> bool:
        return self.errors.are_robust

    @cached_property
    def rank(self) -> int:
        return int(np.sum(~self.aliased))

    @cached_property
    def coefficient_df(self) -> Floats:
        """The degrees of freedom that each coefficient uses."""
        return (~self.aliased).astype(int)

    @property
    def df_model(self) -> float:
        """The rank, or with smooths the effective degrees of freedom."""
        return self.rank

    @property
    def df_residual(self) -> float:
        return self.cases - self.df_model

    @property
    def dispersion(self) -> float:
        return 1.0

    @property
    @abstractmethod
    def shape(self) -> dict[str, float]:
        """The family's own parameters: theta and theta_std_error, or power."""

    @property
    @abstractmethod
    def fitted(self) -> Floats:
        """The mean, or the probability of the row's own category."""

    @property
    def outcomes(self) -> Floats:
        """The response on the scale of `distribution`: successes, not shares."""
        return self.family.outcomes(self.response)
