"""Satterthwaite's degrees of freedom in a linear mixed model, as lmerTest has them."""

from dataclasses import dataclass

import numpy as np

from glmcore.inference.base import Inference, Uncertainty
from glmcore.support.arrays import Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Satterthwaite(Inference):
    # Independent errors in the covariance itself, in the columns of `root` that make it the identity.
    covariance_errors: Floats

    def of(self, contrasts: Floats) -> Uncertainty:
        whitened = contrasts @ self.root
        return Uncertainty(np.linalg.norm(whitened, axis=1), self._df(whitened))

    @np.errstate(all="ignore")
    def _df(self, whitened: Floats) -> Floats:
        unit = whitened / np.linalg.norm(whitened, axis=1, keepdims=True)
        df = 2 / np.sum(np.sum(unit @ self.covariance_errors * unit, axis=2) ** 2, axis=0)
        return np.where(whitened.any(axis=1), df, np.inf)

    def joint_df(self, contrasts: Floats) -> tuple[float, float]:
        """Fai and Cornelius's: F has the mean that its independent directions' squared t statistics have."""
        df = self._df(np.linalg.svd(contrasts @ self.root, full_matrices=False)[2])
        if np.ptp(df) < 1e-6:
            return 1.0, float(df.mean())
        mean = float(np.sum(df / (df - 2)))
        return 1.0, 2 * mean / (mean - len(df)) if df.min() > 2 else 2.0
