"""The adapter for `pscl::hurdle` and `pscl::zeroinfl`."""

from collections.abc import Iterator

from glmcore.export.adapters.common import has_theta
from glmcore.export.adapters.r.base import WITHOUT_LEVERAGE, RAdapter
from glmcore.models import features
from glmcore.models.model import Model

FUNCTIONS = {"hurdle_poisson": "hurdle", "hurdle_negative_binomial": "hurdle"}
FUNCTIONS |= {"zero_inflated_poisson": "zeroinfl", "zero_inflated_negative_binomial": "zeroinfl"}


class PsclAdapter(RAdapter):
    families, searches_numerically = FUNCTIONS, True
    supports = WITHOUT_LEVERAGE | features.ZERO_PART

    @classmethod
    def can_fit(cls, model: Model) -> bool:
        """Whether pscl suits the model: its scores leave θ out, and its gradient for θ ignores the weights."""
        misses_theta = has_theta(model) and (model.errors.is_robust or model.spec.weights is not None)
        return not misses_theta and not model.fit.aliased.any()

    def formula_code(self) -> str:
        """The formula, with the zero part after a bar where pscl would otherwise put an offset in both parts."""
        formula = self.model.design.formula
        zero = self.model.family.zero_part(formula)
        if not self.is_standardised and (formula.zero is not None or zero.offsets == formula.offsets):
            return super().formula_code()
        return f"{super().formula_code()} | {self.right_side(self.as_fitted(zero, 1))}"

    def fit_code(self) -> Iterator[str]:
        options = f'dist = "{"negbin" if has_theta(self.model) else "poisson"}"', f'link = "{self.model.link.name}"'
        yield self.fit_call(f"pscl::{FUNCTIONS[self.model.family.name]}", *options, "reltol = 1e-15")
