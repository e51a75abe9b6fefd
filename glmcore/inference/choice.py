"""Which errors a fit has: its own, a sandwich's, or its survey design's."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pandas as pd

from glmcore.design.predictors import Gradients
from glmcore.errors import InputError, counted
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.values import Factor, as_factor
from glmcore.inference.base import Inference
from glmcore.inference.clustered import ClusteredInference, Regression
from glmcore.inference.sandwich import Sandwich, newey_west_lags
from glmcore.inference.survey import SurveyDesign
from glmcore.limits import Limits
from glmcore.support.arrays import Floats, Integers


class ScoredFit(Protocol):
    """What robust errors need of a fit."""

    @property
    def information_root(self) -> Floats: ...
    @property
    def scores(self) -> Gradients: ...
    @property
    def information_shares(self) -> Floats: ...
    @property
    def frequencies(self) -> Floats | None: ...
    @property
    def cases(self) -> float: ...
    @property
    def df_model(self) -> float: ...
    @property
    def df_residual(self) -> float: ...
    def as_regression(self) -> Regression: ...


@dataclass(frozen=True, eq=False)
class ErrorChoice:
    """A choice of errors, checked against the table before any work is done."""

    covariance: str | None = None
    cluster: str | None = None
    strata: str | None = None
    clusters: Integers | None = None  # of the rows used
    survey: SurveyDesign | None = None

    @classmethod
    def of(
        cls,
        covariance: str | None,
        cluster: str | None,
        strata: str | None,
        sampling_weights: str | None,
        table: pd.DataFrame,
        used: Integers,
    ) -> "ErrorChoice":
        """Check the options and read their clusters and strata. `used` are the fit's rows in the whole `table`."""
        if cluster is not None and covariance not in (None, "HC0", "HC1"):
            raise InputError(f"Clustered errors cannot also be {covariance}. Leave the covariance out, or choose HC1.")
        if strata is not None and (sampling_weights is None or covariance is not None):
            raise InputError("Strata belong to a survey's design. They need sampling weights, and no other covariance.")
        groups = None if cluster is None else _read_groups(table, used, cluster, "cluster")
        clusters = None if groups is None else pd.factorize(groups.codes[used])[0]
        survey = None
        if sampling_weights is not None and covariance is None:
            stratum = None if strata is None else _read_groups(table, used, strata, "stratum")
            survey = _survey_design(table[sampling_weights].notna().to_numpy(), used, stratum, groups, strata)
        if clusters is not None and not clusters.any() and (survey is None or len(survey.strata) < 2):
            raise InputError(f"{cluster} is the same in every row used, and clustered errors need several clusters.")
        return cls(covariance, cluster, strata, clusters, survey)

    @property
    def are_robust(self) -> bool:
        return self.covariance is not None or self.clusters is not None or self.survey is not None

    @property
    def is_cr2(self) -> bool:
        """Whether these are clustered errors with the CR2 adjustment."""
        return self.clusters is not None and self.covariance is None and self.survey is None

    def refuse_oversize(self, width: int, limits: Limits) -> None:
        if self.clusters is not None and self.is_cr2 and len(self.clusters) * width > limits.design_cells:
            raise InputError(
                f"{len(self.clusters):,} rows by {width:,} coefficients is over the limit of {limits.design_cells:,} "
                "values for CR2 errors. Use fewer terms, or cluster with HC1 errors, which suit many clusters."
                + limits.advice
            )

    @np.errstate(all="ignore")
    def inference(self, fit: ScoredFit, own: Inference) -> Inference:
        """The robust inference for this fit. `own` is what the model itself assumes."""
        named = replace(own, title=self.title, about=self.about(len(fit.scores.slopes[0])), usual_root=own.root)
        if not (own.root.size and np.isfinite(own.root).all()):
            return named
        sandwich = Sandwich(fit.information_root, fit.scores)
        if self.survey is not None:
            df = self.survey.df + 1 - fit.df_model
            return replace(named, root=self.survey.root(sandwich), df=df if df > 0 else np.nan)
        if self.clusters is None:
            root = self._row_root(sandwich, fit)
        elif self.is_cr2:
            return ClusteredInference.from_regression(fit.as_regression(), self.clusters, named.title, named.about)
        else:
            root, named = sandwich.clustered(self.clusters), replace(named, df=self.clusters.max())
        if self.covariance == "HC1":
            root = root * np.sqrt(np.divide(fit.cases - (self.clusters is not None), fit.df_residual))
        return replace(named, root=root)

    def _row_root(self, sandwich: Sandwich, fit: ScoredFit) -> Floats:
        """The covariance's root without clusters: Newey–West, or HC0 to HC3 (MacKinnon and White, 1985)."""
        n = len(sandwich.scores.slopes[0])
        if self.covariance == "HAC":
            return sandwich.newey_west(newey_west_lags(n))
        weights = np.ones(n) if fit.frequencies is None else 1 / fit.frequencies
        if self.covariance in ("HC2", "HC3"):
            # A row that is fitted exactly has no residual to inflate.
            unexplained = 1 - fit.information_shares
            weights = np.where(unexplained > 0, weights / unexplained ** (1 if self.covariance == "HC2" else 2), 0)
        return sandwich.heteroscedastic(weights)

    @property
    def title(self) -> str:
        if self.survey is not None:
            design = [f"strata {self.strata}"] * (self.strata is not None)
            design += [f"clusters {self.cluster}"] * (self.cluster is not None)
            return "survey errors" + (f" ({', '.join(design)})" if design else "")
        if self.cluster is not None:
            return f"{self.covariance or 'CR2'} errors clustered by {self.cluster}"
        return {None: "", "HAC": "Newey–West errors"}.get(self.covariance, f"{self.covariance} robust errors")

    def about(self, n: int) -> str:
        """A sentence for a methods section that describes these errors, for a fit of `n` rows."""
        if self.survey is not None:
            count, units = len(self.survey.strata), "rows" if self.cluster is None else f"clusters of {self.cluster}"
            within = "" if self.strata is None else f" within {count - self.survey.df:,} strata of {self.strata}"
            return f"Standard errors were design-based, by linearisation over {count:,} {units}{within}."
        if self.clusters is not None:
            df = "Satterthwaite's" if self.is_cr2 else f"{self.clusters.max():,}"
            return (
                f"Standard errors were clustered by {self.cluster} ({self.covariance or 'CR2'}, "
                f"{counted(self.clusters.max() + 1, 'cluster')}), with {df} degrees of freedom."
            )
        if self.covariance == "HAC":
            lags = counted(newey_west_lags(n), "lag")
            return f"Standard errors were Newey–West, with {lags} in the order of the rows."
        return f"Standard errors were heteroscedasticity-consistent ({self.covariance})."


def _read_groups(table: pd.DataFrame, used: Integers, name: str, role: str) -> Factor:
    groups = as_factor(Evaluator(table).column(name))
    if (unknown := groups.codes[used] < 0).any():
        row = table.index[used[np.argmax(unknown)]]
        raise InputError(f"{name} is empty in row {row}, and every row needs a {role}.")
    return groups


def _survey_design(
    weighted: Floats, used: Integers, strata: Factor | None, clusters: Factor | None, name: str | None
) -> SurveyDesign:
    stratum = np.zeros(len(weighted), dtype=np.intp) if strata is None else strata.codes
    units = np.arange(len(weighted)) if clusters is None else clusters.codes
    sampled = weighted & (stratum >= 0) & (units >= 0)
    design = SurveyDesign.of(stratum[sampled], units[sampled], (sampled.cumsum() - 1)[used])
    if strata is not None and (lonely := design.sampled[design.strata] < 2).any():
        raise InputError(
            f"The stratum {name} = {strata.levels[design.strata[np.argmax(lonely)]]} has only one "
            f"{'row' if clusters is None else 'cluster'}, so it shows no variance. Merge it with a similar stratum."
        )
    return design
