"""The base class of the statsmodels adapters, which the Python script and the cross-check use."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import Any, ClassVar

import numpy as np

from glmcore.design.coding import Part
from glmcore.export.adapters.common import script_df
from glmcore.export.scripts.outline import comment
from glmcore.inference.sandwich import newey_west_lags
from glmcore.models.model import Model

MOST_REPEATED_ROWS = 200_000
LINKS = {"logit": "Logit", "probit": "Probit", "cloglog": "CLogLog", "cauchit": "Cauchy", "log": "Log"}
LINKS |= {"identity": "Identity", "sqrt": "Sqrt", "inverse": "InversePower", "inverse_squared": "InverseSquared"}


class StatsmodelsAdapter(ABC):
    """Writes code that fits a model from `y`, `X` and other arrays, leaving `names`, `estimate` and covariance `V`."""

    families: ClassVar[Collection[str]]
    supports: ClassVar[frozenset[str]]  # of `models/features.py`

    def __init__(self, model: Model) -> None:
        self.model = model

    @property
    def link_code(self) -> str:
        return f"sm.families.links.{LINKS[self.model.link.name]}()"

    @property
    @abstractmethod
    def repeats_rows(self) -> bool:
        """Whether rows are repeated to stand in for weights."""

    def designs(self) -> list[tuple[Part, str, str | None]]:
        """Each part that needs a matrix, with the script's names for the matrix and the offset."""
        return [(self.model.parts[0], "X", "offset")]

    def unsupported_reason(self) -> str | None:
        counts = self.model.response.counts if self.model.frequencies is not None else self.model.response.weights
        is_too_many = np.any(counts % 1) or counts.sum() > MOST_REPEATED_ROWS
        if self.repeats_rows and (is_too_many or self.model.spec.weighting == "sampling"):
            where = f"in its {self.model.family.title} model"
            return f"statsmodels has no such weights {where}, and these cannot be replaced by repeating rows"
        return None

    def unsupported_errors_reason(self) -> str | None:
        model = self.model
        if model.errors.choice.survey is not None:
            return "statsmodels has no errors from a survey's design"
        if model.errors.choice.is_cr2:
            return "statsmodels has no CR2 errors"
        can_repeat = model.frequencies is not None and model.spec.covariance != "HAC"
        if model.errors.is_robust and self.repeats_rows and not can_repeat:
            return "statsmodels has no robust errors for this model under weights"
        return None

    @abstractmethod
    def fit_code(self) -> Iterator[str]: ...

    @abstractmethod
    def refit(self) -> tuple[Any, Any]:
        """Fit the model with statsmodels now, and return the estimates and their ordinary covariance."""

    @property
    @abstractmethod
    def relative_cost(self) -> float:
        """The cost of `refit`, as a share of the most that is worth waiting for."""

    def sandwich_code(self, cluster: str) -> Iterator[str]:
        model, covariance = self.model, self.model.spec.covariance
        if model.spec.cluster is not None:
            yield f"scores = pd.DataFrame(scores).groupby({cluster}.to_numpy()).sum().to_numpy()"
            yield "meat = scores.T @ scores / (1 - 1 / len(scores))"
        elif covariance == "HAC":
            yield f"meat = sm.stats.sandwich_covariance.S_hac_simple(scores, nlags={newey_west_lags(model.n)})"
        else:
            yield "meat = scores.T @ scores"
        if covariance == "HC1":
            yield f"meat *= {'(len(y) - 1)' if model.spec.cluster else 'len(y)'} / {model.fit.df_residual:.10g}"
        yield "V = V @ meat @ V"

    def reference_distribution_code(self) -> Iterator[str]:
        df = script_df(self.model)
        yield f"reference = {'stats.norm' if df == np.inf else f'stats.t({df:.10g})'}"

    def results_table_code(self) -> Iterator[str]:
        yield 'results = pd.DataFrame({"estimate": estimate, "std_error": np.sqrt(np.diag(V))}, names)'

    def interval_code(self) -> Iterator[str]:
        yield from comment("Wald intervals. The page profiles the likelihood." * self.model.errors.has_profile)
        for name, sign in zip(("conf_low", "conf_high"), "-+", strict=True):
            yield f'results["{name}"] = results.estimate {sign} reference.ppf((1 + level) / 2) * results.std_error'

    def printing_code(self) -> Iterator[str]:
        if np.isfinite(self.model.fit.log_likelihood):
            yield f'print("AIC:", 2 * {self.model.fit.parameter_count:g} - 2 * log_likelihood)'


def offset_or_zeros(offset: Any, n: int) -> Any:
    return np.zeros(n) if offset is None else np.broadcast_to(offset, n)
