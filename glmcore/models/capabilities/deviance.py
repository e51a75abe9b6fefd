"""A fit against other fits: its likelihood, its deviance, and what it loses without some terms."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from glmcore.formula.terms import Term
from glmcore.models.core import Fit

if TYPE_CHECKING:
    pass


class HasDeviance(Fit):
    @property
    def has_likelihood(self) -> bool:
        """Sampling weights make a likelihood of the population, which these rows do not have."""
        return self.family.has_likelihood and self.spec.weighting != "sampling"

    @property
    def parameter_count(self) -> float:
        """As the AIC counts them."""
        return self.df_model + self.family.extra_parameters

    @property
    @abstractmethod
    def log_likelihood(self) -> float: ...

    @property
    @abstractmethod
    def deviance(self) -> float: ...

    @property
    @abstractmethod
    def null_deviance(self) -> float: ...

    @property
    @abstractmethod
    def df_null(self) -> float: ...

    @abstractmethod
    def against_null(self) -> tuple[str, float]:
        """The kind and the size of the chi-squared statistic for all the predictors together."""

    @property
    def has_nested_fits(self) -> bool:
        """Whether a drop in deviance tests a term. If not, a Wald test must."""
        return self.spec.method is None and not self.is_robust

    @abstractmethod
    def without_terms(self, terms: list[Term]) -> tuple[float, int]:
        """The rise in deviance and the fall in rank when these terms' columns are left out of every part."""
