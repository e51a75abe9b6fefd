"""The fit and the parts of a Cox or conditional logistic model, whose rows are compared only within their strata."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from glmcore.design.frame import Frame
from glmcore.design.groups import Groups
from glmcore.design.matrix import Matrix
from glmcore.design.predictors import Gradients, Mean
from glmcore.errors import InputError, counted, upper_first
from glmcore.families import BaseFamily, Response
from glmcore.families.row_likelihood import Coupling
from glmcore.formula.terms import Formula
from glmcore.inference.base import Inference, Uncertainty
from glmcore.inference.choice import ErrorChoice
from glmcore.models import features
from glmcore.models.glm import linear_gradients
from glmcore.models.joint import JointFit
from glmcore.models.prediction import Predictions
from glmcore.models.residuals import JointResiduals
from glmcore.models.spec import FitOptions
from glmcore.models.standard_errors import JointErrors
from glmcore.models.submodels import JointSubmodels
from glmcore.support.arrays import Floats, Mask
from glmcore.support.lazy import cached_property

SUPPORTED = (features.BASIC | features.ROBUST | features.CENSORING | features.STRATA_TERMS) - {"covariance=HAC"}
LARGEST_SET, MOST_STATES = 5_000, 30_000_000


def refuse_unsupported_strata(formula: Formula, family: BaseFamily, spec: FitOptions) -> None:
    """Raise InputError where strata clash with the family or the options, before any row is read."""
    if any(part.strata_terms for part in formula.parts.values()) and not family.has_baselines:
        instead = "or let the spread depend on it" if family.takes_censoring else "or as groups"
        raise InputError(
            "Only a Cox model, and a logistic one of matched sets, take strata(). "
            f"In {family.a_model}, enter the column as a predictor, {instead}."
        )
    if not family.has_baselines:
        return
    if formula.all_smooths:
        raise InputError(f"{upper_first(family.a_model)} takes no s() terms. For a curve, use ns(x, df = 4).")
    if not family.takes_censoring and spec.weights is not None:
        raise InputError("Matched sets take no weights. Give each person a row, and leave the weights out.")


def with_strata(response: Response, formula: Formula, frame: Frame, family: BaseFamily) -> Response:
    """The response with each row's stratum or set. Raises InputError for matched sets that cannot be used."""
    if not formula.strata_terms:
        return response
    groups = Groups.of(tuple(formula.strata_variables), frame)
    response = replace(response, strata=groups.codes)
    if family.takes_censoring:
        return response
    if not (sets := response.matched_sets).is_informative.any():
        raise InputError(
            f"No level of {groups.name} has both a case and a control, so no set compares anything. "
            f"That of row {frame.index[0]} has {counted(sets.cases[groups.codes[0]], 'case')} "
            f"in {counted(sets.sizes[groups.codes[0]], 'row')}. Check the column of the sets."
        )
    if sets.sizes[sets.is_informative].max() > LARGEST_SET or sets.sizes @ sets.placed > MOST_STATES:
        raise InputError(
            f"A level of {groups.name} has {sets.sizes.max():,} rows, which is too many for the exact likelihood. "
            f"Sets so large need none: make {groups.name} an ordinary predictor."
        )
    return response


def refuse_errors_within_sets(fit: "StratifiedFit", choice: ErrorChoice) -> None:
    if not (fit.is_matched and choice.are_robust and fit.strata):
        return
    if choice.clusters is None or not fit.strata.is_constant(choice.clusters):
        raise InputError(
            "The rows of a matched set are not independent, so robust errors must be clustered by "
            f"{fit.strata.name}, or by something that holds whole sets."
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StratifiedFit(JointFit):
    supports: ClassVar[frozenset[str]] = SUPPORTED

    @cached_property
    def strata(self) -> Groups | None:
        variables = tuple(self.design.formula.strata_variables)
        return Groups.of(variables, self.frame) if variables else None

    @cached_property
    def notes(self) -> tuple[str, ...]:
        if not (self.is_matched and self.strata):
            return super().notes
        sets, notes = self.response.matched_sets, []
        for lacks, what in ((sets.cases == 0, "case"), (sets.cases == sets.sizes, "control")):
            if lacks.any():
                row = int(np.argmax(lacks[sets.codes]))
                first = f"{self.strata.name} = {self.strata.label(sets.codes[row])} (row {self.frame.index[row]})"
                some = (
                    f"{counted(lacks.sum(), 'set')}, the first of them {first}, have"
                    if lacks.sum() > 1
                    else f"The set with {first} has"
                )
                notes.append(f"{some} no {what}, and so no part in the estimates.")
        return (*super().notes, *notes)

    @cached_property
    def informative_sets(self) -> int:
        """How many matched sets have a case and a control, and rows that differ in some predictor."""
        sets, differs = self.response.matched_sets, np.zeros(self.n, dtype=bool)
        assert self.strata
        for column in self.likelihood.matrices[0].columns():
            differs |= column != column[self.strata.members][sets.codes]
        return int(np.sum(sets.is_informative & (np.bincount(sets.codes, differs) > 0)))

    @property
    def link_name(self) -> str:
        """What the linear predictor is a difference in."""
        return f"the log odds of {self.response_title}" if self.is_matched else "the log hazard"

    @property
    def coupling(self) -> Coupling:
        found = self.estimate.point.rows.coupling
        assert found is not None
        return found

    @cached_property
    def working_columns(self) -> Floats:
        return self.estimate.point.likelihood.matrices[0].columns()

    @cached_property
    @np.errstate(all="ignore")
    def scores(self) -> Gradients:
        """Each row's score residuals: its own part of the score, with the baseline following the coefficients."""
        working = self.coupling.score_residuals(self.working_columns)
        estimated = ~self.estimate.aliased
        residuals = np.zeros((len(estimated), self.n))
        residuals[estimated] = np.linalg.solve(self.estimate.from_working[estimated].T, working)
        return linear_gradients(Matrix.of(residuals), self.likelihood.copies)

    @cached_property
    def information_shares(self) -> Floats:
        return self.leverage_along(self.estimate.working_root)

    @np.errstate(all="ignore")
    def leverage_along(self, root: Floats) -> Floats:
        """Each row's leverage: its weight times its squared distance from the rows that it is compared with."""
        weights, columns = self.weighted_design(0)[1], root.T @ self.working_columns
        distances = columns - np.nan_to_num(self.coupling.times(columns) / weights) if len(columns) else columns
        return self.nan_unless_converged(np.minimum(np.sum(distances**2, axis=0) * weights / self.cases_per_row, 1))

    @property
    def deviance(self) -> float:
        return -2 * float(self.point.rows.values @ self.likelihood.copies) if self.converged else np.nan

    @cached_property
    def reference_row(self) -> Floats:
        """The design's row that predictions are ratios to. As in R, it has the means, but 0 for each indicator."""
        columns, weights = self.likelihood.matrices[0].columns(), self.response.weights
        return np.where(np.isin(columns, (-1, 0, 1)).all(axis=1), 0, columns @ weights / weights.sum())

    @cached_property
    def reference_offset(self) -> float:
        offset = self.likelihood.offsets[0]
        return 0.0 if offset is None else float(np.average(offset, weights=self.response.weights))


class StratifiedErrors(JointErrors):
    """Wald's intervals, as in R's `survival`."""

    supports: ClassVar[frozenset[str]] = SUPPORTED

    @cached_property
    def has_profile(self) -> bool:
        return False

    @cached_property
    def inference(self) -> Inference:
        found, choice = super().inference, self.choice
        if choice.covariance != "HC0" or choice.clusters is None:
            return found
        count = choice.clusters.max() + 1  # `coxph` has no factor of G / (G − 1)
        return replace(found, root=found.root * np.sqrt((count - 1) / count))


class StratifiedResiduals(JointResiduals):
    """A Cox model's response residuals are its martingale residuals."""

    supports: ClassVar[frozenset[str]] = SUPPORTED | features.PENALTY

    @property
    def dispersion_ratio(self) -> float:
        return np.nan

    @property
    def effective_rank(self) -> float:
        return max(self.fit.rank, 1)

    @cached_property
    @np.errstate(all="ignore")
    def cooks_distance(self) -> Floats:
        scores = replace(self.fit.scores, slopes=[self.fit.case_weights / self._one_minus_leverage])
        return scores.squared_norms(self.fit.information_root) / self.effective_rank


class StratifiedSubmodels(JointSubmodels):
    supports: ClassVar[frozenset[str]] = SUPPORTED


@dataclass(frozen=True, eq=False, repr=False)
class RelativePredictions(Predictions):
    """Each row's hazard, or odds, as a ratio to that of the reference row in the same stratum."""

    fit: StratifiedFit
    supports: ClassVar[frozenset[str]] = SUPPORTED | features.PENALTY

    @property
    def averaging_scale(self) -> str:
        return "link"

    @np.errstate(all="ignore")
    def means(self, rows: pd.DataFrame, scale: str = "response") -> tuple[list[Mean], Mask]:
        fit, (matrix, offset, complete) = self.fit, self.fit.design.for_rows(rows)
        relative = Matrix.of(matrix.columns() - fit.reference_row[:, None])
        eta = relative.times(fit.estimate.parameters) + offset - fit.reference_offset
        is_open = relative.squared_norms(fit.estimate.flat) > 1e-8 if fit.estimate.flat.size else False
        eta = np.where(is_open | (not fit.converged), np.nan, eta)
        mean = Mean(eta, linear_gradients(relative, np.ones(len(eta))))
        return [mean if scale == "link" else mean.chain_rule(np.exp(eta), np.exp(eta))], complete

    @np.errstate(all="ignore")
    def band(self, rows: pd.DataFrame, level: float, scale: str) -> Floats:
        (mean,), complete = self.means(rows, "link")
        band, uncertainty = np.full((3, len(rows)), np.nan), self.errors.inference.of_rows(mean.gradients)
        band[:, complete] = mean.values, *uncertainty.limits(mean.values, level)
        return band if scale == "link" else np.exp(band)

    @np.errstate(all="ignore")
    def band_around(self, values: Floats, uncertainty: Uncertainty, level: float) -> Floats:
        return np.exp(np.vstack([values, uncertainty.limits(values, level)]))

    def distribution(self, rows: pd.DataFrame | None = None, response: Response | None = None) -> Any:
        """The fitted rows' distribution, given their strata. New rows have none."""
        return self.fit.family.distribution(self.fit.point) if rows is None and self.fit.converged else None

    def predictive_mixture(self, rows: pd.DataFrame) -> list[tuple[float, Any]]:
        return []

    def simulate(self, count: int = 1, seed: int | np.random.Generator = 0) -> Floats:
        raise InputError(
            f"{upper_first(self.fit.family.a_model)} leaves its baseline open, so it has nothing to simulate from."
        )
