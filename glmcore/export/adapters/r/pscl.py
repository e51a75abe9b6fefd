"""`pscl::hurdle` and `pscl::zeroinfl`."""

from collections.abc import Iterator

from glmcore.export.adapters.common import has_theta
from glmcore.export.adapters.r.base import WITHOUT_LEVERAGE, RModel
from glmcore.models import features
from glmcore.models.model import Model

FUNCTIONS = {"hurdle_poisson": "hurdle", "hurdle_negative_binomial": "hurdle"}
FUNCTIONS |= {"zero_inflated_poisson": "zeroinfl", "zero_inflated_negative_binomial": "zeroinfl"}


class Pscl(RModel):
    families, searches = FUNCTIONS, True
    supports = WITHOUT_LEVERAGE | features.ZERO_PART

    @classmethod
    def takes(cls, model: Model) -> bool:
        """Its scores leave θ out, and so does its gradient for θ the weights."""
        misses_theta = has_theta(model) and (model.errors.is_robust or model.spec.weights is not None)
        return not misses_theta and not model.fit.aliased.any()

    def formula(self) -> str:
        """Without a bar, pscl would put an offset in both parts."""
        formula = self.model.design.formula
        zero = self.model.family.zero_part(formula)
        if not self.is_standardised and (formula.zero is not None or zero.offsets == formula.offsets):
            return super().formula()
        return f"{super().formula()} | {self.right_side(self.part(zero, 1))}"

    def fit(self) -> Iterator[str]:
        options = f'dist = "{"negbin" if has_theta(self.model) else "poisson"}"', f'link = "{self.model.link.name}"'
        yield self.call(f"pscl::{FUNCTIONS[self.model.family.name]}", *options, "reltol = 1e-15")
