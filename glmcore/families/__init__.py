"""The response distributions, by the names that `fit` takes."""

from glmcore.families.base import BaseFamily, Family, Response
from glmcore.families.beta import Beta
from glmcore.families.beta_binomial import BetaBinomial
from glmcore.families.binomial import Binomial, QuasiBinomial
from glmcore.families.gamma import Gamma
from glmcore.families.gaussian import Gaussian
from glmcore.families.hurdle import HurdleNegativeBinomial, HurdlePoisson
from glmcore.families.inverse_gaussian import InverseGaussian
from glmcore.families.multinomial import Multinomial
from glmcore.families.negative_binomial import NegativeBinomial
from glmcore.families.ordinal import Ordinal
from glmcore.families.poisson import Poisson, QuasiPoisson
from glmcore.families.student import StudentT
from glmcore.families.traits import Kind, Trait
from glmcore.families.truncated import TruncatedNegativeBinomial, TruncatedPoisson
from glmcore.families.tweedie import Tweedie
from glmcore.families.zero_inflated import ZeroInflatedNegativeBinomial, ZeroInflatedPoisson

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
    ]
}


def related_family(family: BaseFamily, traits: Trait) -> BaseFamily | None:
    """The family that has the same base family and exactly these traits, if there is one."""
    wanted = family.base_family, traits
    return next((other for other in FAMILIES.values() if (other.base_family, other.traits) == wanted), None)


__all__ = ["FAMILIES", "BaseFamily", "Family", "Kind", "Response", "Trait", "related_family"]
