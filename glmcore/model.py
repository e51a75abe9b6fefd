"""A fitted model, and the `fit` that makes one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from glmcore.arrays import Floats, Mask
from glmcore.design import Design, plan_design, refuse_more_coefficients_than_rows
from glmcore.errors import InputError, listing
from glmcore.families import FAMILIES, Family, Response
from glmcore.fitting.estimation import Estimate, estimate
from glmcore.fitting.likelihood import Likelihood
from glmcore.formula.syntax import Name
from glmcore.formula.terms import parse_formula
from glmcore.formula.values import Factor
from glmcore.frame import Frame, build_frame
from glmcore.limits import LOCAL, Limits
from glmcore.links import LINKS, Link
from glmcore.matrix import Matrix

FIRTH_LINKS = {"binomial": ("logit", "probit", "cloglog", "cauchit"), "poisson": ("log",)}


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Read it through `coefficients`, `statistics`, `observations` and `predict`."""

    formula: str
    weights: str | None
    method: str | None
    frame: Frame
    design: Design
    likelihood: Likelihood  # of every row used, on the design's own columns
    estimate: Estimate

    def __repr__(self) -> str:
        return f"<{self.family.title} model, {self.link.name} link, {self.n:,} rows: {self.formula}>"

    @property
    def family(self) -> Family:
        return self.estimate.point.likelihood.family

    @property
    def link(self) -> Link:
        return self.likelihood.link

    @property
    def response(self) -> Response:
        return self.likelihood.response

    @property
    def converged(self) -> bool:
        return self.estimate.outcome == "converged"

    @property
    def is_linear(self) -> bool:
        return self.family.name == "gaussian" and self.link.name == "identity"

    @property
    def is_binary(self) -> bool:
        return self.family.mean_range == (0, 1) and self.response.trials is None

    @property
    def n(self) -> int:
        return self.likelihood.matrix.height

    @cached_property
    def rank(self) -> int:
        return int(np.sum(~self.estimate.aliased))

    @property
    def df_residual(self) -> int:
        return self.n - self.rank

    @property
    def df_reference(self) -> float:
        """The degrees of freedom of a Wald statistic. Infinite stands for the normal."""
        return np.inf if self.family.fixed_dispersion else self.df_residual

    @property
    def finite(self) -> Mask:
        """Which coefficients have a finite estimate."""
        return ~self.estimate.aliased & ~self.estimate.infinite & self.converged

    def by_row(self, values: Floats, separated: Floats | float) -> Floats:
        """Values for the rows of the limiting fit, spread over all rows. NaN if the fit failed."""
        if not self.converged:
            return np.full(self.n, np.nan)
        if self.estimate.separation is None:
            return values
        spread = np.full(self.n, separated, dtype=float)
        spread[~self.estimate.separation.rows] = values
        return spread

    @cached_property
    def fitted(self) -> Floats:
        return self.by_row(self.estimate.point.mu, self.response.y)

    @cached_property
    def deviance(self) -> float:
        if not self.converged:
            return np.nan
        with np.errstate(all="ignore"):
            return max(float(self.estimate.point.deviance), 0.0) if len(self.estimate.point.mu) else 0.0

    @cached_property
    def pearson_residuals(self) -> Floats:
        point = self.estimate.point
        response = point.likelihood.response
        with np.errstate(all="ignore"):
            return self.by_row((response.y - point.mu) * np.sqrt(response.weights / self.family.variance(point.mu)), 0)

    @cached_property
    def dispersion_ratio(self) -> float:
        residuals = self.pearson_residuals
        return float(residuals @ residuals / self.df_residual) if self.df_residual else np.nan

    @cached_property
    def is_exact(self) -> bool:
        """Whether the residuals are only rounding error."""
        y = self.response.y
        return self.converged and bool(np.abs(y - self.fitted).max() <= 1e-13 * max(y.max(), -y.min()))

    @cached_property
    def dispersion(self) -> float:
        """NaN where it is to be estimated and an exact fit leaves nothing to estimate it from."""
        return 1.0 if self.family.fixed_dispersion else np.nan if self.is_exact else self.dispersion_ratio

    @cached_property
    def covariance_root(self) -> Floats:
        """R, where R R' is the coefficients' covariance."""
        return self.estimate.covariance_root * np.sqrt(self.dispersion)

    @cached_property
    def null(self) -> Likelihood:
        """The likelihood of the model that has only the intercept and the offset."""
        ones = np.ones((int(self.design.formula.intercept), self.n))
        return replace(self.likelihood, matrix=Matrix.of(ones), family=self.family)


def fit(
    formula: str,
    data: pd.DataFrame,
    family: str = "gaussian",
    link: str | None = None,
    weights: str | None = None,
    method: str | None = None,
    limits: Limits = LOCAL,
) -> Model:
    """Fit a generalized linear model, as R's `glm` and `glm.nb` would."""
    chosen_family, chosen_link = choose_family(family, link, method)
    if not isinstance(formula, str) or not isinstance(data, pd.DataFrame) or not isinstance(weights, str | None):
        raise InputError("fit takes a formula as text, then a pandas DataFrame; weights is the name of a column.")
    parsed = parse_formula(formula, [name for name in data.columns.tolist() if isinstance(name, str)])
    frame = build_frame(parsed, data, weights)
    response = chosen_family.read_response(frame, parsed.response, _prior_weights(frame, weights))
    design = plan_design(parsed, frame, limits)
    if not response.weights.all():
        weightless = response.weights == 0
        frame = frame.without(weightless, "without trials" if weights is None else "of weight zero")
        response = response.rows(~weightless)
    refuse_more_coefficients_than_rows(design, len(response.y))
    values = {
        node: value.recoded(design.levels[node]) if node in design.levels and isinstance(value, Factor) else value
        for node, value in frame.values.items()
    }
    offsets = [frame.numbers(node, "offset") for node in parsed.offsets]
    offset = np.sum(offsets, axis=0) if offsets else None
    likelihood = Likelihood(design.matrix(values, len(response.y)), response, offset, chosen_family, chosen_link)
    frame = replace(frame, data=data.copy(deep=False), values=values)
    return Model(formula, weights, method, frame, design, likelihood, estimate(likelihood, firth=method == "firth"))


def choose_family(family: str, link: str | None, method: str | None) -> tuple[Family, Link]:
    if family not in FAMILIES:
        raise InputError(f"There is no family called {family}. Choose {listing(FAMILIES, 99, 'or')}.")
    chosen = FAMILIES[family]
    link = link or chosen.links[0]
    if link not in chosen.links:
        raise InputError(f"The {chosen.title} family has no {link} link. Choose {listing(chosen.links, 9, 'or')}.")
    if method not in (None, "firth"):
        raise InputError(f"There is no method called {method}. Leave it out, or choose firth.")
    if method and link not in FIRTH_LINKS.get(family, ()):
        offered = [f"{name} models ({listing(links, last='or')} link)" for name, links in FIRTH_LINKS.items()]
        raise InputError(f"Firth's method is for {listing(offered)}.")
    return chosen, LINKS[link]


def _prior_weights(frame: Frame, name: str | None) -> Floats:
    if name is None:
        return np.ones(len(frame.index))
    weights = frame.numbers(Name(name), "weights")
    if (wrong := weights < 0).any():
        raise InputError(f"{name} {frame.where(wrong, weights)}, and a weight cannot be negative.")
    return weights
