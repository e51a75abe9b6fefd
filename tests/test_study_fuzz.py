"""Whatever the table and the replies, questions end, the study is allowed for or said not to be, and answers read."""

import random
import re
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from driving import some
from test_diagnosis_fuzz import awkward_case

import glmcore
from glmcore.diagnosis import findings
from glmcore.diagnosis.allowance import allow_for
from glmcore.diagnosis.model_layout import study_of
from glmcore.explain.answer import answers_if_true, effect_answers
from glmcore.explain.effects import readable_effects
from glmcore.preparation.columns import Columns
from glmcore.saving.links import study_from_parameters, study_parameters
from glmcore.saving.study_text import NAMES, read_study
from glmcore.study import ROLES, Fact

RAW = re.compile(r"\b(nan|inf|None)\b|\de[-+]\d|\(\)| –[ ;)]|  |\.\.|\( ")


def any_fact(rng, columns):
    role = rng.choice(ROLES[:-1])
    if role in ("floor", "ceiling"):
        return Fact(role, "y", 0.0 if role == "floor" else rng.choice([1.0, 100.0]))
    first, second = rng.sample(columns, 2)
    if role == "groups" and rng.random() < 0.3:
        return Fact(role, f"{first}:{second}")
    return Fact(role, first, {"coordinates": second, "event": rng.choice([1.0, "a", True])}.get(role))


def interview(seed):
    table, arguments, covariance = awkward_case(seed)
    try:
        model = glmcore.fit(data=table, **arguments).with_errors(covariance)
    except glmcore.InputError:
        return 0
    return interview_about(model, table, random.Random(seed))


def interview_about(model, table, rng):
    columns, texts = [name for name in table if name != "y"], []
    study = glmcore.Study(effects=rng.sample(["x", "g", "z", "h"], 2), response="y")
    study = study.with_facts(any_fact(rng, columns) for _ in range(rng.randrange(3))).doubting([any_fact(rng, columns)])
    while asked := glmcore.questions(model, study, most=1):
        assert asked[0].text not in texts and asked[0].answers[-1].study.facts == study.facts
        texts.append(asked[0].text)
        study = rng.choice(asked[0].answers).study
    assert len(texts) <= 4 and study_from_parameters(study_parameters(study, None), None) == study
    if model.converged:
        model = allow_for(model, study_of(model, study)).model
        effects = readable_effects(model, glmcore.coefficients(model), Columns(table), {})
        texts += [answer.text for answer in effect_answers(model, effects, study, 0.95)]
        texts += islice(answers_if_true(model, study, 0.95, Columns(table), {}), 1)
    found = findings(model, brief=True, study=study)
    assert all(remedy.spec.fit(table).converged for remedy in found[0].remedies)
    assert not [text for text in texts if RAW.search(text)]
    return 1


@pytest.mark.parametrize("start", some(range(0, 400, 50), 8))
def test_any_study_of_an_awkward_table(start):
    assert sum(interview(seed) for seed in range(start, start + 50)) > 15


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("I(y > 3) ~ strata(set)", "binomial"),
        ("I(y > 3) ~ x + strata(x)", "binomial"),
        ("Surv(y, status) ~ 1", "cox"),
        ("Surv(y, status) ~ strata(g)", "cox"),
        ("y ~ 1", "ordinal"),
        ("y ~ 1 + (1 | site)", "poisson"),
    ],
)
def test_a_model_without_slopes_can_be_asked_about(formula, family):
    for seed in range(3):
        rng, row = np.random.default_rng(seed), np.arange(96)
        table = pd.DataFrame({"site": row // 8, "set": row // 2, "week": row % 8, "g": np.where(row % 4, "a", "b")})
        table = table.assign(x=row % 3, z=rng.normal(size=96), h=row // 48, hours=rng.uniform(1, 2, 96))
        table = table.assign(y=1 + rng.poisson(1 + row // 8 % 3), status=rng.integers(0, 2, 96))
        assert interview_about(glmcore.fit(formula, table, family), table, random.Random(seed))


def test_any_text_is_a_study_or_a_clear_message():
    rng, read = random.Random(0), 0
    pieces = [*NAMES, " = ", " = ", ";", ",", "`", '"', " is ", "==", "a", "b", "1", "-2.5", "1,5", "nan", "1e999", " "]
    for _ in range(3000):
        text = rng.choice([*NAMES, ""]) + " = " + "".join(rng.choices(pieces, k=rng.randrange(6)))
        try:
            study = read_study(text)
        except glmcore.InputError as error:
            assert str(error).endswith((".", "?"))
        else:
            read += 1
            assert study_from_parameters(study_parameters(study, None), None) == study
    assert 300 < read < 2700
