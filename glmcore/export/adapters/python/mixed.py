"""The adapter for `statsmodels.api.MixedLM`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from glmcore.export.adapters.common import own_df_numerals
from glmcore.export.adapters.python.base import StatsmodelsAdapter, offset_or_zeros
from glmcore.export.scripts.outline import comment, wrap_call
from glmcore.export.scripts.python_expressions import frame_column
from glmcore.formula.syntax import Name
from glmcore.models import features

MOST_GROUPS, MOST_IN_A_GROUP = 500, 1_000


class MixedLmAdapter(StatsmodelsAdapter):
    families = ("gaussian",)
    supports = features.BASIC | features.GROUPS | {"cluster"}  # whose errors it declines
    repeats_rows = False

    def unsupported_reason(self) -> str | None:
        model, (first, *others) = self.model, self.model.random_effects.terms
        if not model.is_linear:
            return "statsmodels has no mixed model that is fitted as lme4 fits it"
        if model.spec.weights is not None:
            return "statsmodels has no weights in its mixed model"
        values = model.frame.values
        is_numeric = all(len(slope) == 1 and isinstance(values[slope[0]], np.ndarray) for slope in first.term.slopes)
        if others or not is_numeric or [type(node) for node in first.term.group] != [Name]:
            return "statsmodels has no plain way to write these random terms"
        if model.random_effects.effects.ranks[0] < len(first.columns):
            return "statsmodels has no search that reaches a variance of zero or a correlation of ±1"
        if first.groups.sizes.max() > MOST_IN_A_GROUP:
            return "statsmodels has too slow a mixed model for groups this large"
        return None

    def fit_code(self) -> Iterator[str]:
        term = self.model.random_effects.terms[0].term
        columns = ["np.ones(len(v))"] * term.intercept + [frame_column(slope[0]) for slope in term.slopes]
        yield wrap_call("Z = np.column_stack([", columns, "])")
        yield f"groups = pd.factorize({frame_column(term.group[0])})[0]"
        is_reml = self.model.random_effects.is_reml
        yield f"fit, estimate, V, G = fit_mixed(y - offset, X.to_numpy(), Z, groups, reml={is_reml})"
        yield "names, log_likelihood = X.columns, fit.llf"

    def reference_distribution_code(self) -> Iterator[str]:
        yield from comment("statsmodels has no Satterthwaite's degrees of freedom, so these are GLM Explorer's.")
        yield wrap_call("reference = stats.t([", own_df_numerals(self.model, "np.inf"), "])")

    def printing_code(self) -> Iterator[str]:
        yield from super().printing_code()
        yield 'print("Group SDs:", np.sqrt(np.diag(G)), "residual SD:", np.sqrt(fit.scale))'

    @property
    def relative_cost(self) -> float:
        return self.model.random_effects.groupings[0].count / MOST_GROUPS

    def refit(self) -> tuple[Any, Any]:
        from glmcore.export.scripts.python_helpers import fit_mixed

        model, (varying,) = self.model, self.model.random_effects.terms
        y = model.response.y - offset_or_zeros(model.joint.likelihood.offsets[0], model.n)
        design = model.joint.likelihood.matrices[0].columns().T[:, ~model.fit.aliased]
        return fit_mixed(y, design, varying.columns.T, varying.groups.codes, model.random_effects.is_reml)[1:3]
