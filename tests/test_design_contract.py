"""Censored, matched and correlated models, crossed with awkward terms and options, through every reader of a model."""

import inspect
import re
from contextlib import suppress

import numpy as np
import pytest
from designs import random_model
from driving import some
from studies import read

import glmcore
from glmcore import InputError, ModelSpec, diagnosis
from glmcore.explain.equation import equation_legend, equations
from glmcore.explain.headline import headline_figures
from glmcore.explain.sentences import effect_sentences
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.methods import methods_paragraph
from glmcore.export.report import build_report
from glmcore.export.scripts.python import python_script
from glmcore.export.scripts.r import r_script

ARGUMENTS = {"column": "x", "by": "f", "of": "x"}
VARIANTS = [
    ("x", {}),
    ("1", {}),
    ("x + I(2 * x) + f", {}),
    ("ns(x, 2) * f + year", {"ranges": (("year", 2002, 2012),)}),
    ("x + f", {"cluster": "year"}),
    ("1", {"covariance": "HC0"}),
    ("x + f", {"weights": "year", "weighting": "sampling"}),
    ("x + f + (1 | year)", {}),
    ("x + f + (1 | year)", {"cluster": "year"}),
    ("x + f + offset(g / 5)", {"without": (3, 5)}),
    ("s(x, k = 5) + f", {}),
    ("x + f", {"dispersion": "~ f"}),
    ("x * f * factor(g)", {"inference": "large_sample"}),
]


@pytest.mark.parametrize("seed", some(range(10 * len(VARIANTS)), 7))
def test_every_reader_answers_or_refuses(seed):
    (formula, table, options), (right, more) = random_model(seed), VARIANTS[seed // 10]
    kept = re.findall(r" \+ strata\(\w+\)| \+ \(1 \| id\)", formula)
    spec = ModelSpec(f"{formula.split('~')[0]}~ {right}{''.join(kept)}", **options | more)
    try:
        fitted = FittedAnalysis.fit(read("t.csv", table.to_csv(index=False).encode()), spec)
    except InputError as error:
        assert more or right not in ("x", "1"), error
        return
    model = fitted.model
    given = ARGUMENTS | {"rows": model.table[:30], "row": model.table[:1]}
    for function in (getattr(glmcore, name) for name in glmcore.__all__):
        first, *rest = inspect.signature(function).parameters.values() if inspect.isfunction(function) else [None]
        if first and first.name == "model":
            needed = [given[p.name] for p in rest if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
            with suppress(InputError):
                function(model, *needed, **{"rows": model.table} if function is glmcore.validate else {})
    if not model.converged:
        return
    table = glmcore.coefficients(model)
    assert np.isfinite(table["estimate"][model.fit.finite]).all()
    told = [line for _, lines in effect_sentences(model, fitted.effects, 0.95) for line in lines]
    told += [f"{figure.label} {figure.value} {figure.note}" for figure in headline_figures(model, {})]
    told += [diagnosis.clean_verdict(model, fitted.findings), *(finding.message for finding in fitted.findings)]
    told += [methods_paragraph(fitted), equation_legend(model), *equations(model, table)]
    assert not [text for text in told if re.search(r"\b(nan|inf|None)\b", text)]
    assert build_report(fitted)
    for write in (r_script, python_script):
        with suppress(InputError):
            assert write(fitted).text
