"""A link holds the whole model, and one that people have kept must always open."""

from urllib.parse import parse_qs, urlencode

from glmcore.models.spec import ModelSpec, Range
from glmcore.saving.links import from_parameters, to_parameters

DEFAULT = ModelSpec("a ~ b", "gamma", "log", "w")


def test_a_version_1_link_opens_whole():
    link = (
        "v=1&data=x&formula=y+~+s(x)+%2B+%60a%3Ab%60&family=tweedie&link=log&weights=w&covariance=HC3&cluster=id"
        "&smoothing=gcv&range=a%3Ab%3A-1.5%3A2e-05&without=7&without=row+9&power=1.4&smoothness=s(x)%3A-2"
    )
    assert from_parameters(parse_qs(link), DEFAULT) == ModelSpec(
        "y ~ s(x) + `a:b`",
        "tweedie",
        "log",
        "w",
        ranges=(Range("a:b", -1.5, 2e-5),),
        without=("7", "row 9"),
        power=1.4,
        smoothing="gcv",
        smoothness=(("s(x)", -2.0),),
        covariance="HC3",
        cluster="id",
    )


def test_a_spec_survives_its_link_and_takes_nothing_from_the_default():
    spec = ModelSpec("y ~ x + I(z > 0.1)", "binomial", method="firth", ranges=(Range("x", 0.1 + 0.2, 1e22),))
    assert from_parameters(parse_qs(urlencode(to_parameters(spec), doseq=True)), DEFAULT) == spec
