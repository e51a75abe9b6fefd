"""The response distributions, by the names that `fit` takes."""

from glmcore.families.base import BaseFamily, Family, Response
from glmcore.families.binomial import Binomial, QuasiBinomial
from glmcore.families.gamma import Gamma
from glmcore.families.gaussian import Gaussian
from glmcore.families.inverse_gaussian import InverseGaussian
from glmcore.families.negative_binomial import NegativeBinomial
from glmcore.families.poisson import Poisson, QuasiPoisson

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
    ]
}

__all__ = ["FAMILIES", "BaseFamily", "Family", "Response"]
