"""The response distributions, by the names that `fit` takes."""

from glmcore.families.base import BaseFamily, Family, Response
from glmcore.families.beta import Beta
from glmcore.families.beta_binomial import BetaBinomial
from glmcore.families.binomial import Binomial, QuasiBinomial
from glmcore.families.censored import CensoredGaussian, Lognormal, Weibull
from glmcore.families.gamma import Gamma
from glmcore.families.gaussian import Gaussian
from glmcore.families.hurdle import HurdleNegativeBinomial, HurdlePoisson
from glmcore.families.inverse_gaussian import InverseGaussian
from glmcore.families.multinomial import Multinomial
from glmcore.families.negative_binomial import NegativeBinomial
from glmcore.families.ordered_beta import OrderedBeta
from glmcore.families.ordinal import Ordinal
from glmcore.families.poisson import Poisson, QuasiPoisson
from glmcore.families.stratified import ConditionalLogistic, Cox
from glmcore.families.student import StudentT
from glmcore.families.traits import Kind, Trait
from glmcore.families.truncated import TruncatedNegativeBinomial, TruncatedPoisson
from glmcore.families.tweedie import Tweedie
from glmcore.families.zero_inflated import ZeroInflatedNegativeBinomial, ZeroInflatedPoisson
from glmcore.formula.survival import surv_of
from glmcore.formula.terms import Formula

FAMILIES: dict[str, BaseFamily] = {
    family.name: family
    for family in [
        Gaussian(),
        Binomial(),
        QuasiBinomial(),
        Poisson(),
        QuasiPoisson(),
        NegativeBinomial(),
        Gamma(),
        InverseGaussian(),
        Tweedie(),
        HurdlePoisson(),
        HurdleNegativeBinomial(),
        ZeroInflatedPoisson(),
        ZeroInflatedNegativeBinomial(),
        Ordinal(),
        Multinomial(),
        Beta(),
        BetaBinomial(),
        TruncatedPoisson(),
        TruncatedNegativeBinomial(),
        StudentT(),
        OrderedBeta(),
        Cox(),
        Weibull(),
        Lognormal(),
    ]
}


_TOBIT, _MATCHED = CensoredGaussian(), ConditionalLogistic()


def family_for(name: str, formula: Formula) -> BaseFamily:
    """The family of that name, or the form that the formula calls for: a censored Gaussian, a conditional logistic."""
    if name == _TOBIT.name and surv_of(formula.response):
        return _TOBIT
    return _MATCHED if name == _MATCHED.name and formula.strata_terms else FAMILIES[name]


def related_family(family: BaseFamily, traits: Trait) -> BaseFamily | None:
    """The family that has the same base family and exactly these traits, if there is one."""
    wanted = family.base_family, traits
    return next((other for other in FAMILIES.values() if (other.base_family, other.traits) == wanted), None)


__all__ = ["FAMILIES", "BaseFamily", "Family", "Kind", "Response", "Trait", "family_for", "related_family"]
