"""What every fitted model answers, whichever family made it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from glmcore.design.coding import Coefficient, Design, Part
from glmcore.design.frame import Frame
from glmcore.design.predictors import Gradients, Mean
from glmcore.errors import InputError, listing
from glmcore.families import BaseFamily, Kind, Response
from glmcore.families.links import Link
from glmcore.formula.terms import Term
from glmcore.inference.base import Inference, Uncertainty
from glmcore.inference.choice import Errors
from glmcore.inference.clustered import Regression
from glmcore.limits import Limits
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.support.lazy import cached_property

if TYPE_CHECKING:
    from glmcore.models.smooth import Smooth
    from glmcore.models.spec import ModelSpec

# A row's own group where that is known; one whose effects are zero; one not yet seen; or the average over all.
GROUPS = ("own", "typical", "new", "average")


def chosen_errors(
    spec: "ModelSpec", table: pd.DataFrame, kept: Integers | None, frame: Frame, width: int, limits: Limits
) -> Errors:
    sampling_weights = spec.weights if spec.weighting == "sampling" else None
    if (spec.covariance, spec.cluster, spec.strata, sampling_weights) == (None,) * 4:
        return Errors()
    used = (np.arange(len(table)) if kept is None else kept)[frame.rows]
    errors = Errors.of(spec.covariance, spec.cluster, spec.strata, sampling_weights, table, used)
    errors.refuse_oversize(width, limits)
    return errors


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(ABC):
    """Read it through `coefficients`, `statistics`, `observations` and `predict`.

    Arrays by row have `n` entries, in the order of `frame.index`. Arrays by coefficient follow `coefficients`.
    The parameters are what the fit moves: the coefficients of a GLM, and in other models perhaps more.
    """

    spec: "ModelSpec"  # with the link and the kind of weights spelt out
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

    def refit(self, data: pd.DataFrame | None = None, **changes: Any) -> "Model":
        """With some fields of the spec changed, or on another table."""
        return replace(self.spec, **changes).fit(self.table if data is None else data, self.limits)

    def simulate(self, count: int = 1, seed: int | np.random.Generator = 0) -> Floats:
        """Draws by rows: new `outcomes` that the fitted model might have given."""
        if (distribution := self.distribution()) is None:
            raise InputError("A quasi model, or a fit that failed or is exact, has no distribution to simulate from.")
        random = np.random.default_rng(seed)
        return np.array([distribution.rvs(size=self.n, random_state=random) for _ in range(count)])

    def __repr__(self) -> str:
        return f"<{self.family.title} model, {self.link.name} link, {self.n:,} rows: {self.formula}>"

    def __str__(self) -> str:
        from glmcore.explain.summary import summary

        return summary(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """What a notebook shows."""
        printer.text(str(self))

    # What was fitted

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

    @property
    def categories(self) -> tuple[str, ...]:
        return self.response.categories

    @property
    def smooths(self) -> tuple["Smooth", ...]:
        return ()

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
    def has_likelihood(self) -> bool:
        """Sampling weights make a likelihood of the population, which these rows do not have."""
        return self.family.has_likelihood and self.spec.weighting != "sampling"

    @property
    def is_mixed(self) -> bool:
        return False

    def for_groups(self, groups: str) -> Self:
        """The same fit, with new rows standing for one of `GROUPS`. Without random terms those are all alike."""
        if groups not in GROUPS:
            raise InputError(f"There are no groups called {groups}. Choose {listing(GROUPS, last='or')}.")
        return self

    @property
    def averaged(self) -> Self:
        """The same fit, as it describes the whole population."""
        return self

    @property
    def is_linear(self) -> bool:
        return self.family.is_normal and self.link.name == "identity"

    @property
    def is_share(self) -> bool:
        return self.family.mean_range == (0, 1) and not self.categories

    @property
    def is_binary(self) -> bool:
        return self.family.kind is Kind.TRIALS and self.response.trials is None

    # How it went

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
    def notes(self) -> tuple[str, ...]:
        """Plain sentences on anything unusual about the fit."""
        if self.errors.clusters is None and self.errors.survey is None:
            return ()
        found = self.uncertainty
        blank = self.finite & np.isnan(found.errors + found.df) & (self.dispersion > 0)
        names = [coefficient.name for coefficient, is_blank in zip(self.coefficients, blank, strict=True) if is_blank]
        units = "sampled rows" if self.spec.cluster is None else f"clusters of {self.spec.cluster}"
        told = f"The {units} are too few to show how sure {listing(names)} can be, so no interval or p-value is given."
        return (told,) if names else ()

    # By coefficient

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
    def has_profile(self) -> bool:
        return not self.is_robust

    @abstractmethod
    def profile_limits(self, level: float) -> Floats:
        """The lower and the upper limits of the finite coefficients."""

    # Uncertainty

    @property
    @abstractmethod
    def information_root(self) -> Floats:
        """R, where R R' is the inverse of the parameters' information at a dispersion of 1."""

    @property
    @abstractmethod
    def scores(self) -> Gradients:
        """Of each row's log-likelihood, at a dispersion of 1."""

    def as_regression(self) -> Regression:
        repeats = np.ones(self.n) if self.frequencies is None else self.frequencies
        return Regression.on_scores(self.information_root, self.scores, repeats)

    @property
    def is_robust(self) -> bool:
        return self.errors.are_robust

    def with_errors(self, covariance: str | None = None, cluster: str | None = None, strata: str | None = None) -> Self:
        """The same fit, with these errors in every interval, band and test."""
        spec = replace(self.spec, covariance=covariance, cluster=cluster, strata=strata)
        if spec == self.spec:
            return self
        errors = chosen_errors(spec, self.table, self.kept, self.frame, len(self.coefficients), self.limits)
        return replace(self, spec=spec, errors=errors)

    @cached_property
    def own_inference(self) -> Inference:
        """What the model itself assumes."""
        df = np.inf if self.family.fixed_dispersion else self.df_residual
        return Inference(self.information_root * np.sqrt(self.dispersion), df)

    @cached_property
    def inference(self) -> Inference:
        """Under the chosen errors."""
        return self.errors.inference(self, self.own_inference) if self.converged else self.own_inference

    @cached_property
    def reported(self) -> Floats:
        """The coefficients as contrasts of the parameters."""
        return np.eye(len(self.information_root))

    @cached_property
    def uncertainty(self) -> Uncertainty:
        """Of the coefficients."""
        return self.inference.of(self.reported).only(self.finite)

    @cached_property
    def covariance_root(self) -> Floats:
        """R, where R R' is the coefficients' covariance under the chosen errors."""
        return self.reported @ self.inference.root

    # As a whole

    @cached_property
    def rank(self) -> int:
        return int(np.sum(~self.aliased))

    @property
    def df_model(self) -> float:
        """The rank, or with smooths the effective degrees of freedom."""
        return self.rank

    @property
    def effective_rank(self) -> float:
        """What Cook's distance is divided by."""
        return self.rank

    @property
    def df_residual(self) -> float:
        return self.cases - self.df_model

    @property
    @abstractmethod
    def df_null(self) -> float: ...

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
    def dispersion(self) -> float:
        return 1.0

    @property
    def dispersion_ratio(self) -> float:
        residuals = self.pearson_residuals
        return float(residuals**2 @ self.response.counts / self.df_residual) if self.df_residual > 0 else np.nan

    @property
    @abstractmethod
    def shape(self) -> dict[str, float]:
        """The family's own parameters: theta and theta_std_error, or power."""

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

    # By row

    @property
    @abstractmethod
    def fitted(self) -> Floats:
        """The mean, or the probability of the row's own category."""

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
    @abstractmethod
    def leverage(self) -> Floats: ...

    @property
    @abstractmethod
    def cooks_distance(self) -> Floats: ...

    @property
    def position(self) -> Floats:
        """What to plot residuals against. It never depends on the row's own response."""
        return self.fitted

    @property
    def position_title(self) -> str:
        return "Fitted mean"

    @property
    def outcomes(self) -> Floats:
        """The response on the scale of `distribution`: successes, not shares."""
        return self.family.outcomes(self.response)

    # At any rows

    @abstractmethod
    def distribution(self, rows: pd.DataFrame | None = None, response: Response | None = None) -> Any:
        """The response's distribution at the fitted rows or at new ones. None for a quasi family or a failed fit.

        It has SciPy's vectorised pmf or pdf, cdf, sf, ppf and rvs. New rows take their trials and weights from
        `response`, or else the median ones.
        """

    @abstractmethod
    def means(self, rows: pd.DataFrame, scale: str = "response") -> tuple[list[Mean], Mask]:
        """The mean, or each category's probability, at those rows that are complete; and which rows they are."""

    @property
    @abstractmethod
    def averaging_scale(self) -> str:
        """Where `marginal_means` averages: on the link scale, or else on the response scale."""

    @abstractmethod
    def band_around(self, values: Floats, uncertainty: Uncertainty, level: float) -> Floats:
        """Means with their lower and upper limits, from values on the averaging scale."""

    @abstractmethod
    def plausible_distributions(self, rows: pd.DataFrame) -> list[tuple[float, Any]]:
        """Weights and distributions whose mixture allows for the error in the parameters."""

    @abstractmethod
    def band(self, rows: pd.DataFrame, level: float, scale: str) -> Floats:
        """Estimates, lower limits and upper limits. A row's categories stand together."""
