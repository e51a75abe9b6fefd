"""A link holds the whole model, and one that people have kept must always open."""

from urllib.parse import parse_qs, urlencode

import pandas as pd
import pytest

from glmcore.models.model import ModelSpec
from glmcore.models.spec import Range
from glmcore.preparation.steps import prepare
from glmcore.saving.links import from_parameters, steps_from_parameters, to_parameters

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


def test_version_1_formulas_and_steps_mean_what_they_meant():
    table = pd.DataFrame({"y": [3, 1, 4, 1, 5, 9, 2.0], "g": [0, 2, 5, 0, 2, 5, 5], "f": [*"abcdd", None, "c"]})
    step = '{"step":"filter","expression":"!(f %in% c(\\"a\\", \\"z\\"))"}'
    link = {"v": ["1"], "formula": ["I(y / max(y, 100)) ~ relevel(factor(g), ref = 5)"], "family": ["gaussian"]}
    rows = prepare(table, steps_from_parameters(link | {"step": [step]}))
    assert rows.index.tolist() == [1, 2, 3, 4, 6]
    assert from_parameters(link, DEFAULT).fit(rows).fit.estimates[0] == pytest.approx((4 + 2) / 2 / 5)
    assert prepare(table, steps_from_parameters({"v": ["2"], "step": [step]})).index.tolist() == [1, 2, 3, 4, 5, 6]
    assert from_parameters(link | {"formula": ["y~f%in%g"]}, DEFAULT).formula == "y~f%in%g"


def test_a_spec_survives_its_link_and_takes_nothing_from_the_default():
    spec = ModelSpec("y ~ x + I(z > 0.1)", "binomial", method="firth", ranges=(Range("x", 0.1 + 0.2, 1e22),))
    assert from_parameters(parse_qs(urlencode(to_parameters(spec), doseq=True)), DEFAULT) == spec
