"""What a fit says of any rows: their means, bands and distribution."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from glmcore.design.predictors import Mean
from glmcore.errors import InputError, listing
from glmcore.families import Response
from glmcore.inference.base import Uncertainty
from glmcore.models.core import Fit
from glmcore.support.arrays import Floats, Mask

if TYPE_CHECKING:
    pass


# A row's own group where that is known; one whose effects are zero; one not yet seen; or the average over all.
GROUPS = ("own", "typical", "new", "average")


class Predicts(Fit):
    def for_groups(self, groups: str) -> Self:
        """The same fit, with new rows standing for one of `GROUPS`. Without random terms those are all alike."""
        if groups not in GROUPS:
            raise InputError(f"There are no groups called {groups}. Choose {listing(GROUPS, last='or')}.")
        return self

    @property
    def averaged(self) -> Self:
        """The same fit, as it describes the whole population."""
        return self

    @abstractmethod
    def means(self, rows: pd.DataFrame, scale: str = "response") -> tuple[list[Mean], Mask]:
        """The mean, or each category's probability, at those rows that are complete; and which rows they are."""

    @property
    @abstractmethod
    def averaging_scale(self) -> str:
        """Where `marginal_means` averages: on the link scale, or else on the response scale."""

    @abstractmethod
    def band(self, rows: pd.DataFrame, level: float, scale: str) -> Floats:
        """Estimates, lower limits and upper limits. A row's categories stand together."""

    @abstractmethod
    def band_around(self, values: Floats, uncertainty: Uncertainty, level: float) -> Floats:
        """Means with their lower and upper limits, from values on the averaging scale."""

    @abstractmethod
    def distribution(self, rows: pd.DataFrame | None = None, response: Response | None = None) -> Any:
        """The response's distribution at the fitted rows or at new ones. None for a quasi family or a failed fit.

        It has SciPy's vectorised pmf or pdf, cdf, sf, ppf and rvs. New rows take their trials and weights from
        `response`, or else the median ones.
        """

    @abstractmethod
    def plausible_distributions(self, rows: pd.DataFrame) -> list[tuple[float, Any]]:
        """Weights and distributions whose mixture allows for the error in the parameters."""

    @abstractmethod
    def prediction_df(self, rows: pd.DataFrame) -> Floats | float:
        """Of the t whose tails allow for the error in any variance that `plausible_distributions` holds fixed."""

    def simulate(self, count: int = 1, seed: int | np.random.Generator = 0) -> Floats:
        """Draws by rows: new `outcomes` that the fitted model might have given."""
        if (distribution := self.distribution()) is None:
            raise InputError("A quasi model, or a fit that failed or is exact, has no distribution to simulate from.")
        random = np.random.default_rng(seed)
        return np.array([distribution.rvs(size=self.n, random_state=random) for _ in range(count)])
