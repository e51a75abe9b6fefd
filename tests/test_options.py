"""Every option survives being stored, and one that nothing knows is declined everywhere and ignored nowhere."""

import pickle
from dataclasses import dataclass, fields, replace

import pandas as pd
import pytest

import glmcore
from glmcore import InputError, ModelSpec
from glmcore.comparison.screening import can_screen
from glmcore.datasets import load_example
from glmcore.explain.labels import describe_fit_options
from glmcore.export.analysis import FittedAnalysis, SourceData
from glmcore.export.crosscheck import cross_check
from glmcore.export.methods import methods_paragraph
from glmcore.export.scripts.python import python_script
from glmcore.export.scripts.r import r_script
from glmcore.models.glm import GlmFit
from glmcore.models.joint import JointFit
from glmcore.models.mixed.fit import MixedFit
from glmcore.models.prediction import Predictions
from glmcore.models.residuals import Residuals
from glmcore.models.spec import Range
from glmcore.models.standard_errors import StandardErrors
from glmcore.preparation.steps import starting_table
from glmcore.saving.analyses import SavedAnalysis, open_analysis, save_analysis
from glmcore.saving.choices import PageModel, Pin
from glmcore.saving.links import from_parameters, to_parameters
from glmcore.validation.cases import Cases
from glmcore.validation.refitting import Refitter

SAMPLES = {
    str: "a b&c",
    str | None: "d:e",
    int | None: 3,
    float | None: 1.25,
    bool: True,
    tuple[str, ...]: ("7", "row 9"),
    tuple[Range, ...]: (Range("a:b", -1.5, 2e-5),),
    tuple[tuple[str, float], ...]: (("s(x)", -2.0),),
}
EVERYTHING = ModelSpec(**{field.name: SAMPLES[field.type] for field in fields(ModelSpec)})


def test_every_field_survives_a_link_and_a_pickle():
    assert from_parameters(to_parameters(EVERYTHING), ModelSpec("y ~ 1")) == EVERYTHING
    assert pickle.loads(pickle.dumps(EVERYTHING)) == EVERYTHING


def test_every_field_survives_a_saved_analysis():
    model = PageModel("linear", replace(EVERYTHING, family="tweedie", link="log"))
    saved = SavedAnalysis("Mine", models=(model,), pins=(Pin("A", model),))
    assert open_analysis(save_analysis(saved, pd.DataFrame({"x": [1.0]})), "mine.glmx")[0] == saved
    assert PageModel("gamma", replace(model.spec, family="gamma")).spec.power is None


@pytest.mark.parametrize("view", [("new", None), ("average", None), ("own", (0, 3))])
def test_a_pickled_model_predicts_for_the_same_groups(view):
    table = load_example("cbpp")
    whole = glmcore.fit("cbind(incidence, size - incidence) ~ period + (1 | herd)", table, "binomial")
    model = whole.for_groups(*view)
    pd.testing.assert_frame_equal(
        glmcore.predict(pickle.loads(pickle.dumps(model)), table), glmcore.predict(model, table)
    )
    assert not glmcore.predict(model, table).equals(glmcore.predict(whole, table))


@pytest.mark.parametrize(
    "options",
    [
        {"family": "poisson"},
        {"family": "poisson", "power": 1.5},
        {"family": "poisson", "quadrature": 5, "smoothing": "gcv"},
        {"family": "tweedie", "power": 1.5, "without": 12, "ranges": {"Holders": (10, 900)}},
        {"family": "tweedie", "power": 3},
        {"family": "poison"},
        {"link": "logit"},
        {"method": "ridge"},
        {"covariance": "HC9"},
        {"weighting": "frequency"},
        {"quadrature": 0},
        {"cluster": 4},
        {"smoothness": {"s(x)": 1}},
    ],
    ids=str,
)
def test_every_way_to_fit_gives_one_model_or_one_error(options):
    table, formula = load_example("insurance"), "Claims ~ Age"

    def outcome(fitting):
        try:
            return (model := fitting()).spec, model.fit.estimates.tolist()
        except InputError as error:
            return str(error)

    first = outcome(lambda: glmcore.fit(formula, table, **options))
    assert outcome(lambda: ModelSpec(formula, **options).fit(table)) == first
    assert outcome(lambda: glmcore.fit(formula, table).refit(**options)) == first


@dataclass(frozen=True)
class Ridged(ModelSpec):
    ridge: float | None = None


MODELS = {
    "linear": ("birthwt", "lwt ~ age", "gaussian"),
    "logistic": ("birthwt", "low ~ age", "binomial"),
    "smooth": ("birthwt", "low ~ s(age, k = 4)", "binomial"),
    "hurdle": ("articles", "art ~ ment", "hurdle_poisson"),
    "beta": ("gasoline", "yield ~ end_point", "beta"),
    "ordinal": ("wine", "rating ~ temp", "ordinal"),
    "mixed": ("sleepstudy", "Reaction ~ Days + (1 | Subject)", "gaussian"),
}


def ridged(name):
    example, *model = MODELS[name]
    return FittedAnalysis.fit(
        SourceData.of_example(example, starting_table(load_example(example))), Ridged(*model, ridge=0.5)
    )


def teach(monkeypatch, *kinds):
    for kind in kinds:
        monkeypatch.setattr(kind, "supports", kind.supports | {"ridge"})


def test_a_spec_reports_each_field_that_is_set():
    spec = Ridged("y ~ s(x) + offset(z) + (1 | g)", "poisson", method="ml", without=("3",), ridge=0.0)
    assert spec.features == {"smooths", "offsets", "random", "method=ml", "without", "ridge"}
    assert not replace(spec, formula="y ~ 0 + . - x", method=None, without=(), ridge=None).features


@pytest.mark.parametrize("name", MODELS)
def test_an_invented_option_is_declined_until_each_step_lists_it(name, monkeypatch):
    with pytest.raises(InputError, match="cannot be fitted with ridge"):
        ridged(name)

    teach(monkeypatch, GlmFit, JointFit, MixedFit)
    model = ridged(name).model
    assert not any([model.errors, model.residuals, model.submodels, model.predictions])
    for call in (glmcore.coefficients, glmcore.statistics, glmcore.observations, glmcore.term_tests):
        with pytest.raises(InputError, match="This model"):
            call(model)

    teach(monkeypatch, StandardErrors, Residuals, Predictions)
    model = (analysis := ridged(name)).model
    for declined in (lambda: r_script(analysis), lambda: cross_check(model), lambda: glmcore.checks(model)):
        with pytest.raises(InputError):
            declined()
    assert "glmcore.fit(" in python_script(analysis).text and "ridge=0.5" in python_script(analysis).text
    assert "ridge" in methods_paragraph(analysis) and "likelihood" not in methods_paragraph(analysis)
    assert "ridge" in describe_fit_options(model)
    assert "likelihood ratio" not in glmcore.term_tests(model)["test"].tolist()
    assert not can_screen(model)
    refitter = Refitter(model, Cases.of(model, None), log_scores=False)
    assert refitter.block == 1 and refitter.refit_resample(model.response.counts).spec.ridge == 0.5
    assert pickle.loads(pickle.dumps(model)).spec.ridge == model.refit(without=1).spec.ridge == 0.5
