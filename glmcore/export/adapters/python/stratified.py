"""Adapters for `statsmodels.api.PHReg` and `ConditionalLogit`, which compare rows within strata."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from glmcore.export.adapters.python.base import StatsmodelsAdapter, offset_or_zeros
from glmcore.export.scripts.outline import wrap_call
from glmcore.export.scripts.python_expressions import frame_column, py_string
from glmcore.formula.survival import surv_of
from glmcore.formula.syntax import unparse
from glmcore.models import features

MOST_COX_ROWS = 20_000
MOST_IN_A_SET, MOST_WORK = 200, 200_000  # it recurses over each set's rows and cases, once for each coefficient


class StratifiedAdapter(StatsmodelsAdapter):
    """The base of the adapters that call the function `helper_name` of `python_helpers`."""

    helper_name: str
    supports = features.BASIC | features.ROBUST | features.CENSORING | features.STRATA_TERMS
    repeats_rows = False

    def unsupported_reason(self) -> str | None:
        if self.model.spec.weights is not None:  # under Efron's rule, a weight of 2 is not two rows
            return f"statsmodels has no weights in its {self.model.family.title} model"
        return "statsmodels has no such model without a coefficient" if self.model.fit.aliased.all() else None

    def unsupported_errors_reason(self) -> str | None:
        return "statsmodels has no robust errors that follow this likelihood" if self.model.errors.is_robust else None

    def further_arguments(self) -> dict[str, str]:
        """The code for the helper function's other arguments."""
        return {}

    def further_arrays(self) -> dict[str, Any]:
        return {}

    def fit_code(self) -> Iterator[str]:
        terms = ", ".join(py_string(unparse(node)) for node in self.model.design.formula.strata_terms)
        yield f"strata = v.groupby([{terms}]).ngroup().to_numpy()" if terms else "strata = np.zeros(len(v))"
        further = (f"{name}={code}" for name, code in self.further_arguments().items())
        arguments = ["y", "X.to_numpy()", "strata", "offset", *further]
        yield from (wrap_call(f"estimate, V, log_likelihood = {self.helper_name}(", arguments), "names = X.columns")

    def refit(self) -> tuple[Any, Any]:
        from glmcore.export.scripts import python_helpers

        model, likelihood, codes = self.model, self.model.joint.likelihood, self.model.response.strata
        design = likelihood.matrices[0].columns().T[:, ~model.fit.aliased]
        strata, offset = (
            np.zeros(model.n) if codes is None else codes,
            offset_or_zeros(likelihood.offsets[0], model.n),
        )
        fit = getattr(python_helpers, self.helper_name)
        return fit(model.response.y, design, strata, offset, **self.further_arrays())[:2]


class CoxAdapter(StratifiedAdapter):
    families = ("cox",)
    helper_name = "fit_cox"

    def further_arguments(self) -> dict[str, str]:
        surv, found = surv_of(self.model.design.formula.response), {}
        if surv and surv.status is not None:
            statuses: Any = self.model.frame.values[self.model.design.formula.response]
            event = statuses.values[2][self.model.response.observed][0]  # which is 2 under R's coding of 1 and 2
            found["ended"] = f"{frame_column(surv.status)}.to_numpy(float) == {event:g}"
        return found | ({"start": f"{frame_column(surv.start)}.to_numpy(float)"} if surv and surv.start else {})

    def further_arrays(self) -> dict[str, Any]:
        return {"ended": self.model.response.observed, "start": self.model.response.start}

    @property
    def relative_cost(self) -> float:
        return self.model.n * max(len(self.model.coefficients) / 20, 1) ** 2 / MOST_COX_ROWS


class ConditionalLogitAdapter(StratifiedAdapter):
    families = ("conditional_logistic",)
    helper_name = "fit_matched"

    def unsupported_reason(self) -> str | None:
        if self.model.response.matched_sets.sizes.max() > MOST_IN_A_SET:
            return "statsmodels has too slow an exact likelihood for sets this large"
        return super().unsupported_reason()

    @property
    def relative_cost(self) -> float:
        sets = self.model.response.matched_sets
        return float(sets.sizes @ sets.cases) * (len(self.model.coefficients) + 5) / MOST_WORK
