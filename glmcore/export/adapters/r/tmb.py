"""The adapter for `glmmTMB`, for the families and the dispersion formulas that base R lacks."""

from collections.abc import Iterator

from glmcore.export.adapters.r.base import RAdapter
from glmcore.models import features
from glmcore.models.model import Model

FAMILIES = {"gaussian": "gaussian", "gamma": "Gamma", "negative_binomial": "glmmTMB::nbinom2"}
FAMILIES |= {"beta": "glmmTMB::beta_family", "beta_binomial": "glmmTMB::betabinomial"}
FAMILIES |= {"truncated_poisson": "glmmTMB::truncated_poisson", "ordered_beta": "glmmTMB::ordbeta"}
FAMILIES |= {"truncated_negative_binomial": "glmmTMB::truncated_nbinom2"}
LINKS = ("identity", "log", "logit", "probit", "cloglog")


class GlmmTmbAdapter(RAdapter):
    families, searches_numerically = FAMILIES, True
    supports = (features.BASIC - features.WEIGHTS) | features.DISPERSION_FORMULA  # it has no scores or precisions

    @classmethod
    def can_fit(cls, model: Model) -> bool:
        """Whether glmmTMB has the link and no parameter is at its limit, which would stop its search."""
        is_inside = bool(model.fit.finite.all()) and all(0 < value < 1e6 for value in model.shape.values())
        return bool(model.joint) and is_inside and model.link.name in LINKS

    def fit_code(self) -> Iterator[str]:
        family = f'family = {FAMILIES[self.model.family.name]}(link = "{self.model.link.name}")'
        spread = self.model.design.formula.dispersion
        options = [] if spread is None else [f"dispformula = ~{self.right_side(self.as_fitted(spread, 1))}"]
        yield self.fit_call("glmmTMB::glmmTMB", family, *options, *cut_point_arguments(self.model))

    def estimates_code(self) -> Iterator[str]:
        return tmb_estimates_code(self.model)

    def theta_expression(self) -> str:
        return "sigma(fit)"


def cut_point_arguments(model: Model) -> list[str]:
    """A start for an ordered beta's cut points, as some versions of glmmTMB start both at 0, where no share fits."""
    return ["start = list(psi = c(-1, 1))"] * (model.family.name == "ordered_beta")


def tmb_estimates_code(model: Model) -> Iterator[str]:
    yield "estimate <- glmmTMB::fixef(fit)$cond"
    if model.design.formula.dispersion is None:
        yield "V <- vcov(fit)$cond"
        return
    yield "spread <- glmmTMB::fixef(fit)$disp"
    yield 'estimate <- c(estimate, setNames(spread, paste0("dispersion_", names(spread))))'
    yield "V <- vcov(fit, full = TRUE)[seq_along(estimate), seq_along(estimate)]"
    if model.family.name == "gaussian":
        yield "# Before version 1.1.10, glmmTMB modelled the log of the variance and not of the SD."
        yield 'is_old <- packageVersion("glmmTMB") < "1.1.10"'
        yield 'half <- ifelse(startsWith(names(estimate), "dispersion_") & is_old, 0.5, 1)'
        yield from ("estimate <- estimate * half", "V <- V * half %o% half")
