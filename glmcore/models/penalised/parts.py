"""What stands for the errors and the smaller models of a penalised fit, which has no interval and no test."""

from dataclasses import dataclass
from typing import ClassVar, NoReturn

import numpy as np

from glmcore.errors import InputError
from glmcore.formula.terms import Term
from glmcore.inference.base import Inference, Uncertainty
from glmcore.models.penalised.fit import PenalisedCoxFit, PenalisedGlmFit
from glmcore.models.standard_errors import StandardErrors
from glmcore.models.submodels import GlmSubmodels, Submodels
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property

WHY_NO_ERRORS = (
    "A penalty pulls the estimates towards zero on purpose, so the usual intervals and p-values would be false."
)
SUPPORTED = PenalisedGlmFit.supports | PenalisedCoxFit.supports


def refuse_test() -> NoReturn:
    raise InputError(f"That needs a model without a penalty. {WHY_NO_ERRORS}")


class NoErrors(StandardErrors):
    """False in a condition, as a part that is lacking is. Every error is NaN, so estimates can still be tabled."""

    supports: ClassVar[frozenset[str]] = SUPPORTED

    def __bool__(self) -> bool:
        return False

    @cached_property
    def classical(self) -> Inference:
        return Inference(np.full((len(self.fit.aliased), 1), np.nan), np.inf)

    @property
    def estimates_variances(self) -> bool:
        return False

    @property
    def has_profile(self) -> bool:
        return False

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return Uncertainty(self.classical.root[:, 0], np.inf)

    @cached_property
    def covariance_root(self) -> Floats:
        return self.classical.root

    @property
    def shape(self) -> dict[str, float]:
        return {name: value for name, value in self.fit.shape.items() if not name.endswith("std_error")}

    def _small_sample_inference(self) -> Inference:
        return self.classical

    def profile_limits(self, level: float) -> NoReturn:
        refuse_test()

    def deviance_test(self, kind: str, rise: float, df: float, contrasts: Floats) -> NoReturn:
        refuse_test()


@dataclass(frozen=True, eq=False, repr=False)
class NullModelOnly(Submodels):
    fit: PenalisedGlmFit | PenalisedCoxFit
    supports: ClassVar[frozenset[str]] = SUPPORTED

    @property
    def df_null(self) -> float:
        return self.fit.cases - self.fit.penalty.problem.has_intercept

    @cached_property
    def null_deviance(self) -> float:
        if isinstance(self.fit, PenalisedGlmFit):
            return GlmSubmodels(self.fit).null_deviance
        return float(self.fit.likelihood.at(np.zeros(len(self.fit.aliased))).deviance)

    def without_terms(self, terms: list[Term], averaged: bool = False) -> NoReturn:
        refuse_test()
