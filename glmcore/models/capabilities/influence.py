"""How each row stands to a fit: its residuals, and its pull on the estimates."""

from abc import abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from glmcore.models.core import Fit
from glmcore.support.arrays import Floats

if TYPE_CHECKING:
    pass


class HasInfluence(Fit):
    @property
    def expected(self) -> Floats:
        """What to check each row's response against: `fitted`, unless the row pulls that far towards itself."""
        return self.fitted

    @property
    def response_residuals(self) -> Floats:
        return self.response.y - self.fitted

    @property
    @abstractmethod
    def pearson_residuals(self) -> Floats: ...

    @property
    @abstractmethod
    def deviance_residuals(self) -> Floats: ...

    @property
    def dispersion_ratio(self) -> float:
        residuals = self.pearson_residuals
        return float(residuals**2 @ self.response.counts / self.df_residual) if self.df_residual > 0 else np.nan

    @property
    @abstractmethod
    def leverage(self) -> Floats: ...

    @property
    def information_shares(self) -> Floats:
        """What HC2 and HC3 errors take for a row's leverage."""
        return self.leverage

    @property
    @abstractmethod
    def cooks_distance(self) -> Floats: ...

    @property
    def effective_rank(self) -> float:
        """What Cook's distance is divided by."""
        return self.rank

    @property
    def position(self) -> Floats:
        """What to plot residuals against. It never depends on the row's own response."""
        return self.fitted

    @property
    def position_title(self) -> str:
        return "Fitted mean"
